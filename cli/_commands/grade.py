"""`checkout` and `grade`."""

import json
import os
import shlex
from collections import Counter
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fixmine._text.phrases import counted
from fixmine.cli import options, output, targets
from fixmine.cli.options import Invocation, command
from fixmine.errors import FixmineError

if TYPE_CHECKING:
    from fixmine.records import SplitName


@command("checkout")
@click.argument("instance_id", metavar="ID")
@click.option("--out", type=Path, required=True, metavar="DIR", help="A new or empty folder.")
@click.option("--version", "spec", default="latest", metavar="VERSION", show_default=True)
def checkout(call: Invocation, instance_id: str, out: Path, spec: str) -> None:
    """Write the starting point that an agent may see, and print the statement."""
    from fixmine.exports.checkout import check_out
    from fixmine.grading._grade import find_task

    targets.check_out_folder(out)
    version = call.store().version(spec)
    task = find_task(version, instance_id)
    check_out(version, task, out)
    if call.as_json:
        place = {"version": version.name, "pin": version.pin, "folder": out.absolute()}
        output.print_json(
            {"instance_id": task.instance_id, "problem_statement": task.problem_statement, **place}
        )
    else:
        output.say(task.problem_statement)


def _once(context: click.Context, option: click.Parameter, values: tuple[object, ...]) -> object:
    """click would keep the last value, and drop the tasks of the others without a word."""
    if len(set(values)) > 1:
        raise click.BadParameter("it takes one value; grade each into its own --out.")
    return values[0] if values else None


@command("grade")
@click.argument("spec", metavar="VERSION")
@click.option(
    "--predictions",
    required=True,
    multiple=True,
    metavar="FILE|gold|empty",
    help="Patches, the real fixes, or none. Repeat it to grade several.",
)
@click.option(
    "--out", type=Path, required=True, metavar="DIR", help="For the results. Name it again to resume."
)
@click.option(
    "--split",
    type=options.SPLIT,
    multiple=True,
    callback=_once,
    help="[default: those of the predictions; both for gold and empty]",
)
@click.option(
    "--only",
    type=Path,
    multiple=True,
    callback=_once,
    metavar="FILE",
    help="Just the tasks in this file, as `draw` writes it.",
)
@options.runtime
@options.jobs
def grade(
    call: Invocation,
    spec: str,
    predictions: tuple[str, ...],
    out: Path,
    split: "SplitName | None",
    runtime: str,
    jobs: int | None,
    only: Path | None = None,
) -> None:
    """Grade patches, and write results.parquet and run.json. Exits 0 whatever the verdicts."""
    # Arrow's own allocator reserves a gigabyte of address space, which counts under `ulimit -v`.
    # Arrow reads this as it is imported.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    from fixmine.corpus._holdout.subset import read_selection
    from fixmine.evaluation import _evaluate as evaluate
    from fixmine.evaluation._scoring.results import RESULTS_FILE, RUN_FILE, count_warnings
    from fixmine.grading._pool import default_jobs

    targets.check_home()
    targets.check_out_folder(out)
    version = call.store().version(spec)
    planned = evaluate.plan(
        version, predictions, split, read_selection(only, version, split) if only else None
    )
    for warning in planned.warnings:
        output.warn(warning)
    if planned.left_out:
        outside = f"not in {only}" if only else f"not {split}"
        output.warn(f"{counted(planned.left_out, 'prediction')} left out as {outside}")
    progress = output.ProgressLine()
    report, docker = partial(progress, "grading"), call.settings().docker
    try:
        results = evaluate.run_evaluation(planned, out, runtime, jobs or default_jobs(), report, docker)
    except MemoryError:
        raise FixmineError(
            "out of memory; the verdicts so far are kept, so run again with fewer --jobs"
        ) from None
    output.note_runtime(runtime, json.loads((out / RUN_FILE).read_bytes())["runtime"])
    rows = results.select(["model_name_or_path", "verdict", "detail", "warnings"]).to_pylist()
    by_model = {model: list(own) for model, own in groupby(rows, itemgetter("model_name_or_path"))}
    models = {model: Counter(row["verdict"] for row in own) for model, own in by_model.items()}
    warnings = {model: count_warnings(row["warnings"] for row in own) for model, own in by_model.items()}
    table = out / RESULTS_FILE
    if call.as_json:
        names = {"version": planned.version.name, "pin": planned.version.pin, "results": table.absolute()}
        counted_rows = {"verdicts": Counter(row["verdict"] for row in rows), "models": models}
        output.print_json({**names, "tasks": len(planned.tasks), **counted_rows, "warnings": warnings})
        return
    for model, counts in models.items():
        others = "".join(
            f", {count} {verdict}" for verdict, count in counts.most_common() if verdict != "resolved"
        )
        output.say(f"{model}: {counts['resolved']} of {counts.total() - counts['infra']} resolved{others}")
        if warnings[model]:
            output.say(
                "  warnings: " + ", ".join(f"{count} {code}" for code, count in warnings[model].items())
            )
    if faults := [row["detail"] for row in rows if row["verdict"] == "infra"]:
        output.warn(f"{faults[0]}; run the same command to grade the `infra` ones again")
    output.say(f"Wrote {table} for {planned.version.pin}")
    folder = shlex.quote(f"./{out}" if str(out).startswith("-") else str(out))
    output.say(f"Next: `fixmine score {folder}` gives intervals; name a second folder to compare the two.")


COMMANDS = (checkout, grade)
