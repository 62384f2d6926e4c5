"""Find a task's tests by running them before and after the fix."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from fixmine import diffs
from fixmine._text.testid import TestId, file_of, files_of
from fixmine.cache import Cache
from fixmine.errors import Dropped
from fixmine.grading._grader import Grader
from fixmine.grading._harness.job import Bounds, Report, Run, Selection, Stop, listed
from fixmine.grading._harness.verdicts import not_passed, stopped_because
from fixmine.records import DroppedTest, Task
from fixmine.settings import Validation
from fixmine.validation._test_lists import compare
from fixmine.validation._test_lists.edited_tests import edited_tests, with_other_cases
from fixmine.validation._test_lists.flakiness import drop_flaky_tests, known_to_vary, without_known_flaky
from fixmine.validation._test_lists.other_tasks import record_runs
from fixmine.validation._test_lists.projects import with_parts_checked
from fixmine.validation._test_lists.reach import Reach
from fixmine.validation._test_lists.related_tests import Scope
from fixmine.validation._test_lists.suite_runs import SuiteRuns
from fixmine.validation._test_lists.time_budget import Budget, Suite
from fixmine.validation.gates.change import ParsedFix

# Far enough that the year, month, day and weekday all differ.
_DAYS_AHEAD = 402


def derive(grader: Grader, settings: Validation, cache: Cache, varying: Collection[str] = ()) -> Task:
    """Fill in the task's lists of tests. The changed test files run first: most rejections need no more.

    `varying` are tests that other tasks have shown to be flaky.
    """
    return _Deriver(grader, settings, cache).derive(varying)


def first_run(grader: Grader, settings: Validation, cache: Cache) -> Run:
    """The changed test files with the fix, or else the related ones. `derive` finds it in the cache."""
    return _Deriver(grader, settings, cache).first_run()


class _Deriver:
    def __init__(self, grader: Grader, settings: Validation, cache: Cache) -> None:
        self._grader = grader
        self._task = task = grader.task
        self._settings = settings
        self._cache = cache
        self._scope = Scope(task, grader.snapshot)
        # With a runner that cannot select, every run is of the whole suite.
        self._selects = grader.workspace.programs.selects
        # Time for one test to use up the limit, and for the rest to run after it.
        self._bounds = replace(grader.bounds, seconds=2 * task.limits.seconds, patience=task.limits.seconds)

    def first_run(self) -> Run:
        selection = self._changed_tests()
        return self._with_fix(selection if selection.files != () else Selection(self._scope.related))

    def derive(self, varying: Collection[str]) -> Task:
        """The suite runs once without the fix. With it, only what did not pass runs, and then the finished row."""
        first = self._changed_tests()
        after, before = self._run_changed_tests(first)
        # A test that fails in this small run may just need what another file imports or sets up.
        retried = self._selects and compare.failing_files(after)
        # The tests in a file that yields none may be inherited by classes elsewhere.
        shared = set(self._scope.files).difference(map(file_of, after.collected))
        may_find_more = retried or (self._selects and (self._scope.support or shared))
        if not may_find_more and not after.passed - before.passed:
            raise self._why_none(after, before, {})
        if not self._selects:
            return self._listed(first, after, before, Suite(Run()), Run(started=True))

        task, reach = self._task, Reach(ParsedFix(self._task, self._grader.snapshot))
        budget = Budget(self._grader, self._scope, self._settings.suite_seconds, after)

        def unfixed(selection: Selection, bounds: Bounds = budget.bounds) -> Run:
            return self._run(
                "", replace(selection, skip=(*selection.skip, *after.stopped, *before.stopped)), bounds
            )

        suite = budget.run_suite(unfixed, reach)
        runs = SuiteRuns(
            suite, after, self._scope, partial(self._run, task.patch, bounds=budget.bounds), unfixed
        )

        def with_lists(rest: Run) -> Task:
            found = self._listed(first, after, before, replace(suite, before=runs.before(rest)), rest)
            return without_known_flaky(found, varying)

        if rest := runs.presumed():
            task = with_lists(rest)
            row = self._grader.of(task).grade(task.patch, second_chance=False, trace=reach.lines).run
        if not rest or set(not_passed(task.listed_tests, row)).difference(after.results):
            varied = dict.fromkeys(known_to_vary(task.dropped_tests), compare.VARIES)
            task = compare.without(with_lists(rest := runs.whole()), varied)
        # The fix may have broken these, or they may be flaky.
        failed = (rest.failed & suite.before.passed).difference(after.results)
        record_runs(task, self._grader.snapshot, failed, self._cache)
        return task

    def _listed(self, first: Selection, after: Run, before: Run, suite: Suite, rest: Run) -> Task:
        """The task with its lists, from the runs of the changed tests and of the rest of the suite."""
        task = self._task
        is_whole = (
            suite.is_whole and rest.started and not rest.stop and rest.results.keys() >= set(rest.collected)
        )
        # These were stopped at the budget, long before the task's limit.
        late = {test for test, stop in rest.stopped.items() if stop == "timeout"}
        late |= suite.left_out if suite.is_whole else set()
        slow = dict.fromkeys(late - set(after.results), compare.SLOW)
        need_suite = {
            test
            for test in rest.passed - after.passed
            if test in after.results or file_of(test) in after.load_errors
        }
        varying = dict.fromkeys(self._passing_sometimes(need_suite, first, after), compare.VARIES)
        # Another test may make one pass without the fix, say by an import.
        varying |= dict.fromkeys((after.passed - before.passed) & suite.before.passed, compare.VARIES)
        after, before = _merged(after, rest, need_suite), _merged(before, suite.before, need_suite)

        unstarted = compare.never_started(after, before)
        base = self._at_base(unstarted) if unstarted else Run()
        unusable = self._unusable_ids(unstarted, before, base) | varying
        from_fix = (test for test, why in unusable.items() if why == compare.ID_FROM_FIX)
        unusable |= dict.fromkeys(compare.named_by_results(from_fix, after, before), compare.ID_FROM_FIX)
        after = compare.excluding(after, unusable)
        edited, at_base = self._edited(after.collected), base.passed
        found = compare.compare(after, before, at_base, edited, self._bounds)
        if not found.fail_to_pass:
            # As a last resort, an old test whose body was rewritten counts as new.
            at_base -= edited_tests(unstarted, self._scope.changed, marks=False)
            found = compare.compare(after, before, at_base, edited, self._bounds)
        if not found.fail_to_pass:
            raise self._why_none(after, before, unusable)
        task = replace(
            task,
            FAIL_TO_PASS=tuple(sorted(found.fail_to_pass)),
            PASS_TO_PASS=tuple(sorted(found.pass_to_pass)),
            test_scope="suite" if is_whole else "related",
            dropped_tests=tuple(
                sorted(DroppedTest(*item) for item in (found.dropped | slow | unusable).items())
            ),
            evidence=(
                *task.evidence,
                *_evidence(unstarted & at_base, need_suite & after.passed, self._scope.in_browser),
            ),
        )
        task = compare.without(task, dict.fromkeys(self._dated(task), compare.DATED_ID))
        suspects = [test for test in task.FAIL_TO_PASS if test not in edited]
        task = drop_flaky_tests(self._grader.of(task), suspects, self._settings.suspect_repeats - 1)
        task = with_parts_checked(task, self._grader.workspace.lock, after, edited, self._scope.files)
        return compare.with_failure_noted(task, before, edited)

    def _edited(self, tests: Collection[str]) -> set[str]:
        return edited_tests(tests, self._scope.changed) | self._scope.made_from_fixtures(tests)

    def _passing_sometimes(self, tests: set[str], selection: Selection, failed: Run) -> set[str]:
        """Those of the tests that pass when the run in which they failed is repeated."""
        tests = {test for test in tests if test in failed.results}
        repeats = range(self._settings.repeats if tests else 0)
        return {
            test
            for _ in repeats
            for test in tests & self._run(self._task.patch, selection, self._bounds).passed
        }

    def _unusable_ids(self, unstarted: set[str], before: Run, base: Run) -> dict[str, str]:
        """The new ids that the test patch does not account for, and why each cannot be listed.

        If the same test files give an id only with the fix, then the fix generates it, or it is random.
        """
        new = (
            unstarted.difference(before.collected, before.results, base.collected) if self._selects else set()
        )
        edited = self._edited(new)
        # A test that the patch spells out can only be missing because its file ended early.
        written = edited - with_other_cases(edited, before.collected, self._scope.changed)
        from_fix = compare.absent(new - written, before)
        # Where the hidden tests do not load without the fix, those of the base can still show it.
        if unloaded := compare.absent(new - compare.absent(new, before), base):
            from_fix |= unloaded.intersection(self._at_base(unloaded, fixed=True).collected)
        doubted = from_fix | (new - edited)
        again = Run(collected=self._collected(files_of(doubted)) if doubted else [])
        unstable = compare.absent(doubted, again)
        return dict.fromkeys(from_fix, compare.ID_FROM_FIX) | dict.fromkeys(unstable, compare.UNSTABLE_ID)

    def _at_base(self, tests: set[str], *, fixed: bool = False) -> Run:
        """The files of these tests as they were at the base: run there, or else only collected with the fix.

        Ids are as they are after the change, which may have renamed their files.
        """
        task = self._task
        moved = {
            file.old_path: file.path
            for file in diffs.parse(task.test_patch)
            if file.old_path and file.new_path
        }
        was = {new: old for old, new in moved.items()}
        files = tuple(sorted({was.get(file, file) for file in files_of(tests)}))
        if fixed:
            old_tests = self._grader.of(replace(task, test_patch=""))
            run = old_tests.run(task.patch, Selection(files, days_ahead=_DAYS_AHEAD)).run
        else:
            selection = Selection(files if self._selects else None)
            run = _run_of(
                self._grader.run_base(self._without_browser(selection), self._bounds), "at the base"
            )

        def now(test: str) -> str:
            return str(TestId(test).with_file(moved.get(file_of(test), file_of(test))))

        return Run(
            collected=list(map(now, run.collected)),
            results={now(test): status for test, status in run.results.items()},
            load_errors={now(file): error for file, error in run.load_errors.items()},
        )

    def _run(self, patch: str, selection: Selection, bounds: Bounds) -> Run:
        report = self._grader.run(patch, self._without_browser(selection), bounds, resume=self._selects)
        run = _run_of(report, "with the fix" if patch else "before the fix")
        if self._scope.in_browser:
            # A runner that cannot select has run them, as has any that made several cases of one.
            run = compare.excluding(
                run, set(filter(self._scope.needs_browser, [*run.collected, *run.results]))
            )
        if not self._selects:
            return run
        # Doctests and the like live in source, which a solution may rewrite.
        ours = set(filter(self._scope.is_test, set(map(file_of, [*run.collected, *run.results]))))
        run.collected = [test for test in run.collected if file_of(test) in ours]
        run.results = {test: status for test, status in run.results.items() if file_of(test) in ours}
        return run

    def _without_browser(self, selection: Selection) -> Selection:
        return replace(selection, skip=(*selection.skip, *self._scope.in_browser))

    def _changed_tests(self) -> Selection:
        """The changed test files; and from files that make a test of each fixture, the changed fixtures' tests."""
        if not self._selects:
            return Selection()
        scope = self._scope
        whole = scope.files or scope.files_using_fixtures
        others = tuple(path for path in scope.files_iterating_fixtures if path not in whole)
        collected = self._collected(others) if others else []
        cases = scope.cases(collected)
        in_part = set(map(file_of, cases))
        skip = tuple(test for test in collected if file_of(test) in in_part and test not in cases)
        return Selection((*whole, *sorted(in_part)), skip=skip)

    def _collected(self, files: tuple[str, ...]) -> list[str]:
        """The ids in these files, with the fix and on another date. No test runs."""
        return self._grader.run(self._task.patch, Selection(files, days_ahead=_DAYS_AHEAD)).run.collected

    def _run_changed_tests(self, selection: Selection) -> tuple[Run, Run]:
        if selection.files == ():
            return Run(), Run()
        after = self._with_fix(selection)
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

    def _with_fix(self, selection: Selection) -> Run:
        return self._run(self._task.patch, selection, self._bounds if self._selects else self._grader.bounds)

    def _before(self, selection: Selection, after: Run) -> Run:
        """Run without the fix. A test that hangs counts as failed, and is stopped well before the time limit."""
        if not after.passed:
            return Run()
        patience = min(self._task.limits.seconds, 10 + 10 * max(after.seconds.values(), default=0))
        selection = replace(selection, skip=(*selection.skip, *after.stopped))
        before = self._run("", selection, replace(self._bounds, patience=patience))
        if before.stop and before.collected:
            # A test that was not reached has not failed.
            for test in set(before.collected) - set(before.results):
                after.results.pop(test, None)
        return before

    def _dated(self, task: Task) -> set[str]:
        suspects = tuple(filter(_may_hold_today(), task.listed_tests))
        if not suspects or not self._selects:
            return set()
        later = self._collected(files_of(suspects))
        loaded = set(map(file_of, later))
        return {test for test in set(suspects) - set(later) if file_of(test) in loaded}

    def _why_none(self, after: Run, before: Run, unusable: dict[str, str]) -> Dropped:
        """`unusable` are the tests that were taken out of `after`, and why."""
        task, edited = self._task, self._edited(after.collected)
        own = {part.partition(".")[0] for path in diffs.touched(task.patch) for part in path.split("/")}
        files = self._scope.files if self._selects else tuple(after.load_errors)
        why = compare.why_none(after, before if before.results else None, edited, files, own)
        varying = self._edited([test for test, cause in unusable.items() if cause == compare.VARIES])
        failing = compare.failing_edits(after, edited)
        if failing and why.reason == "fix-fails":
            varying |= self._passing_sometimes(set(failing), listed(failing), after)
        unstable = [test for test, cause in unusable.items() if cause == compare.UNSTABLE_ID]
        if varying:
            why = Dropped("flaky", f"with the fix, {min(varying)} passes on some runs only", after.log)
        elif fixed_tests := compare.failed_under_another_id(unstable, after, before):
            why = Dropped(
                "flaky", f"{fixed_tests[0]} fails without the fix, but {compare.UNSTABLE_ID}", before.log
            )
        notes = (f"Dropped {test}: {unusable[test]}." for test in sorted(unusable)[:20])
        why.evidence, why.fail_to_pass = (*task.evidence, *notes), ()
        return why


