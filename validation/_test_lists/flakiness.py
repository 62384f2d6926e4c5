"""Repeat tests to find and drop the flaky ones, and to prove that a task is solvable."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from fixmine._text.testid import TestId
from fixmine.errors import Dropped
from fixmine.grading._grader import Grader
from fixmine.grading._harness.job import Lines, Report, Run, listed
from fixmine.grading._harness.verdicts import not_passed
from fixmine.records import DroppedTest, Task
from fixmine.settings import Validation
from fixmine.validation._test_lists import compare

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

    Also returns a run of the remaining tests with the `trace` lines traced. Its timings come from a run that
    passed, because tracing may have cut this one short.
    """
    task = grader.task
    traced = report = grader.grade(task.patch, second_chance=False, trace=trace)
    runs = failed_runs = 0
    if trace and traced.verdict != "resolved":
        # Tracing itself may break a test, so a failure here only makes it a suspect.
        suspects = [test for test in traced.run.results if test not in traced.run.passed]
        task = drop_flaky_tests(grader, _with_siblings(suspects, task), settings.suspect_repeats)
        report = grader.of(task).grade(task.patch, second_chance=False)
    while (runs := runs + 1) < settings.repeats or report.verdict != "resolved":
        if report.verdict != "resolved":
            failed_runs += 1
            varied = _tests_to_drop(report, task, failed_runs)
            task = compare.without(task, varied)
            suspects = _with_siblings([test for test, why in varied.items() if why == compare.VARIES], task)
            task = drop_flaky_tests(grader.of(task), suspects, settings.suspect_repeats)
        report = grader.of(task).grade(task.patch, second_chance=False)
    seconds = report.run.seconds
    for repeat in range(settings.repeats):
        # Once with all listed tests: another test may make one pass without the fix, say by an import.
        tests = task.FAIL_TO_PASS if repeat else task.listed_tests
        task, before = _run_unfixed(grader.of(task), tests, max(seconds[test] for test in tests))
        task = compare.with_failure_noted(task, before)
    if trace and (traced.verdict != "resolved" or task.listed_tests != grader.task.listed_tests):
        traced = grader.of(task).grade(task.patch, second_chance=False, trace=trace)
    note = (
        f"From the row alone, the real fix passed every listed test in {runs} runs, and the empty patch "
        f"failed every fail-to-pass test in {settings.repeats}."
    )
    evidence = tuple(dict.fromkeys((*task.evidence, note)))
    return replace(task, evidence=evidence), replace(traced.run, seconds=seconds)


def known_to_vary(dropped: Iterable[DroppedTest]) -> set[str]:
    """The dropped tests that were flaky, and so belong in no other task either."""
    return {each.test for each in dropped if each.why == compare.VARIES}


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
