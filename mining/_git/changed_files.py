"""List the files that each change touches, and stream its diff. One git process serves any number of changes."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from fixmine import paths
from fixmine.mining._git import process as git
from fixmine.mining._history.walk import Change
from fixmine.settings import Repository

_DIFF_TREE = ["diff-tree", "--stdin", "--always", "-r", "-M", "-l1000", "--no-ext-diff", "--no-textconv"]


class Side(NamedTuple):
    """A file before or after a change."""

    path: str
    mode: str
    id: str
    kind: paths.Kind

    @property
    def is_blob(self) -> bool:
        return self.mode != "160000"


class File(NamedTuple):
    """One changed file. A new one has no old side, and a deleted one no new side."""

    old: Side | None
    new: Side | None

    @property
    def sides(self) -> list[Side]:
        return [side for side in self if side]


Files = Mapping[str, Sequence[File]]


def changed_files(git_dir: Path, changes: Sequence[Change], repository: Repository) -> dict[str, list[File]]:
    """The files of each change, by its id. No content is compared, except to find renames."""
    kind = functools.cache(lambda path: paths.classify(path, repository.tests, repository.sources))

    def side(path: str, mode: str, object_id: str) -> Side | None:
        return Side(path, mode, object_id, kind(path)) if int(mode) else None

    output = git.fields([*_DIFF_TREE, "--raw", "-z"], git_dir, _pairs(changes))
    fields = (field.decode(errors="surrogateescape") for field in output)
    found: dict[str, list[File]] = {}
    files: list[File] = []
    for field in fields:
        if not field.startswith(":"):
            files = found[field] = []
            continue
        old_mode, new_mode, old_id, new_id, status = field[1:].split()
        old_path = next(fields)
        new_path = next(fields) if status[0] == "R" else old_path
        files.append(File(side(old_path, old_mode, old_id), side(new_path, new_mode, new_id)))
    return found


def diffs(git_dir: Path, changes: Sequence[Change], max_bytes: int) -> Iterator[str | None]:
    """Each change's diff in turn, or None for one past the limit, which is never held in memory.

    Bytes that are not UTF-8 come as surrogates, and a binary file as a header alone.
    """
    if not changes:
        return
    # git loads a text file whole to compare it. Past this size it reports a binary one unread.
    command = [
        "-c",
        f"core.bigFileThreshold={max(8 * max_bytes, 64 << 20)}",
        *_DIFF_TREE,
        "-p",
        "--full-index",
    ]
    # Every line of a diff has a prefix, so a bare hash can only be the next change's heading.
    headings = (f"\n{change.id}\n".encode() for change in changes[1:])
    heading, width = next(headings, None), len(changes[0].id)
    buffer, fits = bytearray(), True
    for chunk in git.stream(command, git_dir, _pairs(changes)):
        start = max(0, len(buffer) - width - 2)
        buffer += chunk
        while heading and (end := buffer.find(heading, start)) >= 0:
            fits = fits and end - width <= max_bytes
            yield buffer[width + 1 : end + 1].decode(errors="surrogateescape") if fits else None
            del buffer[: end + 1]
            heading, start, fits = next(headings, None), 0, True
        if len(buffer) > max_bytes + 2 * width + 2:
            del buffer[: -width - 2]
            fits = False
    fits = fits and len(buffer) - width - 1 <= max_bytes
    yield buffer[width + 1 :].decode(errors="surrogateescape") if fits else None


def kinds(files: Sequence[File]) -> set[paths.Kind]:
    """The kinds of path among these files."""
    return {side.kind for file in files for side in file.sides}


def _pairs(changes: Sequence[Change]) -> Iterator[str]:
    return (f"{change.id} {change.base}" for change in changes)
