"""The `tasks` command, and the options of `review` that are for a version."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

import fixmine
from fixmine._text.phrases import counted
from fixmine.cli import options, output
from fixmine.cli.options import Function, Invocation, command
from fixmine.errors import InputError

if TYPE_CHECKING:
    from fixmine.records import SplitName


@command("tasks")
@click.argument("spec", metavar="VERSION")
@click.option("--split", type=options.SPLIT, help="[default: both, as far as you may read them]")
def tasks(call: Invocation, spec: str, split: "SplitName | None") -> None:
    """List a version's tasks, with trust, flags, difficulty and the review file's pending decisions."""
    from fixmine._api.tasks import apply_command

    listed = fixmine.tasks(call.store_url, spec, split=split, config=call.config)
    if call.as_json:
        output.print_json(listed)
        return
    if not listed:
        output.say(f"The {split} split of {spec} has no task." if split else f"{spec} has no task.")
        return
    columns: dict[str, Sequence[object]] = {
        "task": [task.instance_id for task in listed],
        "split": [task.split for task in listed],
        "trust": [_trust(task) for task in listed],
        "difficulty": [task.difficulty for task in listed],
        "resolved blind": [
            f"{t.blind_resolved}/{t.blind_attempts}" if t.blind_attempts else "" for t in listed
        ],
        "flags": [", ".join(task.flags) for task in listed],
        "tags": [", ".join(task.tags) for task in listed],
        "review file": [_decisions(task) for task in listed],
    }
    shown = {title: cells for title, cells in columns.items() if any(cells)}
    output.table(zip(*shown.values(), strict=True), header=list(shown))
    levels = Counter(task.trust or "with no trust" for task in listed).most_common()
    output.say(
        f"\n{counted(len(listed), 'task')}: {', '.join(f'{count:,} {level}' for level, count in levels)}."
    )
    if stale := sum(task.approval == "stale" for task in listed):
        output.say(
            f"{counted(stale, 'approval is', 'approvals are')} stale: read again with `fixmine review {spec}`."
        )
    if pending := sum(bool(task.pending) for task in listed):
        how = apply_command(call.store_url, call.config)
        output.say(f"Decisions on {counted(pending, 'task')} are pending: publish them with `{how}`.")


def _trust(task: "fixmine.TaskListing") -> str:
    return "reviewed, audited" if task.trust == "reviewed" and task.audited else task.trust or "none"


def _decisions(task: "fixmine.TaskListing") -> str:
    pending = f"pending: {', '.join(task.pending)}" if task.pending else ""
    return "; ".join(filter(None, ["stale approval" if task.approval == "stale" else "", pending]))


def review_options(function: Function) -> Function:
    apply_help = "With VERSION: publish the review file's decisions as the next version, and serve no page."
    split_help = "With VERSION: the tasks to show.  [default: both]"
    function = options.runtime(options.jobs(function))
    function = click.option("--apply", is_flag=True, help=apply_help)(function)
    return click.option("--split", type=options.SPLIT, help=split_help)(function)


def check_review_options(is_version: bool) -> None:
    """Refuse an option of `review` that would have no effect."""
    context = click.get_current_context()
    applies = is_version and context.params["apply"]
    uses = {
        "results": (not is_version, ("reviewer", "unresolved")),
        "a version": (is_version, ("apply",)),
        "the page of a version's tasks": (is_version and not applies, ("split",)),
        "a page": (not applies, ("port",)),
        "--apply": (applies, ("runtime", "jobs")),
    }
    for use, (holds, names) in uses.items():
        for name in () if holds else names:
            if context.get_parameter_source(name) == ParameterSource.COMMANDLINE:
                raise InputError(f"--{name} is for {use} only; leave it out")


def apply(call: Invocation, spec: str, runtime: str, jobs: int | None) -> int:
    """Returns the exit status, which is 1 if any decision could not be applied."""
    with closing(output.ProgressLine()) as progress:
        done = fixmine.apply_review(
            call.store_url, spec, runtime=runtime, jobs=jobs, config=call.config, progress=progress
        )
    if call.as_json:
        output.print_json(done)
    else:
        if done.applied:
            output.table(done.applied.items(), header=("task", "applied"))
        runs = counted(done.test_runs, "test run")
        output.say(
            f"Published {done.pin}: {counted(len(done.applied), 'task')} changed, in {runs}."
            if done.new_version
            else f"No task changed, so {done.pin} is still the latest."
        )
    failures = {each.instance_id: f"not applied ({each.reason}): {each.detail}" for each in done.not_applied}
    return output.report_failures(failures)


COMMANDS = (tasks,)
