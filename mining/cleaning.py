"""Make a message fit to be a statement: keep the problem, drop what points at the fix or is only form."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# The lookbehind keeps a long word from being rescanned at each of its letters.
_EMAIL = r"<?(?<![\w.+-])[\w.+\[\]-]{1,80}@[A-Za-z][\w-]*(?:\.[\w-]+)*\.[A-Za-z]{2,}\b>?"
_EXAMPLE_HOST = r"(?:[\w.-]*\.)?(?:example(?:\.\w+)?|localhost|127\.0\.0\.1|test|invalid)(?![\w.-]*\w)"
_URL_START = rf"<?\b(?:https?://(?!{_EXAMPLE_HOST})|www\.|(?:github|gitlab)\.com/)"
_URL = rf"{_URL_START}[^\s<>`]*[^\s<>`.,;:!?)\]'\"]>?"
_FORGE_URL = r"https?://[^\s'\"`]+/(?:pull[\w-]*|issues|commits?|merge_requests|compare)/[\w./#-]+"
_HASH = r"(?<![\w#.-])(?=[0-9a-f]*[a-f])(?=[0-9a-f]*\d)(?!\d+e\d+\b)[0-9a-f]{7,40}(?![\w-])"
_REFERENCE = re.compile(
    r"(?::(?:issue|pr|pull|gh|ghissue|ghpull|commit|user|ghuser):|\{(?:issue|pr|pull|commit|user)\})`[^`]*`"
    rf"|`(?:#\d+|{_HASH})`__?|{_URL}|{_EMAIL}|{_HASH}"
    r"|(?<![\w&/-])(?:[\w.-]+/[\w.-]+|(?i:PR|issue|gh)|[a-z][\w-]+(?=#\d\d))?[#!](?!0)\d{1,6}\b"
    r"|\b(?i:gh|bpo)-\d+\b|\b(?i:issue|PR|MR|pull request|ticket) \d+\b"
)
# Six digits after a hash sign are more likely a colour.
_QUOTED_REFERENCE = re.compile(rf"{_HASH}|#[1-9]\d{{0,4}}")
_GAP = "\x01"
_GAPS = rf"{_GAP}(?:(?:[\s,;&/]|\band\b)*{_GAP})*"
_NOUN = r"(?:(?:the )?(?:issues?|PRs?|pull requests?|commits?|bugs?|tickets?|discussion):?\s+)?"
_POINTER = (
    r"(?:(?:also|and|this|which|it|partially|properly) )*(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?|refs?"
    r"|references?|see(?: also)?|cf\.?|re|relate[sd](?: to)?|addresses|part of"
    r"|follow[- ]?ups?(?: to| of| on)?|supersedes|reverts|reported (?:in|by)|thanks(?: to)?"
    r"|backport(?: of)?|merge request)"
)
_CLOSING = r"(?:fix(?:es|ing)?|clos(?:es?|ing)|resolv(?:es?|ing)|addresses|refs?|see)"
_TIDYING = tuple(
    (re.compile(pattern, re.I | re.M), replacement)
    for pattern, replacement in (
        (rf"[ \t]*[(\[]\s*(?:{_POINTER}:?\s*)?{_NOUN}{_GAPS}(?: follow-?up)?\s*[)\]]", ""),
        (rf"(?:^[ \t*-]*|(?<=[.!?;,])[ \t]+){_POINTER}:?\s*{_NOUN}{_GAPS}[ \t]*(?:[.,;:]|$)", _GAP),
        (rf"[,;]{_GAP}+$", ""),
        (rf"[,;]?(?: and)?(?: \w+ly)?\s{_CLOSING}\s{_NOUN}{_GAPS}(?: for [\w ]+)?(?=\.?$)", ""),
        (rf"\b(when|because|until|before|but) {_NOUN}{_GAPS}(?= [a-z])", r"\1 an earlier change"),
        (rf"[ \t]+(?:in|by|from|at|of|since|with|to|on|via|per|after|for|see)\s+{_NOUN}{_GAPS}", ""),
        (rf"^[ \t*-]*{_NOUN}{_GAPS}[ \t]*[.:,-]?[ \t]*", ""),
        (rf"[ \t]*{_GAPS}(?=[.,;:)]|[ \t]|$)", ""),
        (rf"(?<=[ \t]){_GAP}", ""),
        (_GAP, " "),
        (r"(?:(?<=\.) `)?[ \t]*$", ""),
        (r"(?<=[\w`]\.)\.(?=\s|$)", ""),
        (r"[,;]\s*\Z", "."),
    )
)
_FORM = re.compile(
    r"(?im)^[ \t]*(?:(?:[\w-]*(?:ed|off|thanks)-(?:by|to)|cc|change-id|reviewed-on|pr-url|git-svn-id"
    r"|pull[- ]request(?: resolved)?|differential revision|ghstack-\S+|[\w-]+-revid|bug-url|made-with):.*"
    r"|\(?cherry[- ]picked from.*|this reverts commit.*|see merge request.*|\W*generated (?:with|by) \[.*"
    r"|[-*+] \[[ x]\].*(?:\n {2,}\S.*)*|\[[^\]\n]+\]: +\S+|\.\. _[^:\n]+: +\S+|-{5,}(?<=\n\n-{9}))$\n?"
)
_HOW = re.compile(
    r"(?i)[\W\d_]*(?:(?:the|my|our|this|proposed|suggested|possible|summary of|list of|description of|key|main|code"
    r"|technical|manual|unit|notes on) ){0,2}(?:fix(?:es)?|solutions?|implementation|approach|modifications"
    r"|changes?|resolution|patch|diff|root cause|cause|tests?|testing|tested|test plan|verification|validation"
    r"|check ?list|type of change|related(?: issues?)?|references|(?:files|what(?:'s| was| has| i| we)?) changed"
    r"|what (?:i|we) did|(?<=technical )details|(?:steps|how) to (?:test|verify)"
    r"|how|how(?:'s| it| this| i| we| to| was| has| is| did| does| the)\b(?!.*repro)"
    r".*\b(?:work|fix|test|solv|verif|implement).*)"
    r"(?: (?:details?|notes|made|done|description|applied|added|summary|overview|analysis|performed|strategy"
    r"|coverage|results|instructions"
    r"|(?:\w+ )?in this \w+(?: request)?|(?:and|&|/) (?:fix|solution|testing|\w+ation)))?[\W_]*"
)
_HEADING = re.compile(r"(#{1,6}) +(.+?)[ #]*$|\*\*([^*]+?):?\*\*:?\s*$|([A-Z][\w' ]{1,40}):\s*$")
_LABEL = re.compile(
    r"(?:[-*] )?(?:\*\*|__)?([A-Z][\w' ]{1,30}?|solution|implementation|approach|test plan)"
    r"(?::\*\*|\*\*:|:__|__:|\.\*\*|\*\* [-–—]|:) +\S"
)
_PROBLEM = re.compile(
    r"(?i)(?:the )?(?:problem|bug|issue|symptom|expected|actual|repro|steps to repro|impact|why)"
)
_HTML_HEADING = re.compile(r"(?im)^(?:<details>\s*)?<(?:h([1-6])|summary|b|strong)>(.{1,60}?)</\w+>$")
_SIGNED = re.compile(r"(?m)^[ \t]*([+-])(?![+-])(.*)")
_FENCE = re.compile(r"(?ms)^[ \t]*(`{3,}|~{3,})([^\n`]*)\n(.*?)(?:^[ \t]*\1[`~]*[ \t]*$|\Z)")
_DIFF = re.compile(r"(?m)^\s*(?:diff --git |@@ -\d+(?:,\d+)? \+\d|--- a/|\+\+\+ b/)")
_ROLE = re.compile(r"(?::(?:[\w-]+:){1,3}|\{[\w:-]+\})`([^`]+)`")
_CODE_SPAN = re.compile(r"(?<![`}:])(`+)(?!`)([^`\n]+?)\1(?![`_])")
_LONGEST = 20_000


class _Block(NamedTuple):
    text: str
    code: bool


def clean(text: str) -> str:
    """A description with no references, links, addresses, trailers or account of how the fix was made.

    Code that is not a diff stays as written, but for links to a forge and real e-mail addresses.
    """
    text = re.sub(r"[\0-\x08\x0b-\x1f]", "", text[:_LONGEST])
    pieces = [
        _clean_code(block.text) if block.code else _clean_prose(block.text)
        for block in _without_how(list(_blocks(text)))
    ]
    kept = [piece.strip("\n") for piece in pieces if re.search(r"\w", piece)]
    while kept and "\n" not in kept[-1] and _HEADING.match(kept[-1]):
        kept.pop()
    return "\n\n".join(kept)


def clean_title(title: str) -> str:
    """One line with no references, links, addresses or markers of its state."""
    title = re.sub(
        r"(?i)^(?:\[(?:wip|draft|backport[^\]]*|v?\d[\w.]*)\]|(?:wip|draft):)\s*", "", title[:1000]
    )
    title = re.sub(r"(?i)\[(?:skip ci|ci skip)\]|[\0-\x08\x0b-\x1f]", "", title)
    return " ".join(_clean_prose(title).split())


def without_addresses(text: str) -> str:
    """The text with no e-mail address in it."""
    return re.sub(rf" ?{_EMAIL}", "", text) if "@" in text else text


def _blocks(text: str) -> Iterator[_Block]:
    """Fenced code, indented code, headings and paragraphs, less comments and diffs."""
    while text:
        fence, comment = _FENCE.search(text), text.find("<!--")
        if comment >= 0 and (not fence or comment < fence.start()) and text[comment - 1 : comment] != "`":
            text = text[:comment] + text[comment:].partition("-->")[2]
            continue
        prose = _with_headings_apart(_FORM.sub("", text[: fence.start()] if fence else text))
        in_diff = False
        for paragraph in re.split(r"\n(?:[ \t]*\n)+|\n(?=#{2,6} )", prose):
            paragraph = paragraph.strip("\n")
            if diff := _DIFF.search(paragraph):
                paragraph, in_diff = paragraph[: diff.start()], True
            elif signed := _bare_diff(paragraph):
                paragraph, in_diff = paragraph[: signed.start()], True
            elif in_diff and re.match(r"[ +-]", paragraph):
                continue
            else:
                in_diff = False
            first, _, rest = paragraph.partition("\n")
            if re.match(r"(?: {4}|\t)(?!\s*[-*] )|\s*(?:>>> |\$ |Traceback \()", paragraph):
                yield _Block(paragraph, True)
            elif re.match(r"[=-]{3,}(\n|$)", rest):
                yield from (_Block(f"## {first}", False), _Block(rest.partition("\n")[2], False))
            elif (heading := _HEADING.match(first)) and (not heading[4] or _HOW.fullmatch(heading[4])):
                yield from (_Block(first, False), _Block(rest, False))
            elif paragraph:
                yield _Block(paragraph, False)
        if fence and not _is_diff(fence[2].strip().lower(), fence[3]):
            yield _Block(fence[0], True)
        text = text[fence.end() :] if fence else ""


def _is_diff(language: str, code: str) -> bool:
    return language in ("diff", "udiff", "patch", "suggestion") or bool(
        _DIFF.search(code) or _bare_diff(code)
    )


def _bare_diff(text: str) -> re.Match[str] | None:
    """The first line of a diff that has no header. A list has one kind of bullet, and a table has no code."""
    signed = list(_SIGNED.finditer(text))
    is_code = any(re.search(r"\w\(|\w\[| = |\breturn\b|:$", line[2]) for line in signed)
    is_output = re.search(r"(?m)^\s*(?:\w*Error\b|\? |>>> )", text)
    return signed[0] if is_code and not is_output and {line[1] for line in signed} == {"+", "-"} else None


def _with_headings_apart(prose: str) -> str:
    """Gives a heading on how the fix was made, in any markup, a form and a paragraph that mark it as one."""
    prose = _HTML_HEADING.sub(lambda found: f"{'#' * int(found[1] or 6)} {found[2]}", prose)
    lines = prose.split("\n")
    for number, line in enumerate(lines):
        if len(line) > 70 or not _HOW.fullmatch(line) or re.match(r"\s|[-*+] ", line):
            continue
        before, after = "".join(lines[number - 1 : number]), "".join(lines[number + 1 : number + 2])
        # A bare word may be the end of a wrapped sentence.
        is_marked = re.match(r"[#*_]|[A-Z].*:\s*$", line) or (line.rstrip().endswith(":") and not before)
        if line.startswith("#"):
            lines[number] = "\n" + re.sub(r"^(#+) *", r"\1 ", line)
        elif re.fullmatch(r"[=-]{3,}", after):
            lines[number] = f"\n{line}"
        elif is_marked or (not before and re.fullmatch(r"[A-Z][\w ]+\??", line)):
            lines[number] = f"\n**{line.strip('*_: ')}**"
    return "\n".join(lines)


def _without_how(blocks: list[_Block]) -> Iterator[_Block]:
    skipping, introduced = 0, False
    for block in blocks:
        # Code or a list straight after "Fix: ..." is the fix.
        if introduced and (block.code or re.match(r"\s*(?:[-*+]|\d+\.) ", block.text)):
            continue
        introduced = introduced and not block.text.strip()
        label = None if block.code else _LABEL.match(block.text)
        if skipping > 6 and label and _PROBLEM.match(label[1]):
            skipping = 0
        if not block.code and (heading := _HEADING.match(block.text.partition("\n")[0])):
            level = len(heading[1] or "#" * 7)
            name = (heading[2] or heading[3] or heading[4]).strip("*:? ")
            if not skipping or level <= skipping or re.search(r"(?i)reproduc", name):
                skipping = level if _HOW.fullmatch(name) else 0
        if skipping:
            continue
        if block.code:
            yield block
            continue
        lines = block.text.split("\n")
        labels = [(number, found[1]) for number, line in enumerate(lines) if (found := _LABEL.match(line))]
        for (start, name), (end, _) in reversed(
            list(zip(labels, [*labels[1:], (len(lines), "")], strict=False))
        ):
            if _HOW.fullmatch(name):
                del lines[start:end]
        if (
            labels
            and re.search("(?i)solution|implementation|approach", labels[-1][1])
            and _HOW.fullmatch(labels[-1][1])
        ):
            skipping = 7
        elif labels:
            introduced = bool(_HOW.fullmatch(labels[-1][1])) and not re.search("(?i)cause", labels[-1][1])
        yield _Block("\n".join(lines), False)


def _clean_code(code: str) -> str:
    code = re.sub(_FORGE_URL, "", code)
    return re.sub(_EMAIL, lambda found: found[0] if re.search(f"@{_EXAMPLE_HOST}", found[0]) else "", code)


def _clean_prose(text: str) -> str:
    spans: list[str] = []

    def hold(code: str) -> str:
        code = _clean_code(code)
        spans.append(f"`{code}`")
        return f"\x02{len(spans) - 1}\x03" if code and not _QUOTED_REFERENCE.fullmatch(code) else _GAP

    def role(found: re.Match[str]) -> str:
        if _REFERENCE.fullmatch(found[0]):
            return _GAP
        if labelled := re.fullmatch(r"(?s)(.+?)\s*<.*>", found[1]):
            return labelled[1]
        target = found[1].lstrip("!.")
        return hold(target.rpartition(".")[2].lstrip("~") if target.startswith("~") else target)

    text = _ROLE.sub(role, text)
    text = re.sub(r"`([^`<]+?)\s*<[^`>]+>`__?", r"\1", text)
    text = _CODE_SPAN.sub(lambda found: hold(found[2]), text)
    text = re.sub(r"!\[[^\]\n]*\]\([^)\s]*\)|</?(?:details|summary|img|br)\b[^>\n]*>", "", text)
    text = re.sub(r"\[([^\]\n]+)\]\((?:https?:|[#./]|[\w/-]+\.(?:md|rst|html))[^)\s]*\)", r"\1", text)
    text = re.sub(r"(?i)\b(by|thanks|thanks to|cc) @[\w-]+", rf"\1 {_GAP}", text)
    text, references = _REFERENCE.subn(_GAP, text)
    if references or _GAP in text:
        for pattern, replacement in _TIDYING:
            text = pattern.sub(replacement, text)
        text = re.sub(r"\n\s*\n", "\n", text)
    return re.sub(r"\x02(\d+)\x03", lambda found: spans[int(found[1])], text)
