"""The `images build`, `images push` and `images prune` commands."""

import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fixmine._api.output_paths import check_home
from fixmine._text.phrases import counted
from fixmine.cli import options, output
from fixmine.cli.options import Invocation, command
from fixmine.errors import InputError

if TYPE_CHECKING:
    from fixmine.records import SplitName

_MIB = 1 << 20

_version = click.argument("spec", metavar="VERSION")
_split = click.option("--split", type=options.SPLIT, help="[default: working, or what a pulled copy holds]")
_task = click.option("--task", "ids", metavar="ID", multiple=True, help="Only this task; may be repeated.")
_only = click.option(
    "--only", type=Path, metavar="FILE", help="Only the tasks that `fixmine draw` wrote to FILE."
)


@click.group()
def images() -> None:
    """Build, push and prune the Docker images that runners start."""


@command("build")
@_version
@_split
@_task
@_only
@options.jobs
@click.option("--check/--no-check", default=True, help="Grade the real fix in each image.  [default: check]")
def build(call: Invocation, spec: str, jobs: int | None, check: bool, **selection: Any) -> int:
    """Build an image for each task, with its starting point and neither its fix nor its hidden tests."""
    from fixmine._api.images import build_images, select_tasks

    started = time.monotonic()
    check_home()
    settings, version = call.settings().docker, call.store().version(spec)
    tasks = select_tasks(version, **selection)
    with closing(output.ProgressLine()) as progress:
        built, sizes = build_images(version, tasks, settings, jobs, check, progress)
    count = sum(1 for each in built if each.image)
    shared = round(sizes.shared / _MIB, 1)
    own, whole = (round(size / max(1, count) / _MIB, 1) for size in (sizes.own, sizes.shared + sizes.own))
    if call.as_json:
        figures = {"shared_mib": shared, "mib_a_task_beyond_shared": own, "mib_a_task": whole}
        output.print_json({"version": version.name, "pin": version.pin, **figures, "images": built})
    else:
        new, spent = sum(each.new for each in built), output.duration(time.monotonic() - started)
        output.say(f"{counted(count, 'image')} for {version.pin}, {new} new, in {spent}")
        output.say(f"{shared} MiB shared, and {own} MiB a task beyond that: {whole} MiB a task all told")
    return output.report_failures({each.instance_id: each.error for each in built if each.error})


@command("push")
@_version
@_split
@_task
@_only
@click.option("--registry", metavar="HOST/PATH", help="[default: `registry` in [docker]]")
@click.option(
    "--out",
    type=Path,
    default="images.json",
    metavar="FILE",
    show_default=True,
    help="For the images' digests.",
)
def push(call: Invocation, spec: str, registry: str | None, out: Path, **selection: Any) -> None:
    """Push built images to REGISTRY/SPLIT, and write the digests that pin them. Log in with `docker login`."""
    from fixmine._api.images import push_images, select_tasks
    from fixmine.exports._images.push import check_address

    settings, version = call.settings().docker, call.store().version(spec)
    address = check_address(settings.registry if registry is None else registry)
    with closing(output.ProgressLine()) as progress:
        pushed = push_images(version, select_tasks(version, **selection), settings, address, out, progress)
    if call.as_json:
        output.print_json(
            {"version": version.name, "pin": version.pin, "out": out.absolute(), "images": pushed}
        )
    else:
        output.say(f"Pushed {counted(len(pushed), 'image')} of {version.pin}. The digests are in {out}")


@command("prune")
@click.argument("spec", metavar="[VERSION]", required=False)
@click.option("--split", type=options.SPLIT, help="Remove only images of this split.")
@click.option(
    "--all", "whole", is_flag=True, help="Keep nothing: remove fixmine's layers and cache volumes too."
)
@click.option("--dry-run", is_flag=True, help="Only list what would be removed.")
def prune(call: Invocation, spec: str | None, split: "SplitName | None", whole: bool, dry_run: bool) -> int:
    """Keep VERSION's task images, and remove fixmine's other task images from the engine."""
    from fixmine._api.images import prune_images

    if whole and (spec or split):
        raise InputError("--all keeps nothing, so it takes no VERSION or --split; give one or the other")
    if not (whole or spec):
        raise InputError("name the VERSION whose images to keep, or give --all to keep none")
    settings, version = call.settings().docker, call.store().version(spec) if spec else None
    removed, refused = prune_images(version, split, settings, dry_run)
    if call.as_json:
        output.print_json({"dry_run": dry_run, "removed": removed, "not_removed": refused})
    else:
        for each in removed:
            output.say(f"{'Would remove' if dry_run else 'Removed'} {each.kind} {each.name}")
        if not (removed or refused):
            output.say("Nothing to remove")
    return output.report_failures({f"{name} stays": why for name, why in refused.items()})


for subcommand in (build, push, prune):
    images.add_command(subcommand)

COMMANDS = (images,)
