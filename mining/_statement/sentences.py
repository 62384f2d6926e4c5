"""Divide a paragraph into sentences, and find the verb with which one opens."""

import re

# Words with which a sentence says what goes wrong, or what should happen.
SYMPTOM = re.compile(
    r"(?i)\b(?:should|must|cannot|no longer|previously|used to|silently|wrong\w*|incorrect\w*|crash\w*|hang(?:s|ing)?"
    r"|fail\w*|br(?:eak|oke)\w*|los[et]s?|rais\w+|thr[eo]w\w*|return\w*|reject\w*|accept\w*|ignor\w+|allows"
    r"|produc(?:e[sd]?|ing)|prevent\w*|caus\w+|\w*(?:error|exception|warning)s?)\b"
)
# A sentence that means nothing without the one before it.
REFERS_BACK = re.compile(
    r"(?:Th(?:is|at|ese|ose|ey|eir)|Its?|Doing (?:so|it|this)|Otherwise|Instead(?! of)|For example)\b"
    r"(?! (?:PR|commit|change|patch)\b)"
)
# Where one clause ends and the next begins.
CLAUSE = re.compile(
    r"[;:]\s|\s[-–—]{1,2}\s(?!\d)|,\s(?=(?:so|and|as|which|see|use)\s|covered|tested)"
    r"|(?=\sby\s+(?:\w+ly\s+|first\s+)?\w+ing\s)"
)
_CODE = re.compile(r"(?s)(?<!`)(`+)(?!`).{1,500}?(?<!`)\1(?!`)")
# Comes before a full stop: after these abbreviations the sentence goes on.
NOT_ABBREVIATED = "(?=[.!?])" + "".join(
    rf"(?<!\b(?i:{word[0]}){re.escape(word[1:])})"
    for word in ("a.k.a", "approx", "cf", "e.g", "esp", "excl", "i.e", "incl", "viz", "vs", "w.r.t")
)
_END = re.compile(
    rf"{NOT_ABBREVIATED}(?<![.!?\s])(?:(?<!etc)[.!?]\s+(?![\s)])|[.!?][)\"'*]*\s+(?=[A-Z`]))|。\s*"
    # A line break ends a sentence only between lines that are remarks of their own.
    r"|\n(?=\s*[-*+] ?\w)|^(?:.{1,49}[^\s,]\n(?=[A-Z][a-z]+ )|.*[^\s,]\n(?=(?:Add|Fix|Also|Update|Remove)\w* ))",
    re.M,
)
_UNFINISHED = re.compile(r"(?i)\b(?:an?|the|of|and|or|as|in|with|to|on|for|by|from|is|when)\s*\Z")
# A scope, as in "parser: ", and the words that may come before the verb.
_OPENING = (
    r"(?i:\W*?(?:[\w.`/, -]{1,40}: )?(?:(?:also|and|so|now|instead|then|just|first|\w+(?<!app)ly|i|we|i've|we've"
    r"|have|should|let's|(?:this|the) (?:new )?(?:pr|commit|change|patch|fix)|this),?\s+)*)"
)
# After these the first word was a noun: "Import fails", "Test names are cut".
_PREDICATE = (
    r"(?!(?:\s+(?!(?:that|which|when|if|so|to|and)\b)\S+){0,3}?\s+"
    r"(?:is|are|was|were|should|fails?|failed|crash(?:es)?|hangs?|raises|throws|returns|do(?:es)?(?:n't)?)\b)"
)


def split(paragraph: str) -> list[str]:
    """The sentences, each with the white space that follows it. None ends inside code."""
    masked = _CODE.sub(lambda code: "`" * len(code[0]), paragraph)
    ends = [
        end.end()
        for end in _END.finditer(masked)
        if not (end[0].endswith("\n") and _UNFINISHED.search(end[0]))
    ]
    bounds = zip([0, *ends], [*ends, len(paragraph)], strict=True)
    return [paragraph[start:end] for start, end in bounds if start < end]


def without_code(text: str) -> str:
    """The text with an empty span in place of each span of code."""
    return _CODE.sub("``", text)


def is_complete(text: str) -> bool:
    """Whether a text closes what it opens, and does not break off."""
    prose = re.sub(r"``|'[^\w\s]+'|\"[^\"]*\"", "x", without_code(text))
    is_closed = all(prose.count(left) == prose.count(right) for left, right in ("()", "[]", "{}"))
    breaks_off = re.search(r"(?:\s(?:an?|the|of|and|or|with|when|via|e\.g|see)|[,:;]|\s-|\.\.|…)\.?\Z", prose)
    return is_closed and not breaks_off and not re.search(r'[`"]|\s\(\s*\)|\s[,;]\s', prose)


def capitalized(text: str) -> str:
    """The text with a capital, unless its first word looks like a name or is the subject of a verb."""
    verbs = "is|are|should|can|now|does|doesn't|fails|crashes|hangs|raises|throws|returns|drops|ignores"
    is_word = re.match(rf"[a-z']+ (?!(?:{verbs})\b)", text)
    return text[0].upper() + text[1:] if is_word else text


def opening_with(verbs: str) -> re.Pattern[str]:
    """Matches a sentence that says to do one of these things, or that a change does or did it."""
    forms = (
        rf"{verb[:-1]}(?:y|ie[sd])" if verb.endswith("y") else rf"{verb}(?:e?s|{verb[-1]}?e?d)?"
        for verb in verbs.split()
    )
    return re.compile(rf"{_OPENING}(?i:(?P<verb>{'|'.join(forms)})(?![\w(.-]){_PREDICATE})")
