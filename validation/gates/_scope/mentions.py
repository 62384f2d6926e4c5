"""Find where a sentence names the things that a fix changes."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from fixmine.validation.gates._scope.subjects import Subject, Use

KINDS = "function|method|class|helper|util|utility|command|option|parameter|argument|flag|format|mode|attribute|field"
_TOKEN = re.compile(
    r"""`+[^`]+`+|"[\w-]+"|(?<!\w)'[\w-]+'(?!\w)|(?<![\w-])(?:--|[@.])?[\w$]+(?:[.-][\w$]+)*(?:\([^()\s]*\))?"""
)
_PATH = re.compile(r"--[\w-]+|[\w$]+(?:[.#-][\w$]+)*")
_LOOKS_LIKE_CODE = re.compile(r"^[`\"'@.-]|.[A-Z_(.]|[A-Za-z]\d|^_")
_KIND_AFTER = re.compile(rf" (?:{KINDS})(?:e?s)?\b")
# What follows one of these is there for comparison, and nothing is asked of it.
_COMPARED = re.compile(
    r"(?i)\b(?:(?:un)?like|(?:same(?: \w+)?|just) as|as (?:in|with|for)|than|instead of"
    r"|similar(?:ly)? to|(?:consistent(?:ly)?|in line|parity) with"
    r"|match(?:es|ing)?|mirror(?:s|ing)?|alongside|in addition to|besides|existing|defaults? to|not)(?: the| in)? $"
)
SEPARATOR = re.compile(r",?\s+(?:and|or|&)\s+|,\s+|\s?/\s?")


@dataclass(frozen=True)
class Mention:
    """A name in a sentence, or a span of code. It has no `subjects` if the fix does not change what it names."""

    start: int
    end: int
    subjects: tuple[Subject, ...] = ()

    @property
    def is_graded(self) -> bool:
        return bool(self.subjects) and not self.ungraded

    @property
    def ungraded(self) -> list[Subject]:
        return [each for each in self.subjects if each.use != Use.EXERCISED]


class Names:
    """Reads sentences. `known` are the other names in the changed files, which may stand in a list with these."""

    def __init__(self, subjects: Sequence[Subject], known: Collection[str] = ()) -> None:
        self._subjects, self._known = subjects, known

    def lists(self, sentence: str) -> list[list[Mention]]:
        """The names in order, grouped where they are joined as in "`a`, `b` and `c`"."""
        groups: list[list[Mention]] = []
        for mention in self._mentions(sentence):
            if groups and _continues(sentence, groups[-1], mention):
                groups[-1].append(mention)
            else:
                groups.append([mention])
        return [kept for group in groups if (kept := _meant(sentence, group))]

    def mentions(self, sentence: str) -> list[Mention]:
        return [mention for group in self.lists(sentence) for mention in group]

    def _mentions(self, sentence: str) -> Iterator[Mention]:
        for token in _TOKEN.finditer(sentence):
            found = (self._subject(path) for path in _PATH.findall(token[0]))
            subjects = tuple(each for each in found if each)
            if subjects or token[0] in self._known or _LOOKS_LIKE_CODE.search(token[0]):
                yield Mention(token.start(), token.end(), subjects)

    def _subject(self, path: str) -> Subject | None:
        """What a dotted name stands for. If it fits several things, it is graded as far as any of them is."""
        *owners, last = re.split(r"[.#]", path)
        fits = [
            each
            for each in self._subjects
            if (each.name.lower() == last.lower() if each.is_option else each.name.split(".")[-1] == last)
        ]
        if owners and owners[-1][:1].isupper():
            fits = [each for each in fits if each.is_option or each.name.split(".")[-2:-1] == owners[-1:]]
        if not fits:
            return None
        best = max(fits, key=lambda each: each.use)
        return Subject(last, best.use, best.is_option, frozenset().union(*(each.scopes for each in fits)))


def _continues(sentence: str, group: list[Mention], mention: Mention) -> bool:
    if not (between := SEPARATOR.fullmatch(sentence, group[-1].end, mention.start)):
        return False
    # The comma of "In `a`, `b` and `c` fail" is not the list's, and nor is one after its "and".
    opens = re.fullmatch(
        r"(?i)\W*(?:in|for|with|on|under|since|after|like|unlike) ", sentence[: group[0].start]
    )
    is_closed = len(group) > 1 and re.search(r"\w", sentence[group[-2].end : group[-1].start])
    return not (between[0].startswith(",") and (is_closed or (opens and len(group) == 1)))


def _meant(sentence: str, group: list[Mention]) -> list[Mention]:
    """The group, without subjects where it is context, and with none that is ungraded where it may be English."""
    if _COMPARED.search(sentence[: group[0].start]):
        return [Mention(each.start, each.end) for each in group]
    first = sentence[group[0].start : group[0].end]
    is_name = (
        len(group) > 1
        or _LOOKS_LIKE_CODE.search(first)
        or _KIND_AFTER.match(sentence, group[0].end)
        or (first[0].isupper() and re.search(r"\w $", sentence[: group[0].start]))
        or re.fullmatch(r"\(\w+\)", sentence[group[0].start - 1 : group[0].end + 1])
    )
    return group if is_name or group[0].is_graded else []
