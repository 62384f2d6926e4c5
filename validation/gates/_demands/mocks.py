"""Drop the tests that mock what only the real fix uses: another right fix need not use it."""

from collections import defaultdict
from dataclasses import replace

from fixmine._text.testid import TestId
from fixmine.records import Demand, Task
from fixmine.validation._test_lists.edited_tests import edited_tests
from fixmine.validation.gates._demands.graded_files import home_of, test_files
from fixmine.validation.gates.change import ParsedFix, mentions
from fixmine.validation.gates.finding import Checked, Finding, without_tests


def check_mocks(task: Task, fix: ParsedFix, snapshot: bytes) -> Checked:
    own = edited_tests(task.PASS_TO_PASS, fix.tests).union(task.FAIL_TO_PASS)
    files = test_files(own, fix, snapshot)
    by_name: dict[str, list[str]] = defaultdict(list)
    for test in sorted(own):
        if (file := home_of(test, files)) and file.code.mocks:
            lines = file.code.reach(TestId(test).name)
            # A mock that the base's tests have is there for an agent to see.
            for name in {
                mock.name for mock in file.code.mocks if mock.line in lines and mock.line in file.new_lines
            }:
                by_name[name].append(test)

    demands = []
    dropped: dict[str, str] = {}
    for name, tests in sorted(by_name.items()):
        what = f"`{name}` can be mocked"
        if not _only_the_fix_uses(name, fix):
            demands.append(Demand(tests[0], len(tests), what, "base", "The real fix does not bring it in."))
        elif said := [line for line in task.problem_statement.split("\n") if _quotes(line, name)]:
            demands.append(Demand(tests[0], len(tests), what, "statement", said[0]))
        else:
            dropped |= dict.fromkeys(tests, f"it mocks `{name}`, which only the real fix uses")
    if dropped.keys() >= set(task.FAIL_TO_PASS):
        detail = (
            f"no fail-to-pass test is fair to another fix: for the first, {dropped[task.FAIL_TO_PASS[0]]}"
        )
        return Checked(task, (Finding("over-strict", detail),))
    task = without_tests(task, dropped)
    kept = (demand for demand in demands if demand.test not in dropped)
    return Checked(replace(task, demands=(*task.demands, *kept)))


def _only_the_fix_uses(name: str, fix: ParsedFix) -> bool:
    """Whether the fix writes the name in a file that did not have it."""
    return any(
        name in {each.name for each in new.words} | {each.value for each in new.texts}
        and name not in {each.name for each in old.words} | {each.value for each in old.texts}
        for _, old, new in fix.parsed
    )


def _quotes(line: str, name: str) -> bool:
    """A short name may be an ordinary word, so it has to be written as code."""
    is_code = f".{name}" in line or f"{name}(" in line or f"`{name}" in line or not name.isalpha()
    return mentions(line, name) and is_code
