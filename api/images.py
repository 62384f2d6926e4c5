"""Build, push and prune the Docker images of a version's tasks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fixmine import settings
from fixmine._api.arguments import Progress
from fixmine._api.output_paths import check_writable
from fixmine._text.phrases import counted
from fixmine._text.redact import without_credentials
from fixmine.cache import Cache, digest
from fixmine.corpus._holdout.subset import read_selection
from fixmine.corpus.version import Version
from fixmine.environments.runtimes.docker import engine
from fixmine.environments.runtimes.docker.runtime import Docker
from fixmine.errors import FixmineError, InputError
from fixmine.exports._images import build, prune, push, smoke_test
from fixmine.exports._images.names import image_name, pins_to_extend, write_pins
from fixmine.grading._pool import default_jobs, each
from fixmine.records import SplitName, Task

_MISSING_PROGRAM_HINT = (
    "if its tests need a program that the base image lacks, set `base_image` in [docker], or list it in "
    "`conda` in [[repository]] and build a new version"
)


@dataclass(frozen=True)
class BuiltImage:
    """One task's image. It has both a name and an `error` if it was built and then failed its check."""

    instance_id: str
    image: str | None
    new: bool = False
    error: str | None = None


def select_tasks(
    version: Version, split: SplitName | None, ids: Sequence[str], only: Path | None
) -> list[Task]:
    """The tasks that --split, --task and --only ask for."""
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


def build_images(
    version: Version,
    tasks: Sequence[Task],
    docker: settings.Docker,
    jobs: int | None,
    check: bool,
    progress: Progress,
) -> tuple[list[BuiltImage], build.Sizes]:
    """Build each task's image and, with `check`, grade the real fix in it. One failure does not stop the rest."""
    cache = Cache()
    runtime = Docker(cache, docker)
    api, builder = runtime.layers.api, build.Builder(version, runtime, docker.base_image, cache)

    def build_one(task: Task) -> BuiltImage:
        name, new = None, False
        try:
            new, name = builder.build(task), image_name(task, docker.base_image)
            key = digest(name, runtime.identity, task.task_hash, task.patch)
            if check and (new or not cache.get("image-check", key, bool)):
                found = smoke_test.grade_real_fix(api, name, task, version.object(task, task.environment_id))
                cache.put("image-check", key, found.verdict == "resolved")
                if found.verdict != "resolved":
                    raise FixmineError(
                        f"the real fix gets `{found.verdict}` in its image: {found.detail}; {_MISSING_PROGRAM_HINT}"
                    )
        except FixmineError as error:
            return BuiltImage(task.instance_id, name, new, without_credentials(str(error)))
        return BuiltImage(task.instance_id, name, new)

    built = each(
        tasks, build_one, jobs or default_jobs(), runtime, lambda done: progress("images", done, len(tasks))
    )
    return built, build.sizes(api, [one.image for one in built if one.image])


def push_images(
    version: Version,
    tasks: Sequence[Task],
    docker: settings.Docker,
    address: str,
    out: Path,
    progress: Progress,
) -> dict[str, str]:
    """Push each task's image, and add its digest to the file `out`. Returns the pushed references, by task."""
    names = {task.instance_id: image_name(task, docker.base_image) for task in tasks}
    check_writable(out.parent, "the folder of --out", "name another file")
    pins = pins_to_extend(out)
    # A task's id names its fix, so the holdout's ids are as private as its rows.
    images = (*names.values(), *(pin.image for pin in pins.values()))
    if len({image.rpartition(":")[0] for image in images}) > 1:
        raise InputError(f"{out} pins the other split's images; name another --out")
    api = engine.connect()
    with engine.wrap_errors("look for the images"):
        missing = [instance_id for instance_id, name in names.items() if not engine.image_id(api, name)]
    if missing:
        raise InputError(
            f"there is no image for {counted(len(missing), 'task')}, such as {missing[0]}; "
            f"run `fixmine images build {version.name} --split {tasks[0].split}` first"
        )
    progress("pushing", 0, len(names))
    for done, (instance_id, name) in enumerate(names.items(), 1):
        pins[instance_id] = push.push(api, name, address)
        write_pins(out, pins)
        progress("pushing", done, len(names))
    return {instance_id: pins[instance_id].reference for instance_id in names}


def prune_images(
    version: Version | None, split: SplitName | None, docker: settings.Docker, dry_run: bool
) -> tuple[list[prune.Leftover], dict[str, str]]:
    """Remove the task images that `version` does not need; with no version, all that fixmine put in the engine.

    Returns what was removed, and the engine's reason for each thing that it refused to remove.
    """
    if version is None:
        api = engine.connect()
        found = prune.everything(api)
    elif version.is_selection:
        raise InputError(
            f"{version.store_url} holds a selection, and cannot tell which images {version.name} needs; "
            "give --store the store that it came from"
        )
    else:
        splits = (split,) if split else version.splits
        needed = {image_name(task, docker.base_image) for name in splits for task in version.tasks(name)}
        api = engine.connect()
        found = prune.other_task_images(api, needed, splits)
    refused = {} if dry_run else {one.name: why for one in found if (why := prune.remove(api, one))}
    return [one for one in found if one.name not in refused], refused
