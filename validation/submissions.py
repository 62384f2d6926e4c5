"""Grade patches against a published version, which is all that this needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fixmine.cache import Cache
from fixmine.corpus.store import Store
from fixmine.corpus.version import Version
from fixmine.environments.installer import Installer
from fixmine.environments.runtimes import open_runtime
from fixmine.errors import Dropped, InputError
from fixmine.records import Task
from fixmine.redact import for_the_store
from fixmine.settings import Docker
from fixmine.validation.grader import Grader
from fixmine.validation.harness.job import VerdictName
from fixmine.validation.kept import KeptBench
from fixmine.validation.predictions import MAX_PATCH_MB


@dataclass(frozen=True)
class Verdict:
    """What the grader made of one patch. `log` is the end of the runner's output."""

    instance_id: str
    verdict: VerdictName
    detail: str
    log: str = ""
    # Codes for what a person should look at, whatever the verdict; docs/grading.md has them.
    warnings: tuple[str, ...] = ()


def find_task(version: Version, instance_id: str) -> Task:
    task = version.task(instance_id.strip().lower())
    if task is None:
        raise InputError(f"{version.name} has no task {instance_id!r}; the ids are in its tasks.parquet")
    return task


def grade_patches(
    version: Version,
    task: Task,
    patches: Sequence[str],
    installer: Installer,
    keep: Callable[[int, Verdict], None],
) -> None:
    """Grade several attempts at one task, and hand over each verdict, with its place, as it comes."""
    lock, snapshot = version.object(task, task.environment_id), version.object(task, task.snapshot_id)
    with KeptBench(task, lock, snapshot, installer) as bench:
        for place, patch in enumerate(patches):
            try:
                report = Grader(task, bench).grade(patch)
                log = "" if report.verdict == "resolved" else report.run.log
                keep(place, Verdict(task.instance_id, report.verdict, report.detail, log))
            except Dropped as fault:
                keep(
                    place,
                    Verdict(task.instance_id, "infra", for_the_store(fault.detail), for_the_store(fault.log)),
                )


def grade_one(
    store: Store, spec: str, instance_id: str, patch: str, runtime: str, base_image: str | None = None
) -> Verdict:
    if len(patch.encode(errors="replace")) > MAX_PATCH_MB << 20:
        raise InputError(f"the patch is over the limit of {MAX_PATCH_MB} MB; leave generated files out of it")
    version = store.version(spec)
    task = find_task(version, instance_id)
    cache = Cache()
    verdicts: dict[int, Verdict] = {}
    opened = open_runtime(runtime, cache, Docker(base_image=base_image) if base_image else None)
    grade_patches(version, task, [patch], Installer(opened, cache), verdicts.__setitem__)
    return verdicts[0]
