"""The text of the files that a patch changes, before it and after it."""

from dataclasses import dataclass

from fixmine import diffs, snapshots


@dataclass(frozen=True)
class Revision:
    """One text file. A new file's `before` and a deleted one's `after` are empty."""

    diff: diffs.FileDiff
    before: str
    after: str

    @property
    def path(self) -> str:
        return self.diff.path

    @property
    def added_lines(self) -> set[int]:
        """Numbers in `after`."""
        return {edit.new_start + offset for edit in self.diff.edits for offset in range(len(edit.added))}


def revisions(patch: str, snapshot: bytes) -> list[Revision]:
    """Binary files and links are left out."""
    files = [
        file
        for file in diffs.parse(patch)
        if file.edits and " 120000\n" not in file.text.partition("\n@@")[0]
    ]
    wanted = {file.old_path for file in files}
    base = snapshots.read(snapshot, wanted.__contains__)
    found = []
    for file in files:
        if file.old_path is None or file.old_path in base:
            before = base.get(file.old_path or "", b"").decode(errors="replace")
            found.append(Revision(file, before, edited(before, file.edits)))
    return found


def edited(text: str, edits: list[diffs.Edit]) -> str:
    """The text with these edits made, which may be only some of a file's."""
    lines = diffs.split_lines(text)
    for edit in reversed(edits):
        lines[edit.old_start - 1 : edit.old_start - 1 + len(edit.removed)] = edit.added
    return "".join(lines)
