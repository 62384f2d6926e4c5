"""Read results folders into the list of patches that one reviewer is shown."""

import functools
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fixmine._pages.blinding import Blinder, TaskText, without_headings
from fixmine._text.phrases import counted
from fixmine.cache import digest
from fixmine.corpus._publishing import parquet
from fixmine.corpus.store import Damaged, Store, Version
from fixmine.errors import InputError
from fixmine.evaluation._integrity import read_run
from fixmine.evaluation._patch_reviews import PatchId, patch_key
from fixmine.evaluation._scoring.reading import read_runs
from fixmine.evaluation._scoring.rejections import describe_left_out
from fixmine.evaluation._scoring.results import RESULTS_FILE, RUN_FILE, EvaluationRun
from fixmine.records import SplitName

# These follow from the patch alone. Any other warning is about how an agent worked, and could tell which it was.
WARNINGS = {
    "special-cases-tests": "It adds source that may behave differently under test.",
    "deletes-tests": "It removes or renames a test that the real change keeps.",
    "touches-ci": "It changes a file that tells CI what to run.",
    "same-as-real-fix": "It makes the same change as the real fix. For a line or two, that is to be expected.",
}
# What `grade` calls the real fix, and no change.
_NOT_AGENTS = ("gold", "empty")
_RESULT_COLUMNS = ("instance_id", "task_hash", "model_patch")
_TASK_COLUMNS = ("instance_id", "task_hash", "repo", "problem_statement", "patch", "test_patch")


@dataclass(frozen=True)
class ShownTask:
    instance_id: str
    task_hash: str
    repo: str
    split: SplitName
    version: Version
    text: TaskText


@dataclass
class QueuedPatch:
    """A blinded patch, which stands for every patch for its task that looks the same."""

    task: ShownTask
    patch: str
    warnings: set[str] = field(default_factory=set)
    # Each of those patches, and the results folders that hold it. None of this may reach the page.
    sources: dict[PatchId, set[Path]] = field(default_factory=lambda: defaultdict(set))


@dataclass(frozen=True)
class _Submitted:
    id: PatchId
    patch: str
    warnings: frozenset[str]


def read_queue(
    paths: Sequence[Path], store: Store, reviewer: str, unresolved: bool, warn: Callable[[str], None]
) -> list[QueuedPatch]:
    """The patches, in an order that depends only on the reviewer's name and on what the page shows."""
    runs = {_folder(path): read_runs([path], lambda: store) for path in paths}
    for note in {note: None for found in runs.values() for run in found for note in describe_left_out(run)}:
        warn(note)
    models = [run.model for found in runs.values() for run in found if run.model not in _NOT_AGENTS]
    blinder = Blinder([*models, *(name for folder in runs for name in _described_names(folder))])
    blind = functools.cache(blinder.blind)
    queue: dict[str, QueuedPatch] = {}
    all_from_git = True
    for folder, found in runs.items():
        submitted = list(_submitted(folder, found, unresolved, warn))
        pin = next((run.conditions.pin for run in found if run.conditions), "")
        tasks = _find_tasks(folder, store, pin, [each.id for each in submitted], warn)
        for each in submitted:
            task = tasks.get(each.id.instance_id)
            if task and (shown := blind(each.patch, task.text)):
                all_from_git &= each.patch.startswith("diff --git ") and "\nindex " in each.patch
                key = digest(reviewer, task.instance_id, task.task_hash, without_headings(shown))
                queued = queue.setdefault(key, QueuedPatch(task, shown))
                queued.warnings |= each.warnings & WARNINGS.keys()
                queued.sources[each.id].add(folder)
    if not all_from_git:
        for queued in queue.values():
            queued.patch = without_headings(queued.patch)
    return [queue[key] for key in sorted(queue)]


