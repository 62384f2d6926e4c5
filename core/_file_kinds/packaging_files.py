"""Read from a project's packaging files what it ships.

The grader's program imports this module, so it uses the standard library alone.
"""

import json
import re
import tomllib
from collections.abc import Iterable, Iterator
from typing import Any

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "MANIFEST.in", "package.json")

_ENTRY_POINTS = (
    *("project.name", "project.scripts", "project.gui-scripts", "project.entry-points"),
    *("tool.poetry.name", "tool.poetry.scripts", "tool.poetry.plugins"),
)
_CONTENTS = (
    *("tool.setuptools.packages.find.include", "tool.setuptools.py-modules", "tool.setuptools.data-files"),
    *("tool.hatch.build.targets.wheel.packages", "tool.hatch.build.targets.wheel.force-include"),
    *(
        "tool.poetry.packages",
        "tool.flit.module",
        "tool.pdm.build.includes",
        "tool.uv.build-backend.module-name",
    ),
)
_SETUP_LIST = {
    "setup.py": r"(?s)\b(?:{})\s*=\s*([\[{{].*?[\]}}])",
    "setup.cfg": r"(?m)^(?:{})\s*=(.*(?:\n[ \t]+.*)*)",
}
_DATA_FILE = re.compile(r"[\w./-]+\.(json|ya?ml|toml|csv|tsv|xml|ini|txt)")


def shipped(name: str, text: str, *, entry_points_only: bool = False) -> set[str]:
    """The modules, folders and files that a manifest names, as paths from its folder. Modules have no suffix."""
    try:
        written = [*_entry_points(name, text), *(() if entry_points_only else _contents(name, text))]
    except (ValueError, RecursionError):
        return set()
    entries = [entry.removeprefix("./").partition(":")[0].rstrip("./*") for entry in written]
    if name == "package.json":
        # What is built into `dist` is written in `src`.
        modules = {re.sub(r"\.[cm]?[jt]sx?$", "", entry) for entry in entries}
        return modules | {re.sub(r"^(dist|lib|build)/", "src/", module) for module in modules}
    modules = {entry.replace("-", "_").replace(".", "/") for entry in entries}
    return {*entries, *modules, *(f"src/{module}" for module in modules)} - {"", "src/"}


def _entry_points(name: str, text: str) -> list[str]:
    if name == "package.json":
        return _under(json.loads(text), ("main", "module", "bin"))
    if name == "pyproject.toml":
        return _under(tomllib.loads(text), _ENTRY_POINTS)
    return _setup_words(name, text, "entry_points|console_scripts|pytest11")


def _contents(name: str, text: str) -> list[str]:
    if name == "pyproject.toml":
        table = tomllib.loads(text)
        listed = value_at(table, "tool.setuptools.packages")
        return [*_under(table, _CONTENTS), *_strings(listed if isinstance(listed, list) else None)]
    # These lists have docs and examples too, so only their data counts.
    if name == "package.json":
        return list(filter(_DATA_FILE.fullmatch, _under(json.loads(text), ("files",))))
    if name == "MANIFEST.in":
        return list(filter(_DATA_FILE.fullmatch, " ".join(re.findall(r"(?m)^include (.*)", text)).split()))
    return _setup_words(name, text, "packages|py_modules|data_files")


def _setup_words(name: str, text: str, keys: str) -> list[str]:
    lists = re.findall(_SETUP_LIST[name].format(keys), text) if name in _SETUP_LIST else []
    return re.findall(r"[\w./:-]+", " ".join(lists))


def _under(table: Any, keys: Iterable[str]) -> list[str]:
    return [entry for key in keys for entry in _strings(value_at(table, key))]


def value_at(table: Any, key: str) -> Any:
    for part in key.split("."):
        table = table.get(part) if isinstance(table, dict) else None
    return table


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)
