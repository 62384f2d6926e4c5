"""Read the patches that git writes. Lines end at a line feed alone, so CRLF and form feeds survive.

The grader's program imports this module, so it uses the standard library alone.
"""

import codecs
import difflib
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
# Changed lines, with git's remark on any that has no ending.
_RUN = re.compile(r"\n((?:[-+].*\n?(?:\\ .*\n?)?)+)")
_QUOTED = r'"(?:[^"\\]|\\.)*"'


def split_lines(text: str) -> list[str]:
    """Lines with their endings, counted as git counts them."""
    return io.StringIO(text, newline="\n").readlines()


@dataclass(frozen=True)
class Edit:
    """A run of changed lines with no context in it. Starts count from 1; lines keep their endings."""

    old_start: int
    new_start: int
    removed: tuple[str, ...]
    added: tuple[str, ...]


@dataclass(frozen=True)
class FileDiff:
    """One file's part of a patch. A new file has no old path, and a deleted one no new path."""

    old_path: str | None
    new_path: str | None
    text: str

    @property
    def path(self) -> str:
        return self.new_path or self.old_path or ""

    @property
    def paths(self) -> set[str]:
        """Both names, where the file is renamed."""
        return {path for path in (self.old_path, self.new_path) if path}

    @property
    def edits(self) -> list[Edit]:
        """The changed lines. A binary patch has none."""
        return [edit for hunk in _sections(self.text, "@@ -") for edit in _edits(hunk)]


def parse(patch: str) -> list[FileDiff]:
    """The files of a patch in git's format. Their texts, joined, are the patch."""
    return [_file(text) for text in _sections(patch, "diff --git ")]


def touched(patch: str) -> set[str]:
    """Every path that a patch adds, changes, renames or deletes."""
    return {path for file in parse(patch) for path in file.paths}


def added_lines(edits: Iterable[Edit]) -> list[int]:
    """The numbers of the lines that these edits add, in the new file."""
    return [edit.new_start + offset for edit in edits for offset in range(len(edit.added))]


def _sections(text: str, opening: str) -> list[str]:
    """The text from each line that starts with `opening` to the next."""
    pieces = f"\n{text}".split(f"\n{opening}")[1:]
    return [f"{opening}{piece}\n" for piece in pieces[:-1]] + [opening + piece for piece in pieces[-1:]]


def _file(text: str) -> FileDiff:
    header = text.partition("\n@@ -")[0].partition("\nGIT binary patch")[0]
    if moved := re.search(r"(?m)^(rename|copy) from (.*)\n\1 to (.*)$", header):
        return FileDiff(unquote(moved[2]) if moved[1] == "rename" else None, unquote(moved[3]), text)
    names = header.partition("\n")[0].removeprefix("diff --git ")
    # Unless it is renamed a file is named twice, so the middle divides the names whatever they hold.
    quoted = re.match(_QUOTED, names)
    path = unquote(quoted[0] if quoted else names[: len(names) // 2])[2:]
    return FileDiff(
        None if "\nnew file mode " in header else path,
        None if "\ndeleted file mode " in header else path,
        text,
    )


def unquote(name: str) -> str:
    """A path as git writes it in a header, which is in quotes if it has odd characters."""
    if not re.fullmatch(_QUOTED, name):
        return name
    escaped = name[1:-1].encode(errors="surrogateescape")
    return codecs.escape_decode(escaped, "replace")[0].decode("utf-8", "surrogateescape")


def _edits(hunk: str) -> Iterator[Edit]:
    starts = _HUNK.match(hunk)
    if not starts:
        return
    # A side with no lines gives the number of the line before it.
    old = int(starts[1]) + ("\n " not in hunk and "\n-" not in hunk)
    new = int(starts[2]) + ("\n " not in hunk and "\n+" not in hunk)
    position = hunk.find("\n") + 1
    for run in _RUN.finditer(hunk):
        context, position = hunk.count("\n", position, run.start(1)), run.end()
        removed: list[str] = []
        added: list[str] = []
        for line in split_lines(run[1]):
            if line[0] != "\\":
                (side := added if line[0] == "+" else removed).append(line[1:])
            else:
                side[-1] = side[-1].removesuffix("\n")
        yield Edit(old + context, new + context, tuple(removed), tuple(added))
        old, new = old + context + len(removed), new + context + len(added)


def hunks(before: str, after: str) -> str:
    """The hunks that turn one text into another, as git writes them."""
    lines = list(difflib.unified_diff(split_lines(before), split_lines(after)))[2:]
    return "".join(
        line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in lines
    )
