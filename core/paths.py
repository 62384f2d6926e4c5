"""Tell tests from source, by the runners' conventions and whole path parts.

The grader's program imports this module, so it uses the standard library alone.
"""

import fnmatch
import re
from collections.abc import Sequence
from typing import Literal

Kind = Literal["test", "source", "other"]


def matches(path: str, globs: Sequence[str]) -> bool:
    """Whether a glob names this path or a folder above it. `*` crosses folders."""
    return any(
        fnmatch.fnmatchcase(path, glob) or fnmatch.fnmatchcase(path, glob.rstrip("/") + "/*")
        for glob in globs
    )


def classify(path: str, tests: Sequence[str] = (), sources: Sequence[str] = ()) -> Kind:
    """What a path is. `tests` and `sources` are a repository's own globs, and win."""
    if matches(path, sources):
        return "source"
    *folders, name = path.split("/")
    if (
        matches(path, tests)
        or is_test_module(path)
        or name == "conftest.py"
        or {"test", "tests"} & set(folders)
    ):
        return "test"
    return "source" if name.endswith(".py") else "other"


def is_test_module(path: str) -> bool:
    """Whether a runner would look for tests in this file, going by its name."""
    return bool(re.fullmatch(r"(test_.*|.*_tests?|tests?)\.py", path.rpartition("/")[2]))
