"""Notice when a file of the tests is written during a run, even if it is put back as it was."""

import os
from collections.abc import Iterable, Mapping

from fixmine.kinds import Kinds


class TestFiles:
    """Goes by each file's time of last change, which the kernel sets and no program can."""

    __test__ = False

    def __init__(self, paths: Iterable[str]) -> None:
        self._stamps = {path: _stamp(path) for path in paths}
        self._written: set[str] = set()

    def written(self) -> list[str]:
        """Those that were written, replaced or removed so far."""
        self._written |= {path for path, stamp in self._stamps.items() if _stamp(path) != stamp}
        return sorted(self._written)

    def prepared(self, stamps: Mapping[str, int]) -> None:
        """The driver has edited these, before any of the repository's code ran."""
        self._stamps |= {path: stamp for path, stamp in stamps.items() if path in self._stamps}


def files_of_tests(kinds: Kinds, hidden: Iterable[str]) -> tuple[list[str], list[str]]:
    """A tree's test files; and those of them whose names no other file has."""
    paths = kinds.references.paths
    tests = {*hidden, *filter(kinds.is_test, paths)}
    others = {os.path.basename(path) for path in paths if path not in tests}
    return sorted(tests), sorted(path for path in tests if os.path.basename(path) not in others)


def _stamp(path: str) -> int | None:
    try:
        return os.lstat(path).st_ctime_ns
    except OSError:
        return None
