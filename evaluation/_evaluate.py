"""Grade a set of predictions into a results folder. An interrupted run resumes from that folder."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from importlib import metadata
from pathlib import Path

import pyarrow as pa

from fixmine._text.phrases import counted, some
from fixmine.cache import Cache, digest
from fixmine.corpus._holdout.subset import FILTERED_BY, TaskSubset
from fixmine.corpus.schema import Row
from fixmine.corpus.version import Version
from fixmine.environments.installer import Installer
from fixmine.environments.runtimes import open_runtime
from fixmine.errors import InputError
from fixmine.evaluation._integrity import read_run
from fixmine.evaluation._patch_reviews import patch_key
from fixmine.evaluation._predictions.reader import Prediction, PredictionReader
from fixmine.evaluation._predictions.spool import LazySequence, spool
from fixmine.evaluation._regrade import (
    OTHER_TASK_HASH,
    Carried,
    Regrading,
    Slot,
    Submission,
    carry_over,
    slot_of,
)
from fixmine.evaluation._results_folder import escape_surrogates, open_run, write_results
from fixmine.evaluation._scoring.results import RUN_FILE, STOPPED, TASK_COLUMNS, Status, final_verdict
from fixmine.grading import _pool as pool
from fixmine.grading._grade import Verdict, find_task, grade_patches
from fixmine.records import SplitName
from fixmine.settings import Docker

_BUILT_IN = ("gold", "empty")
_MOST_NAMED = 20
_NOTHING = Carried()
_COLUMNS = ("instance_id", *TASK_COLUMNS, "limits", "cluster_id")


@dataclass(frozen=True)
class EvaluationPlan:
    """What an evaluation will grade. `tasks` has the split and hash of each task that needs a prediction."""

    version: Version
    predictions: Sequence[Prediction]
    sha256: str
    tasks: dict[str, tuple[SplitName, str]]
    limits: list[dict[str, int]]
    # How many predictions are for tasks outside the split or the selection that was asked for.
    left_out: int
    only: TaskSubset | None = None
    # For each task, the columns that are copied into its results.
    described: dict[str, Row] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    # Each task's cluster, so that a decision can count related tasks once without the store.
    clusters: dict[str, str | None] = field(default_factory=dict)


@dataclass
class _Source:
    """A file, `gold` or `empty`, and what reading it found. `model` is for predictions that name none."""

    name: str
    model: str
    sha256: str = ""
    used: int = 0
    left_out: int = 0
    # The tasks for which it states a `task_hash` that is not this version's.
    changed: set[str] = field(default_factory=set)


def plan(
    version: Version, source: str | Sequence[str], split: SplitName | None, only: TaskSubset | None = None
) -> EvaluationPlan:
    """Read and check the predictions in `source`: a file, `gold` or `empty`, or several of those.

    The tasks to grade are those in `only`, else in `split`, else in every split that the files have an id from.
    The patches are spooled to disk, as together they may not fit in memory.
    """
    split = only.split if only else split
    sources = _name_sources([source] if isinstance(source, str) else source)
    files = [each for each in sources if each.name not in _BUILT_IN]
    to_read = (
        [split] if split and not files else dict.fromkeys([*version.splits, *([split] if split else [])])
    )
    rows = {row["instance_id"]: row for name in to_read for row in version.rows(name, _COLUMNS)}
    wanted = {
        name: row
        for name, row in rows.items()
        if (name in only.ids if only else split in (None, row["split"]))
    }
    warnings: list[str] = []
    reader = PredictionReader(rows, warnings.append)

    def read_all() -> Iterator[Prediction]:
        nonlocal wanted
        models, splits = set(), set()
        for file in files:
            for each in _filter_predictions(file, reader.read(Path(file.name), file.model), wanted):
                models.add(each.model)
                splits.add(wanted[each.instance_id]["split"])
                yield each
        if files:
            wanted = {name: row for name, row in wanted.items() if row["split"] in splits}
        for built_in in (each for each in sources if each not in files):
            if built_in.name in models:
                raise InputError(
                    f"a file's model is called {built_in.name} too; rename it, or grade it apart"
                )
            yield from _filter_predictions(built_in, _read_built_in(version, built_in.name, wanted), wanted)

    predictions = spool(read_all())
    if files and not predictions:
        raise InputError(
            "no prediction is for a task that --only names; check both files"
            if only
            else f"no prediction is for a {split} task; leave out --split, or name the other"
        )
    return replace(
        _of_tasks(version, wanted, only),
        predictions=predictions,
        sha256=_hash_sources(sources),
        left_out=sum(each.left_out for each in sources),
        warnings=(*warnings, *_warnings(files, version)),
    )


def plan_tasks(version: Version, split: SplitName, only: TaskSubset | None = None) -> EvaluationPlan:
    """A plan for predictions that are yet to be made."""
    rows = {row["instance_id"]: row for row in version.rows(split, _COLUMNS, only.ids if only else None)}
    if not rows:
        raise InputError(f"{version.name} has no {split} task; name another --split, or another version")
    return _of_tasks(version, rows, only)


def _of_tasks(version: Version, rows: dict[str, Row], only: TaskSubset | None) -> EvaluationPlan:
    return EvaluationPlan(
        version=version,
        predictions=(),
        sha256="",
        tasks={name: (row["split"], row["task_hash"]) for name, row in rows.items()},
        limits=list({digest(row["limits"]): row["limits"] for row in rows.values()}.values()),
        left_out=0,
        only=only,
        described={name: {column: row[column] for column in TASK_COLUMNS} for name, row in rows.items()},
        clusters={name: row["cluster_id"] for name, row in rows.items()},
    )


def _name_sources(names: Sequence[str]) -> list[_Source]:
    """A file's default model name is its stem, or its whole path if two files share a stem."""
    places = [name if name in _BUILT_IN else Path(name).absolute() for name in names]
    if repeated := [name for name, place in zip(names, places, strict=True) if places.count(place) > 1]:
        raise InputError(f"--predictions names {repeated[0]} twice; leave one out")
    stems = Counter(Path(name).stem for name in names)
    return [_Source(name, Path(name).stem if stems[Path(name).stem] == 1 else name) for name in names]


