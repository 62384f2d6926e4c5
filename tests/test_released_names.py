"""A program written against a release keeps working: its names still import, and take the same arguments.

At a release, run this file as a script, which adds that release's names to the list.
"""

import ast
import inspect
import pkgutil
import tomllib
from pathlib import Path

import pytest

LIST = Path(__file__).with_name("released_names.txt")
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
            for name, is_called in [] if PROGRAMS & set(parts) else defined(ast.parse(path.read_text()).body):
                place = f"{module}:{name}"
                yield " ".join([place, *(arguments(pkgutil.resolve_name(place)) if is_called else ())])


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


if __name__ == "__main__":
    LIST.write_text("\n".join(sorted({*LIST.read_text().splitlines(), *public_lines()})) + "\n")
