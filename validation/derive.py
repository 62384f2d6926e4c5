"""Find a task's tests by running them before and after the fix."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from fixmine import diffs
from fixmine.cache import Cache, digest
from fixmine.errors import Dropped
from fixmine.records import DroppedTest, Task
from fixmine.settings import Validation
from fixmine.validation import lists
from fixmine.validation.budget import Budget, first_within
from fixmine.validation.edited import edited_tests
from fixmine.validation.grader import Grader
from fixmine.validation.harness.job import Bounds, Report, Run, Selection, Stop, listed
from fixmine.validation.harness.verdicts import stopped_because, what_happened
from fixmine.validation.repeats import steady
from fixmine.validation.scope import Scope

# Far enough that the year, month, day and weekday all differ.
_DAYS_AHEAD = 402


def derive(grader: Grader, settings: Validation, cache: Cache) -> Task:
    """The task with its lists of tests. The changed test files decide first, as most rejections need no more."""
    return _Deriver(grader, settings, cache).derive()


@dataclass(frozen=True)
class _Rest:
    """The tests outside the changed files, and those of them that were left out for their time."""

    after: Run
    before: Run
    is_whole: bool
    slow: tuple[str, ...] = ()


class _Deriver:
    def __init__(self, grader: Grader, settings: Validation, cache: Cache) -> None:
        self._grader = grader
        self._task = task = grader.task
        self._settings = settings
        self._cache = cache
        self._scope = Scope(task, grader.snapshot)
        # With a runner that cannot select, every run is of the whole suite.
        self._selects = grader.bench.programs.selects
        # Time for one test to use up the limit, and for the rest to run after it.
        self._bounds = replace(grader.bounds, seconds=2 * task.limits.seconds, patience=task.limits.seconds)

    def derive(self) -> Task:
        task = self._task
        first = self._first_choice()
        after, before = self._first_look(first)
        edited = edited_tests(after.collected, self._scope.changed)
        edited |= self._scope.made_from_fixtures(after.collected)
        if not (self._selects and self._scope.support) and not after.passed - before.passed:
            raise self._why_none(after, before, edited)
        rest = (
            self._the_rest(after, set(map(_file, first.skip))) if self._selects else _Rest(Run(), Run(), True)
        )
        after, before = lists.joined(after, rest.after), lists.joined(before, rest.before)

        unstarted = lists.never_started(after, before)
        at_base = self._passed_at_base(unstarted) if unstarted else set()
        found = lists.compare(after, before, at_base, edited, self._bounds)
        if not found.fail_to_pass:
            # A test whose body was rewritten is not quite an old one, and here it is all that there is.
            rewritten = edited_tests(unstarted, self._scope.changed, marks=False)
            at_base -= rewritten
            found = lists.compare(after, before, at_base, edited, self._bounds)
        if not found.fail_to_pass:
            raise self._why_none(after, before, edited)
        # These were stopped at a share of the budget, long before the limit that `found` names.
        late = (test for test, stop in rest.after.stopped.items() if stop == "timeout")
        dropped = found.dropped | dict.fromkeys((*rest.slow, *late), lists.SLOW)
        task = replace(
            task,
            FAIL_TO_PASS=tuple(sorted(found.fail_to_pass)),
            PASS_TO_PASS=tuple(sorted(found.pass_to_pass)),
            test_scope="suite" if rest.is_whole else "related",
            dropped_tests=tuple(sorted(DroppedTest(*item) for item in dropped.items())),
            evidence=(*task.evidence, *_evidence(found, before, unstarted & at_base)),
        )
        task = lists.without(task, dict.fromkeys(self._dated(task), lists.DATED_ID))
        suspects = [test for test in task.FAIL_TO_PASS if test not in edited]
        return steady(self._grader.of(task), suspects, self._settings.suspect_repeats - 1)

    def _passed_at_base(self, tests: set[str]) -> set[str]:
        """Under the ids that they have after the change, which may have renamed their files."""
        moved = {
            file.old_path: file.path
            for file in diffs.parse(self._task.test_patch)
            if file.old_path and file.new_path
        }
        was = {new: old for old, new in moved.items()}
        files = tuple(sorted({was.get(_file(test), _file(test)) for test in tests}))
        run = _checked(
            self._grader.run_base(Selection(files if self._selects else None), self._bounds), "at the base"
        )
        return {moved.get(_file(test), _file(test)) + test[len(_file(test)) :] for test in run.passed}

    def _run(self, patch: str, selection: Selection, bounds: Bounds) -> Run:
        report = self._grader.run(patch, selection, bounds, resume=self._selects)
        run = _checked(report, "with the fix" if patch else "before the fix")
        if not self._selects:
            return run
        # Doctests and the like live in source, which a solution may rewrite.
        ours = set(filter(self._scope.is_test, set(map(_file, [*run.collected, *run.results]))))
        run.collected = [test for test in run.collected if _file(test) in ours]
        run.results = {test: status for test, status in run.results.items() if _file(test) in ours}
        return run

    def _first_choice(self) -> Selection:
        """The changed test files; and from files that make a test of each fixture, those of the changed ones."""
        if not self._selects:
            return Selection()
        scope = self._scope
        whole = scope.files or scope.readers
        others = tuple(path for path in scope.walkers if path not in whole)
        collected = self._collected(others) if others else []
        cases = scope.cases(collected)
        in_part = set(map(_file, cases))
        skip = tuple(test for test in collected if _file(test) in in_part and test not in cases)
        return Selection((*whole, *sorted(in_part)), skip=skip)

    def _collected(self, files: tuple[str, ...]) -> list[str]:
        """The ids in these files, with the fix and on another date. No test runs."""
        return self._grader.run(self._task.patch, Selection(files, days_ahead=_DAYS_AHEAD)).run.collected

    def _first_look(self, selection: Selection) -> tuple[Run, Run]:
        if selection.files == ():
            return Run(), Run()
        after = self._run(self._task.patch, selection, self._bounds if self._selects else self._grader.bounds)
        own = edited_tests(after.stopped, self._scope.changed)
        stops: list[tuple[str, Stop]] = [
            (test, stop) for test, stop in after.stopped.items() if test in own and stop != "crash"
        ]
        if after.stop:
            stops.append((next(reversed(after.stopped), "the run"), after.stop))
        for test, stop in stops:
            detail = f"with the fix, {test} {stopped_because(stop, self._bounds)}"
            raise Dropped("fix-fails" if stop == "crash" else stop, detail, after.log)
        return after, self._before(selection, after)

    def _before(self, selection: Selection, after: Run) -> Run:
        """A test that hangs without the fix has failed, and is not given the whole limit to show it."""
        if not after.passed:
            return Run()
        patience = min(self._task.limits.seconds, 10 + 10 * max(after.seconds.values(), default=0))
        selection = replace(selection, skip=(*selection.skip, *after.stopped))
        before = self._run("", selection, replace(self._bounds, patience=patience))
        if before.stop and before.collected:
            # What was not reached cannot be said to fail.
            for test in set(before.collected) - set(before.results):
                after.results.pop(test, None)
        return before

    def _the_rest(self, first: Run, in_part: set[str]) -> _Rest:
        """The whole suite if it fits the budget, else the files that are named for the changed source.

        `in_part` are the files of which only some tests have run.
        """
        task = self._task
        done = tuple(sorted({*map(_file, first.collected), *first.load_errors} - in_part))
        room = (task.limits.seconds - sum(first.seconds.values())) * 0.6
        seconds = min(self._settings.suite_seconds, room)
        bounds = replace(self._bounds, seconds=seconds, patience=max(seconds / 3, 1))
        suite = digest(task.repo, task.limits, self._settings.suite_seconds, self._grader.bench.programs.test)
        budget = Budget(self._cache, suite, self._scope.suite_size, seconds)
        while (slow := budget.left_out) is not None:
            selection = Selection(skip=(*done, *slow))
            after = self._run(task.patch, selection, replace(bounds, seconds=min(budget.allowed, room)))
            if after.started and not after.stop:
                budget.fitted(after)
                unrun = (test for test in slow if _file(test) not in done and test not in first.results)
                here = [test for test in unrun if self._scope.has(_file(test))]
                is_whole = set(after.collected) <= set(after.results)
                return _Rest(after, self._before(selection, after), is_whole, tuple(here))
            if after.stop != "timeout":
                break
            budget.overran(after)
        return self._related(tuple(sorted({*self._scope.related, *in_part}.difference(done))), bounds, suite)

    def _related(self, files: tuple[str, ...], bounds: Bounds, suite: str) -> _Rest:
        """If even these are too slow, as many of their first tests as take a quarter of the time."""
        selection, key, seconds = Selection(files), digest(suite, files), bounds.seconds / 4
        if self._cache.get("slow-files", key, bool):
            bounds = replace(bounds, seconds=seconds)
        after = self._run(self._task.patch, selection, bounds) if files else Run()
        if after.stop == "timeout" and (tests := first_within(after, seconds)):
            self._cache.put("slow-files", key, True)
            selection = listed(tests)
            after = Run(
                True,
                list(tests),
                dict.fromkeys(tests, "passed"),
                {test: after.seconds[test] for test in tests},
            )
        if not after.started or after.stop:
            return _Rest(Run(), Run(), False)
        return _Rest(after, self._before(selection, after), False)

    def _dated(self, task: Task) -> set[str]:
        suspects = tuple(filter(_may_hold_today(), task.FAIL_TO_PASS + task.PASS_TO_PASS))
        if not suspects or not self._selects:
            return set()
        later = self._collected(listed(suspects).files or ())
        loaded = set(map(_file, later))
        return {test for test in set(suspects) - set(later) if _file(test) in loaded}

    def _why_none(self, after: Run, before: Run, edited: set[str]) -> Dropped:
        own = {part.partition(".")[0] for path in diffs.touched(self._task.patch) for part in path.split("/")}
        files = self._scope.files if self._selects else tuple(after.load_errors)
        why = lists.why_none(after, before if before.results else None, edited, files, own)
        failing = lists.failing_edits(after, edited)
        for _ in range(self._settings.repeats if failing and why.reason == "fix-fails" else 0):
            if varying := self._grader.run(self._task.patch, listed(failing)).run.passed:
                return Dropped("flaky", f"with the fix, {min(varying)} passes on some runs only", after.log)
        why.evidence, why.fail_to_pass = self._task.evidence, ()
        return why


def _file(test: str) -> str:
    return test.partition("::")[0]


def _checked(report: Report, when: str) -> Run:
    if report.failed_at:
        raise Dropped("environment", f"{when}, {report.detail}", report.run.log)
    return report.run


def _may_hold_today() -> Callable[[str], object]:
    today = datetime.now(UTC)
    signs = [str(today.year + step) for step in (-1, 0, 1)]
    signs += [today.strftime(form) for form in ("%m-%d", "%m/%d", "%d/%m", r"%d\.%m", r"\b(%a|%A|%b|%B)\b")]
    sign = re.compile("|".join([*signs, str(int(today.timestamp()))[:5]]))
    return lambda test: sign.search(test.partition("::")[2])


def _evidence(found: lists.Lists, before: Run, old: set[str]) -> list[str]:
    first = min(found.fail_to_pass)
    lines = [f"Before the fix, {first} {what_happened(first, before)}."]
    if old:
        lines.append(
            f"{len(old)} old tests cannot be loaded before the fix, and passed at the base: pass-to-pass."
        )
    return lines
