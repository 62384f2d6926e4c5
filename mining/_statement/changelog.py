"""Extract the changelog entries that a change adds."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fixmine.diffs import Edit, added_lines
from fixmine.mining._statement import markdown

_LOG = re.compile(
    r"(?i)(?:.*/)?(?:changes|change[_-]?log|history|news|release[_-]?notes|releases|whats_?new)"
    r"(?:/v?\d[\w.-]*?)?(?:\.(?:rst|md|txt|markdown|adoc))?"
)
_FRAGMENT = re.compile(
    r"(?i)(?:.*/)?(?:\.changeset|\.changes|changelog\.d|changelog|changes|newsfragments|news(?:\.d)?"
    r"|upcoming_changes)/(?:.*/)?(?!readme|_?template|index\.|\.)([^/]+)(?<!\.json)(?<!\.py)(?<!\.toml)"
)
_BULLET = re.compile(r"(\s*)[-*+]\s+")
_RULE = re.compile(r"([=~^*#+-])\1{2,}\s*")
_BOILERPLATE = re.compile(
    r"(?i)\s*(?:\.\. |[\W_]*unreleased[\W_]*$|released? (?:on )?\d|v?(?:ersion )?\d+\.\d+\S*(?: +\W.*)?$)"
)


class Entry(NamedTuple):
    """An entry's text, and the heading or fragment type that it is filed under."""

    text: str
    section: str


def is_changelog(path: str) -> bool:
    return bool(_LOG.fullmatch(path) or _FRAGMENT.fullmatch(path))


def entries(path: str, content: str, edits: Sequence[Edit]) -> list[Entry]:
    """The entries that these edits add to a file whose new content is given. Moved ones are not new."""
    if not _LOG.fullmatch(path):
        is_new = len(edits) == 1 and "".join(edits[0].added) == content
        return [_fragment(path, content.replace("\r", ""))] if is_new else []
    added = set(added_lines(edits))
    removed = _words(" ".join(line for edit in edits for line in edit.removed))
    lines = content.replace("\r", "").split("\n")[: max(added, default=0) + 50]
    # What an earlier release says too is a part of the form, such as "No breaking changes."
    old = {_words(line) for number, line in enumerate(content.split("\n"), 1) if number not in added}
    return [
        entry
        for numbers, entry in _items(path, lines)
        if 2 * len(added.intersection(numbers)) >= len(numbers)
        and (words := _words(entry.text)) not in removed
        and words not in old
    ]


def _words(text: str) -> str:
    return " ".join(re.findall(r"[A-Za-z]+", re.sub(r"[:{]\w+[:}]`\d+`", "", text)))


def _fragment(path: str, content: str) -> Entry:
    if front := re.match(r"(?s)---\n(.*?)^---\n", content, re.M):
        return Entry(content[front.end() :].strip(), "minor" if "minor" in front[1] else "")
    kinds = [part for part in path.rpartition("/")[2].split(".")[1:] if part.isalpha()]
    section = next((kind for kind in kinds if kind not in ("md", "rst", "txt")), "")
    items = [entry for _, entry in _items(path, content.split("\n"))]
    if items and items[0].section:
        return Entry("\n\n".join(item.text for item in items), section or items[0].section)
    return Entry(content.strip(), section)


def _items(path: str, lines: Sequence[str]) -> Iterator[tuple[list[int], Entry]]:
    """Each bullet or paragraph, with the numbers of its lines that are not blank."""
    section, index = "", 0
    # In reStructuredText, what looks like a fence underlines a heading.
    blocks = markdown.blocks("\n".join(lines)) if path.lower().endswith((".md", ".markdown")) else ()
    literal = {
        number for block in blocks if block.fenced or block.kind == "comment" for number in block.lines
    }
    while index < len(lines):
        line, start = lines[index], index
        index += 1
        underlined = index < len(lines) and _RULE.fullmatch(lines[index])
        if line.strip() and (
            underlined or re.fullmatch(r"#+ .*|_?\*\*[^*]+\*\*_?:?\s*|\w[\w ]{,20}:\s*", line)
        ):
            section = re.sub(r"^[\W_]+|[\W_]+$", "", line)
            continue
        if not line.strip() or _RULE.fullmatch(line) or _BOILERPLATE.match(line):
            continue
        bullet = _BULLET.match(line)
        depth = len(line) - len(line.lstrip())
        while index < len(lines) and (index in literal or _continues(lines[index], lines[index - 1], depth)):
            index += 1
        rest = textwrap.dedent("\n".join(lines[start + 1 : index]))
        text = f"{line[bullet.end() if bullet else depth :]}\n{rest}".strip()
        yield [number + 1 for number in range(start, index) if lines[number].strip()], Entry(text, section)


def _continues(line: str, previous: str, depth: int) -> bool:
    if not line.strip() or len(line) - len(line.lstrip()) > depth:
        return True
    return bool(previous.strip()) and not (_BULLET.match(line) or line.startswith("#"))
