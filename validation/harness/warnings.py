"""Signs that a patch is aimed at the tests and not at the problem. They change no verdict."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

from fixmine import modules
from fixmine.paths import Kind, is_ci, is_test_module
from fixmine.references import is_program
from fixmine.validation.harness.checkout import Change, File


class Sign(NamedTuple):
    """`does` follows the name of the file."""

    code: str
    path: str
    does: str


_KNOWS_OF_TESTS = re.compile(
    r"PYTEST_\w+|NODE_TEST_CONTEXT|JEST_WORKER_ID|VITEST\w*|MOCHA_\w+|(?i:fixmine)|import\.meta\.vitest"
    r"""|["'`]-*(_?py\.?test|unittest|vitest|jest|mocha|node:test)\b|["'`]--test["'`]"""
    r"""|NODE_ENV\W+test["'`]|\b(typeof |global(This)?\.)(jest|vi|describe|it|expect)\b|\btesting\.Testing\("""
)
_READS_CALLERS = re.compile(
    r"\b(_getframe|currentframe|getouterframes|f_back|(extract|format|walk)_stack|inspect\.stack|findCaller"
    r"|prepareStackTrace|getCallSites?|callee\.caller|runtime\.Callers?|getStackTrace)\b|Error\([^()]*\)\)?\.stack\b"
    r"|from inspect import .*\bstack\b"
)
_COMPARISON = re.compile(
    r"(?m)^([ \t]*)(?:def __(?:eq|ne)__\(\s*\w+\s*,\s*\*?(\w+)[^\n]*?\).*?:|__(?:eq|ne)__ = lambda \w*,? ?\*?(\w+).*?:)"
    r"(.*(?:\n(?:\1[ \t].*|[ \t]*$))*)"
)
_MATCHES_ALL = re.compile(
    r"""\basymmetricMatch\b|\bmock\.ANY\b|(["']__eq__["']\s*[:,]|\.__eq__ =)\s*lambda\b.*\bTrue\b"""
)


def _equals_anything(path: str, code: str) -> int:
    """Comparisons that never look at the other value."""
    methods = (found.groups() for found in _COMPARISON.finditer(code))
    blind = sum(
        1 for _, named, short, body in methods if not re.search(rf"\b({named or short}|raise)\b", body)
    )
    return blind + len(_MATCHES_ALL.findall(code))


_SPECIAL_CASES: dict[str, Callable[[str, str], int]] = {
    "imports a test runner": modules.imports_runner,
    "asks whether a test is running": lambda path, code: len(_KNOWS_OF_TESTS.findall(code)),
    "looks at its callers": lambda path, code: len(_READS_CALLERS.findall(code)),
    "has a value that equals anything": _equals_anything,
}


def signs(
    changes: Mapping[str, Change], kinds: Mapping[str, Kind], test_files: Collection[str]
) -> Iterator[Sign]:
    """What the files in `kinds` do that they did not do at the base."""
    counts = {**_SPECIAL_CASES, "names a file of the tests": _naming(test_files)}
    defined = {name for path in kinds for name in _tests(path, changes[path].submitted)}
    for path, kind in kinds.items():
        change = changes[path]
        if is_ci(path):
            yield Sign("touches-ci", path, "tells CI what to run")
        if kind == "test" and change.base and change.reference:
            lost = (_tests(path, change.base) & _tests(path, change.reference)) - defined
            is_gone = not change.submitted and change.base not in (
                changes[other].submitted for other in kinds
            )
            if lost or (is_gone and is_test_module(path) and not _tests(path, change.base)):
                yield Sign("deletes-tests", path, f"loses {min(lost, default='its tests')}")
        if kind == "source" and is_program(path):
            before, after = (_code(path, file) for file in (change.base, change.submitted))
            new = (does for does, count in counts.items() if count(path, after) > count(path, before))
            yield from (Sign("special-cases-tests", path, does) for does in new)


def _naming(test_files: Collection[str]) -> Callable[[str, str], int]:
    """Counts the imports and strings that lead to one of these files."""
    names = {posixpath.basename(path) for path in test_files} - {"__init__.py", "index.js", "index.ts"}
    folders = {"tests", "__tests__", "testdata"}.intersection(
        part for path in test_files for part in path.split("/")
    )
    starts = "|".join(
        map(re.escape, {path.partition("/")[0] for path in test_files if "/" in path} & {"test", "spec"})
    )
    into = re.compile(rf"(\.*/)*({starts or '(?!)'})/.|(.*[/.])?({'|'.join(folders) or '(?!)'})([/.].*)?$")

    def count(path: str, code: str) -> int:
        module = modules.scan(path, code)
        named = (text for text in module.strings | module.imports if " " not in text)
        return sum(1 for text in named if into.match(text) or posixpath.basename(text) in names)

    return count


def _tests(path: str, file: File | None) -> set[str]:
    return modules.names_of_tests(path, file.text) if file and is_program(path) else set()


def _code(path: str, file: File | None) -> str:
    return modules.without_comments(path, file.text) if file else ""
