"""The `diff` command."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from fixmine._text.phrases import counted
from fixmine.cli import output
from fixmine.cli.options import Invocation, command

if TYPE_CHECKING:
    from fixmine.corpus._diff.versions import Comparability, Difference, Naming, RepositoryChange

_KINDS = ("added", "removed", "changed")
# How many tasks are listed for each kind of change and reason.
_SHOWN = 20
_EVENTS = {
    "added": "new to the corpus",
    "head-moved": "head {heads}",
    "history-rewritten": "history was rewritten, and lacks the commits of {lost} (which removes none)",
    "not-mined": "no longer mined (its tasks stay)",
    "failed": "could not be mined (its tasks stay)",
    "dropped": "dropped by `drop_repositories`",
    "mined-again": "mined again",
}


@command("diff")
@click.argument("first", metavar="V1")
@click.argument("second", metavar="V2")
@click.option(
    "--split",
    type=click.Choice(["working", "holdout", "all"], case_sensitive=False),
    help="Whose tasks to name; others are counted.  [default: working's, and those that left the holdout]",
)
def diff(call: Invocation, first: str, second: str, split: "Naming") -> None:
    """Say what changed from V1 to V2 and why, and whether scores on them can be compared."""
    from fixmine.corpus._diff.versions import compare

    store = call.store()
    found = compare(store, store.version(first), store.version(second), split)
    if call.as_json:
        output.print_json(_document(found))
        return
    counts = ", ".join(f"{count} {kind}" for kind, count in _counts(found).items())
    scope = (
        f" in {'working' if found.unreadable == ('holdout',) else 'the holdout'}" if found.unreadable else ""
    )
    output.say(f"{found.pins[0]} -> {found.pins[1]}: {counts}{scope}")
    if found.backwards:
        output.say("The second is the older, so each reason says what happened after it.")
    for kind in _KINDS:
        _show_section(kind.capitalize(), list(_task_rows(found, kind)))
    _show_section("Repositories", [_repository_row(each) for each in found.repositories])
    _show_section(
        "Settings", [(each.key, " -> ".join(map(json.dumps, each.values))) for each in found.settings]
    )
    _show_section("Scores", [(name, _advice(each)) for name, each in found.scores.items()])


def _counts(found: "Difference") -> dict[str, int]:
    return {
        kind: sum(each.change == kind for each in found.changes)
        + sum(each.tasks for each in found.unnamed if each.change == kind)
        for kind in _KINDS
    }


def _document(found: "Difference") -> dict[str, object]:
    return {
        "from": found.pins[0],
        "to": found.pins[1],
        "backwards": found.backwards,
        "counts": _counts(found),
        **{kind: [each for each in found.changes if each.change == kind] for kind in _KINDS},
        "unnamed": found.unnamed,
        "unreadable": found.unreadable,
        "repositories": found.repositories,
        "settings": found.settings,
        "scores": found.scores,
    }


def _show_section(title: str, rows: list[tuple[str, ...]]) -> None:
    if rows:
        output.say(f"\n{title}")
        output.table(rows, "  ")


def _task_rows(found: "Difference", kind: str) -> Iterator[tuple[str, ...]]:
    named = [each for each in found.changes if each.change == kind]
    for reason in sorted({each.reason for each in named}):
        alike = [each for each in named if each.reason == reason]
        for each in alike[:_SHOWN]:
            yield each.instance_id, each.split, reason, " ".join(each.detail.split())[:200]
        if alike[_SHOWN:]:
            yield f"and {len(alike) - _SHOWN} more", "", reason, "--json lists them"
    for rest in (each for each in found.unnamed if each.change == kind):
        yield counted(rest.tasks, "task"), rest.split, rest.reason, f"--split {rest.split} names them"


def _repository_row(change: "RepositoryChange") -> tuple[str, ...]:
    heads = " -> ".join((head or "")[:12] for head in change.heads)
    lost = counted(max(change.rewritten), "published task")
    events = "; ".join(_EVENTS[event].format(heads=heads, lost=lost) for event in change.events)
    return change.repo, f"{change.tasks[0]} -> {change.tasks[1]} tasks", events


def _advice(scores: "Comparability") -> str:
    sizes = f"{scores.sizes[0]} -> {scores.sizes[1]} tasks"
    shared = counted(scores.shared or 0, "task")
    return {
        "yes": f"comparable: both have the same {shared}" if scores.shared else "empty in both",
        "partly": f"not comparable as totals ({sizes}); compare on the {shared} that both have unchanged",
        "no": f"not comparable: no task is the same in both ({sizes})",
        "unknown": f"not known to be comparable ({sizes}); to tell more takes access to this split",
    }[scores.comparable]


COMMANDS = (diff,)
