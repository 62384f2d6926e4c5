"""`images build`, `images push` and `images prune`."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fixmine._text.phrases import counted
from fixmine.cli import options, output, targets
from fixmine.cli.options import Invocation, command
from fixmine.errors import FixmineError, InputError

if TYPE_CHECKING:
    from fixmine.corpus.version import Version
    from fixmine.records import SplitName, Task

_MIB = 1 << 20
_LACKS = (
    "if its tests need a program that the base image lacks, set `base_image` in [docker], or list it in "
    "`conda` in [[repository]] and build a new version"
)

_version = click.argument("spec", metavar="VERSION")
_split = click.option("--split", type=options.SPLIT, help="[default: working, or what a pulled copy holds]")
_task = click.option("--task", "ids", metavar="ID", multiple=True, help="Only this task; may be repeated.")
_only = click.option(
    "--only", type=Path, metavar="FILE", help="Only the tasks that `fixmine draw` wrote to FILE."
)


@dataclass(frozen=True)
class _Made:
    instance_id: str
    image: str | None
    new: bool = False
    error: str | None = None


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
def build(
    call: Invocation,
    spec: str,
    split: "SplitName | None",
    ids: tuple[str, ...],
    only: Path | None,
    jobs: int | None,
    check: bool,
) -> int:
    """Build an image for each task, with its starting point and neither its fix nor its hidden tests."""
    from fixmine._text.redact import without_credentials
    from fixmine.cache import Cache, digest
    from fixmine.environments.runtimes.docker.runtime import Docker
    from fixmine.exports._images import build as image_builder
    from fixmine.exports._images import smoke_test
    from fixmine.exports._images.names import image_name
    from fixmine.grading._pool import default_jobs, each

    started = time.monotonic()
    targets.check_home()
    settings, version = call.settings().docker, call.store().version(spec)
    tasks = _chosen(version, split, ids, only)
    cache = Cache()
    runtime = Docker(cache, settings)
    api, builder = runtime.layers.api, image_builder.Builder(version, runtime, settings.base_image, cache)

    def make(task: "Task") -> _Made:
        name, new = None, False
        try:
            new, name = builder.build(task), image_name(task, settings.base_image)
            key = digest(name, runtime.identity, task.task_hash, task.patch)
            if check and (new or not cache.get("image-check", key, bool)):
                found = smoke_test.grade_real_fix(api, name, task, version.object(task, task.environment_id))
                cache.put("image-check", key, found.verdict == "resolved")
                if found.verdict != "resolved":
                    raise FixmineError(
                        f"the real fix gets `{found.verdict}` in its image: {found.detail}; {_LACKS}"
                    )
        except FixmineError as error:
            return _Made(task.instance_id, name, new, without_credentials(str(error)))
        return _Made(task.instance_id, name, new)

    progress = output.ProgressLine()
    made = each(
        tasks, make, jobs or default_jobs(), runtime, lambda done: progress("images", done, len(tasks))
    )
    names = [one.image for one in made if one.image]
    sizes, count = image_builder.sizes(api, names), max(1, len(names))
    shared, own, whole = (
        round(size / _MIB, 1)
        for size in (sizes.shared, sizes.own / count, (sizes.shared + sizes.own) / count)
    )
    if call.as_json:
        figures = {"shared_mib": shared, "mib_a_task_beyond_shared": own, "mib_a_task": whole}
        output.print_json({"version": version.name, "pin": version.pin, **figures, "images": made})
    else:
        new, spent = sum(one.new for one in made), output.duration(time.monotonic() - started)
        output.say(f"{counted(len(names), 'image')} for {version.pin}, {new} new, in {spent}")
        output.say(f"{shared} MiB shared, and {own} MiB a task beyond that: {whole} MiB a task all told")
    for one in made:
        if one.error:
            output.error(f"{one.instance_id}: {one.error}")
    return int(any(one.error for one in made))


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
def push(
    call: Invocation,
    spec: str,
    split: "SplitName | None",
    ids: tuple[str, ...],
    only: Path | None,
    registry: str | None,
    out: Path,
) -> None:
    """Push built images to REGISTRY/SPLIT, and write the digests that pin them. Log in with `docker login`."""
    from fixmine.environments.runtimes.docker import engine
    from fixmine.exports._images import push as registries
    from fixmine.exports._images.names import image_name, pins_to_extend, write_pins

    settings, version = call.settings().docker, call.store().version(spec)
    address = registries.check_address(settings.registry if registry is None else registry)
    tasks = _chosen(version, split, ids, only)
    names = {task.instance_id: image_name(task, settings.base_image) for task in tasks}
    targets.check_writable(out.parent, "the folder of --out", "name another file")
    pins = pins_to_extend(out)
    # A task's id names its fix, so the holdout's are as private as its rows.
    if (
        len({name.rpartition(":")[0] for name in (*names.values(), *(pin.image for pin in pins.values()))})
        > 1
    ):
        raise InputError(f"{out} pins the other split's images; name another --out")
    api = engine.connect()
    with engine.wrap_errors("look for the images"):
        missing = [instance_id for instance_id, name in names.items() if not engine.image_id(api, name)]
    if missing:
        raise InputError(
            f"there is no image for {counted(len(missing), 'task')}, such as {missing[0]}; "
            f"run `fixmine images build {version.name} --split {tasks[0].split}` first"
        )
    progress = output.ProgressLine()
    progress("pushing", 0, len(names))
    for done, (instance_id, name) in enumerate(names.items(), 1):
        pins[instance_id] = registries.push(api, name, address)
        write_pins(out, pins)
        progress("pushing", done, len(names))
    if call.as_json:
        pushed = {instance_id: pins[instance_id].reference for instance_id in names}
        output.print_json(
            {"version": version.name, "pin": version.pin, "out": out.absolute(), "images": pushed}
        )
    else:
        output.say(f"Pushed {counted(len(names), 'image')} of {version.pin}. The digests are in {out}")


@command("prune")
@click.argument("spec", metavar="[VERSION]", required=False)
@click.option("--split", type=options.SPLIT, help="Remove only images of this split.")
@click.option(
    "--all", "whole", is_flag=True, help="Keep nothing: remove fixmine's layers and cache volumes too."
)
@click.option("--dry-run", is_flag=True, help="Only list what would be removed.")
def prune(call: Invocation, spec: str | None, split: "SplitName | None", whole: bool, dry_run: bool) -> int:
    """Keep VERSION's task images, and remove fixmine's other task images from the engine."""
    from fixmine.environments.runtimes.docker import engine
    from fixmine.exports._images import prune as pruning
    from fixmine.exports._images.names import image_name

    if whole and (spec or split):
        raise InputError("--all keeps nothing, so it takes no VERSION or --split; give one or the other")
    if not (whole or spec):
        raise InputError("name the VERSION whose images to keep, or give --all to keep none")
    settings = call.settings().docker
    if spec:
        version = call.store().version(spec)
        if version.is_selection:
            raise InputError(
                f"{version.store_url} holds a selection, and cannot tell which images {version.name} needs; "
                "give --store the store that it came from"
            )
        splits = (split,) if split else version.splits
        kept = {image_name(task, settings.base_image) for each in splits for task in version.tasks(each)}
        api = engine.connect()
        found = pruning.other_task_images(api, kept, splits)
    else:
        api = engine.connect()
        found = pruning.everything(api)
    stay = {} if dry_run else {each.name: why for each in found if (why := pruning.remove(api, each))}
    removed = [each for each in found if each.name not in stay]
    if call.as_json:
        output.print_json({"dry_run": dry_run, "removed": list(map(asdict, removed)), "not_removed": stay})
    else:
        for each in removed:
            output.say(f"{'Would remove' if dry_run else 'Removed'} {each.kind} {each.name}")
        if not found:
            output.say("Nothing to remove")
    for name, why in stay.items():
        output.error(f"{name} stays: {why}")
    return int(bool(stay))


def _chosen(
    version: "Version", split: "SplitName | None", ids: Sequence[str], only: Path | None
) -> list["Task"]:
    from fixmine.corpus._holdout.subset import read_selection

    if only:
        selection = read_selection(only, version, split)
        split, ids = selection.split, [*ids, *selection.ids]
    split = split or version.splits[0]
    wanted = {instance_id.strip().lower() for instance_id in ids}
    tasks = list(version.tasks(split, wanted or None))
    if unknown := sorted(wanted - {task.instance_id for task in tasks}):
        raise InputError(
            f"the {split} split of {version.name} has no task {unknown[0]!r}; check the id and --split"
        )
    if not tasks:
        raise InputError(f"the {split} split of {version.name} has no tasks; choose another --split")
    return tasks


for subcommand in (build, push, prune):
    images.add_command(subcommand)

COMMANDS = (images,)
