"""Parse a submitted patch, which a model or a tool other than git may have written."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fixmine import diffs

_NUMBERS = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_NOTHING = "/dev/null"


@dataclass
class Hunk:
    """`lines` have their marks. `start` is the old file's line that its header gives, if it gives one."""

    header: str
    lines: list[str]
    start: int | None = None

    @property
    def text(self) -> str:
        return self.header + "".join(self.lines)


@dataclass
class Section:
    """One file's part of a patch. `strip` is how many folders lead its names, as for `git apply -p`."""

    header: list[str]
    hunks: list[Hunk] = field(default_factory=list)
    strip: int = 1

    @property
    def text(self) -> str:
        return "".join(self.header) + "".join(hunk.text for hunk in self.hunks)

    @property
    def names(self) -> tuple[str, str]:
        """The old and the new, as written."""
        if marked := [_name(line) for line in self.header if line.startswith(("--- ", "+++ "))][:2]:
            return marked[0], marked[-1]
        both = self.header[0].removeprefix("diff --git ").rstrip("\r\n")
        moved = [
            line.split(" ", 2)[2].rstrip("\r\n")
            for line in self.header
            if re.match(r"(rename|copy) to ", line)
        ]
        middle = both.rfind(" ", 0, len(both) - len(moved[0])) if moved else len(both) // 2
        return diffs.unquote(both[:middle]), diffs.unquote(both[middle + 1 :])

    @property
    def path(self) -> str:
        old, new = self.names
        return _stripped(old if new == _NOTHING else new, self.strip)

    @property
    def old_path(self) -> str:
        return _stripped(self.names[0], self.strip)

    @property
    def is_new(self) -> bool:
        return self.names[0] == _NOTHING or self.says("new file mode ")

    def says(self, opening: str | tuple[str, ...]) -> bool:
        return any(line.startswith(opening) for line in self.header)

    def changed(self, mark: str) -> list[str]:
        """The lines that it adds, for `+`, or removes, for `-`."""
        return [line[1:] for hunk in self.hunks for line in hunk.lines if line[0] == mark]


def sections(patch: str, tree: Path | None = None) -> list[Section]:
    """Split a patch by file, dropping other text and correcting hunk counts. `tree` helps to find the prefixes."""
    patch = patch.removeprefix("\ufeff")
    found = list(_sections(diffs.split_lines(patch if patch.endswith("\n") else patch + "\n")))
    strips = [_strip(section, tree) for section in found]
    usual = next((strip for strip in strips if strip is not None), None)
    for section, strip in zip(found, strips, strict=True):
        by_name = int(section.names[1].startswith(("a/", "b/", "./")))
        section.strip = next(each for each in (strip, usual, by_name) if each is not None)
    return found


def _sections(lines: Sequence[str]) -> Iterator[Section]:
    section: Section | None = None
    at = 0
    while at < len(lines):
        line, step = lines[at], 1
        in_header = section is not None and not section.hunks
        if line.startswith("diff --git "):
            yield (section := Section([line]))
        elif _names_at(lines, at):
            if not (
                section and in_header and not section.says("+++ ") and _is_named(section, lines[at : at + 2])
            ):
                yield (section := Section([]))
            section.header += lines[at : at + 2]
            step = 2
        elif section and line.startswith("@@"):
            hunk = _hunk(lines, at)
            section.hunks.append(hunk)
            step += len(hunk.lines)
        elif section and in_header:
            section.header.append(line)
        at += step


def _names_at(lines: Sequence[str], at: int) -> bool:
    return lines[at].startswith("--- ") and at + 1 < len(lines) and lines[at + 1].startswith("+++ ")


def _is_named(section: Section, marked: Sequence[str]) -> bool:
    """Whether these lines go on with a section, and do not follow one that has no hunks, such as a rename."""
    names = {_name(line).rpartition("/")[2] for line in marked}
    return any(name.rpartition("/")[2] in names for name in section.names)


def _hunk(lines: Sequence[str], at: int) -> Hunk:
    numbers = _NUMBERS.match(lines[at])
    stated = (int(numbers[2] or 1), int(numbers[4] or 1)) if numbers else None
    if stated and (body := _counted(lines, at + 1, *stated)) is not None:
        return Hunk(lines[at], body, numbers and int(numbers[1]))
    end = at + 1
    while end < len(lines) and _is_body(lines, end):
        end += 1
    while end > at + 1 and not lines[end - 1].strip("\r\n"):
        end -= 1
    body = list(lines[at + 1 : end])
    if not numbers:
        return Hunk(lines[at], body)
    old, new = (sum(line[0] not in marks for line in body) for marks in ("+\\", "-\\"))
    return Hunk(f"@@ -{numbers[1]},{old} +{numbers[3]},{new} @@\n", body, int(numbers[1]))


def _counted(lines: Sequence[str], start: int, old: int, new: int) -> list[str] | None:
    """A hunk's lines, if its header's counts are right. Git would ignore any lines beyond the count."""
    at = start
    while at < len(lines) and (old > 0 or new > 0 or lines[at][0] == "\\"):
        mark = lines[at][0]
        if mark not in " +-\\\r\n":
            return None
        old, new, at = old - (mark not in "+\\"), new - (mark not in "-\\"), at + 1
    after = at
    while after < len(lines) and not lines[after].strip():
        after += 1
    goes_on = (
        after < len(lines) and _is_body(lines, after) and (after == at or not lines[after].startswith("- "))
    )
    return None if old or new or goes_on else list(lines[start:at])


def _is_body(lines: Sequence[str], at: int) -> bool:
    is_signature = lines[at].rstrip("\r\n") == "-- "
    return lines[at][0] in " +-\\\r\n" and not is_signature and not _names_at(lines, at)


def _name(line: str) -> str:
    # Git puts a tab after a name that has a space.
    name, tab, _ = line[4:].partition("\t")
    return diffs.unquote(name if tab else name.rstrip(" \r\n"))


def _stripped(name: str, count: int) -> str:
    return name.split("/", count)[-1]


def _strip(section: Section, tree: Path | None) -> int | None:
    """How many leading folders to strip from the section's names; None if it does not show."""
    old, new = section.names
    if section.says("diff --git "):
        first, second = Section(
            [line for line in section.header if not line.startswith(("---", "+++"))]
        ).names
        moved = [line for line in section.header if re.match(r"(rename|copy) to ", line)]
        if (moved and _name("+++ " + moved[0].split(" ", 2)[2]) != second) or (not moved and first != second):
            return int(_stripped(second, 1) not in (old, new))
        return 0
    if old.startswith("a/") and new.startswith("b/"):
        return 1
    name = old if new == _NOTHING else new
    counts = range(name.count("/") + 1) if tree and old != _NOTHING else ()
    paths = {count: _stripped(name, count) for count in counts}
    plain = (count for count, path in paths.items() if not path.startswith(("/", "./", "../")))
    return next((count for count in plain if os.path.isfile(f"{tree}/{paths[count]}")), None)
