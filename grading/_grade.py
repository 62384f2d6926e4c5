"""Grade patches against a published version, which is all that this needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fixmine._text.redact import for_the_store
from fixmine.cache import Cache
from fixmine.corpus.store import Store
from fixmine.corpus.version import Version
from fixmine.environments.folders import recheck_folders
from fixmine.environments.installer import Installer
from fixmine.environments.runtimes import open_runtime
from fixmine.errors import Dropped, InputError
from fixmine.grading._cached_workspace import CachedWorkspace
from fixmine.grading._grader import Grader
from fixmine.grading._harness.job import Report, VerdictName
from fixmine.grading._warnings import warnings_for
from fixmine.records import Task
from fixmine.settings import Docker

MAX_PATCH_MB = 20


@dataclass(frozen=True)
class Verdict:
    """What the grader made of one patch. `log` is the end of the runner's output."""

    instance_id: str
    verdict: VerdictName
    detail: str
    log: str = ""
    # Codes for what a person should look at, whatever the verdict; docs/reference/grading.md has them.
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
    recheck_folders()
    with CachedWorkspace(task, lock, snapshot, installer) as workspace:
        grader = Grader(task, workspace)
        for place, patch in enumerate(patches):
            try:
                keep(place, verdict_on(patch, grader))
            except Dropped as fault:
                keep(
                    place,
                    Verdict(task.instance_id, "infra", for_the_store(fault.detail), for_the_store(fault.log)),
                )


def verdict_on(patch: str, grader: Grader) -> Verdict:
    """Raises `Dropped` if the run was not sound, so that nothing can be said of the patch."""
    task, report = grader.task, grader.grade(patch)
    if report.verdict in ("failed", "policy") and report.failed_at not in ("patch", "policy"):
        grader.workspace.check_installed_files()
        if patch == task.patch or _is_in_doubt(report, task):
            control = report if patch == task.patch else grader.control
            if control.verdict not in ("resolved", "uncertain"):
                detail = f"the real fix does not resolve the task here either: {control.detail}"
                raise Dropped("environment", detail, control.run.log)
    found = warnings_for(patch, report, task, grader.snapshot)
    detail = "; ".join([report.detail, *(f"{code}: {why}" for code, why in found.items())])
    log = "" if report.verdict == "resolved" else report.run.log
    return Verdict(task.instance_id, report.verdict, detail, log, tuple(found))


def _is_in_doubt(report: Report, task: Task) -> bool:
    """Whether more went wrong than that the fail-to-pass tests ran, and some failed."""
    run = report.run
    all_ran = all(run.results.get(test) in ("passed", "failed") for test in task.FAIL_TO_PASS)
    return not (all_ran and run.passed >= set(task.PASS_TO_PASS)) or run.passed >= set(task.FAIL_TO_PASS)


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
