"""Run tests again and again: to drop those that vary, and to prove a task solvable from its row."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from fixmine.errors import Dropped
from fixmine.records import DroppedTest, Task
from fixmine.settings import Validation
from fixmine.validation import lists
from fixmine.validation.grader import Grader
from fixmine.validation.harness.job import Lines, Report, Run, listed
from fixmine.validation.harness.verdicts import not_passed

# After this many runs that each cost the row some tests, the suite itself is too unsteady.
_MAX_MENDS = 6


def steady(grader: Grader, suspects: Sequence[str], times: int) -> Task:
    """Run the suspects `times` more with the fix, and the fail-to-pass ones without it. Drop any that vary."""
    task = grader.task
    slowest = 0.0
    for _ in range(times):
        if remaining := _among(suspects, task.FAIL_TO_PASS + task.PASS_TO_PASS):
            run = grader.run(task.patch, listed(remaining), resume=True).run
            slowest = max([slowest, *run.seconds.values()])
            task = lists.without(task, _deviants(remaining, run))
        if remaining := _among(suspects, task.FAIL_TO_PASS):
            task = _fails_unfixed(grader.of(task), remaining, slowest)
    if suspects and times > 0:
        kept = len(_among(suspects, task.FAIL_TO_PASS + task.PASS_TO_PASS))
        note = f"{len(suspects)} suspect tests were run {times} more times, and {kept} never varied."
        task = replace(task, evidence=(*task.evidence, note))
    return task


def prove(grader: Grader, settings: Validation, trace: Lines | None = None) -> tuple[Task, Run]:
    """The task, less any test that varies, once the real fix has resolved it and the empty patch has not.

    Also gives the first run, in which these lines are traced.
    """
    task = grader.task
    first = report = grader.grade(task.patch, second_chance=False, trace=trace)
    runs = mends = 0
    if trace and first.verdict != "resolved":
        # Tracing may be what a test minds, so this run only makes suspects.
        suspects = [test for test in first.run.results if test not in first.run.passed]
        task = steady(grader, _with_siblings(suspects, task), settings.suspect_repeats)
        report = grader.of(task).grade(task.patch, second_chance=False)
    while (runs := runs + 1) < settings.repeats or report.verdict != "resolved":
        if report.verdict != "resolved":
            mends += 1
            varied = _mendable(report, task, mends)
            task = lists.without(task, varied)
            suspects = _with_siblings([test for test, why in varied.items() if why == lists.VARIES], task)
            task = steady(grader.of(task), suspects, settings.suspect_repeats)
        report = grader.of(task).grade(task.patch, second_chance=False)
    slowest = max(report.run.seconds[test] for test in task.FAIL_TO_PASS)
    for _ in range(settings.repeats):
        task = _fails_unfixed(grader.of(task), task.FAIL_TO_PASS, slowest)
    note = (
        f"From the row alone, the real fix passed every listed test in {runs} runs, and the empty patch "
        f"failed every fail-to-pass test in {settings.repeats}."
    )
    return replace(task, evidence=tuple(dict.fromkeys((*task.evidence, note)))), first.run


def known_to_vary(dropped: Iterable[DroppedTest]) -> set[str]:
    """The tests, among those dropped from any task, that no task should count on."""
    return {each.test for each in dropped if each.why == lists.VARIES}


def _with_siblings(tests: Iterable[str], task: Task) -> list[str]:
    """The cases of one function tend to share its fault."""
    functions = {test.partition("[")[0] for test in tests}
    return [test for test in task.FAIL_TO_PASS + task.PASS_TO_PASS if test.partition("[")[0] in functions]


def _mendable(report: Report, task: Task, mends: int) -> dict[str, str]:
    """The tests whose removal may let the real fix resolve. Raises if that cannot help."""
    run = report.run
    tests = task.FAIL_TO_PASS + task.PASS_TO_PASS
    varied = _deviants(tests, run)
    detail = f"graded from the row, the real fix is not resolved: {report.detail}"
    if run.stop and run.stop != "crash":
        reason: str = run.stop
    elif report.verdict == "policy" or report.failed_at or not varied or not run.results:
        reason = "fix-fails"
    elif mends > _MAX_MENDS:
        reason, detail = "flaky", f"other tests failed in each of {mends} runs with the real fix"
    else:
        return varied
    raise Dropped(reason, detail, run.log, task.evidence, task.FAIL_TO_PASS)


def _deviants(tests: Sequence[str], run: Run) -> dict[str, str]:
    """Tests that passed with the fix before, and now did not. Those that a crash kept from running are spared."""
    collected = set(run.collected)
    return {
        test: lists.VARIES if test in collected else lists.UNSTABLE_ID
        for test in not_passed(tests, run)
        if test in run.results or test not in collected
    }


def _fails_unfixed(grader: Grader, tests: tuple[str, ...], slowest: float) -> Task:
    bounds = replace(grader.bounds, patience=10 + 10 * slowest)
    passed = grader.run("", listed(tests, brief=True), bounds, resume=True).run.passed
    return lists.without(grader.task, dict.fromkeys(passed, lists.VARIES))


def _among(tests: Sequence[str], others: Sequence[str]) -> tuple[str, ...]:
    return tuple(sorted(set(tests).intersection(others)))
