"""The test code that a task's fail-to-pass tests may use."""

from collections.abc import Iterable

from fixmine._text.testid import TestId
from fixmine.languages._contract.outline import Outline
from fixmine.records import Task


def lines_of_other_tests(task: Task, path: str, outline: Outline) -> set[int]:
    """The lines of a file's tests that are not fail-to-pass. Any other line may be a table or a fixture of theirs."""

    def lines(tests: Iterable[str]) -> set[int]:
        names = {test.name for test in map(TestId, tests) if test.file == path}
        return {line for name in names for line in outline.test_lines(name) or ()}

    dropped = (each.test for each in task.dropped_tests)
    return lines((*task.PASS_TO_PASS, *dropped)) - lines(task.FAIL_TO_PASS)
