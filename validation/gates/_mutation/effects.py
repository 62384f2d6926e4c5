"""Whether another text for a file of the fix changes anything that a test could fairly check."""

import re

from fixmine.languages._contract.outline import Outline, Splice, Text, provides, spliced
from fixmine.languages._file_versions import Revision
from fixmine.languages._outlines import outline
from fixmine.mining._filtering.comments import same_code
from fixmine.validation.gates.change import ParsedFix

_PROSE = re.compile(r"[A-Za-z]{2,} [a-z]+ [a-z]+\b")
_VERSION = re.compile(r"v?\d+\.\d+\.\d+([-+a-z][\w.]*)?")
_WORDING = "WORDING"
_DECLARES = r"(export )?(const |let |var )?(\S+ \. )*"
# In the form of `Statement.code`: logging, lists of exports, versions, and messages that are kept in a variable.
_ASIDE = re.compile(
    r"(?i:(\S+ \. )*_?(log|logger|logging|console|consola)) \. (log|trace|debug|info|warn|warning|error|exception) "
    rf"|debug \(|__all__ |{_DECLARES}_*(?i:version(_info|_tuple)?)_* = (\w?\d|{_WORDING}|\{{ major)"
    rf"|{_DECLARES}\w*(?i:msg|message) \+?= (.*{_WORDING}|None$|undefined$)"
)
_VERSION_LINE = re.compile(r"""(?im)^\W*version\W*[:=]\s*["']?\d.*$""")


def matters(file: Revision, text: str) -> bool:
    """Whether it differs from the fix in more than wording, logging, versions, layout, types and dead code."""
    return _differs(file.path, _plain(file.path, text), _plain(file.path, file.after), asides=False)


def is_empty(change: ParsedFix, file: Revision, text: str) -> bool:
    """Whether, with this text, nothing is left of the fix."""
    texts = ((other, text if other is file else other.after) for other in change.sources)
    return not any(
        _differs(other.path, other.before, after) or _differs(other.path, after, other.before)
        for other, after in sorted(texts, key=lambda pair: pair[0] is file)
    )


def _is_wording(text: Text) -> bool:
    if text.role == "message":
        return True
    return text.role == "plain" and bool(_PROSE.search(text.value) or _VERSION.fullmatch(text.value))


def _plain(path: str, text: str) -> str:
    """The text with every message and version made the same."""
    if (parsed := outline(path, text)) is None:
        return _VERSION_LINE.sub("", text)
    parts = (part for each in parsed.texts if _is_wording(each) for part in each.parts)
    return spliced(text, (Splice(part.start, part.end, _WORDING) for part in parts))


def _differs(path: str, text: str, right: str, asides: bool = True) -> bool:
    """Whether two texts differ in more than imports and unused definitions that `right` has removed."""
    if text == right:
        return False
    one, other = outline(path, text), outline(path, right)
    if one is None or other is None or not other.parses or not provides(other, "statements"):
        return text.split() != right.split() and not same_code(path, text.encode(), right.encode())
    gone = [each for name, each in one.definitions.items() if name not in other.definitions]
    # A method may override another, so that having it matters though nothing names it.
    unused = {
        line
        for each in gone
        if each.kind != "attribute" and (each.private or each.name == each.qualified)
        for line in each.lines
    }
    return one.parses and _code(one, unused, asides) != _code(other, set(), asides)


def _code(parsed: Outline, unused: set[int], asides: bool) -> list[tuple[int, str]]:
    remaining = [
        (each.depth, re.sub(rf"({_WORDING} ?)+", f"{_WORDING} ", each.code))
        for each in parsed.statements
        if not each.is_import and unused.isdisjoint([each.start, *each.lines])
    ]
    if asides:
        return remaining
    return [(depth, code) for depth, code in remaining if not _ASIDE.match(code)]
