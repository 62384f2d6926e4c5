"""How time and memory grow with ten times the commits, and ten times the tasks. Both are made up."""

import hashlib
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from benchmarks.costs import Cost, Line, fixmine, measure
from fixmine.cache import Cache
from fixmine.corpus._publishing.draft import assemble
from fixmine.corpus._publishing.provenance import Provenance
from fixmine.corpus._publishing.publish import publish
from fixmine.corpus.store import Store
from fixmine.errors import FixmineError
from fixmine.records import ChangeType, LedgerRow, RepoResult, Task, instance_id
from fixmine.settings import Limits, Settings
from fixmine.validation._data_quality import expectations

_START = datetime(2020, 1, 1, tzinfo=UTC)
_REPOSITORIES, _LISTED = 50, 2000
_TESTS = tuple(
    f"tests/test_part_{n // 40}.py::TestPart::test_behaviour_{n}[case-{n % 7}]" for n in range(6000)
)
_TYPES: tuple[ChangeType, ...] = ("bugfix", "feature", "other")


def growth(folder: Path, commits: int, rows: int) -> Iterator[Line]:
    """Each is measured at this size, and at ten times it."""
    subjects: dict[str, tuple[int, Callable[[Path, int], Cost]]] = {
        "commits: candidates": (commits, _mined),
        "tasks: split, check, publish, draw": (rows, _published),
    }
    for name, (size, cost_of) in subjects.items():
        small, large = (cost_of(folder / f"{name[:5]}-{count}", count) for count in (size, 10 * size))
        note = f"peak memory {large.peak_mb} MB; the target is under 2048"
        yield Line(f"{10 * size} {name}", large, small, f"{size} of them", 12, (note,))


def _mined(path: Path, commits: int) -> Cost:
    subprocess.run(["git", "init", "--quiet", "--bare", "--initial-branch=main", path], check=True)
    stream = "".join(map(_commit, range(commits))).encode()
    subprocess.run(["git", "--git-dir", path, "fast-import", "--quiet"], input=stream, check=True)
    return fixmine("candidates", path, "--since", "1971-01-01", "--store", path / "no-store")[0]


def _commit(number: int) -> str:
    """A fix to one of 200 modules, with its test."""
    part, moment = number % 200, int((_START + timedelta(hours=number)).timestamp())
    files = {
        f"shop/part_{part}.py": f"def rate():\n    return {number}\n",
        f"tests/test_part_{part}.py": f"def test_rate():\n    assert rate() == {number}\n",
    }
    message = f"Fix the rate of part {part}\n\nIt must be {number}.\n"
    head = f"commit refs/heads/main\ncommitter Demo <demo@localhost> {moment} +0000\ndata {len(message)}\n{message}"
    return head + "".join(f"M 644 inline {path}\ndata {len(text)}\n{text}" for path, text in files.items())


def _published(folder: Path, rows: int) -> Cost:
    made, _ = measure([sys.executable, "-m", "benchmarks.growth", folder, rows])
    draw = ("draw", "latest", "--size", max(1, rows // 50), "--out", folder / "drawn.parquet")
    return made + fixmine(*draw, "--store", folder / "store")[0]


class _MadeUp(Cache):
    """Makes each task when it is asked for. As files, 50,000 would fill 7 GB."""

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self._object = self.add_blob(b"made up")

    def need(self, kind: str, key: str, shape: Any) -> Any:
        first = int(key) % (len(_TESTS) - _LISTED)
        return replace(self.task(int(key)), PASS_TO_PASS=_TESTS[first : first + _LISTED])

    def task(self, number: int) -> Task:
        repo, commit = f"team/part-{number % _REPOSITORIES}", hashlib.sha1(b"%d" % number).hexdigest()
        return Task(
            instance_id=instance_id(repo, commit),
            repo=repo,
            base_commit=commit[::-1],
            fix_commit=commit,
            patch_id=commit,
            patch=_patch(f"rate_{number}.py", f"RATE = {number}"),
            test_patch=_patch("tests/test_rates.py", f"def test_rate_{number}(): ..."),
            problem_statement=f"Rate {number} is missing.",
            merged_at=_START + timedelta(minutes=number),
            language="python",
            change_type=_TYPES[number % len(_TYPES)],
            difficulty="small",
            version="1.0",
            environment_id=self._object,
            snapshot_id=self._object,
            recipe=commit,
            limits=Limits(),
            FAIL_TO_PASS=(f"tests/test_rates.py::test_rate_{number}",),
        )


def _patch(path: str, line: str) -> str:
    return f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -0,0 +1 @@\n+{line}\n"


def _row(task: Task) -> LedgerRow:
    about = (task.change_type, task.merged_at, task.problem_statement, task.FAIL_TO_PASS)
    return LedgerRow(task.repo, task.fix_commit, "published", None, "", *about)


def _publish(folder: Path, rows: int) -> None:
    cache, store, repo_results = _MadeUp(str(folder / "cache")), Store(folder / "store"), []
    for first in range(min(rows, _REPOSITORIES)):
        numbers = range(first, rows, _REPOSITORIES)
        ledger = tuple(_row(cache.task(number)) for number in numbers)
        repo_results.append(RepoResult(ledger[0].repo, "0" * 40, None, ledger, tuple(map(str, numbers))))
    draft = assemble(store, cache, repo_results, Settings())
    if broken := [each.detail for each in expectations.check(store, cache, draft) if not each.passed]:
        raise FixmineError(broken[0])
    publish(store, cache, draft, Provenance(Settings(), {}, {}))


if __name__ == "__main__":
    _publish(Path(sys.argv[1]), int(sys.argv[2]))
