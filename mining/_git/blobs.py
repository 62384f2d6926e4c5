"""Read and cache the contents of changed files, which neighbouring changes often share."""

from bisect import bisect_left, bisect_right
from collections import OrderedDict
from collections.abc import Sequence
from itertools import accumulate

from fixmine.diffs import Edit
from fixmine.languages._python import comments as python_comments
from fixmine.mining._git.changed_files import Side
from fixmine.mining._git.objects import Objects

_CACHE_BYTES = 32 << 20


class Blobs:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._utf8: set[str] = set()
        self._cached: OrderedDict[str, bytes] = OrderedDict()
        self._size = 0
        self._quote_lines: dict[str, list[int]] = {}

    def read(self, side: Side) -> bytes:
        if not side.is_blob:
            return b""
        if side.id in self._cached:
            self._cached.move_to_end(side.id)
            return self._cached[side.id]
        return self._store(side.id, self._objects.read(side.id))

    def rewind(self, old: Side, new: Side, edits: Sequence[Edit]) -> None:
        """Work out the old side from the new, which is quicker than asking git.

        History is read newest first, so this is also the new side of the next change to the file.
        """
        if old.id in self._cached or not edits:
            return
        # A last line that gains or loses its ending is left to git.
        if not all(line.endswith("\n") for line in edits[-1].removed + edits[-1].added):
            return
        lines = self.read(new).split(b"\n", edits[-1].new_start + len(edits[-1].added))
        for edit in reversed(edits):
            start = edit.new_start - 1
            removed = [line.removesuffix("\n").encode(errors="surrogateescape") for line in edit.removed]
            lines[start : start + len(edit.added)] = removed
        self._store(old.id, b"\n".join(lines))
        if not any('"""' in line or "'''" in line for edit in edits for line in edit.removed + edit.added):
            self._quote_lines[old.id] = _old_line_numbers(edits, self._quotes(new))

    def docstrings(self, side: Side, wanted: Sequence[int]) -> set[int]:
        """As `python_comments.docstrings`, with no scan where none of the lines is in a triple-quoted string."""
        quotes = self._quotes(side)
        if any(bisect_left(quotes, line) % 2 or line in quotes for line in wanted):
            return python_comments.docstrings(self.read(side), wanted)
        return set()

    def size(self, side: Side) -> int:
        return self._objects.size(side.id) if side.is_blob else 0

    def are_utf8(self, old: Side, new: Side) -> bool:
        """Whether both sides are UTF-8, given that their diff is. Then one side settles it for the other."""
        if old.id not in self._utf8 and new.id not in self._utf8:
            try:
                self.read(new).decode()
            except UnicodeDecodeError:
                return False
        self._utf8 |= {old.id, new.id}
        return True

    def _quotes(self, side: Side) -> list[int]:
        if side.id not in self._quote_lines:
            self._quote_lines[side.id] = python_comments.quote_lines(self.read(side))
        return self._quote_lines[side.id]

    def _store(self, name: str, data: bytes) -> bytes:
        self._cached[name] = data
        self._size += len(data)
        while self._size > _CACHE_BYTES and len(self._cached) > 2:
            oldest, dropped = self._cached.popitem(last=False)
            self._size -= len(dropped)
            self._quote_lines.pop(oldest, None)
        return data


def _old_line_numbers(edits: Sequence[Edit], lines: Sequence[int]) -> list[int]:
    """The numbers that these unchanged lines had before the edits."""
    ends = [edit.new_start + len(edit.added) for edit in edits]
    shifts = [0, *accumulate(len(edit.removed) - len(edit.added) for edit in edits)]
    return [line + shifts[bisect_right(ends, line)] for line in lines]
