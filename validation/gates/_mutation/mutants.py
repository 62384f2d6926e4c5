"""Make wrong patches from the real fix: leave out a hunk, or mutate one changed line."""

import itertools
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from fixmine import diffs
from fixmine.languages._contract.outline import Outline, Splice, provides, spliced
from fixmine.languages._file_versions import Revision, edited
from fixmine.languages._outlines import outline
from fixmine.mining._filtering.comments import same_code
from fixmine.validation.gates.change import ParsedFix

T = TypeVar("T")
# Edits this many lines apart or fewer are in one hunk, as their context overlaps.
_NEAR = 6


@dataclass(frozen=True)
class WrongPatch:
    """The fix with different text for one file. `lines` are the fix's lines that it alters."""

    file: Revision
    text: str
    lines: range
    is_mutant: bool


def wrong_patches(change: ParsedFix, seed: str) -> Iterator[WrongPatch]:
    """Omitted hunks and mutants alternately, in a seeded order. All parse, and differ from the fix in code."""
    rng = random.Random(seed)
    seen: set[tuple[str, str]] = set()
    for patch in _interleave([_without_hunks(change, rng), _mutants(change, rng)]):
        if (patch.file.path, patch.text) not in seen:
            seen.add((patch.file.path, patch.text))
            yield patch


def _interleave(sources: Sequence[Iterator[T]]) -> Iterator[T]:
    for turn in itertools.zip_longest(*sources):
        yield from (item for item in turn if item is not None)


def _without_hunks(change: ParsedFix, rng: random.Random) -> Iterator[WrongPatch]:
    hunks = [(file, hunk) for file in change.sources if file.before and file.after for hunk in _hunks(file)]
    rng.shuffle(hunks)
    for file, hunk in hunks:
        text = edited(file.before, [edit for edit in file.diff.edits if edit not in hunk])
        if _behaves_differently(file.path, text, file.after) and not _is_empty(change, file, text):
            end = hunk[-1].new_start + len(hunk[-1].added)
            yield WrongPatch(file, text, range(hunk[0].new_start, end + 1), is_mutant=False)


def _hunks(file: Revision) -> list[list[diffs.Edit]]:
    hunks: list[list[diffs.Edit]] = []
    end = -_NEAR - 1
    for edit in file.diff.edits:
        if edit.old_start - end > _NEAR:
            hunks.append([])
        hunks[-1].append(edit)
        end = edit.old_start + len(edit.removed)
    return hunks


def _mutants(change: ParsedFix, rng: random.Random) -> Iterator[WrongPatch]:
    """Every line gets one mutant before any line gets a second."""
    by_line: dict[tuple[Revision, int], list[Splice]] = defaultdict(list)
    for file, _, new in change.parsed:
        traced = {line for statement in change.statements.get(file.path, ()) for line in statement.lines}
        lines = traced & file.added_lines if provides(new, "statements") else file.added_lines
        for splice in new.mutations(lines):
            by_line[file, splice.line].append(splice)
    groups = [[(file, splice) for splice in splices] for (file, _), splices in by_line.items()]
    rng.shuffle(groups)
    for group in groups:
        rng.shuffle(group)
    for file, splice in _interleave([iter(group) for group in groups]):
        text = spliced(file.after, [splice])
        if (mutant := outline(file.path, text)) and mutant.parses and not _is_empty(change, file, text):
            yield WrongPatch(file, text, range(splice.line, splice.line + 1), is_mutant=True)


def _is_empty(change: ParsedFix, file: Revision, text: str) -> bool:
    """Whether, with this text, nothing is left of the fix."""
    texts = ((other, text if other is file else other.after) for other in change.sources)
    return not any(
        _behaves_differently(other.path, other.before, after)
        or _behaves_differently(other.path, after, other.before)
        for other, after in sorted(texts, key=lambda pair: pair[0] is file)
    )


def _behaves_differently(path: str, text: str, right: str) -> bool:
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
    return one.parses and _code(one, unused) != _code(other, set())


def _code(parsed: Outline, unused: set[int]) -> list[tuple[int, str]]:
    remaining = (
        each
        for each in parsed.statements
        if not each.is_import and unused.isdisjoint([each.start, *each.lines])
    )
    return [(statement.depth, statement.code) for statement in remaining]
