"""Repeat tests to find and drop the flaky ones, and to prove that a task is solvable."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from fixmine import diffs
from fixmine._text.phrases import counted
from fixmine._text.testid import TestId, file_of
from fixmine.errors import Dropped
from fixmine.grading._grader import Grader
from fixmine.grading._harness.job import Lines, Report, Run, listed
from fixmine.grading._harness.verdicts import not_passed
from fixmine.records import DroppedTest, Task
from fixmine.settings import Validation
from fixmine.validation._test_lists import compare
from fixmine.validation._test_lists.other_tasks import Pooled
from fixmine.validation._test_lists.reach import Reach

# After this many runs that each lose the task some tests, the whole suite counts as flaky.
_MAX_FAILED_RUNS = 6


def drop_flaky_tests(grader: Grader, suspects: Sequence[str], times: int) -> Task:
    """Run the suspects `times` more with the fix, and the fail-to-pass ones without it. Drop any that vary."""
    task, never_passed = _repeat_suspects(grader, suspects, times, whole=False)
    # A test that depends on others fails every small run, so it is repeated as grading would run it.
    task, _ = _repeat_suspects(grader.of(task), never_passed, times, whole=True)
    if suspects and times > 0:
        stable = len(_among(suspects, task.listed_tests))
        note = f"{len(suspects)} suspect tests were run {times} more times, and {stable} never varied."
        task = replace(task, evidence=(*task.evidence, note))
    return task


def verify_gold_patch(grader: Grader, settings: Validation, trace: Lines | None = None) -> tuple[Task, Run]:
    """Prove that the real fix resolves the task and the empty patch does not, dropping flaky tests on the way.

    Every repeat has all the listed tests. Also returns a run of those that remain, with the `trace` lines traced.
    """
    task, traced = resolve_from_row(grader, settings, trace, settings.repeats)
    # Once with all listed tests: another test may make one pass without the fix, say by an import.
    task = _fail_unfixed(grader.of(task), traced, task.listed_tests)
    return _finish_proof(grader.of(task), settings, trace, traced)


def verify_derived(grader: Grader, settings: Validation, reach: Reach, pooled: Pooled) -> tuple[Task, Run]:
    """As `verify_gold_patch`, for a task whose suite has run without the fix. It repeats only some of the tests."""
    task, traced = resolve_from_row(grader, settings, reach.lines)
    suspects = _among(pooled.failed, task.listed_tests)
    # What other tasks happened to be built first is no evidence about this one.
    task = replace(
        drop_flaky_tests(grader.of(task), suspects, settings.suspect_repeats), evidence=task.evidence
    )
    for tests in to_repeat(task, reach.of_fix(task, traced), pooled, settings.repeats):
        task, needs_all = _repeat_part(grader.of(task), tests, settings)
        if needs_all:
            task, _ = resolve_from_row(grader.of(task), settings, None, settings.repeats)
            break
    return _finish_proof(grader.of(task), settings, reach.lines, traced)


def to_repeat(task: Task, reached: Collection[str], pooled: Pooled, repeats: int) -> list[set[str]]:
    """The tests of each further run. Each other task that ran a test saves it one, down to those that the fix needs.

    So does being in a changed test file, which has had two runs of its own.
    """
    needed = {*reached, *task.FAIL_TO_PASS}
    saved = Counter(pooled.tasks) + Counter(diffs.touched(task.test_patch))
    times = {
        test: max(repeats - saved[file_of(test)], repeats - 1 if test in needed else 0)
        for test in task.PASS_TO_PASS
    }
    rounds = max([repeats - 1, *times.values()])
    return [{test for test, count in times.items() if count > number} for number in range(rounds)]


def resolve_from_row(
    grader: Grader, settings: Validation, trace: Lines | None, times: int = 1
) -> tuple[Task, Run]:
    """Grade the real fix until it resolves, and at least this often. Tests that vary are dropped.

    Also returns the traced run. Its timings come from one that passed, because tracing may have cut it short.
    """
    task = grader.task
    traced = report = grader.grade(task.patch, second_chance=False, trace=trace)
    runs = failed_runs = 0
    if trace and traced.verdict != "resolved":
        # Tracing itself may break a test, so a failure here only makes it a suspect.
        suspects = [test for test in traced.run.results if test not in traced.run.passed]
        task = drop_flaky_tests(grader, _with_siblings(suspects, task), settings.suspect_repeats)
        report = grader.of(task).grade(task.patch, second_chance=False)
    while (runs := runs + 1) < times or report.verdict != "resolved":
        if report.verdict != "resolved":
            failed_runs += 1
            task = _without_varied(grader.of(task), _tests_to_drop(report, task, failed_runs), settings)
        report = grader.of(task).grade(task.patch, second_chance=False)
    if trace and (traced.verdict != "resolved" or task.listed_tests != grader.task.listed_tests):
        traced = grader.of(task).grade(task.patch, second_chance=False, trace=trace)
    return task, replace(traced.run, seconds=report.run.seconds)


def _finish_proof(grader: Grader, settings: Validation, trace: Lines | None, traced: Run) -> tuple[Task, Run]:
    """`traced` is the last run from the row. If tests have been dropped since, the row is graded again."""
    task = grader.task
    for _ in range(settings.repeats - 1):
        task = _fail_unfixed(grader.of(task), traced, task.FAIL_TO_PASS)
    if traced.seconds.keys() != set(task.listed_tests):
        task, traced = resolve_from_row(grader.of(task), settings, trace)
    note = (
        "From the row alone, the real fix passed every listed test. The empty patch failed every "
        f"fail-to-pass test in {counted(settings.repeats, 'run')}."
    )
    return replace(task, evidence=tuple(dict.fromkeys((*task.evidence, note)))), traced


def _fail_unfixed(grader: Grader, traced: Run, tests: tuple[str, ...]) -> Task:
    task, before = _run_unfixed(grader, tests, max(traced.seconds[test] for test in tests))
    return compare.with_failure_noted(task, before)


def _repeat_part(grader: Grader, tests: Collection[str], settings: Validation) -> tuple[Task, bool]:
    """Grade the fail-to-pass tests with these. Also says whether one fails each time, and so needs the others."""
    task = grader.task
    part = grader.of(replace(task, PASS_TO_PASS=tuple(test for test in task.PASS_TO_PASS if test in tests)))
    report = part.grade(task.patch, second_chance=False)
    if report.verdict == "resolved":
        return task, False
    varied = _no_longer_passing(part.task.listed_tests, report.run)
    always = set(varied)
    for _ in range(settings.repeats):
        always -= part.grade(task.patch, second_chance=False).run.passed if always else set()
    flaky = {test: why for test, why in varied.items() if test not in always}
    return _without_varied(grader, flaky, settings), bool(always or not varied)


def _without_varied(grader: Grader, varied: Mapping[str, str], settings: Validation) -> Task:
    task = compare.without(grader.task, varied)
    suspects = _with_siblings([test for test, why in varied.items() if why == compare.VARIES], task)
    return drop_flaky_tests(grader.of(task), suspects, settings.suspect_repeats)


def known_to_vary(dropped: Iterable[DroppedTest]) -> set[str]:
    """The dropped tests that were flaky, and so belong in no other task either."""
    return {each.test for each in dropped if each.why == compare.VARIES}


def without_known_flaky(task: Task, varying: Iterable[str]) -> Task:
    """A test that varied for another task may still be fail-to-pass here, as this may be the fix for it."""
    return compare.without(task, dict.fromkeys(set(varying).difference(task.FAIL_TO_PASS), compare.VARIES))


def _repeat_suspects(
    grader: Grader, suspects: Sequence[str], times: int, whole: bool
) -> tuple[Task, list[str]]:
    """The task without the flaky suspects, and those that always failed. `whole` runs all listed tests."""
    task = grader.task
    slowest = 0.0
    passed = set(suspects if whole else ())
    failed: dict[str, str] = {}
    for _repeat in range(times):
        if remaining := _among(suspects, task.listed_tests):
            run = grader.run(task.patch, listed(task.listed_tests if whole else remaining), resume=True).run
            slowest = max([slowest, *run.seconds.values()])
            passed |= run.passed
            failed |= _no_longer_passing(remaining, run)
            task = compare.without(task, {test: why for test, why in failed.items() if test in passed})
        if remaining := _among(suspects, task.FAIL_TO_PASS):
            task, _ = _run_unfixed(grader.of(task), task.listed_tests if whole else remaining, slowest)
    return task, sorted(failed.keys() - passed)


def _with_siblings(tests: Iterable[str], task: Task) -> list[str]:
    """These tests and the other cases of their functions, which tend to be flaky too."""
    functions = {TestId(test).without_parameters for test in tests}
    return [test for test in task.listed_tests if TestId(test).without_parameters in functions]


def _tests_to_drop(report: Report, task: Task, failed_runs: int) -> dict[str, str]:
    """The tests whose removal may let the real fix resolve. Raises if that cannot help."""
    run = report.run
    varied = _no_longer_passing(task.listed_tests, run)
    detail = f"graded from the row, the real fix is not resolved: {report.detail}"
    if run.stop and run.stop != "crash":
        reason: str = run.stop
    elif report.verdict == "policy" or report.failed_at or not varied or not run.results:
        reason = "fix-fails"
    elif failed_runs > _MAX_FAILED_RUNS:
        reason, detail = "flaky", f"other tests failed in each of {failed_runs} runs with the real fix"
    else:
        return varied
    raise Dropped(reason, detail, run.log, task.evidence, task.FAIL_TO_PASS)


def _no_longer_passing(tests: Sequence[str], run: Run) -> dict[str, str]:
    """Tests that passed with the fix before and now did not, except those that a crash kept from running."""
    collected = set(run.collected)
    return {
        test: compare.VARIES if test in collected else compare.UNSTABLE_ID
        for test in not_passed(tests, run)
        if test in run.results or test not in collected
    }


def _run_unfixed(grader: Grader, tests: tuple[str, ...], slowest: float) -> tuple[Task, Run]:
    """Run these tests without the fix, and drop the fail-to-pass ones that pass."""
    bounds = replace(grader.bounds, patience=10 + 10 * slowest)
    run = grader.run("", listed(tests, brief=True), bounds, resume=True).run
    passed = run.passed.intersection(grader.task.FAIL_TO_PASS)
    return compare.without(grader.task, dict.fromkeys(passed, compare.VARIES)), run


def _among(tests: Sequence[str], others: Sequence[str]) -> tuple[str, ...]:
    return tuple(sorted(set(tests).intersection(others)))
