"""The `versions`, `verify` and `pull` commands."""

import shlex
from pathlib import Path
from typing import Any

import click

import fixmine
from fixmine._api.arguments import shorten_path
from fixmine._text.phrases import counted
from fixmine.cli import options, output
from fixmine.cli.options import Invocation, command
from fixmine.errors import FixmineError
from fixmine.exports import FORMATS


@command("versions")
def versions(call: Invocation) -> None:
    """List the store's versions, oldest first."""
    store = call.store()
    found = [(version, version.manifest) for version in store.history()]
    if call.as_json:
        shown = {"parent", "created_at", "tasks", "splits", "heads"}
        output.print_json(
            [
                {"version": v.name, "pin": v.pin, **m.model_dump(include=shown), "withdrawn": v.withdrawal}
                for v, m in found
            ]
        )
    elif found:
        rows = [
            (
                v.pin,
                f"{m.created_at:%Y-%m-%d %H:%M}",
                m.tasks,
                m.splits["working"],
                m.splits["holdout"],
                _withdrawal_note(v),
            )
            for v, m in found
        ]
        output.table(rows, header=("version", "created (UTC)", "tasks", "working", "holdout", ""))
    else:
        output.say(f"{shorten_path(store.url)} has no version yet; `fixmine build` makes one.")


def _withdrawal_note(version: "fixmine.Version") -> str:
    gone = version.withdrawal
    return f"withdrawn on {gone.withdrawn_at:%Y-%m-%d}: {gone.reason}" if gone else ""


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
        raise FixmineError(f"{version.name} is damaged in {counted(len(problems), 'file')}: {listed}")


@command("pull")
@click.argument("spec", metavar="VERSION")
@click.option("--out", type=Path, required=True, metavar="DIR", help="A new or empty folder.")
@click.option("--split", type=options.SPLIT, help="[default: that of --only, else working]")
@click.option("--format", type=click.Choice(list(FORMATS)), default="parquet", show_default=True)
@click.option(
    "--only", type=Path, metavar="FILE", help="Just the tasks in a Parquet file's instance_id column."
)
@click.option("--images", type=Path, metavar="FILE", help="Digests, from `fixmine images push --out`.")
def pull(call: Invocation, spec: str, only: Path | None, images: Path | None, **flags: Any) -> None:
    """Make a verified, self-contained copy of one split, in the form that a runner reads."""
    from fixmine.exports.writer import format_named

    pulled = fixmine.export(call.store_url, spec, only=only, images=images, config=call.config, **flags)
    runner = format_named(pulled.format).command
    commands = []
    if runner and not images:
        build = ["fixmine", "images", "build", pulled.pin, "--store", _argument(pulled.store)]
        build += ["--split", pulled.split, *(["--config", _argument(call.config)] if call.config else [])]
        commands.append(shlex.join([*build, *(["--only", _argument(only)] if only else [])]))
    if runner:
        commands.append(shlex.join(runner(_argument(pulled.folder), pulled.split)))
    if call.as_json:
        fields = output.pick(pulled, "folder", "version", "split", "tasks", "table", "store", "format", "pin")
        output.print_json({**fields, "next": commands})
        return
    tasks = counted(pulled.tasks, f"{pulled.split} task")
    place = pulled.folder if runner else pulled.table
    output.say(f"Pulled {tasks} of {pulled.pin} to {shorten_path(str(place))}")
    if commands:
        output.say("\n  ".join(["To see the runner score the real fixes:", *commands]))
    elif only:
        output.say(f"To verify or grade them, give --store {shlex.quote(_argument(pulled.folder))}")


def _argument(path: Path) -> str:
    """Spell a path so that no command mistakes it for an option, or for a dataset's name on a hub."""
    near = shorten_path(str(path))
    return near if near.startswith("/") else f"./{near}"


COMMANDS = (versions, verify, pull)
