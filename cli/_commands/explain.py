"""The `explain` command."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from fixmine._text.phrases import counted
from fixmine._text.testid import file_of
from fixmine.cli import output
from fixmine.cli.options import Invocation, command

if TYPE_CHECKING:
    from fixmine.records import Demand, Task

_SHOWN = 15
# These are too long to print. `fixmine.load` gives them.
_NOT_IN_JSON = ("patch", "test_patch", "added_test_patch", "recipe")


@command("explain")
@click.argument("change", metavar="COMMIT_OR_ID")
def explain(call: Invocation, change: str) -> None:
    """Say what became of one change: the evidence, the end of its log, and the setting that would alter it."""
    from fixmine._api.explain import UNFINISHED, explain_change
    from fixmine.corpus._audits.notes import split_proof
    from fixmine.records import find_reason
    from fixmine.validation._diagnosis.remedies import remedy_for

    found = explain_change(call.settings(), change)
    row, task, retired, unfinished = found.row, found.task, found.retirement, found.unfinished_build
    reason, remedy = find_reason(row.reason), remedy_for(row)
    if call.as_json:
        fields = (
            {name: value for name, value in vars(task).items() if name not in _NOT_IN_JSON} if task else {}
        )
        about = {
            "instance_id": row.instance_id,
            **vars(row),
            "remedy": remedy,
            "retired": retired and retired.event,
            "unfinished_build": unfinished,
        }
        output.print_json({**about, **fields})
        return
    output.say(f"{row.instance_id}  {row.title}")
    output.say(f"{row.change_type}, merged {row.merged_at:%Y-%m-%d} as {row.fix_commit}\n")
    meaning = f": the change {reason.meaning}" if reason else ""
    output.say(f"{row.outcome} ({row.reason}){meaning}" if row.reason else row.outcome)
    if row.detail:
        output.say(f"  {row.detail}")
    if unfinished:
        output.say(f"  {UNFINISHED[unfinished]}")
    if retired:
        due = "; the next build moves it" if task and task.split == "holdout" else ""
        output.say(
            f"  retired from the holdout by {retired.account} on {retired.at:%Y-%m-%d}: {retired.reason}{due}"
        )
    if task:
        _show_task(task)
        _show_section("Notes from mining", row.evidence)
    else:
        _show_section("Fail to pass", row.FAIL_TO_PASS or ())
        evidence, caption, patch = split_proof(row.evidence)
        _show_section("Evidence", evidence, 60)
        if patch:
            # Not indented, so that it can be copied and applied.
            output.say(f"\n{caption}, that proves it\n{patch}")
        _show_section("End of the log", row.log.strip().splitlines()[-30:], 30)
    if remedy:
        _show_section("To alter this", [remedy])


def _show_task(task: "Task") -> None:
    from fixmine import diffs

    scope = "the whole suite" if task.test_scope == "suite" else "a part of the suite"
    output.say(f"  {task.split}, {task.difficulty}; pass-to-pass is {scope}")
    output.say(f"  trust: {_describe_trust(task)}")
    if task.blind_attempts:
        agents = ", ".join(map(str, task.blind_agents))
        output.say(
            f"  resolved by {task.blind_resolved} of {counted(task.blind_attempts, 'blind attempt')}: {agents}"
        )
    written = " (model-written)" if "model-statement" in task.flags else ""
    _show_section(f"Statement{written}", task.problem_statement.splitlines(), 200)
    demands = [_describe_demand(each) for each in task.demands]
    _show_section("What the tests demand, and what says so", demands, len(demands))
    added = diffs.touched(task.added_test_patch)
    tests = [f"{test} (model-written)" if file_of(test) in added else test for test in task.FAIL_TO_PASS]
    _show_section("Fail to pass", tests)
    _show_section("Added tests (model-written)", task.added_test_patch.splitlines(), 200)
    _show_section("Dropped tests", [f"{each.test}: {each.why}" for each in task.dropped_tests])
    _show_section("Evidence", task.evidence, 60)
    _show_section("Flags", task.flags)
    _show_section("Tags", task.tags)
    _show_section("Wrong patches that the tests let pass", task.surviving_patches)


def _describe_trust(task: "Task") -> str:
    if task.trust is None:
        return (
            "none, as it was published without passing every check; see its flags, and [gates] in the config"
        )
    if not task.demands:
        return f"{task.trust}, but its demands have not been traced; a build restates it"
    return task.trust


def _describe_demand(demand: "Demand") -> str:
    more = f" and {counted(demand.cases - 1, 'more case')}" if demand.cases > 1 else ""
    lines = []
    for label, text in (
        ("", demand.what),
        ("  test", demand.test + more),
        (f"  {demand.grounding}", demand.sentence),
    ):
        lead = f"{label + ':':<13}" if label else ""
        lines.append(lead + text.replace("\n", "\n" + " " * len(lead)))
    return "\n".join(lines)


def _show_section(title: str, lines: Sequence[str], most: int = _SHOWN) -> None:
    if lines:
        more = [f"... and {len(lines) - most} more"] if lines[most:] else []
        output.say(f"\n{title}\n" + textwrap.indent("\n".join([*lines[:most], *more]), "  "))


COMMANDS = (explain,)
