"""A program written against a release keeps working, with its names, arguments, flags, config keys and columns.

At a release, run this file as a script, which adds that release's names to both lists.
"""

import ast
import inspect
import pkgutil
import re
import tomllib
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel

LIST = Path(__file__).with_name("released_names.txt")
INTERFACE = Path(__file__).with_name("released_interface.txt")
TABLES = {
    "tasks": "fixmine.corpus.schema:TASKS",
    "ledger": "fixmine.corpus.schema:LEDGER",
    "splits": "fixmine.corpus.schema:BINDINGS",
    "results": "fixmine.corpus.results:RESULTS",
}
PROJECT = Path(__file__).parents[1] / "pyproject.toml"
# These are started, and not imported.
PROGRAMS = {"__main__", "inside", "worker"}


def arguments(thing):
    """As in `a b= * c`: `=` marks a default, and those after `*` go by keyword only."""
    try:
        parameters = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):
        return []
    by_place = [each for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    by_keyword = [each for each in parameters if each.kind == each.KEYWORD_ONLY]
    first, last = (
        [each.name + "=" * (each.default is not each.empty) for each in part]
        for part in (by_place, by_keyword)
    )
    return [*first, "*", *last] if last else first


def accepts(now, then):
    """Whether every call that fitted the arguments of then fits those of now."""
    names_now, names_then = ([each.rstrip("=") for each in side] for side in (now, then))
    placed = names_then[: then.index("*")] if "*" in then else names_then
    required = {each for each in now if not each.endswith("=")} - {"*"}
    return (
        names_now[: len(placed)] == placed and set(names_then) <= {*names_now, "*"} and required <= set(then)
    )


def defined(body, owner=""):
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and not node.name.startswith("_"):
            yield owner + node.name, True
            if isinstance(node, ast.ClassDef):
                yield from defined(node.body, f"{owner}{node.name}.")
        elif isinstance(node, ast.Assign | ast.AnnAssign) and not owner:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            names = (each.id for each in getattr(target, "elts", [target]) if isinstance(each, ast.Name))
            yield from ((name, False) for name in names if not name.startswith("_"))


def public_lines():
    for package, folder in tomllib.loads(PROJECT.read_text())["tool"]["setuptools"]["package-dir"].items():
        top = PROJECT.parent / folder
        for path in top.rglob("*.py"):
            parts = path.relative_to(top).with_suffix("").parts
            module = ".".join([package, *parts]).removesuffix(".__init__")
            is_private = PROGRAMS & set(parts) or any(re.match(r"_[a-z]", part) for part in parts)
            for name, is_called in [] if is_private else defined(ast.parse(path.read_text()).body):
                place = f"{module}:{name}"
                yield " ".join([place, *(arguments(pkgutil.resolve_name(place)) if is_called else ())])


def flag_lines(command, path="fixmine"):
    yield f"command {path}"
    for parameter in command.params:
        for flag in (*parameter.opts, *parameter.secondary_opts):
            yield f"flag {path} {flag}"
            yield from (f"flag {path} {flag} {choice}" for choice in getattr(parameter.type, "choices", ()))
    for name, inner in getattr(command, "commands", {}).items():
        yield from flag_lines(inner, f"{path} {name}")


def keys(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield field.alias or name
            yield from (f"{field.alias or name}.{key}" for key in keys(field.annotation))
    for inner in get_args(annotation):
        yield from keys(inner)


def columns(fields):
    """With their types, and the members of each struct apart, so that one may be added."""
    for field in fields:
        inner = getattr(field.type, "value_type", field.type)
        if members := getattr(inner, "fields", None):
            yield from (f"{field.name}.{column}" for column in columns(members))
        else:
            yield f"{field.name} {field.type}"


def interface_lines():
    find = pkgutil.resolve_name
    yield from flag_lines(find("fixmine.cli.main:fixmine"))
    yield from (f"config {key}" for key in keys(find("fixmine.settings:Settings")))
    yield from (f"review {key}" for key in keys(find("fixmine.review:Review")))
    yield from (f"reason {reason}" for reason in find("fixmine.records:REASONS"))
    for table, schema in TABLES.items():
        yield from (f"column {table} {column}" for column in columns(find(schema)))


def still_works(line):
    place, *then = line.split()
    try:
        thing = pkgutil.resolve_name(place)
    except (ImportError, AttributeError):
        return False
    return not then or accepts(arguments(thing), then)


@pytest.mark.parametrize(
    ("now", "fits"),
    [
        ("a b= * c", True),
        ("a= b= d= * c e=", True),
        ("a b= c", True),
        ("a b * c", False),
        ("a d= b= * c", False),
        ("a b= * c d", False),
        ("a b=", False),
        ("a * b= c", False),
    ],
)
def test_arguments_may_only_be_added_and_only_with_defaults(now, fits):
    assert accepts(now.split(), ["a", "b=", "*", "c"]) == fits


@pytest.mark.slow
def test_every_released_name_still_imports_and_takes_its_arguments():
    lines = LIST.read_text().splitlines()
    assert lines
    assert [line for line in lines if not still_works(line)] == []


def test_every_released_flag_key_and_column_is_still_there():
    released = set(INTERFACE.read_text().splitlines())
    assert {
        "flag fixmine grade --predictions",
        "config limits.seconds",
        "column tasks patch string",
    } < released
    assert released - set(interface_lines()) == set()


if __name__ == "__main__":
    for file, lines in ((LIST, public_lines()), (INTERFACE, interface_lines())):
        file.write_text("\n".join(sorted({*file.read_text().splitlines(), *lines})) + "\n")
