"""Record a build's progress, so that `explain` can report on one that is running or was interrupted.

Each repository has a file of JSON lines under `$FIXMINE_HOME`: its ledger as mined, then each stage's results.
"""

import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import ValidationError
from pydantic_core import to_json

from fixmine._storage.home import home
from fixmine.cache import digest, from_json
from fixmine.records import LedgerRow, RepoResult
from fixmine.validation._stages.runner import StageResult, apply_results


class Journal:
    """The progress of one store's builds on this machine. The running build holds `lock`."""

    def __init__(self, store_url: str) -> None:
        self._folder, self._name = home() / "builds", digest(store_url)[:24]
        self.lock = self._folder / f"{self._name}.lock"
        self._writing = threading.Lock()

    def begin(self, repos: Iterable[str]) -> None:
        for repo in repos:
            self._path(repo).touch()

    def add_ledger(self, mined: RepoResult) -> None:
        self._write(mined.repo, "wb", RepoResult(mined.repo, ledger=mined.ledger))

    def add_result(self, repo: str, result: StageResult) -> None:
        self._write(repo, "ab", result)

    def clear(self, repos: Iterable[str]) -> None:
        for repo in repos:
            self._path(repo).unlink(missing_ok=True)

    def rows(self) -> list[LedgerRow]:
        """The ledger so far. A change that has not been rejected is still a `candidate`."""
        rows: list[LedgerRow] = []
        for path in self._files():
            with suppress(FileNotFoundError, ValidationError):
                first, _, rest = path.read_bytes().partition(b"\n")
                # After the last newline is nothing, or a line that was cut short.
                results = [from_json(StageResult, line) for line in rest.split(b"\n")[:-1]]
                rows += apply_results(from_json(RepoResult, first), results).ledger
        return rows

    def state(self) -> Literal["running", "interrupted"] | None:
        """None if every build has finished."""
        if not self._files():
            return None
        try:
            with FileLock(self.lock, timeout=0):
                return "interrupted"
        except Timeout:
            return "running"

    def _files(self) -> list[Path]:
        return sorted(self._folder.glob(f"{self._name}-*.jsonl"))

    def _path(self, repo: str) -> Path:
        return self._folder / f"{self._name}-{digest(repo)[:24]}.jsonl"

    def _write(self, repo: str, mode: str, record: object) -> None:
        # The build does not need it, and will report a full disk itself.
        with self._writing, suppress(OSError), self._path(repo).open(mode) as file:
            file.write(to_json(record) + b"\n")