def _folder(path: Path) -> Path:
    folder = path.parent if path.name == RESULTS_FILE else path
    if not os.path.exists(path):
        raise InputError(
            f"there is no {path}; name a version, or the --out folder of `fixmine run` or `grade`"
        )
    if not any(os.path.exists(folder / name) for name in (RESULTS_FILE, RUN_FILE)):
        raise InputError(
            f"{path} is not the --out folder of `fixmine run` or `grade`, which holds the patches and takes the "
            "answers; for another runner's patches, give its predictions to `fixmine grade` first"
        )
    return folder.resolve()


def _described_names(folder: Path) -> Iterator[str]:
    """What run.json calls the agents and their models."""
    agents = read_run(folder / RUN_FILE).get("agents")
    for agent in agents if isinstance(agents, list) else ():
        if isinstance(agent, dict):
            yield from (str(agent[key]) for key in ("name", "preset", "model") if agent.get(key))


def _submitted(
    folder: Path, runs: list[EvaluationRun], unresolved: bool, warn: Callable[[str], None]
) -> Iterator[_Submitted]:
    """Each different patch that is wanted, with the text that `read_runs` leaves on disk."""
    attempts = [
        (task.instance_id, attempt)
        for run in runs
        for task in run.tasks.values()
        for attempt in task.attempts
        if attempt.verdict == "resolved" or (unresolved and attempt.verdict not in ("missing", "infra"))
    ]
    warnings: dict[tuple[str, str], set[str]] = defaultdict(set)
    for name, attempt in attempts:
        if attempt.patch_key:
            warnings[name, attempt.patch_key].update(attempt.warnings)
    if not attempts:
        return
    if not warnings:
        raise InputError(
            f"{folder / RESULTS_FILE} has no model_patch, so there is no patch to show; repeat its "
            "`fixmine grade` command, which adds the patches and keeps the verdicts"
        )
    if lacking := sum(not attempt.patch_key for _, attempt in attempts):
        warn(f"left out {counted(lacking, 'attempt')} of {folder} with no model_patch")
    with (folder / RESULTS_FILE).open("rb") as file:
        present = parquet.schema_of(file).names
        for row in parquet.read(file, [name for name in _RESULT_COLUMNS if name in present]):
            patch = str(row["model_patch"])
            found = PatchId(str(row["instance_id"]), row.get("task_hash") or None, patch_key(patch))
            if (codes := warnings.pop((found.instance_id, found.patch_key), None)) is not None:
                yield _Submitted(found, patch, frozenset(codes))


def _find_tasks(
    folder: Path, store: Store, pin: str, patches: Sequence[PatchId], warn: Callable[[str], None]
) -> dict[str, ShownTask]:
    """The tasks as they were graded: from the pinned version, or else from the newest that has their hash."""
    hashes = {each.instance_id: each.task_hash for each in patches}
    if not hashes:
        return {}
    remedy = f"give --store the store that holds {pin or 'them'}"
    try:
        versions = [store.version(pin)] if pin else store.versions()[::-1]
    except InputError as error:
        cause = str(error).rpartition("; ")[0] or error
        raise InputError(f"cannot read the statements of the tasks in {folder}: {cause}; {remedy}") from None
    found: dict[str, ShownTask] = {}
    for version in versions:
        for task in _tasks_in(version, hashes.keys() - found.keys()):
            if hashes[task.instance_id] in (None, task.task_hash):
                found[task.instance_id] = task
    if not found:
        raise InputError(f"{store.url} has none of the tasks in {folder}, or you may not read them; {remedy}")
    if lacking := len(hashes) - len(found):
        warn(
            f"left out the patches for {counted(lacking, 'task')} of {folder} that {store.url} does not give you"
        )
    return found


def _tasks_in(version: Version, ids: Collection[str]) -> Iterator[ShownTask]:
    for split in version.splits if ids else ():
        try:
            rows = list(version.rows(split, _TASK_COLUMNS, ids))
        except Damaged as error:
            # A reader may have been given one split alone.
            if error.problem.what == "changed":
                raise
            continue
        for row in rows:
            text = TaskText(row["problem_statement"], row["patch"], row["test_patch"])
            yield ShownTask(row["instance_id"], row["task_hash"], row["repo"], split, version, text)
