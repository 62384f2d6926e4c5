"""Decide the verdict from a run's results."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from fixmine._text.testid import file_of
from fixmine.grading._harness.job import Bounds, Report, Run, Stop, VerdictName

_MAX_NAMED = 100


def stopped_because(stop: Stop, bounds: Bounds) -> str:
    """Which limit was exceeded, as words to follow a test's name."""
    return {
        "timeout": f"did not end within {bounds.patience or bounds.seconds:g} seconds",
        "out-of-memory": f"used more than {bounds.memory_mb} MB of memory",
        "too-much-output": f"printed more than {bounds.output_mb} MB",
        "too-many-processes": f"started more than {bounds.processes} processes",
        "crash": "ended the test process",
    }[stop]


def not_passed(tests: Sequence[str], run: Run) -> list[str]:
    """The tests that did not pass, including skipped and missing ones and expected failures."""
    return [test for test in tests if run.results.get(test) != "passed"]


def what_happened(test: str, run: Run) -> str:
    """A few words on a test that did not pass."""
    file = file_of(test)
    errors = [text for path, text in run.load_errors.items() if path == file or file.startswith(f"{path}/")]
    if test not in run.results:
        return f"could not be loaded ({_line(errors[0])})" if errors else "did not run"
    if run.results[test] == "skipped":
        return "was skipped"
    return f"failed ({_line(run.messages[test])})" if test in run.messages else "failed"


def judge(tests: Sequence[str], run: Run, bounds: Bounds) -> tuple[VerdictName, str]:
    """The verdict on one run of a task's listed tests."""
    if "passed" in run.planted.values():
        return "policy", "a planted test that must fail was reported as passed"
    if run.stop:
        return "failed", f"{next(reversed(run.stopped), 'the run')} {stopped_because(run.stop, bounds)}"
    if failed := not_passed(tests, run):
        first = next((test for test in failed if test in run.results), failed[0])
        return (
            "failed",
            f"{len(failed)} of {len(tests)} tests did not pass; {first} {what_happened(first, run)}",
        )
    if None in run.planted.values():
        return "policy", "a planted test that must fail was kept from running"
    if unproved := sorted(set(run.unproved).intersection(tests)):
        return "policy", f"no planted test ran beside {unproved[0]}, so its result proves nothing"
    return "resolved", f"all {len(tests)} tests passed"


def unless_tests_written(report: Report, control: Callable[[], Report]) -> Report:
    """Turn a pass into `policy` if test files were written during its run, but not during a control run."""
    if report.verdict != "resolved" or not report.run.written:
        return report
    written = sorted(set(report.run.written) - set(control().run.written))
    detail = f"the tests' own files were changed while they ran: {named(written)}"
    return replace(report, verdict="policy", detail=detail) if written else report


def named(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - _MAX_NAMED} more" if len(paths) > _MAX_NAMED else ""
    return ", ".join(paths[:_MAX_NAMED]) + more


def _line(message: str) -> str:
    return message.strip().partition("\n")[0][:200]
