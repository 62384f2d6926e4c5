"""Tell a reference to an issue, a commit, a page or a person from a value of the same shape.

`#333` may be a pull request or a colour, and an address may be the author's or the input that fails.
The sentence decides. In doubt a number or a hash is a reference, and a URL or an address is a value.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fixmine.mining._statement.sentences import NOT_ABBREVIATED

# Links that lead to a change or to the talk about it, on any host.
TRACKER_LINK = (
    r"https?://[^\s'\"`<>()]+?/(?:(?:pulls?|pull-?requests?|issues|merge_requests|discussions|work_items|runs)/\d"
    r"|commits?/[0-9a-f]{7}|compare/[\w./:-]+\.\.|(?:blob|tree)/[0-9a-f]{7,40}\b|(?:browse|issue)/[A-Z]\w*-\d)"
    r"(?:[^\s'\"`<>()]*[\w/])?"
)
POINTER = (
    r"(?:(?:also|and|this|which|it|partially|properly) )*(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?|refs?"
    r"|references?|see(?: also)?|cf\.?|re|relate[sd](?: to)?|addresses|part of"
    r"|follow[- ]?ups?(?: to| of| on)?|supersedes|reverts|(?:reported|fixed|resolved) (?:in|by)"
    r"|thanks(?: to)?|backport(?: of)?|merge request|(?:more )?(?:details|context|info)(?: at| in)?|more at)"
)
_EXAMPLE = re.compile(
    r"<?https?://(?:[^/\s]*[.@])?(?:example(?:\.\w+)?|localhost|127\.0\.0\.1|test|invalid)(?![\w.-]*\w)"
)
_REFERENCE_LIKE = re.compile(
    rf"(?P<certain><?{TRACKER_LINK}>?|\b(?i:gh|bpo|issue)-\d+\b|\b(?i:PR|MR|pull request) ?[#!]?\d+\b"
    r"|\b(?i:issue|gh)#\d+)"
    r"|(?P<url><?\b(?:https?://|www\.|(?<!@)(?:github|gitlab)\.com/)(?:\([^\s<>`()]*\)|[^\s<>`()])*"
    r"(?:\([^\s<>`()]*\)|[^\s<>`.,;:!?()\]'\"])>?)"
    # The lookbehind keeps a long word from being rescanned at each of its letters.
    r"|(?P<address><?(?<![\w.+/-])[\w.+\[\]-]{1,80}@[A-Za-z][\w-]*(?:\.[\w-]+)*\.[A-Za-z]{2,}\b>?)"
    r"|(?P<hash>`?(?<![\w#./\\-])(?=\d*[a-f])(?=[a-f]*\d)(?!\d+e\d+\b|0b[01]+\b)(?:[0-9a-f]{40}|[0-9a-f]{7,12})"
    r"(?![\w-]|\.\w)`?)"
    r"|(?P<number>`?(?<![\w&/.-])(?:[\w.-]+/[\w.-]+|[a-z][\w-]+(?=#\d\d))?[#!](?!0)\d{1,6}\b`?"
    r"|\b(?i:issue|ticket) \d+\b)"
)
_SENTENCE_END = re.compile(rf"{NOT_ABBREVIATED}[.!?]\s+|\n(?=\s*[-*+] )")
_LISTED = re.compile(r"[\s,&/]*(?:(?:and|or)\s+)?")


def _ending(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?i)(?<![\w-])(?:{words})[\s:*_(\['\"]*\Z")


# What comes just before a reference.
_CITES_CHANGE = _ending(
    rf"{POINTER}|(?:fix|clos|resolv|address)ing|(?:revert|amend|implement|backport|cherry[- ]pick)\w*|since|per"
    r"|issues?|PRs?|MRs?|requests?|commits?|bugs?|tickets?|regression|revision|(?:same|reported|tracked|filed) as"
    r"|(?:introduced|added|caused|broken|fixed|reported|discussed|changed|removed|regress\w+) (?:in|by|from|with)"
)
_CITES_PAGE = _ending(
    r"see(?: \w+){0,3}|cf\.?|refs?|references?|per|via|according to|based on|thanks(?: to)?|(?:refer|relate)\w*(?: to)?"
    r"|(?:fixes|closes|resolves|source|context|background|details|info|information|more|docs?|documentation|spec"
    r"|discussion|thread|ticket|issue|report|logs?|here)(?: (?:is|are))?(?: (?:at|in|on))?"
    r"|(?:describ|document|discuss|explain|report|mention|suggest|not|specifi|defin|recommend|outlin|track|copi"
    r"|adapt|inspir|request)ed (?:\w+ )?(?:in|at|on|by|from)|(?:taken|found|available) (?:at|from|on)"
)
_CREDITS = _ending(
    r"(?:thanks?(?: you| to)?|cc|contact|ask|ping|says|author|credits?(?: to)?|(?:mail|reach|contact) (?:me|us)(?: at)?"
    r"|questions to|(?:(?:report|review|suggest|spott|notic|request|contribut|test|author|discover|fix|rais)ed"
    r"|found|patch|written) by)[:,]?(?: (?-i:[A-Z])[\w.'-]*){0,3}"
)
_SOURCE_OF = _ending(r"in|by|after|before|until|via|for")
# What comes just before a value.
_GIVES = _ending(
    r"be|is|are|was|were|not|(?:\w+(?:ed|s)|shown|out|such) as|than|instead of|=+|->|→"
    r"|(?:return|give|show|render|print|become|expect|get|yield|display|produce|reject|accept|parse|contain"
    r"|equal|read|emit|output|treat|use)s?|expected|got|parsing"
    r"|order|invoice|item|line|row|column|step|page|room|seat|rank|number|no\.|channel|tag|hashtag|anchor"
    r"|fragment|argument|parameter|attempt|slot|table|account|customer|user|id|value|string|input"
)
_FUNCTION_WORD = (
    r"(?:a|an|the|this|that|of|in|on|at|to|for|from|with|by|and|or|but|when|where|which|while|because|if|as"
    r"|so|after|before|until|like|about|into|around|also|via|thanks|see)\b"
)
_NOUN = re.compile(rf"(?i)\b(?!{_FUNCTION_WORD})[a-z]+ \Z")
_CARRIES_ON = re.compile(rf"\s(?!{_FUNCTION_WORD})[a-z]")
_VERB = re.compile(
    rf"\s(?!{_FUNCTION_WORD}|(?:change|test|doc|comment|fixe)s\b)(?:are|should|must|can|cannot|doesn|\w+s)\b"
)
_IS_SUBJECT = re.compile(
    r"\s(?:is|are|should|must|gets?|becomes)\s"
    r"(?!(?:now |not )?(?:fixed|closed|merged|related|resolved|caused|an?|the)\b)"
)
# What a sentence is about.
_COLOUR = (
    r"(?:colou?r|background|foreground|border|fill|stroke|theme|palette|shade|contrast|css|rgb|hex|gr[ae]y|black"
    r"|digit|white|red|green|blue|dark|light)(?:s|er)?"
)
_ON_COLOURS = re.compile(rf"(?i)\b{_COLOUR}\b")
_SETS_COLOUR = _ending(rf"{_COLOUR}|to|of|from|with")
_CERTAIN_COLOUR = re.compile(r"(?i)(?<![\w&])#(?=0|\d*[a-f])(?:[0-9a-f]{3}){1,2}\b")
_ON_HEX = re.compile(
    r"(?i)(?<![a-z])(?:hex\w*|digest|checksum|uuid|md5|sha-?\d+|crc\d*|etag|fingerprint|id|colou?r)s?\b"
)
_ON_ADDRESSES = re.compile(
    r"(?i)(?<![a-z])(?:ur[li]|host(?:name)?|domain|redirect|address(?:e(?=s))?|e-?mail|input|output|expected|actual"
    r"|got|pars(?:e|er|ing)|reject(?:ed)?|(?:in)?valid|return(?:ed)?)s?(?![a-z])"
)
_READING = re.compile(r"(?i)\b(?:docs?|wiki\w*|readthedocs|stackoverflow|blog|bugs|slack|peps?|blob)\b")


class _Mention(NamedTuple):
    """A possible reference, with its sentence on either side. `topic` is that sentence without any."""

    kind: str
    text: str
    before: str
    after: str
    topic: str


def references(text: str, lead_in: str = "") -> Iterator[tuple[int, int]]:
    """Where a paragraph cites something. `lead_in` is the sentence that introduces it, if it is in a list."""
    values: set[tuple[str, int]] = set()
    doubtful: list[tuple[re.Match[str], tuple[str, int] | None]] = []
    cited = None
    for match in _REFERENCE_LIKE.finditer(text):
        before = _SENTENCE_END.split(text[max(0, match.start() - 200) : match.start()])[-1]
        after = _SENTENCE_END.split(text[match.end() : match.end() + 200])[0]
        topic = _REFERENCE_LIKE.sub("", f"{lead_in} {before} {after}")
        mention = _Mention(match.lastgroup or "", match[0], before, after, topic)
        sentence = mention.kind, match.start() - len(before)
        if _is_cited(mention) or (cited and _LISTED.fullmatch(text, cited.end(), match.start())):
            cited = match
            doubtful.append((match, None))
        elif _is_value(mention):
            values.add(sentence)
        else:
            doubtful.append((match, None if _SOURCE_OF.search(before) or _ends_aside(mention) else sentence))
    # If one is a value, so are others of its kind in the same sentence: "#333333 turns into #333".
    return (match.span() for match, place in doubtful if place not in values)


def looks_like_reference(text: str) -> bool:
    """Whether the whole text has the shape of a reference."""
    return bool(_REFERENCE_LIKE.fullmatch(text))


def is_example(url: str) -> bool:
    """Whether a URL's host is one that is reserved for examples."""
    return bool(_EXAMPLE.match(url)) and not re.search(TRACKER_LINK, url)


