"""Run a task's suite without its fix, and choose the tests to list if it takes longer than `suite_seconds`.

Times leave out the wait for a core. They still vary a little, so few choices depend on one, and those are coarse.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from fixmine._text.testid import file_of, files_of
from fixmine.grading._grader import Grader
from fixmine.grading._harness.job import Bounds, Run, Selection, listed
from fixmine.validation._test_lists import compare
from fixmine.validation._test_lists.reach import Reach
from fixmine.validation._test_lists.related_tests import Scope

# The search for related tests may take this many times the budget.
_SEARCH = 4
# Tests are slow only if they take this many times as long as any other, and no test counts as quicker than this.
_GAP, _QUICKEST = 4, 0.01
# A suite counts as whole without this share of its tests.
_FEW = 0.05


@dataclass(frozen=True)
class Suite:
    """A run without the fix, and the tests that are not to be listed for want of time. `files` is None for all."""

    before: Run
    left_out: frozenset[str] = frozenset()
    is_whole: bool = True
    files: tuple[str, ...] | None = None


Runner = Callable[[Selection, Bounds], Run]


def slow_tail(durations: dict[str, float], excess: float) -> set[str] | None:
    """The slowest tests, if they take these seconds together and stand well apart from the others."""
    ranked = sorted(durations, key=durations.__getitem__, reverse=True)
    for count, test in enumerate(ranked):
        if excess <= 0 and (
            not count or durations[ranked[count - 1]] >= _GAP * max(durations[test], _QUICKEST)
        ):
            return set(ranked[:count])
        excess -= durations[test]
    return None


def first_tests(run: Run) -> list[str]:
    """Those to keep of a run that was cut short. They number a power of two, which a slower run seldom changes."""
    finished = [test for test in run.results if test not in run.stopped]
    return finished[: 1 << len(finished).bit_length() >> 1]


class Budget:
    """`first` is the run of the changed tests, which are always listed, and do not count against the budget."""

    def __init__(self, grader: Grader, scope: Scope, seconds: float, first: Run) -> None:
        task = grader.task
        self._scope, self._first = scope, first
        # The row must stay well within the task's own limit.
        room = (task.limits.seconds - first.elapsed) * 0.6
        self._seconds = min(seconds, room) + first.elapsed
        start_up = max(0.0, first.busy + first.idle - first.elapsed)
        self.bounds = replace(
            grader.bounds,
            seconds=min(_SEARCH * seconds, room) + first.elapsed + 2 * start_up,
            patience=max(seconds, 10 * max(first.seconds.values(), default=0)),
        )

    def run_suite(self, run: Runner, reach: Reach) -> Suite:
        """`run` runs tests without the fix. No other task's runs are used, or their order would decide the lists."""
        start = run(Selection(), replace(self.bounds, budget=self._seconds))
        if start.stop != "timeout" and start.elapsed <= self._seconds:
            return Suite(start)
        traced = Selection(trace=reach.lines_at_base)
        rest = self._rest(run, start, traced) if start.stop else Run()
        suite = None if rest.stop else self._choose(run, start, rest, reach)
        return suite or self._search_nearby(run, traced, reach)

    def _rest(self, run: Runner, start: Run, traced: Selection) -> Run:
        """The files that `start` did not finish. It has a `stop` if they would take too long."""
        left = self.bounds.seconds - start.busy - start.idle
        done = set(files_of(start.results)).difference(files_of(set(start.collected) - start.results.keys()))
        # A suite that got through so few of its files has no hope.
        if left <= 0 or self._scope.share_of_suite(done) * _SEARCH * _SEARCH < 1:
            return Run(stop="timeout")
        return run(replace(traced, skip=(*sorted(done), *start.stopped)), replace(self.bounds, seconds=left))

    def _choose(self, run: Runner, start: Run, rest: Run, reach: Reach) -> Suite | None:
        """Leave out the slowest tests, or else the files with no related test. None if there is no time to trace."""
        before, own = compare.joined(start, rest), set(self._first.collected)
        durations = {test: took for test, took in before.seconds.items() if test not in own}
        hung = list(before.stopped.values()).count("timeout") * (self.bounds.patience or 0)
        slow = slow_tail(durations, start.elapsed + rest.elapsed - hung - self._seconds)
        # A test may have failed for want of an earlier file, and where the suite was cut must decide nothing.
        is_in_doubt = bool(compare.failing_files(rest).difference(files_of(own), self._scope.files))
        if slow is None:
            files = None if is_in_doubt else files_of(start.results)
            again = run(Selection(files, skip=tuple(before.stopped), trace=reach.lines_at_base), self.bounds)
        elif is_in_doubt:
            again = run(Selection(skip=(*sorted(slow), *before.stopped)), self.bounds)
        else:
            again = Run()
        before = replace(compare.joined(again, before), lines=rest.lines | again.lines)
        if is_in_doubt:
            before.load_errors = again.load_errors
        if slow is None:
            related = set(map(file_of, self._related(before, reach)))
            slow = {test for test in durations if file_of(test) not in related}
        # One that fails may be slow because of the bug.
        left_out = frozenset(slow & before.passed)
        return None if again.stop else Suite(before, left_out, len(left_out) <= _FEW * len(before.results))

    def _related(self, run: Run, reach: Reach) -> set[str]:
        """No trace shows who uses a constant or a data file, so then the nearest files count too."""
        running = {test for test in run.results if run.lines.get(test)}
        nearest = () if running and reach.is_in_functions else self._scope.nearest
        return running | {test for test in run.results if file_of(test) in nearest}

    def _search_nearby(self, run: Runner, traced: Selection, reach: Reach) -> Suite:
        """Look for related tests in the nearest files first, for as long as there is time."""
        chosen, seen, left = set(self._first.collected), Run(), self.bounds.seconds
        for files in self._scope.by_distance():
            ring = run(replace(traced, files=files), replace(self.bounds, seconds=left))
            related = set(map(file_of, self._related(ring, reach)))
            finished = first_tests(ring) if ring.stop else ring.results
            chosen.update(test for test in finished if file_of(test) in related)
            seen, left = compare.joined(seen, ring), left - ring.busy - ring.idle
            if ring.stop:
                break
        # Once more and together, as the row will have them.
        before = run(listed(tuple(sorted(chosen))), replace(self.bounds, seconds=2 * self.bounds.seconds))
        before.load_errors |= seen.load_errors
        left_out = frozenset({*seen.collected, *seen.results} - chosen)
        return Suite(
            before, left_out, False, files_of({*chosen, *filter(self._scope.has, before.load_errors)})
        )
