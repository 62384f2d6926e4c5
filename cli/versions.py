"""`versions`, `verify` and `pull`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from fixmine.cli import options, output
from fixmine.cli.options import Invocation, command
from fixmine.errors import FixmineError

if TYPE_CHECKING:
    from fixmine.records import SplitName


@command("versions")
def versions(call: Invocation) -> None:
    """List the store's versions, oldest first."""
    store = call.store()
    found = [(version, version.manifest) for version in store.versions()]
    if call.as_json:
        shown = {"parent", "created_at", "tasks", "splits", "heads"}
        output.print_json(
            [{"version": v.name, "pin": v.pin, **m.model_dump(include=shown)} for v, m in found]
        )
    elif found:
        rows = [
            (v.pin, f"{m.created_at:%Y-%m-%d %H:%M}", m.tasks, m.splits["working"], m.splits["holdout"])
            for v, m in found
        ]
        output.table([("version", "created (UTC)", "tasks", "working", "holdout"), *rows])
    else:
        output.say(f"{output.nearby(store.url)} has no version yet; `fixmine build` makes one.")


@command("verify")
@click.argument("spec", metavar="VERSION")
def verify(call: Invocation, spec: str) -> None:
    """Check every file of a version against its manifest. VERSION is v3, latest or v3@HASH."""
    version = call.store().version(spec)
    problems = version.verify()
    if call.as_json:
        output.print_json(
            {"version": version.name, "pin": version.pin, "ok": not problems, "problems": problems}
        )
    elif not problems:
        output.say(f"{version.pin} is whole: every file matches the manifest.")
    if problems:
        listed = "; ".join(f"{problem.path} is {problem.what}" for problem in problems[:10])
        raise FixmineError(f"{version.name} is damaged in {output.counted(len(problems), 'file')}: {listed}")


@command("pull")
@click.argument("spec", metavar="VERSION")
@click.option("--out", type=Path, required=True, metavar="DIR", help="A new or empty folder.")
@click.option("--split", type=options.SPLIT, default="working", show_default=True)
@click.option("--format", "form", type=click.Choice(["parquet"]), default="parquet", show_default=True)
def pull(call: Invocation, spec: str, out: Path, split: "SplitName", form: str) -> None:
    """Make a verified copy of one split that stands alone."""
    from fixmine.exports import parquet

    pulled = {"parquet": parquet.pull}[form](call.store().version(spec), out, split)
    if call.as_json:
        output.print_json(
            {**vars(pulled), "version": pulled.version.partition("@")[0], "pin": pulled.version}
        )
    else:
        tasks = output.counted(pulled.tasks, f"{split} task")
        output.say(f"Pulled {tasks} of {pulled.version} to {output.nearby(str(pulled.table))}")


COMMANDS = (versions, verify, pull)
