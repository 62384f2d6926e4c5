"""Grade a whole set of predictions into a folder, from which an interrupted run goes on."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa

from fixmine import __version__
from fixmine._text.phrases import counted, some
from fixmine.cache import Cache, digest
from fixmine.corpus._holdout.subset import TaskSubset
from fixmine.corpus.schema import Row
from fixmine.corpus.version import Version
from fixmine.environments.installer import Installer
from fixmine.environments.runtimes import open_runtime
from fixmine.errors import InputError
from fixmine.evaluation._predictions.reader import Prediction, PredictionReader
from fixmine.evaluation._predictions.spool import LazySequence, spool
from fixmine.evaluation._results_folder import escape_surrogates, open_run, write_results
from fixmine.evaluation._scoring.results import RESULTS, TASK_COLUMNS
from fixmine.grading import _pool as pool
from fixmine.grading._grade import Verdict, find_task, grade_patches
from fixmine.records import SplitName
from fixmine.settings import Docker

__all__ = ["RESULTS", "EvaluationPlan", "plan", "run_evaluation"]

_BUILT_IN = ("gold", "empty")
_OTHER_TASK_HASH = "other-task-hash"
_MOST_NAMED = 20


@dataclass(frozen=True)
class EvaluationPlan:
    """Predictions for a version. `tasks` gives the split and hash of each task that is due an answer."""

    version: Version
    predictions: Sequence[Prediction]
    sha256: str
    tasks: dict[str, tuple[SplitName, str]]
    limits: list[dict[str, int]]
    # Predictions for tasks outside the split or the selection that was asked for.
    left_out: int
    only: TaskSubset | None = None
    # The columns of each task that its results carry.
    described: dict[str, Row] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()


@dataclass
class _Source:
    """A file, `gold` or `empty`, and what reading it found. `model` is for predictions that name none."""

    name: str
    model: str
    sha256: str = ""
    kept: int = 0
    left_out: int = 0
    # The tasks for which it states a `task_hash` that is not this version's.
    changed: set[str] = field(default_factory=set)


def plan(
    version: Version, source: str | Sequence[str], split: SplitName | None, only: TaskSubset | None = None
) -> EvaluationPlan:
    """`source` is a file, `gold` or `empty`, or several of those. The patches wait on disk.

    The tasks that are due are `only` those, else the split's, else those of the splits that the files' ids are in.
    """
    split = only.split if only else split
    sources = _sources([source] if isinstance(source, str) else source)
    files = [each for each in sources if each.name not in _BUILT_IN]
    columns = ["instance_id", *TASK_COLUMNS, "limits"]
    held = [split] if split and not files else dict.fromkeys([*version.splits, *([split] if split else [])])
    rows = {row["instance_id"]: row for name in held for row in version.rows(name, columns)}
    due = {
        name: row
        for name, row in rows.items()
        if (name in only.ids if only else split in (None, row["split"]))
    }
    warnings: list[str] = []
    reader = PredictionReader(rows, warnings.append)

    def read_all() -> Iterator[Prediction]:
        nonlocal due
        models, splits = set(), set()
        for file in files:
            for each in _keep_due(file, reader.read(Path(file.name), file.model), due):
                models.add(each.model)
                splits.add(due[each.instance_id]["split"])
                yield each
        if files:
            due = {name: row for name, row in due.items() if row["split"] in splits}
        for built_in in (each for each in sources if each not in files):
            if built_in.name in models:
                raise InputError(
                    f"a file's model is called {built_in.name} too; rename it, or grade it apart"
                )
            yield from _keep_due(built_in, _built_in(version, built_in.name, due), due)

    predictions = spool(read_all())
    if files and not predictions:
        raise InputError(
            "no prediction is for a task that --only names; check both files"
            if only
            else f"no prediction is for a {split} task; leave out --split, or name the other"
        )
    return EvaluationPlan(
        version=version,
        predictions=predictions,
        sha256=_sha256(sources),
        tasks={name: (row["split"], row["task_hash"]) for name, row in due.items()},
        limits=list({digest(row["limits"]): row["limits"] for row in due.values()}.values()),
        left_out=sum(each.left_out for each in sources),
        only=only,
        described={name: {column: row[column] for column in TASK_COLUMNS} for name, row in due.items()},
        warnings=(*warnings, *_warnings(files, version)),
    )


def _sources(names: Sequence[str]) -> list[_Source]:
    """A file's model is named after it: by its whole path, if another's name is the same."""
    places = [name if name in _BUILT_IN else Path(name).absolute() for name in names]
    if repeated := [name for name, place in zip(names, places, strict=True) if places.count(place) > 1]:
        raise InputError(f"--predictions names {repeated[0]} twice; leave one out")
    stems = Counter(Path(name).stem for name in names)
    return [_Source(name, Path(name).stem if stems[Path(name).stem] == 1 else name) for name in names]


def _sha256(sources: Sequence[_Source]) -> str:
    """With several, their order and names decide whose attempt each prediction is."""
    if len(sources) == 1:
        return sources[0].sha256
    return digest([(escape_surrogates(each.model), each.sha256) for each in sources])


def _built_in(version: Version, name: str, due: dict[str, Row]) -> Iterator[Prediction]:
    columns = ["instance_id", "patch"] if name == "gold" else ["instance_id"]
    for split in dict.fromkeys(row["split"] for row in due.values()):
        for row in version.rows(split, columns, due):
            yield Prediction(row["instance_id"], name, 1, row.get("patch", ""))


def _keep_due(source: _Source, given: Iterable[Prediction], due: dict[str, Row]) -> Iterator[Prediction]:
    """The predictions for tasks that are due. What else is found goes into `source`."""
    is_file = source.name not in _BUILT_IN and Path(source.name).is_file()
    # With no bytes to read again, this builds `digest` of the list of predictions, one at a time.
    content = hashlib.sha256(b"[[")
    for place, each in enumerate(given):
        if not is_file:
            content.update(b"," * (place > 0) + _as_json(each))
        if each.instance_id not in due:
            source.left_out += 1
            continue
        source.kept += 1
        if each.task_hash not in (None, due[each.instance_id]["task_hash"]):
            source.changed.add(each.instance_id)
        yield each
    content.update(b"]]")
    if is_file:
        with open(source.name, "rb") as file:
            content = hashlib.file_digest(file, "sha256")
    source.sha256 = content.hexdigest()


def _as_json(prediction: Prediction) -> bytes:
    """As the first release hashed it, whose runs must still resume."""
    fields = vars(replace(prediction, task_hash=None))
    stated = {key: value for key, value in fields.items() if value is not None}
    return json.dumps(stated, sort_keys=True, separators=(",", ":")).encode()


def _warnings(files: Iterable[_Source], version: Version) -> Iterator[str]:
    for file in files:
        if not file.kept:
            yield f"{file.name} has no prediction for the tasks that are being graded"
        if file.changed:
            yield (
                f"{file.name} has another task_hash than {version.pin} for {counted(len(file.changed), 'task')}: "
                f"{some(file.changed, _MOST_NAMED)}; the agent may have seen another statement or tree. The results "
                f"mark each `{_OTHER_TASK_HASH}`; to avoid that, grade the version that the agent was given"
            )


def run_evaluation(
    evaluation: EvaluationPlan,
    out: Path,
    runtime: str,
    jobs: int,
    report: Callable[[int, int], None],
    docker: Docker | None = None,
) -> pa.Table:
    """Write `run.json`, grade what `out` has no verdict for yet, and write `results.parquet`.

    The table that is returned has every column but `model_patch`, and is in order of model, task and attempt.
    """
    cache = Cache()
    installer = Installer(open_runtime(runtime, cache, docker), cache)
    # All but the patches, which are loaded one at a time.
    attempts = [replace(each, patch="") for each in evaluation.predictions]
    with open_run(out, _describe_run(evaluation, installer)) as kept:
        verdicts = _grade(evaluation, attempts, kept, installer, jobs, report)
        rows = [(_row(evaluation, attempts[place], verdict), place) for place, verdict in verdicts.items()]
        rows_in_order = sorted(
            [*rows, *((row, None) for row in _missing(evaluation, attempts))],
            key=lambda pair: (pair[0]["model_name_or_path"], pair[0]["instance_id"], pair[0]["attempt"]),
        )
        patches = (
            None if place is None else evaluation.predictions[place].patch for _, place in rows_in_order
        )
        return write_results(out, [row for row, _ in rows_in_order], patches)


def _describe_run(evaluation: EvaluationPlan, installer: Installer) -> Row:
    version = evaluation.version
    return {
        "version": version.name,
        "pin": version.pin,
        "manifest_sha256": version.hash,
        "predictions_sha256": evaluation.sha256,
        "only_sha256": digest(sorted(evaluation.only.ids)) if evaluation.only else None,
        "splits": sorted({split for split, _ in evaluation.tasks.values()}),
        "tasks": len(evaluation.tasks),
        "runtime": installer.runtime.name,
        "base_image": installer.runtime.enforced.get("base_image"),
        "limits": evaluation.limits,
        "enforced": installer.runtime.enforced,
        "fixmine": __version__,
    }


def _grade(
    evaluation: EvaluationPlan,
    attempts: Sequence[Prediction],
    kept: Cache,
    installer: Installer,
    jobs: int,
    report: Callable[[int, int], None],
) -> dict[int, Verdict]:
    """Each prediction's verdict, by its place."""
    verdicts: dict[int, Verdict] = {}
    waiting: dict[str, list[int]] = defaultdict(list)
    keys = [digest(evaluation.sha256, each.instance_id, each.model, each.attempt) for each in attempts]
    for place, key in enumerate(keys):
        if verdict := kept.get("verdict", key, Verdict):
            verdicts[place] = verdict
        else:
            waiting[attempts[place].instance_id].append(place)

    def work(places: list[int]) -> None:
        def keep(index: int, verdict: Verdict) -> None:
            verdict = replace(
                verdict, detail=escape_surrogates(verdict.detail), log=escape_surrogates(verdict.log)
            )
            verdicts[places[index]] = verdict
            if verdict.verdict != "infra":
                kept.put("verdict", keys[places[index]], verdict)

        task = find_task(evaluation.version, attempts[places[0]].instance_id)
        patches = LazySequence(places, lambda place: evaluation.predictions[place].patch)
        grade_patches(evaluation.version, task, patches, installer, keep)

    # A task's attempts share its installed tree, unless that would leave jobs idle.
    parts = max(1, jobs // max(1, len(waiting)))
    groups = [places[start::parts] for places in waiting.values() for start in range(min(parts, len(places)))]
    if groups:
        pool.each(groups, work, jobs, installer.runtime, lambda done: report(done, len(groups)))
    return verdicts


def _missing(evaluation: EvaluationPlan, attempts: Sequence[Prediction]) -> Iterator[Row]:
    answered = {(each.model, each.instance_id) for each in attempts}
    for model in {model for model, _ in answered}:
        for name in evaluation.tasks:
            if (model, name) not in answered:
                verdict = Verdict(name, "missing", "there is no prediction for this task")
                yield _row(evaluation, Prediction(name, model, 1, ""), verdict)


def _row(evaluation: EvaluationPlan, each: Prediction, verdict: Verdict) -> Row:
    split, task_hash = evaluation.tasks[each.instance_id]
    changed = each.task_hash not in (None, task_hash)
    return {
        **vars(verdict),
        "model_name_or_path": each.model,
        "attempt": each.attempt,
        "split": split,
        "task_hash": task_hash,
        **evaluation.described.get(each.instance_id, {}),
        "cost_usd": each.cost_usd,
        "seconds": each.seconds,
        "warnings": [*verdict.warnings, *([_OTHER_TASK_HASH] if changed else [])],
    }
