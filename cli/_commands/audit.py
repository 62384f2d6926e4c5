"""The `audit` command."""

from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

import click

import fixmine
from fixmine._text.phrases import counted
from fixmine.cli import options, output
from fixmine.cli.options import Invocation, command
from fixmine.errors import InputError


@command("audit")
@click.argument("spec", metavar="VERSION")
# So that `--results runs/*` works.
@click.argument("more_results", nargs=-1, type=Path, metavar="")
@click.option(
    "--agent", metavar="NAME[=COMMAND]", help="As for `run`. It plays each role, in a fresh attempt."
)
@click.option(
    "--briefs", type=Path, metavar="DIR", help="Write each job as a folder, and read the answers from there."
)
@click.option("--model", metavar="NAME", help="With --briefs: who answers them, for the record.")
@click.option(
    "--results",
    multiple=True,
    type=Path,
    metavar="DIR...",
    help="In place of an agent: count these graded attempts towards each task's difficulty.",
)
@options.one_split("[default: both]")
@options.only
@click.option(
    "--max-cost",
    type=float,
    metavar="USD",
    help="For this command as a whole.  [default: max_cost_usd in [audit]]",
)
@options.runtime
@options.jobs
def audit(call: Invocation, spec: str, more_results: tuple[Path, ...], **flags: Any) -> int:
    """Have an agent attack and mend each task, keep what execution proves, and publish the next version."""
    if more_results and not flags["results"]:
        raise InputError(
            f"{more_results[0]} is one argument too many; to count its attempts, give it to --results"
        )
    flags["results"] += more_results
    with closing(output.ProgressLine()) as progress:
        done = fixmine.audit(call.store_url, spec, config=call.config, progress=progress, **flags)
    pending = [job for task in done.tasks for job in task.pending]
    # A brief that waits for its answer is no failure.
    status = int(bool(done.states["error"] or (pending and not flags["briefs"])))
    if call.as_json:
        tasks = [
            output.pick(task, "instance_id", "state", "detail", "calls", "pending") for task in done.tasks
        ]
        output.print_json(
            {
                **output.pick(done, "version", "pin", "new_version", "states", "cost_usd", "attempts"),
                "tasks": tasks,
            }
        )
        return status
    if flags["results"]:
        _show_attempts(done)
        return status
    if not done.tasks:
        output.say("No task is due for an audit.")
        return status
    if ended := [task for task in done.tasks if task.state != "waiting"]:
        rows = ((task.instance_id, task.state, sum(task.calls.values()), task.detail) for task in ended)
        output.table(rows, header=("task", "state", "calls", "found"))
    spent = f", for ${done.cost_usd:.2f}" if done.cost_usd else ""
    output.say(", ".join(f"{count} {state}" for state, count in done.states.most_common()) + spent)
    for job in (job for job in pending if job.problem):
        output.warn(f"{job.folder or f'the {job.role} of job {job.id}'}: {job.problem}")
    if done.new_version:
        output.say(f"Published {done.pin}")
    if pending:
        roles = ", ".join(
            counted(count, role) for role, count in Counter(job.role for job in pending).items()
        )
        output.say(f"Waiting for {roles}.")
        if flags["briefs"]:
            output.say(
                f"Give each folder under {flags['briefs']} to someone who has seen no other job of its task."
            )
        output.say(
            "Then run the same command again." if flags["briefs"] else "Run the same command to go on."
        )
    return status


def _show_attempts(done: "fixmine.AuditResult") -> None:
    output.say(f"These results have {counted(done.attempts['counted'], 'blind attempt')}.")
    if others := [f"{count} {why}" for why, count in done.attempts.most_common() if why != "counted"]:
        output.say(f"Left out: {', '.join(others)}")
    output.say(f"Published {done.pin}" if done.new_version else f"No count changed; the latest is {done.pin}")


COMMANDS = (audit,)
