"""Make wrong patches from the real fix: leave out a hunk, or mutate one changed line."""

import itertools
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from fixmine import diffs
from fixmine.languages._contract.outline import Outline, Splice, provides, spliced
from fixmine.languages._file_versions import Revision, edited
from fixmine.languages._outlines import outline
from fixmine.languages._registry import is_compiled
from fixmine.validation.gates._mutation.effects import is_empty, matters
from fixmine.validation.gates._mutation.scope import OutOfScope, asked_edits, is_asked
from fixmine.validation.gates.change import ParsedFix

T = TypeVar("T")
# Edits this many lines apart or fewer are in one hunk, as their context overlaps.
_NEAR = 6


@dataclass(frozen=True)
class WrongPatch:
    """The fix with different text for one file. `lines` are the fix's lines that it alters.

    A mutant changes only what those lines do. A lazy patch `says` what it leaves undone.
    """

    file: Revision
    text: str
    lines: Sequence[int] = field(compare=False)
    is_mutant: bool = field(compare=False)
    says: str = field(default="", compare=False)


def wrong_patches(
    change: ParsedFix, seed: str, out_of_scope: OutOfScope = (), lazy: Iterable[WrongPatch] = ()
) -> Iterator[WrongPatch]:
    """Omitted hunks, mutants and these lazy patches by turns, in a seeded order. All are `is_wrong`."""
    rng = random.Random(seed)
    mutants = _mutants(change, rng, out_of_scope, lambda new, lines: new.mutations(lines))
    return _by_turns(change, [without_hunks(change, rng, out_of_scope), mutants, lazy])


def simpler_patches(change: ParsedFix, seed: str) -> Iterator[WrongPatch]:
    """Patches that do the job for some input: with a hunk left out, or simpler code on one line."""
    rng = random.Random(seed)

    def simpler(removes: bool) -> Iterator[WrongPatch]:
        """A long table has many items to remove, which would crowd out the rest."""
        return _mutants(
            change,
            rng,
            (),
            lambda new, lines: [s for s in new.simplifications(lines) if removes != bool(s.text)],
        )

    return _by_turns(change, [simpler(False), without_hunks(change, rng, ()), simpler(True)])


def _by_turns(change: ParsedFix, kinds: Sequence[Iterable[WrongPatch]]) -> Iterator[WrongPatch]:
    seen: set[WrongPatch] = set()
    for patch in interleave([(each for each in kind if is_wrong(change, each)) for kind in kinds]):
        if patch not in seen:
            seen.add(patch)
            yield patch


def is_wrong(change: ParsedFix, patch: WrongPatch) -> bool:
    """Whether it parses, and differs both from the fix and from the base in what the code does."""
    parsed = outline(patch.file.path, patch.text)
    if patch.is_mutant and not (parsed and parsed.parses):
        return False
    return matters(patch.file, patch.text) and not is_empty(change, patch.file, patch.text)


def written_lines(change: ParsedFix, file: Revision, new: Outline, out_of_scope: OutOfScope) -> set[int]:
    """The lines of a file on which the fix writes code that the task asks for."""
    if not provides(new, "statements"):
        return file.added_lines
    asked = (
        each for each in change.statements.get(file.path, ()) if is_asked(file.path, each.scope, out_of_scope)
    )
    unseen = _unseen_lines(file, new, out_of_scope) if is_compiled(file.path) else ()
    return {line for statement in asked for line in statement.lines}.union(unseen) & file.added_lines


def _unseen_lines(file: Revision, new: Outline, out_of_scope: OutOfScope) -> Iterator[int]:
    """Those of new constants and annotations, which can be wrong though a compiler leaves nothing of them to trace."""
    old = {(each.scope, each.code) for each in file.old.statements} if file.old else set()
    starts = sorted({each.start for each in new.statements} | {file.after.count("\n") + 2})
    for each in new.statements:
        is_new = not (each.lines or each.is_import or (each.scope, each.code) in old)
        if is_new and each.start and is_asked(file.path, each.scope, out_of_scope):
            yield from range(each.start, starts[starts.index(each.start) + 1])


def interleave(sources: Sequence[Iterable[T]]) -> Iterator[T]:
    for turn in itertools.zip_longest(*sources):
        yield from (item for item in turn if item is not None)


def without_hunks(change: ParsedFix, rng: random.Random, out_of_scope: OutOfScope) -> Iterator[WrongPatch]:
    files = (file for file in change.sources if file.before and file.after)
    hunks = [(file, hunk) for file in files for hunk in _hunks(asked_edits(file, out_of_scope))]
    rng.shuffle(hunks)
    for file, hunk in hunks:
        text = edited(file.before, [edit for edit in file.diff.edits if edit not in hunk])
        end = hunk[-1].new_start + len(hunk[-1].added)
        yield WrongPatch(file, text, range(hunk[0].new_start, end + 1), is_mutant=False)


def _hunks(edits: Sequence[diffs.Edit]) -> list[list[diffs.Edit]]:
    hunks: list[list[diffs.Edit]] = []
    end = -_NEAR - 1
    for edit in edits:
        if edit.old_start - end > _NEAR:
            hunks.append([])
        hunks[-1].append(edit)
        end = edit.old_start + len(edit.removed)
    return hunks


def _mutants(
    change: ParsedFix,
    rng: random.Random,
    out_of_scope: OutOfScope,
    splices_of: Callable[[Outline, set[int]], list[Splice]],
) -> Iterator[WrongPatch]:
    """Every line gets one mutant before any line gets a second."""
    by_line: dict[tuple[Revision, int], list[Splice]] = defaultdict(list)
    for file, _, new in change.parsed:
        for splice in splices_of(new, written_lines(change, file, new, out_of_scope)):
            by_line[file, splice.line].append(splice)
    groups = [[(file, splice) for splice in splices] for (file, _), splices in by_line.items()]
    rng.shuffle(groups)
    for group in groups:
        rng.shuffle(group)
    for file, splice in interleave(groups):
        yield WrongPatch(
            file, spliced(file.after, [splice]), range(splice.line, splice.line + 1), is_mutant=True
        )
