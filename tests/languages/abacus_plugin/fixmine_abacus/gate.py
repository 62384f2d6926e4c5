"""A gate that rejects a fix which leaves a TODO."""

from fixmine.plugins import Checked, Finding, Gate, TestId


def check(given):
    if not any(line.startswith("+") and "TODO" in line for line in given.task.patch.splitlines()):
        return Checked(given.task, ())
    test = TestId(given.task.FAIL_TO_PASS[0])
    return Checked(given.task, (Finding("no-todo", f"its fix for {test.name} leaves a TODO"),))


GATE = Gate("no-todo", 5, check, meaning="leaves a TODO in its fix")
