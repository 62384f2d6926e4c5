"""The `checkout` and `grade` commands."""

import os
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import click

import fixmine
from fixmine.cli import options, output
from fixmine.cli.options import Invocation, command

_TRY_AGAIN = "run the same command to try the `infra` ones again"


@command("checkout")
@click.argument("instance_id", metavar="ID")
@click.option("--out", type=Path, required=True, metavar="DIR", help="A new or empty folder.")
@click.option("--version", "spec", default="latest", metavar="VERSION", show_default=True)
def checkout(call: Invocation, instance_id: str, out: Path, spec: str) -> None:
    """Write the starting point that an agent may see, and print the statement."""
    checked_out = fixmine.checkout(call.store_url, spec, instance_id, out, config=call.config)
    if call.as_json:
        output.print_json(checked_out)
    else:
        output.say(checked_out.problem_statement)


@command("grade")
@click.argument("spec", metavar="VERSION")
@click.option(
    "--predictions",
    required=True,
    multiple=True,
    metavar="FILE|gold|empty",
    help="Patches, the real fixes, or none. Repeat it to grade several.",
)
@options.results_folder
@options.one_split("[default: those of the predictions; both for gold and empty]")
@options.only
@options.runtime
@options.jobs
def grade(call: Invocation, spec: str, out: Path, **flags: Any) -> None:
    """Grade patches, and write results.parquet and run.json. Exits 0 whatever the verdicts.

    In a folder with results of the same models, it grades only the new or changed predictions, and keeps the rest.
    """
    # Arrow's own allocator reserves a gigabyte of address space, which counts under `ulimit -v`.
    # Arrow reads this as it is imported.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    with closing(output.ProgressLine()) as progress:
        graded = fixmine.evaluate(
            call.store_url, spec, out=out, config=call.config, progress=progress, **flags
        )
    if call.as_json:
        output.print_json({**summary(graded), "regraded": graded.regraded})
        return
    # The usual two are only what the patches show.
    stated = {name: each for name, each in graded.statuses.items() if each.keys() - {"finished", "no-patch"}}
    notes = {name: [describe_statuses(each)] for name, each in stated.items()}
    say_results(graded, out, notes, "run the agent again for the `infra` ones, and grade those")


def describe_statuses(statuses: Counter[str]) -> str:
    return "the agent: " + ", ".join(f"{count} {status}" for status, count in statuses.most_common())


def summary(graded: "fixmine.EvaluationResult") -> dict[str, object]:
    fields = output.pick(graded, "version", "pin", "results", "tasks", "verdicts", "models", "statuses")
    return {**fields, "warnings": graded.patch_warnings}


def say_results(
    graded: "fixmine.EvaluationResult",
    out: Path,
    notes: Mapping[str, Sequence[str]] = {},
    rerun_agent: str = _TRY_AGAIN,
) -> None:
    """`notes` are more lines for each model, and `rerun_agent` is the remedy for an agent's `infra`."""
    for model, counts in graded.models.items():
        others = "".join(
            f", {count} {verdict}" for verdict, count in counts.most_common() if verdict != "resolved"
        )
        output.say(f"{model}: {counts['resolved']} of {counts.total() - counts['infra']} resolved{others}")
        for note in notes.get(model, ()):
            output.say(f"  {note}")
        if warnings := graded.patch_warnings[model]:
            output.say("  warnings: " + ", ".join(f"{count} {code}" for code, count in warnings.items()))
    if graded.verdicts["infra"]:
        rows = graded.table.select(["verdict", "status", "detail"]).to_pylist()
        first = next(row for row in rows if row["verdict"] == "infra")
        remedy = rerun_agent if first["status"] == "infra" else _TRY_AGAIN
        output.warn(f"{first['detail']}; {remedy}")
    output.say(f"Wrote {out / graded.results.name} for {graded.pin}")
    folder = shlex.quote(f"./{out}" if str(out).startswith("-") else str(out))
    output.say(f"Next: `fixmine score {folder}` gives intervals; name a second folder to compare the two.")


COMMANDS = (checkout, grade)
