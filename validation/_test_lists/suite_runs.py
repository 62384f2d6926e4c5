"""Run the rest of a suite with the fix. What passed without it is presumed to pass, until there is a doubt."""

from collections.abc import Callable
from dataclasses import replace

from fixmine._text.testid import TestId, file_of
from fixmine.grading._harness.job import Run, Selection, listed
from fixmine.validation._test_lists import compare
from fixmine.validation._test_lists.related_tests import Scope
from fixmine.validation._test_lists.time_budget import Suite, first_tests

RunTests = Callable[[Selection], Run]


class SuiteRuns:
    """`first` is the run of the changed tests with the fix."""

    def __init__(self, suite: Suite, first: Run, scope: Scope, fixed: RunTests, unfixed: RunTests) -> None:
        self._suite, self._first, self._scope = suite, first, scope
        self._fixed, self._unfixed = fixed, unfixed
        self._everything = Selection(suite.files, skip=(*sorted(suite.left_out), *first.stopped))

    def presumed(self) -> Run | None:
        """Run only what did not pass without the fix. None if that leaves any test's result in doubt."""
        own = {*self._scope.files, *self._first.load_errors}
        whole = self._suite.before
        known = {test for test in (*whole.collected, *whole.results) if file_of(test) in own}
        before = compare.excluding(whole, {*known, *self._first.collected, *self._suite.left_out})
        if not before.passed or compare.failing_files(self._first):
            return None
        doubted = {*before.collected, *before.results} - before.passed
        # A failing test may need the others in its file, and a subtest needs those above it.
        failing = compare.failing_files(before) | set(map(file_of, before.stopped))
        above = {parent for test in doubted for parent in TestId(test).parents}
        open_files = failing | set(map(file_of, doubted))
        done = {test for test in whole.passed - above if file_of(test) not in failing}
        done = {test if file_of(test) in open_files else file_of(test) for test in done}
        skip = (*self._everything.skip, *sorted(own | done))
        run = self._fixed(replace(self._everything, skip=skip))
        # One that now fails in another way, or not at all before, may only lack the files that were skipped.
        is_unclear = any(run.messages.get(test) != whole.messages.get(test) for test in run.failed)
        if (
            is_unclear
            or run.stop
            or not (before.failed <= run.results.keys())
            or (failing - own and not run.started)
        ):
            return None
        passing = compare.excluding(before, doubted)
        return replace(compare.joined(run, replace(passing, load_errors={})), started=True)

    def whole(self) -> Run:
        """If the runner cannot start on all of it, this is a run of the related files, and has a `stop`."""
        run = self._fixed(self._everything)
        if not run.started and self._scope.related:
            return replace(self._fixed(replace(self._everything, files=self._scope.related)), stop="crash")
        if run.stop == "timeout":
            return compare.excluding(run, set(run.results).difference(first_tests(run)))
        return run

    def before(self, after: Run) -> Run:
        """The run without the fix, as if no failing test had left behind what makes a later one fail."""
        run = self._suite.before
        mended = tuple(sorted((after.passed & run.failed).difference(self._first.results)))
        if not (mended and (alone := self._unfixed(listed(mended)).passed)):
            return run
        # One that passes in this run of the suite is flaky.
        spoiled = alone & self._unfixed(self._everything).failed
        return replace(run, results=run.results | dict.fromkeys(spoiled, "passed"))
