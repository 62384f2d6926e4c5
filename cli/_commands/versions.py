"""`versions`, `verify` and `pull`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fixmine._text.phrases import counted
from fixmine.cli import options, output
from fixmine.cli.options import Invocation, command
from fixmine.errors import FixmineError, InputError
from fixmine.exports import FORMATS

if TYPE_CHECKING:
    from fixmine.corpus.store import Version
    from fixmine.records import SplitName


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
                _note(v),
            )
            for v, m in found
        ]
        output.table([("version", "created (UTC)", "tasks", "working", "holdout", ""), *rows])
    else:
        output.say(f"{output.nearby(store.url)} has no version yet; `fixmine build` makes one.")


def _note(version: "Version") -> str:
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
@click.option("--format", "form", type=click.Choice(list(FORMATS)), default="parquet", show_default=True)
@click.option(
    "--only", type=Path, metavar="FILE", help="Just the tasks in a Parquet file's instance_id column."
)
@click.option("--images", type=Path, metavar="FILE", help="Digests, from `fixmine images push --out`.")
def pull(
    call: Invocation,
    spec: str,
    out: Path,
    split: "SplitName | None",
    form: str,
    only: Path | None = None,
    images: Path | None = None,
) -> None:
    """Make a verified copy of one split that stands alone, in the form that a runner reads."""
    from fixmine.corpus._holdout import access_log
    from fixmine.corpus._holdout.subset import read_selection
    from fixmine.exports import writer

    runner = writer.format_named(form).command
    if images and not runner:
        raise InputError(
            f"the {form} format names no images; leave out --images, or give a runner's --format"
        )
    store = call.store()
    version = store.version(spec).as_granted()
    chosen = read_selection(only, version, split) if only else None
    pulled = writer.pull(
        version,
        out,
        form,
        chosen.split if chosen else split or "working",
        only=chosen.ids if chosen else None,
        base_image=call.settings().docker.base_image,
        pins=images,
    )
    if unlogged := access_log.record_use(
        store, version, "pull", pulled.split, pulled.tasks, {"format": form}
    ):
        output.warn(unlogged)
    steps = []
    if runner and not images:
        build = ["fixmine", "images", "build", pulled.version, "--store", _word(pulled.store or out)]
        build += ["--split", pulled.split, *(["--config", _word(call.config)] if call.config else [])]
        steps.append([*build, *(["--only", _word(only)] if only else [])])
    if runner:
        steps.append(runner(_word(pulled.folder), pulled.split))
    commands = [shlex.join(step) for step in steps]
    if call.as_json:
        output.print_json({**vars(pulled), "version": version.name, "pin": pulled.version, "next": commands})
        return
    tasks = counted(pulled.tasks, f"{pulled.split} task")
    place = pulled.folder if runner else pulled.table
    output.say(f"Pulled {tasks} of {pulled.version} to {output.nearby(str(place))}")
    if commands:
        output.say("\n  ".join(["To see the runner score the real fixes:", *commands]))
    elif chosen:
        output.say(f"To verify or grade them, give --store {shlex.quote(_word(pulled.folder))}")


def _word(path: Path) -> str:
    """A path that no command takes for an option, or for a name on a hub."""
    near = output.nearby(str(path))
    return near if near.startswith("/") else f"./{near}"


COMMANDS = (versions, verify, pull)