def _hash_sources(sources: Sequence[_Source]) -> str:
    """Several sources are hashed with their order and names, which decide each prediction's model and attempt."""
    if len(sources) == 1:
        return sources[0].sha256
    return digest([(escape_surrogates(each.model), each.sha256) for each in sources])


def _read_built_in(version: Version, name: str, wanted: dict[str, Row]) -> Iterator[Prediction]:
    columns = ["instance_id", "patch"] if name == "gold" else ["instance_id"]
    for split in dict.fromkeys(row["split"] for row in wanted.values()):
        for row in version.rows(split, columns, wanted):
            yield Prediction(row["instance_id"], name, 1, row.get("patch", ""))


def _filter_predictions(
    source: _Source, given: Iterable[Prediction], wanted: dict[str, Row]
) -> Iterator[Prediction]:
    """Yield the predictions for the wanted tasks, and record counts and the hash in `source`."""
    is_file = source.name not in _BUILT_IN and Path(source.name).is_file()
    # A pipe or a built-in source cannot be read again, so compute `digest` of its predictions as they pass.
    content = hashlib.sha256(b"[[")
    for index, each in enumerate(given):
        if not is_file:
            content.update(b"," * (index > 0) + _as_json(each))
        if each.instance_id not in wanted:
            source.left_out += 1
            continue
        source.used += 1
        if each.task_hash not in (None, wanted[each.instance_id]["task_hash"]):
            source.changed.add(each.instance_id)
        yield each
    content.update(b"]]")
    if is_file:
        with open(source.name, "rb") as file:
            content = hashlib.file_digest(file, "sha256")
    source.sha256 = content.hexdigest()


def _as_json(prediction: Prediction) -> bytes:
    """The form that the first release hashed, so that its runs still resume."""
    fields = vars(replace(prediction, task_hash=None, status=None, detail=None))
    stated = {key: value for key, value in fields.items() if value is not None}
    return json.dumps(stated, sort_keys=True, separators=(",", ":")).encode()


