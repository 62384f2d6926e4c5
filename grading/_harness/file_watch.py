"""Notice when a file of the tests is written during a run, even if it is put back as it was."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

from fixmine._file_kinds.kinds import Kinds


class TestFiles:
    """Goes by each file's time of last change, which the kernel sets and no program can."""

    __test__ = False

    def __init__(self, paths: Iterable[str]) -> None:
        self._stamps = {path: _stamp(path) for path in paths}
        self._written: set[str] = set()
        self._others: set[str] = set()
        self._counts: Callable[[str], bool] = bool

    @contextmanager
    def rebuilding(self) -> Iterator[None]:
        """A build may compile the tests again, to what they were."""
        before = {path: _digest(path) for path in self._stamps}
        yield
        self._stamps |= {path: _stamp(path) for path, digest in before.items() if _digest(path) == digest}

    def also(self, paths: Iterable[str], counts: Callable[[str], bool]) -> None:
        """Watch these too. Whether one `counts` is slow to tell, so it is asked only of those that are written."""
        self._others, self._counts = set(paths) - self._stamps.keys(), counts
        self._stamps |= {path: _stamp(path) for path in self._others}

    def written(self) -> list[str]:
        """Those that were written, replaced or removed so far."""
        self._written |= {path for path, stamp in self._stamps.items() if _stamp(path) != stamp}
        return sorted(path for path in self._written if path not in self._others or self._counts(path))

    def prepared(self, stamps: Mapping[str, int]) -> None:
        """The driver has edited these, before any of the repository's code ran."""
        self._stamps |= {path: stamp for path, stamp in stamps.items() if path in self._stamps}


def files_of_tests(kinds: Kinds, hidden: Iterable[str]) -> tuple[list[str], list[str]]:
    """A tree's test files; and those of them whose names no other file has."""
    paths = kinds.references.paths
    tests = {*hidden, *filter(kinds.is_test, paths)}
    others = {os.path.basename(path) for path in paths if path not in tests}
    return sorted(tests), sorted(path for path in tests if os.path.basename(path) not in others)


def _digest(path: str) -> bytes | None:
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _stamp(path: str) -> int | None:
    try:
        return os.lstat(path).st_ctime_ns
    except OSError:
        return None
