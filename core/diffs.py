"""Read the patches that git writes. Lines end at a line feed alone, so CRLF and form feeds survive.

The grader's program imports this module, so it uses the standard library alone.
"""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
_QUOTED = r'"(?:[^"\\]|\\.)*"'


def split_lines(text: str) -> list[str]:
    """Lines with their endings, counted as git counts them."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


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
        return [edit for hunk in re.split(r"(?m)^(?=@@ -)", self.text)[1:] for edit in _edits(hunk)]


def parse(patch: str) -> list[FileDiff]:
    """The files of a patch in git's format. Their texts, joined, are the patch."""
    return [
        _file(text) for text in re.split(r"(?m)^(?=diff --git )", patch) if text.startswith("diff --git ")
    ]


def touched(patch: str) -> set[str]:
    """Every path that a patch adds, changes, renames or deletes."""
    return {path for file in parse(patch) for path in file.paths}


def _file(text: str) -> FileDiff:
    header = re.split(r"(?m)^(?:@@ -|GIT binary patch)", text, maxsplit=1)[0]
    if moved := re.search(r"(?m)^(rename|copy) from (.*)\n\1 to (.*)$", header):
        return FileDiff(_unquote(moved[2]) if moved[1] == "rename" else None, _unquote(moved[3]), text)
    names = header.partition("\n")[0].removeprefix("diff --git ")
    # Unless it is renamed a file is named twice, so the middle divides the names whatever they hold.
    quoted = re.match(_QUOTED, names)
    path = _unquote(quoted[0] if quoted else names[: len(names) // 2])[2:]
    return FileDiff(
        None if "\nnew file mode " in header else path,
        None if "\ndeleted file mode " in header else path,
        text,
    )


def _unquote(name: str) -> str:
    if not name.startswith('"'):
        return name
    return codecs.escape_decode(name[1:-1].encode())[0].decode("utf-8", "surrogateescape")


def _edits(hunk: str) -> Iterator[Edit]:
    head, *lines = split_lines(re.sub(r"\n\\ [^\n]*\n?", "\0\n", hunk))
    starts = _HUNK.match(head)
    if not starts:
        return
    # A side with no lines gives the number of the line before it.
    old = int(starts[1]) + (not any(line[0] in " -" for line in lines))
    new = int(starts[2]) + (not any(line[0] in " +" for line in lines))
    removed: list[str] = []
    added: list[str] = []
    for line in [*lines, " "]:
        if line[0] in "+-":
            (added if line[0] == "+" else removed).append(line[1:].removesuffix("\0\n"))
            continue
        if removed or added:
            yield Edit(old, new, tuple(removed), tuple(added))
        old, new = old + len(removed) + 1, new + len(added) + 1
        removed, added = [], []