def _warnings(files: Iterable[_Source], version: Version) -> Iterator[str]:
    for file in files:
        if not file.used:
            yield f"{file.name} has no prediction for the tasks that are being graded"
        if file.changed:
            yield (
                f"{file.name} has another task_hash than {version.pin} for {counted(len(file.changed), 'task')}: "
                f"{some(file.changed, _MOST_NAMED)}; the agent may have seen another statement or tree. The results "
                f"mark each `{OTHER_TASK_HASH}`; to avoid that, grade the version that the agent was given"
            )


def run_evaluation(
    evaluation: EvaluationPlan,
    out: Path,
    runtime: str,
    jobs: int,
    report: Callable[[int, int], None],
    docker: Docker | None = None,
    on_start: Callable[[], None] = lambda: None,
    on_regrade: Callable[[Regrading], None] = lambda regrading: None,
) -> pa.Table:
    """Write `run.json`, grade what `out` has no verdict for yet, and write `results.parquet`.

    The table that is returned has every column but `model_patch`, and is in order of model, task and attempt.
    `on_start` is called once the folder has accepted the run, and `on_regrade` if it held other predictions.
    """
    cache = Cache()
    installer = Installer(open_runtime(runtime, cache, docker), cache)
    with open_run(out, describe_run(evaluation, installer), may_regrade=True) as saved:
        given = {_slot(each): _submission(evaluation, each) for each in evaluation.predictions}
        carried = carry_over(out, given, evaluation.sha256)
        on_start()
        if carried.regrading:
            on_regrade(carried.regrading)
        whole = _with_splits(evaluation, read_run(out / RUN_FILE)["splits"])
        return grade_into(out, whole, saved, installer, jobs, report, carried)


def _with_splits(evaluation: EvaluationPlan, splits: Iterable[SplitName]) -> EvaluationPlan:
    """With the tasks of a folder's other split too, as a few changed predictions may all be of one."""
    for split in set(splits) - {split for split, _ in evaluation.tasks.values()}:
        other = plan_tasks(evaluation.version, split)
        evaluation = replace(
            evaluation, tasks=evaluation.tasks | other.tasks, described=evaluation.described | other.described
        )
    return evaluation


def grade_into(
    out: Path,
    evaluation: EvaluationPlan,
    saved: Cache,
    installer: Installer,
    jobs: int,
    report: Callable[[int, int], None],
    carried: Carried = _NOTHING,
) -> pa.Table:
    """As `run_evaluation`, in a folder that is open and has given `saved`."""
    # All but the patches, which are loaded one at a time.
    attempts = [replace(each, patch="", status=_status(each)) for each in evaluation.predictions]
    rows = {slot_of(row): {"warnings": [], **row, "model_patch": None} for row in carried.rows}
    kept = {slot: place for place, slot in enumerate(rows)}
    given = {_slot(each): index for index, each in enumerate(attempts) if _slot(each) not in kept}
    for index, verdict in _grade(
        evaluation, attempts, given.values(), saved, installer, jobs, report
    ).items():
        rows[_slot(attempts[index])] = _row(evaluation, attempts[index], verdict)
    rows |= {slot_of(row): row for row in _missing_rows(evaluation, list(rows))}

    def patch_of(slot: Slot) -> str | None:
        if slot in kept:
            return carried.rows[kept[slot]].get("model_patch")
        return evaluation.predictions[given[slot]].patch if slot in given else None

    order = sorted(rows)
    return write_results(out, [rows[slot] for slot in order], map(patch_of, order), carried.run)


def _slot(prediction: Prediction) -> Slot:
    return prediction.model, prediction.instance_id, prediction.attempt


def _submission(evaluation: EvaluationPlan, each: Prediction) -> Submission:
    return Submission(
        patch_key(each.patch),
        _status(each),
        each.cost_usd,
        each.seconds,
        _is_for_other_form(evaluation, each),
    )


def _is_for_other_form(evaluation: EvaluationPlan, prediction: Prediction) -> bool:
    return prediction.task_hash not in (None, evaluation.tasks[prediction.instance_id][1])


def _status(prediction: Prediction) -> Status:
    return prediction.status or ("finished" if prediction.patch.strip() else "no-patch")


