"""Apply a patch with git, tolerating the mistakes that models and editors make."""

import os
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fixmine.grading._harness.patch import place_hunks
from fixmine.grading._harness.patch.parse import Section

_GIT = str(Path(sys.executable).with_name("git"))
# Snapshots hold files as git stores them, so no attribute may convert one.
RAW_ATTRIBUTES = "* -text -eol -ident -filter -working-tree-encoding -whitespace\n"


class Refused(Exception):
    """The patch does not apply. The message names the file."""


class Piece(NamedTuple):
    """A patch, and the options with which `git apply` takes it."""

    text: str
    options: tuple[str, ...] = ()


class Git:
    """Works on any folder, with no repository and none of a user's settings."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        for name in ("objects", "refs", "info"):
            (folder / name).mkdir(parents=True)
        (folder / "HEAD").write_text("ref: refs/heads/main\n")
        (folder / "info/attributes").write_text(RAW_ATTRIBUTES)

    def pieces(self, sections: Sequence[Section], tree: Path) -> Iterator[Piece]:
        """The whole patch if git takes it, else a file at a time. Apply each before asking for the next."""
        try:
            yield self._first_that_applies(sections, tree)
        except Refused:
            for section in sections:
                try:
                    yield self._first_that_applies([section], tree)
                except Refused as refusal:
                    yield _place_section(section, tree, refusal)

    def paths(self, piece: Piece, tree: Path) -> set[str]:
        # A rename is listed by its new name, so the reverse gives the old one.
        listings = [self._apply(piece, ("--numstat", "-z", *way), tree).stdout for way in ((), ("-R",))]
        return {os.fsdecode(line.split(b"\t", 2)[2]) for line in b"".join(listings).split(b"\0") if line}

    def apply(self, piece: Piece, tree: Path, *options: str) -> None:
        done = self._apply(piece, options, tree)
        if done.returncode:
            said = done.stderr.decode(errors="replace").replace("error: ", "").strip().splitlines()
            raise Refused("; ".join(said[-4:] or ["git apply failed"]))

    def ignored(self, paths: Iterable[str], tree: Path) -> set[str]:
        """Those of these paths that the tree's own ignore files name."""
        listed = "".join(f"{path}\0" for path in paths)
        answer = (
            self._run(("check-ignore", "--no-index", "--stdin", "-z"), listed, tree).stdout if listed else b""
        )
        return set(os.fsdecode(answer).split("\0")) - {""}

    def _first_that_applies(self, sections: Sequence[Section], tree: Path) -> Piece:
        """Try the patch as given, and then as it was before an editor or a pipe changed its line endings."""
        strips = {section.strip for section in sections}
        if len(strips) > 1 or any(hunk.start is None for section in sections for hunk in section.hunks):
            # Git would take a hunk with no numbers for a comment, and apply the others.
            raise Refused(f"{sections[0].path}: a hunk has no line numbers")
        text, strip = "".join(section.text for section in sections), f"-p{min(strips)}"
        plain = text.replace("\r\n", "\n")
        pieces = [Piece(text, (strip,)), Piece(plain, (strip,)), Piece(plain, (strip, "--ignore-whitespace"))]
        refusals = []
        for piece in dict.fromkeys([*pieces, Piece(text, (strip, "--unidiff-zero"))]):
            try:
                self.apply(piece, tree, "--check")
                return piece
            except Refused as refusal:
                refusals.append(refusal)
        raise refusals[0]

    def _apply(
        self, piece: Piece, options: Sequence[str], tree: Path
    ) -> "subprocess.CompletedProcess[bytes]":
        return self._run(("apply", "--whitespace=nowarn", *piece.options, *options), piece.text, tree)

    def _run(self, arguments: Sequence[str], given: str, tree: Path) -> "subprocess.CompletedProcess[bytes]":
        command = [_GIT, "-c", "core.quotePath=false", *arguments]
        variables = {"GIT_DIR": str(self._folder), "GIT_WORK_TREE": str(tree), "GIT_CONFIG_NOSYSTEM": "1"}
        data = given.encode(errors="surrogateescape")
        return subprocess.run(command, input=data, cwd=tree, env=variables, capture_output=True)


def _place_section(section: Section, tree: Path, refusal: Refused) -> Piece:
    """Rewrite the section's hunks so that they fit the file."""
    # The old name may be that of a backup, such as `cart.py.orig`.
    file = f"{tree}/{section.old_path if section.says(('rename ', 'copy ')) else section.path}"
    is_there = os.path.isfile(file) and os.path.realpath(file) == file
    if not section.hunks or not (section.is_new or is_there):
        raise refusal
    text = "" if section.is_new else Path(file).read_bytes().decode(errors="surrogateescape")
    try:
        hunks = place_hunks.exact_hunks(text, section.hunks)
    except place_hunks.Unplaced as why:
        raise Refused(f"{section.path}: {why}") from None
    # Git is strict about its own kind of header, which only a mode or a move needs.
    if section.says(("new file mode", "deleted file mode", "old mode", "rename ", "copy ")):
        header = "".join(line.rstrip("\r\n") + "\n" for line in section.header)
    else:
        header = "--- {}\t\n+++ {}\t\n".format(*section.names)
    return Piece(header + hunks, (f"-p{section.strip}",))