def _merged(first: Run, rest: Run, need_suite: set[str]) -> Run:
    """Merge two runs. The first one's results win, except for tests that pass only with the rest of the suite."""
    first = compare.excluding(first, need_suite)
    loaded = files_of(need_suite)
    first.load_errors = {file: error for file, error in first.load_errors.items() if file not in loaded}
    return compare.joined(first, compare.excluding(rest, first.results))


def _run_of(report: Report, when: str) -> Run:
    if report.failed_at:
        raise Dropped("environment", f"{when}, {report.detail}", report.run.log)
    return report.run


def _may_hold_today() -> Callable[[str], object]:
    today = datetime.now(UTC)
    signs = [str(today.year + step) for step in (-1, 0, 1)]
    signs += [today.strftime(form) for form in ("%m-%d", "%m/%d", "%d/%m", r"%d\.%m", r"\b(%a|%A|%b|%B)\b")]
    sign = re.compile("|".join([*signs, str(int(today.timestamp()))[:5]]))
    return lambda test: sign.search(TestId(test).name)


def _evidence(old: set[str], need_suite: set[str], in_browser: Collection[str]) -> list[str]:
    lines = []
    if files := files_of(in_browser):
        lines.append(f"The suite ran without the browser tests of {len(files)} files, such as {min(files)}.")
    if old:
        lines.append(
            f"{len(old)} old tests cannot be loaded before the fix, and passed at the base: pass-to-pass."
        )
    if need_suite:
        lines.append(
            f"{len(need_suite)} tests pass only with other files of the suite, such as {min(need_suite)}."
        )
    return lines
