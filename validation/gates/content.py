"""The `underspecified` gate: does the statement say anything about the problem?"""

from fixmine.mining._statement.specific import has_content
from fixmine.records import Task
from fixmine.validation.gates.finding import Checked, Finding


def check_content(task: Task) -> Checked:
    """Report a statement that is empty or only says things like "fix bug"."""
    if has_content(task.problem_statement):
        return Checked(task)
    detail = (
        "its statement does not say what is wrong or what is wanted"
        if task.problem_statement.strip()
        else "its statement is empty"
    )
    return Checked(task, (Finding("underspecified", detail),))
