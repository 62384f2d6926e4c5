"""Collect the prose that a change adds to public docstrings and to the docs."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from fixmine._file_kinds.source_scan import is_python
from fixmine.diffs import Edit, added_lines
from fixmine.languages._registry import comments_of
from fixmine.mining._filtering.split_patch import Part
from fixmine.mining._git.blobs import Blobs
from fixmine.mining._statement import changelog, markdown

# A parameter's paragraph, as a `Note` has it.
PARAMETER = re.compile(r"`?([a-z_]\w*)`?(?: \([^)]*\))? ?: ")
_PAGE = re.compile(r"(?i)(?:(?:.*/)?(?:docs?|documentation)/.*|readme)\.(?:mdx?|rst|adoc)")
_FOR_MAINTAINERS = re.compile(r"(?i)contribut|develop|internal|architect|design|hacking|releas|\badrs?\b")
_FIELD = re.compile(r"(?::\w[^:`]*:(?!`)|\.\. [\w-]+::|\*{0,2}\w+(?: \(.*\))?: |\w+ : )")
_SECTION = re.compile(r"(?:[A-Z]\w+(?: \w+)?:|-{3,}|={3,})$")
_NOTE = re.compile(r"\.\. (?:version(?:added|changed|removed)|deprecated):: *\S* *|\.\. (?:note|warning):: *")
_NOT_PROSE = re.compile(r">>>|\.\. |```|~~~|:(?:meta|type|rtype)\b|[#|<(\[]|:::|!!!|\$ ")
_NEW_WORDS = 3


class Note(NamedTuple):
    """What a change adds to one docstring. In a private module, a public name may still be internal."""

    name: str
    paragraphs: tuple[str, ...]
    in_private_module: bool
    # Those of the paragraphs that define a parameter which the change adds to an existing function or class.
    options: tuple[str, ...] = ()


class Documentation(NamedTuple):
    """`pages` holds paragraphs."""

    notes: tuple[Note, ...] = ()
    pages: tuple[str, ...] = ()


def documentation(parts: Sequence[Part], blobs: Blobs) -> Documentation:
    """The prose that these parts add. Prose that only moved, or had a word or two changed, is not new."""
    removed = _words(" ".join(line for part in parts for edit in part.edits for line in edit.removed))
    notes: list[Note] = []
    pages: list[str] = []
    for part in parts:
        old, new = part.file
        added = added_lines(part.edits)
        if not new or not added:
            continue
        if part.kind == "source" and (reader := comments_of(new.path)) and reader.documentation:
            # Parsing is slow, and for Python a quick scan can rule it out.
            if not is_python(new.path) or blobs.docstrings(new, added):
                source = blobs.read(old) if old else b""
                before, after = dict(reader.documentation(source)), reader.documentation(blobs.read(new))
                notes += _notes(new.path, before, after, removed, source.decode(errors="replace"))
        elif part.kind == "other" and is_user_page(new.path):
            pages += _paragraphs(new.path, blobs.read(new).decode(errors="replace"), part.edits)
    return Documentation(tuple(notes), tuple(page for page in pages if _words(page) not in removed))


def is_user_page(path: str) -> bool:
    return (
        bool(_PAGE.fullmatch(path)) and not changelog.is_changelog(path) and not _FOR_MAINTAINERS.search(path)
    )


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower()))


def _notes(
    path: str, before: dict[str, str], after: Iterable[tuple[str, str]], removed: str, old_source: str
) -> Iterator[Note]:
    private = bool(re.search(r"(?:^|/)_(?!_)", path))
    for name, docstring in after:
        known = [set(_words(item).split()) for item in _items(before.get(name, ""))]
        paragraphs = [
            text
            for item in _items(docstring)
            if (words := _words(item)) not in removed
            and all(len(set(words.split()) - each) >= _NEW_WORDS for each in known)
            and (text := _plain(item))
        ]
        name = name.removesuffix(".__init__")
        options = [
            text
            for text in paragraphs
            if (parameter := PARAMETER.match(text))
            and re.search(rf"\b{re.escape(name.rpartition('.')[2])}\b", old_source)
            and not re.search(rf"\b{parameter[1]}\b ?[:=,)]", old_source)
        ]
        if paragraphs:
            yield Note(name, tuple(paragraphs), private, tuple(options))


def _items(docstring: str) -> list[str]:
    """Each paragraph, parameter and directive on one line, with whatever is indented under it."""
    items: list[str] = []
    depth, is_open, is_field = 0, False, False
    for line in re.sub(r"(?ms)^ *```.*?^ *```|(?<!\S)>>> .*?(?=\n\s*\n|\Z)", "", docstring).split("\n"):
        text, indent = line.strip(), len(line) - len(line.lstrip())
        if not text or (_SECTION.match(text) and not indent):
            is_open, is_field = False, is_field and not text
        elif (is_field and indent > depth) or (is_open and not _FIELD.match(text)):
            items[-1] += f" {text}"
        else:
            items.append(text)
            depth, is_open, is_field = indent, True, bool(_FIELD.match(text))
        is_field = is_field or (is_open and text.endswith("::"))
    return items


def _plain(item: str) -> str:
    """An item without its markup or its example. Empty if it is no prose."""
    item = _NOTE.sub("", item)
    item = re.sub(r"^:(?:param|arg|keyword|ivar|var) (?:[^:]* )?([\w*\\]+):", r"`\1`:", item)
    item = re.sub(
        r"^:(raises?|returns?)( [^:]+)?:", lambda field: f"{field[1].title()}{field[2] or ''}:", item
    )
    item = re.sub(r" \.\. [\w-]+::.*", "", item)
    return "" if _NOT_PROSE.match(item) else re.sub(r"::(?: .*|$)|:$", ".", item)


def _paragraphs(path: str, page: str, edits: Sequence[Edit]) -> Iterator[str]:
    """The paragraphs of prose that are mostly new lines."""
    added = set(added_lines(edits))
    if path.lower().endswith(".rst"):
        # The underline of a heading would open a fence, and a term's definition would be code.
        page = re.sub(r"(?<=[^:]:\n) +", "", re.sub(r"(?m)^[~`]{3,}", "---", page))
    for block in markdown.blocks(page):
        is_prose = block.kind == "paragraph" and not block.nested and re.match(r"[\w`*{:]", block.text)
        if (
            is_prose
            and not _NOT_PROSE.match(block.text)
            and block.text.rstrip().endswith((".", "。"))
            and 2 * sum(line + 1 in added for line in block.lines) > len(block.lines)
        ):
            yield " ".join(block.text.split())
