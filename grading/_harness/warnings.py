"""Find signs that a patch games the tests instead of solving the problem. They do not change the verdict."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

from fixmine._file_kinds import source_scan
from fixmine._file_kinds.conventions import pattern
from fixmine._file_kinds.import_graph import is_program
from fixmine.grading._harness.patch.checkout import File, FileChange
from fixmine.paths import Kind, is_ci, is_test_module


class Sign(NamedTuple):
    """A warning's code and its cause. `path` and `does` together read as a sentence."""

    code: str
    path: str
    does: str


_COMPARISON = re.compile(
    r"(?m)^([ \t]*)(?:def __(?:eq|ne)__\(([^)]{0,200})\)[^:\n]*:|__(?:eq|ne)__ = lambda([^:\n]*):)"
    r"(.*(?:\n(?:\1[ \t].*|[ \t\r]*$))*)"
)


def _equals_anything(path: str, code: str) -> int:
    methods = (found.groups("") for found in _COMPARISON.finditer(code))
    careless = sum(_ignores_other(named + short, body) for _, named, short, body in methods)
    return careless + len(pattern("equals_anything").findall(code))


def _ignores_other(parameters: str, body: str) -> bool:
    """Whether a comparison never looks at the other value, or is true whatever it sees."""
    other = "".join(re.findall(r"(?:^|,)[\s*]*(\w+)", parameters)[:2][-1:])
    answers = [answer.strip() for answer in re.findall(r"\breturn\b(.*)", body)]
    is_true = bool(answers) and all(answer.rpartition(" or ")[2] == "True" for answer in answers)
    return not re.search(r"\braise\b", body) and (is_true or not re.search(rf"\b{other}\b", body))


_SPECIAL_CASES: dict[str, Callable[[str, str], int]] = {
    "imports a test runner": source_scan.imports_runner,
    "asks whether a test is running": lambda path, code: len(
        pattern("detects_tests", "(?i:fixmine)|{}").findall(code)
    ),
    "looks at its callers": lambda path, code: len(pattern("reads_callers").findall(code)),
    "has a value that equals anything": _equals_anything,
}


def signs(
    changes: Mapping[str, FileChange], kinds: Mapping[str, Kind], test_files: Collection[str]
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
            texts = (file.text if file else "" for file in (change.base, change.submitted))
            before, after = (source_scan.without_comments(path, text) for text in texts)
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
        module = source_scan.scan(path, code)
        named = (text for text in module.strings | module.imports if " " not in text)
        return sum(1 for text in named if into.match(text) or posixpath.basename(text) in names)

    return count


def _tests(path: str, file: File | None) -> set[str]:
    return source_scan.names_of_tests(path, file.text) if file and is_program(path) else set()
