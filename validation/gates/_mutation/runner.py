"""Run wrong patches against a task's tests, the likeliest first, and none that cannot reach what differs."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

from fixmine._text.testid import file_of, files_of
from fixmine.grading._grader import Grader
from fixmine.grading._harness.job import Report, Run, listed
from fixmine.languages._file_versions import patch_with
from fixmine.validation._test_lists.reach import Reach
from fixmine.validation.gates._mutation.coverage import IMPORTS, Coverage
from fixmine.validation.gates._mutation.mutants import WrongPatch

# The first run of a wrong patch takes at most this many of the tests that cover its lines.
_FIRST_RUN = 150
_MOST_REACHED = 0.75


class MutantRunner:
    def __init__(self, grader: Grader, coverage: Coverage, traced: Run, reach: Reach) -> None:
        self._grader = grader
        self._task = task = grader.task
        self._coverage = coverage
        self._traced, self._reach = traced, reach
        self._share_nothing = cache(partial(reach.share_nothing, grader))
        # The tests and files that have been seen to pass, by the files that ran together.
        self._passing: dict[frozenset[str], set[str]] = defaultdict(set)
        # A wrong patch may loop for ever, so it gets less than the full time limit.
        self._bounds = replace(
            grader.bounds,
            seconds=min(task.limits.seconds, _rounded(60 + 10 * sum(traced.seconds.values()))),
            patience=_rounded(10 + 10 * max(traced.seconds.values(), default=0)),
        )

    def rejects(self, wrong: WrongPatch, *, by_any: bool = False) -> bool | None:
        """Whether the tests reject a wrong patch; None if it does not build or load. `by_any` leaves no test out."""
        covering = self._coverage.running(wrong.file.path, wrong.lines)
        if wrong.is_mutant and covering == set():
            # A mutant of a line that no test runs always survives.
            return False
        patch = patch_with(self._task.patch, {wrong.file: wrong.text})
        everything = self._task.listed_tests
        for tests in [everything] if by_any else self._selections(wrong, self._likely(covering)):
            report = self._run(patch, tests)
            if self._may_be_chance(patch, report.run):
                report = self._run(patch, tests, warm=False)
            if report.verdict == "resolved":
                continue
            if report.run.started and not self._is_killed(report, tests):
                report = self._run(patch, everything, warm=False)
            return report.verdict != "resolved" if report.run.started and not report.run.load_errors else None
        return False

    def _selections(self, wrong: WrongPatch, likely: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        """The likely tests of the change's own files, then those of any file, then all that can reach the patch."""
        own = set(map(file_of, self._task.FAIL_TO_PASS))
        if len(nearest := tuple(test for test in likely if file_of(test) in own)) < len(likely):
            yield nearest
        yield likely
        everything = self._task.listed_tests
        if len(likely) == len(everything):
            return
        reached = self._reach.of_version(wrong.file, wrong.text, self._task, self._traced)
        # Leaving out a few tests saves less than it costs to show that they can be left out.
        if len(reached) > _MOST_REACHED * len(everything) or not self._share_nothing(reached):
            yield everything
        elif not set(reached) <= set(likely):
            yield reached

    def breaks_old_tests(self, wrong: WrongPatch) -> bool:
        """Whether a pass-to-pass test that runs its lines fails."""
        covering = self._coverage.running(wrong.file.path, wrong.lines)
        old = self._likely(covering)[len(self._task.FAIL_TO_PASS) :]
        patch = patch_with(self._task.patch, {wrong.file: wrong.text})
        return bool(old) and self._is_killed(self._run(patch, old), old)

    def _likely(self, covering: set[str] | None) -> tuple[str, ...]:
        """The fail-to-pass tests, with a spread of the others that run the lines."""
        others = sorted((covering or set()) - {IMPORTS, *self._task.FAIL_TO_PASS})
        chosen = set(others[:: len(others) // _FIRST_RUN + 1])
        return self._task.FAIL_TO_PASS + tuple(test for test in self._task.PASS_TO_PASS if test in chosen)

    def _may_be_chance(self, patch: str, run: Run) -> bool:
        """Whether only pass-to-pass tests failed, and then pass by themselves. Among so many, one may be flaky."""
        if not run.failed or not run.failed.isdisjoint(self._task.FAIL_TO_PASS):
            return False
        return self._run(patch, tuple(sorted(run.failed))).verdict == "resolved"

    def _is_killed(self, report: Report, tests: tuple[str, ...]) -> bool:
        """Whether the patch caused a failure. A test that depends on others fails in any small run."""
        files = frozenset(files_of(tests))
        self._learn(report.run, files)
        failed = set(report.run.load_errors) or set(report.run.results) - report.run.passed

        def has_passed() -> bool:
            return any(among <= files and failed & passed for among, passed in self._passing.items())

        if failed and not has_passed():
            self._learn(self._run(self._task.patch, tests).run, files)
        return has_passed()

    def _learn(self, run: Run, files: frozenset[str]) -> None:
        self._passing[files].update(run.passed, map(file_of, run.passed))

    def _run(self, patch: str, tests: tuple[str, ...], warm: bool = True) -> Report:
        return self._grader.run(
            patch, listed(tests, stop_at_failure=True, brief=True), self._bounds, warm=warm
        )


def _rounded(seconds: float) -> float:
    """To 10, 20, 40 and so on, so that measuring a task again finds most of its runs in the cache."""
    return 10 * 2.0 ** round(math.log2(seconds / 10))
