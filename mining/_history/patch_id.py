"""Hash a fix's changed lines of code, to recognise the same fix wherever it landed."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from fixmine._file_kinds.source_scan import is_python
from fixmine.languages._python import comments as python_comments
from fixmine.mining._filtering import comments
from fixmine.mining._filtering.split_patch import Part
from fixmine.mining._git.blobs import Blobs
from fixmine.mining._git.changed_files import Side

# Unrelated fixes often make the same short edit, so below this many lines the tests tell them apart.
_DISTINCTIVE_LINES = 10


class Identity(NamedTuple):
    """Two changes that share any of `marks` are one fix."""

    patch_id: str
    marks: frozenset[str]


def code_lines(part: Part, blobs: Blobs) -> list[str]:
    """The lines that a part removes and adds, with their + or -, without comments, docstrings and blank lines."""
    old, new = part.file
    if old and new and part.kind == "source" and is_python(old.path):
        blobs.rewind(old, new, part.edits)
    removed = _code(part, old, [(edit.old_start, edit.removed) for edit in part.edits], blobs)
    added = _code(part, new, [(edit.new_start, edit.added) for edit in part.edits], blobs)
    lines = []
    for before, after in zip(removed, added, strict=True):
        if before != after:
            lines += [f"-{line}" for line in before] + [f"+{line}" for line in after]
    return lines


def _code(
    part: Part, side: Side | None, runs: list[tuple[int, tuple[str, ...]]], blobs: Blobs
) -> list[list[str]]:
    """The code in each run of lines, which is given with the number of its first."""
    numbers = [number for start, lines in runs for number in range(start, start + len(lines))]
    if not side or not numbers:
        return [[] for _ in runs]
    scan = part.kind == "source" and is_python(side.path)
    prose = blobs.docstrings(side, numbers) if scan else set()
    kept = (
        [line for number, line in enumerate(lines, start) if number not in prose] for start, lines in runs
    )
    return [[code for line in lines if (code := comments.code_of(line, side.path))] for lines in kept]


def changes_code(source: Sequence[Part], code: Sequence[Sequence[str]], blobs: Blobs) -> bool:
    """Whether these parts, given their code lines, change more than comments and docstrings."""
    if any(not python_comments.may_be_docstring(line[1:]) for lines in code for line in lines):
        return True
    for part in source:
        old, new = part.file
        if not old or not new or not old.is_blob or (old.path, old.mode) != (new.path, new.mode):
            return True
        if not comments.same_code(new.path, blobs.read(old), blobs.read(new)):
            return True
    return False


def identify(parts: Sequence[Part], source_lines: list[str], title: str, blobs: Blobs) -> Identity:
    """A fix's identity. File names, line numbers, context, comments and docs have no part in it."""
    source = [part for part in parts if part.kind == "source"]
    lines = _content(source, source_lines)
    code = patch_id = _hash(lines)
    if len(lines) < _DISTINCTIVE_LINES:
        tests = [part for part in parts if part.kind == "test"]
        test_lines = [line for part in tests for line in code_lines(part, blobs)]
        patch_id = _hash([code, *_content(tests, test_lines)])
    # A backport whose tests had to be adapted still has the same title, or the same surroundings.
    place = [part.diff.path for part in source]
    place += [line for part in source for line in part.diff.text.split("\n") if line.startswith(" ")]
    files = sorted(part.diff.path.rpartition("/")[2] for part in source)
    return Identity(patch_id, frozenset({patch_id, _hash([code, title, *files]), _hash([code, *place])}))


def _content(parts: Sequence[Part], lines: list[str]) -> list[str]:
    opaque = [part for part in parts if not part.edits or not lines]
    # Sorted, because git may align the same edit differently in other surroundings.
    return sorted(lines + [f"={side.mode} {side.id}" for part in opaque for side in part.file.sides])


def _hash(lines: Sequence[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode(errors="surrogateescape")).hexdigest()
