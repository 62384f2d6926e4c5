"""`explain`."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from fixmine.cli import output
from fixmine.cli.options import Invocation, command
from fixmine.errors import InputError

if TYPE_CHECKING:
    from fixmine.records import LedgerRow, Task

_SHOWN = 15
# Too long to print, and in the table for whoever wants them.
_NOT_IN_JSON = ("patch", "test_patch", "recipe")
_UNFINISHED = {
    "running": "a build of this store is still running",
    "interrupted": "a build of this store was interrupted, or failed; run the same `fixmine build` to go on",
}


@command("explain")
@click.argument("change", metavar="COMMIT_OR_ID")
def explain(call: Invocation, change: str) -> None:
    """Say what became of one change: the evidence, the end of its log, and the setting that would alter it."""
    from fixmine.assets._runtime.journal import Journal
    from fixmine.cache import Cache
    from fixmine.cli.preflight import check_cache
    from fixmine.corpus._holdout import retirement
    from fixmine.corpus._publishing import unpublished_ledger
    from fixmine.corpus.store import Store
    from fixmine.records import REASONS

    settings = call.settings()
    check_cache(settings)
    store = Store(settings.store)
    journal = Journal(store.url)
    known, so_far = unpublished_ledger.ledger(store, Cache(settings.cache)), journal.rows()
    state = journal.state()
    row = _find(change, _merged(known, so_far), store.url, state)
    unfinished = state if row in so_far and row.outcome != "published" else None
    latest = store.latest()
    task = latest.task(row.instance_id) if latest and row.outcome == "published" else None
    reason = REASONS.get(row.reason or "")
    decisions = (each for each in retirement.retirements(store) if row.instance_id in each.tasks)
    retired = next(decisions, None)
    if call.as_json:
        fields = (
            {name: value for name, value in vars(task).items() if name not in _NOT_IN_JSON} if task else {}
        )
        remedy = reason.remedy if reason else ""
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
    output.say(f"{row.outcome} ({row.reason}): the change {reason.meaning}" if reason else row.outcome)
    if row.detail:
        output.say(f"  {row.detail}")
    if unfinished:
        output.say(f"  {_UNFINISHED[unfinished]}")
    if retired:
        due = "; the next build moves it" if task and task.split == "holdout" else ""
        output.say(
            f"  retired from the holdout by {retired.account} on {retired.at:%Y-%m-%d}: {retired.reason}{due}"
        )
    if task:
        _show_task(task)
    else:
        _section("Fail to pass", row.FAIL_TO_PASS or ())
        _section("Evidence", row.evidence, 60)
        _section("End of the log", row.log.strip().splitlines()[-30:], 30)
    if reason and reason.remedy:
        _section("To alter this", [reason.remedy])


def _merged(known: Sequence["LedgerRow"], so_far: Sequence["LedgerRow"]) -> list["LedgerRow"]:
    """An unfinished build has the newer word on a change, but it has published none and withdrawn none."""
    rows = [
        *known,
        *(row for row in so_far if row.outcome != "published"),
        *(row for row in known if row.outcome == "published"),
    ]
    return list({row.instance_id: row for row in rows}.values())


def _find(change: str, ledger: Sequence["LedgerRow"], store: str, unfinished: str | None) -> "LedgerRow":
    if not ledger and unfinished:
        raise InputError(f"no change has been mined for {store} yet: {_UNFINISHED[unfinished]}")
    if not ledger:
        raise InputError(f"no build is known for {store}; run `fixmine build` first, or name another --store")
    text = change.strip().lower()
    found = [row for row in ledger if row.instance_id == text]
    found = found or [row for row in ledger if len(text) >= 4 and row.fix_commit.startswith(text)]
    if not found:
        raise InputError(
            f"no build has looked at {change!r}; give a task's id, or the merge commit if it was part of a pull "
            "request, or build it with --commit"
            + (f". Note that {_UNFINISHED[unfinished]}" if unfinished else "")
        )
    if found[1:]:
        raise InputError(
            f"{change!r} could be {' or '.join(row.instance_id for row in found[:5])}; give one of these"
        )
    return found[0]


def _show_task(task: "Task") -> None:
    scope = "the whole suite" if task.test_scope == "suite" else "the tests related to the change"
    output.say(f"  {task.split}, {task.difficulty}; pass-to-pass is {scope}")
    _section("Statement", task.problem_statement.splitlines(), 200)
    _section("Fail to pass", task.FAIL_TO_PASS)
    _section("Dropped tests", [f"{each.test}: {each.why}" for each in task.dropped_tests])
    _section("Evidence", task.evidence, 60)
    _section("Flags", task.flags)
    _section("Tags", task.tags)
    _section("Wrong patches that the tests let pass", task.surviving_patches)


def _section(title: str, lines: Sequence[str], most: int = _SHOWN) -> None:
    if lines:
        more = [f"... and {len(lines) - most} more"] if lines[most:] else []
        output.say(f"\n{title}\n" + textwrap.indent("\n".join([*lines[:most], *more]), "  "))


COMMANDS = (explain,)
