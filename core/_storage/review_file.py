"""Change one entry of the review file, and leave every other byte as its author wrote it."""

import codecs
import os
import re
import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import AoT, Array, Item, Table, Trivia

from fixmine._text.toml import toml_value
from fixmine._waits import locked
from fixmine.config import parse_model, parse_toml, read_text
from fixmine.errors import FixmineError, InputError
from fixmine.records import instance_id
from fixmine.review import Review, Reviews

# An entry's keys but `id`, as JSON has them. A key that the entry lacks is None.
Values = Mapping[str, str | list[str] | None]

KEYS = ("decision", "approved", "statement", "tags", "note")
_ENCODINGS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class Conflict(InputError):
    """The file no longer has the value that was to be replaced."""


def values_of(entry: Review | None) -> Values:
    written = entry.model_dump(mode="json") if entry else {}
    return {key: written.get(key) or None for key in KEYS}


def change_entry(path: Path, repo: str, fix_commit: str, changes: Values, seen: Values | None = None) -> None:
    """Set these keys of a change's entry, or remove those that are None. The entry goes with its last key.

    With `seen`, raises Conflict if the file has another value for one of them. A file that is not valid stays as it is.
    """
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with locked(target.with_name(f".{target.name}.lock"), f"another program to finish writing {path}"):
            text = read_text(path) if path.exists() else ""
            edited = _edited(text, path, repo, fix_commit, changes, seen)
            if edited != text:
                _replace(target, edited)
    except OSError as error:
        raise FixmineError(f"cannot write {path}: {error.strerror}; nothing was saved") from None


def _edited(text: str, path: Path, repo: str, fix_commit: str, changes: Values, seen: Values | None) -> str:
    entries: list[Review | None] = list((reviews := _parse(text, path)).entries)
    old = reviews.of(repo, fix_commit)
    name = old.id if old else instance_id(repo, fix_commit)
    had = values_of(old)
    given = {key: value for key, value in {**had, **changes}.items() if value}
    new = parse_model(Review, {"id": name, **given}, name) if given else None
    differing = {key: value for key, value in values_of(new).items() if value != had[key]}
    if not differing:
        return text
    if clashes := [key for key in differing if seen is not None and seen.get(key) != had[key]]:
        raise Conflict(
            f"`{clashes[0]}` of {name} has been changed in {path} meanwhile, and is left as it is there"
        )
    index = entries.index(old) if old else len(entries)
    entries[index : index + 1] = [new]
    plain = re.sub(r"\r\n?", "\n", text)
    edited = (
        _with_values(plain, index, differing, is_kept=bool(new))
        if old
        else _with_entry(plain, name, differing)
    )
    if _parse(edited, path).entries != tuple(filter(None, entries)):
        raise InputError(
            f"cannot keep the layout of {path}; write each entry under a [[task]] line of its own"
        )
    return _with_line_endings(edited, text)


def _parse(text: str, path: Path) -> Reviews:
    return parse_model(Reviews, parse_toml(text, path), str(path))


def _with_entry(text: str, name: str, values: Values) -> str:
    # Parsing a long file with its layout is slow, and only `task = [...]` needs it.
    document = tomlkit.parse(text if re.search(r"""(?m)^\s*["']?task["']?\s*=""", text) else "")
    if isinstance(listed := document.get("task"), Array):
        (entry := tomlkit.inline_table()).update({"id": name, **values})
        listed.append(entry)
        return document.as_string()
    above = text.removesuffix("\n") + "\n\n" if text else ""
    return f"{above}[[task]]\n{_lines({'id': name, **values})}"


def _with_values(text: str, index: int, values: Values, is_kept: bool) -> str:
    document = tomlkit.parse(text.removesuffix("\n") + "\n")
    entries: Any = document["task"]
    if isinstance(entries, AoT):
        return _with_table_edited(document, entries[index], values if is_kept else {**values, "id": None})
    for key, value in values.items():
        if value is None:
            del entries[index][key]
        else:
            entries[index][key] = value
    if not is_kept:
        del entries[index]
    return document.as_string()


def _with_table_edited(document: tomlkit.TOMLDocument, table: Table, values: Values) -> str:
    """To tomlkit, the comments above the next entry are this table's. It would add a key below them, and delete
    them with the table. So a new line follows the last key, and a line to remove is marked, and then cut out."""
    mark = uuid.uuid4().hex
    added = {key: value for key, value in values.items() if key not in table}
    last = list(table)[-1]
    if "id" in values:
        # Even a key that says nothing, such as `tags = []`.
        values = dict.fromkeys(table)
        table.trivia.comment = f"{mark}[]{table.trivia.comment}"
    for key in values.keys() - added.keys():
        value = values[key]
        table[key] = 0 if value is None else tomlkit.value(_as_toml(value))
        if value is None:
            _trivia(table, key).comment = mark + _trivia(table, key).comment
    trivia = _trivia(table, last)
    trivia.trail = trivia.trail.replace("\n", "\n" + _lines(added, trivia.indent.lstrip("\n")), 1)
    text = re.sub(rf"(?m)^\n(?=.*{mark}\[\]$)", "", document.as_string())
    marked = re.compile(rf"(?m)^([ \t]*).*{mark}(?:\[\])?(.*)\n")
    return marked.sub(lambda line: f"{line[1]}{line[2]}\n" if line[2] else "", text)


def _trivia(table: Table, key: str) -> Trivia:
    """The indent, comment and ending of a key's line."""
    item = table.item(key)
    assert isinstance(item, Item)
    return item.trivia


def _lines(values: Values, indent: str = "") -> str:
    return "".join(f"{indent}{key} = {_as_toml(value)}\n" for key, value in values.items())


def _as_toml(value: object) -> str:
    """Text of several lines is written as several, so that it can be read and edited there."""
    if not (isinstance(value, str) and "\n" in value):
        return toml_value(value)
    escaped = "\n".join(toml_value(line)[1:-1] for line in value.split("\n"))
    return f'"""\n{escaped}\n"""'


def _with_line_endings(edited: str, original: str) -> str:
    """The lines above and below the edit keep their own, and the others get the file's first."""
    old = re.findall(r"([^\r\n]*)(\r\n?|\n)", original)
    new = edited.removesuffix("\n").split("\n") if edited else []
    endings = [old[0][1] if old else "\n"] * len(new)
    shared = min(len(old), len(new))
    for places in (range(shared), range(-1, -shared - 1, -1)):
        for at in places:
            if old[at][0] != new[at]:
                break
            endings[at] = old[at][1]
    return "".join(line + ending for line, ending in zip(new, endings, strict=True))


def _replace(path: Path, text: str) -> None:
    """Atomically, and with the encoding and permissions that the file has."""
    start = b""
    if exists := path.exists():
        # Opened for writing, so that a file that is read-only is refused.
        with path.open("r+b") as file:
            start = file.read(3)
    bom = next(filter(start.startswith, _ENCODINGS), b"")
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            if exists:
                shutil.copymode(path, partial)
            file.write(bom + text.encode(_ENCODINGS.get(bom, "utf-8")))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