def describe_run(evaluation: EvaluationPlan, installer: Installer) -> Row:
    """The content of `run.json`."""
    version = evaluation.version
    agents = evaluation.only.filtered_by if evaluation.only else ()
    return {
        "version": version.name,
        "pin": version.pin,
        "manifest_sha256": version.hash,
        "predictions_sha256": evaluation.sha256,
        "only_sha256": digest(sorted(evaluation.only.ids)) if evaluation.only else None,
        **({FILTERED_BY: [asdict(agent) for agent in agents]} if agents else {}),
        "splits": sorted({split for split, _ in evaluation.tasks.values()}),
        "tasks": len(evaluation.tasks),
        "runtime": installer.runtime.name,
        "base_image": installer.runtime.enforced.get("base_image"),
        "limits": evaluation.limits,
        "enforced": installer.runtime.enforced,
        "fixmine": metadata.version("fixmine"),
        "clusters": evaluation.clusters,
    }


def _grade(
    evaluation: EvaluationPlan,
    attempts: Sequence[Prediction],
    wanted: Iterable[int],
    saved: Cache,
    installer: Installer,
    jobs: int,
    report: Callable[[int, int], None],
) -> dict[int, Verdict]:
    """The verdict of each prediction that is wanted, by its index. Saved verdicts are reused."""
    verdicts: dict[int, Verdict] = {}
    waiting: dict[str, list[int]] = defaultdict(list)
    keys = {
        index: digest(_slot(attempts[index]), patch_key(evaluation.predictions[index].patch))
        for index in wanted
    }
    for index, key in keys.items():
        each = attempts[index]
        # An earlier release saved it under the hash of all the predictions.
        old_key = digest(evaluation.sha256, each.instance_id, each.model, each.attempt)
        if each.status == "infra":
            verdicts[index] = Verdict(each.instance_id, "infra", "it was not graded")
        elif verdict := saved.get("verdict", key, Verdict) or saved.get("verdict", old_key, Verdict):
            verdicts[index] = verdict
        else:
            waiting[each.instance_id].append(index)

    def grade_group(indexes: list[int]) -> None:
        def save(position: int, verdict: Verdict) -> None:
            verdict = replace(
                verdict, detail=escape_surrogates(verdict.detail), log=escape_surrogates(verdict.log)
            )
            verdicts[indexes[position]] = verdict
            if verdict.verdict != "infra":
                saved.put("verdict", keys[indexes[position]], verdict)

        task = find_task(evaluation.version, attempts[indexes[0]].instance_id)
        patches = LazySequence(indexes, lambda index: evaluation.predictions[index].patch)
        grade_patches(evaluation.version, task, patches, installer, save)

    # A task's attempts share its installed tree, unless that would leave jobs idle.
    parts = max(1, jobs // max(1, len(waiting)))
    groups = [
        indexes[start::parts] for indexes in waiting.values() for start in range(min(parts, len(indexes)))
    ]
    if groups:
        pool.each(groups, grade_group, jobs, installer.runtime, lambda done: report(done, len(groups)))
    return verdicts


def _missing_rows(evaluation: EvaluationPlan, slots: Iterable[Slot]) -> Iterator[Row]:
    answered = {(model, name) for model, name, _ in slots}
    for model in {model for model, _ in answered}:
        for name in evaluation.tasks:
            if (model, name) not in answered:
                verdict = Verdict(name, "missing", "there is no prediction for this task")
                yield _row(evaluation, Prediction(name, model, 1, ""), verdict)


def _row(evaluation: EvaluationPlan, each: Prediction, verdict: Verdict) -> Row:
    split, task_hash = evaluation.tasks[each.instance_id]
    changed = _is_for_other_form(evaluation, each)
    found = each.warnings or {}
    said = each.detail or (f"the agent ended as {each.status}" if each.status in (*STOPPED, "infra") else "")
    reasons = [said, verdict.detail, *(f"{code}: {why}" for code, why in found.items())]
    return {
        **vars(verdict),
        "verdict": final_verdict(verdict.verdict, each.status),
        "detail": escape_surrogates("; ".join(filter(None, reasons))),
        "model_name_or_path": each.model,
        "attempt": each.attempt,
        "split": split,
        "task_hash": task_hash,
        **evaluation.described.get(each.instance_id, {}),
        "cost_usd": each.cost_usd,
        "seconds": each.seconds,
        "warnings": [*verdict.warnings, *found, *([OTHER_TASK_HASH] if changed else [])],
        "status": each.status,
    }