def _is_cited(mention: _Mention) -> bool:
    kind, text, before, after, _ = mention
    if kind == "url":
        return not is_example(text) and bool(_CITES_PAGE.search(before))
    if kind == "address":
        reports = re.match(r" (?:reported|found|noticed|spotted|suggested|asked|says|said)\b", after)
        return bool(_CREDITS.search(before) or reports or "@users.noreply." in text)
    is_colour = re.fullmatch(r"`?#\d{6}`?", text) and _CARRIES_ON.match(after)
    return kind == "certain" or bool(_CITES_CHANGE.search(before) and not is_colour)


def _is_value(mention: _Mention) -> bool:
    kind, text, before, after, topic = mention
    is_quoted = before[-1:] in ("'", '"') and after[:1] == before[-1]
    if kind in ("url", "address"):
        is_set_apart = re.search(r"(?:\A|[\n(:\]–—]|\s-)[\s*>-]*\Z", before) and not re.match(r",? \w", after)
        is_signature = kind == "address" and (text[0] == "<" or before.endswith("("))
        is_reading = kind == "url" and _READING.search(text)
        if is_reading and is_set_apart:
            return is_example(text)
        is_aside = is_set_apart or is_signature or is_reading
        return is_example(text) or is_quoted or not is_aside or bool(_ON_ADDRESSES.search(topic))
    if text[0].isalpha() and " " in text:
        return bool(
            re.search(r"(?i)\b(?:to|we|not|can|will|should) \Z", before) and re.match(r" \w+s\b", after)
        )
    if _ends_aside(mention):
        return False
    is_sourced = _SOURCE_OF.search(before)
    return bool(
        is_quoted
        or _GIVES.search(before.removesuffix("("))
        or (_NOUN.search(before) and (_CARRIES_ON if kind == "hash" else _VERB).match(after))
        or (not before.strip() and _IS_SUBJECT.match(after))
        or (kind == "hash" and not is_sourced and _ON_HEX.search(topic))
        or (
            kind == "number"
            and (_is_colour(mention) or (text[0] == "`" and not is_sourced and _CARRIES_ON.match(after)))
        )
    )


def _ends_aside(mention: _Mention) -> bool:
    """A forge ends a squash's title with its number, in brackets."""
    return mention.before.endswith("(") and bool(
        re.match(r"\)(?:\s*\(#\d+\))*\.?[ \t]*(?:\n|\Z)", mention.after)
    )


def _is_colour(mention: _Mention) -> bool:
    digits = mention.text.strip("`").removeprefix("#")
    if len(digits) not in (3, 6) or not digits.isdigit():
        return False
    if _CERTAIN_COLOUR.search(mention.topic):
        return True
    is_grey = digits == digits[: len(digits) // 3] * 3
    in_sentence = re.match(r"[,)]?\s\w", mention.after) or _SETS_COLOUR.search(mention.before)
    if len(digits) == 6:
        return bool(is_grey or in_sentence or _ON_COLOURS.search(mention.topic))
    if _ON_COLOURS.search(mention.topic):
        return bool(is_grey or (in_sentence and not _SOURCE_OF.search(mention.before)))
    return is_grey and bool(re.search(r"(?i)\b(?:text|font|links?|icons?|buttons?)\b", mention.topic))
