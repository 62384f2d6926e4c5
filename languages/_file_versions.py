"""The text of each file before and after a patch, and patches that give a file other text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from fixmine import diffs, snapshots
from fixmine.languages._contract.outline import Outline
from fixmine.languages._outlines import outline


@dataclass(frozen=True)
class Revision:
    """One text file. A new file's `before` and a deleted one's `after` are empty."""

    diff: diffs.FileDiff
    before: str
    after: str

    @property
    def path(self) -> str:
        return self.diff.path

    @cached_property
    def added_lines(self) -> set[int]:
        """Numbers in `after`."""
        return set(diffs.added_lines(self.diff.edits))

    @cached_property
    def removed_lines(self) -> set[int]:
        """Numbers in `before`."""
        return {edit.old_start + offset for edit in self.diff.edits for offset in range(len(edit.removed))}

    @property
    def lines_above_removals(self) -> set[int]:
        """Numbers in `after`, where lines went and none came."""
        return {edit.new_start - 1 for edit in self.diff.edits if not edit.added}

    @property
    def old(self) -> Outline | None:
        return outline(self.path, self.before)

    @property
    def new(self) -> Outline | None:
        return outline(self.path, self.after)


def revisions(patch: str, snapshot: bytes) -> list[Revision]:
    """Binary files and links are left out."""
    files = [file for file in diffs.parse(patch) if file.edits and " 120000\n" not in _header(file)]
    wanted = {file.old_path for file in files}
    base = snapshots.read(snapshot, wanted.__contains__)
    found = []
    for file in files:
        if file.old_path is None or file.old_path in base:
            before = base.get(file.old_path or "", b"").decode(errors="replace")
            found.append(Revision(file, before, edited(before, file.edits)))
    return found


def edited(text: str, edits: Sequence[diffs.Edit]) -> str:
    """The text with these edits made, which may be only some of a file's."""
    lines = diffs.split_lines(text)
    for edit in reversed(edits):
        lines[edit.old_start - 1 : edit.old_start - 1 + len(edit.removed)] = edit.added
    return "".join(lines)


def patch_with(patch: str, texts: Mapping[Revision, str]) -> str:
    """This patch, changed so that it gives these files these texts."""
    instead = {revision.diff: _diff_to(revision, text) for revision, text in texts.items()}
    return "".join(instead.get(file, file.text) for file in diffs.parse(patch))


def difference(revision: Revision, text: str) -> str:
    """A diff from the file as the patch leaves it to this text."""
    names = f"--- a/{revision.path}\n+++ b/{revision.path}\n"
    return names + diffs.hunks(revision.after, text)


def _header(file: diffs.FileDiff) -> str:
    return file.text.partition("\n@@ -")[0] + "\n"


def _diff_to(revision: Revision, text: str) -> str:
    header = re.sub(r"(?m)^index .*\n", "", _header(revision.diff))
    if hunks := diffs.hunks(revision.before, text):
        return header + hunks
    # The content is as it was, though the file may still move or change its mode.
    header = header.partition("\n--- ")[0] + "\n"
    return header if "\nrename " in header or "\nold mode " in header else ""
