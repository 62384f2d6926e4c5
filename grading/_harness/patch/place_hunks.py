"""Find where a hunk goes when git cannot: it has no line numbers, or a line of its context is stale."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fixmine import diffs
from fixmine.grading._harness.patch.parse import Hunk

# Each change is looked for at every line, so these bound the work.
_MAX_CHANGES, _MAX_CONTEXT = 500, 12


class Unplaced(Exception):
    """The message says whether a hunk fits nowhere, or in several places."""


class _Change(NamedTuple):
    """A run of changed lines, and the old lines around it, nearest first. Only `added` has line ends."""

    above: list[str]
    removed: list[str]
    below: list[str]
    added: list[str]
    stated: int | None


def exact_hunks(text: str, hunks: Sequence[Hunk]) -> str:
    """The same changes, as hunks that fit this text. Each must have exactly one place."""
    lines = diffs.split_lines(text)
    plain = [line.rstrip() for line in lines]
    changes = [(number, change) for number, hunk in enumerate(hunks, 1) for change in _changes(hunk)]
    if len(changes) > _MAX_CHANGES:
        raise Unplaced(f"it has more than {_MAX_CHANGES} changes, and git cannot place them")
    placed = sorted(
        ((_place(change, plain, number), change) for number, change in changes), key=lambda pair: pair[0]
    )
    ending = "\r\n" if lines and lines[0].endswith("\r\n") else "\n"
    edited: list[str] = []
    end = 0
    for at, change in placed:
        if at < end:
            raise Unplaced("two of its hunks change the same lines")
        edited += [*lines[end:at], *(line.rstrip("\r\n") + ending for line in change.added)]
        end = at + len(change.removed)
    edited += lines[end:]
    edited[:-1] = (line if line.endswith("\n") else line + ending for line in edited[:-1])
    return diffs.hunks(text, "".join(edited))


def _changes(hunk: Hunk) -> Iterator[_Change]:
    lines = [line for line in hunk.lines if line[0] != "\\"]
    old = [line[1:].rstrip() for line in lines if line[0] != "+"]
    at = 0
    for is_changed, grouped in itertools.groupby(lines, lambda line: line[0] in "+-"):
        run = list(grouped)
        end = at + sum(line[0] != "+" for line in run)
        if is_changed:
            yield _Change(
                old[max(0, at - _MAX_CONTEXT) : at][::-1],
                old[at:end],
                old[end : end + _MAX_CONTEXT],
                [line[1:] for line in run if line[0] == "+"],
                None if hunk.start is None else hunk.start - bool(old) + at,
            )
        at = end


def _place(change: _Change, lines: list[str], number: int) -> int:
    fits: dict[int, list[int]] = {}
    count = len(change.removed)
    known = sum(map(bool, [*change.above, *change.removed, *change.below]))
    for at in range(len(lines) - count + 1):
        if lines[at : at + count] == change.removed:
            above = _stale(change.above, lines[max(0, at - _MAX_CONTEXT - 1) : at][::-1])
            below = _stale(change.below, lines[at + count : at + count + _MAX_CONTEXT + 1])
            # A stale line is tolerated only if some other line confirms the place.
            if max(above, below) < 2 and above + below < max(known, 1):
                fits.setdefault(above + below, []).append(at)
    if not fits:
        raise Unplaced(f"hunk {number} fits nowhere")
    if change.stated is not None and change.stated in fits.get(0, ()):
        return change.stated
    best = fits[min(fits)]
    # Lines that are added with nothing on one side of them go at that end of the file.
    end = 0 if change.below else len(lines)
    if not count and bool(change.above) != bool(change.below) and set(best) == {end, abs(end - 1)}:
        return end
    if len(best) > 1:
        raise Unplaced(f"hunk {number} fits in {len(best)} places, and nothing says which")
    return best[0]


def _stale(context: list[str], lines: list[str]) -> int:
    """0 if the lines start with the context; 1 if they do but for a line changed, added or left out; else 2."""
    at = next((at for at, line in enumerate(context) if lines[at : at + 1] != [line]), None)
    if at is None:
        return 0
    skips = ((context[at + ours :], lines[at + theirs :]) for ours, theirs in ((1, 1), (1, 0), (0, 1)))
    return 1 if any(rest[: len(wanted)] == wanted for wanted, rest in skips) else 2
