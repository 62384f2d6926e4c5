"""Read the results of `run`, `grade` or another runner, as one run for each model."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
from pydantic import TypeAdapter, ValidationError

from fixmine._text.decoding import decode
from fixmine._text.phrases import counted
from fixmine.cache import digest
from fixmine.corpus._holdout.subset import read_table
from fixmine.corpus._publishing import parquet
from fixmine.corpus.schema import Row
from fixmine.corpus.store import Damaged, Store, Version
from fixmine.errors import FixmineError, InputError
from fixmine.evaluation import _integrity as integrity
from fixmine.evaluation._patch_reviews import Answers, PatchId, patch_key, read_answers
from fixmine.evaluation._predictions.status import StatusReader
from fixmine.evaluation._runners.table import read_runner_results
from fixmine.evaluation._scoring.pooling import pool_runs
from fixmine.evaluation._scoring.rejections import describe_left_out, without_rejected
from fixmine.evaluation._scoring.results import (
    RESULTS,
    RESULTS_FILE,
    RUN_FILE,
    STOPPED,
    TASK_COLUMNS,
    Attempt,
    Conditions,
    EvaluationRun,
    Graded,
    ModelResults,
    final_verdict,
)
from fixmine.evaluation._selection_bias import described_agent, recorded_bias
from fixmine.settings.values import lowered

# Too large to hold in memory.
_TEXT_COLUMNS = ("detail", "log", "model_patch")
_WANTED = (
    "name the --out folder of `fixmine run` or `grade`, its results.parquet, a job of Harbor's, a log of Inspect's "
    "or a report of the swebench harness"
)
# How the notes end which say that a run's verdicts are not all the ones that it first got.
ALTERED = _EDITED, _REPLACED = "has been edited since fixmine wrote it", "replaced after being graded"
_ATTEMPT, _GRADED = TypeAdapter(Attempt), TypeAdapter(Graded)


def read_runs(
    paths: Sequence[Path], store: Callable[[], Store], *, pool: bool = False, keep_rejected: bool = False
) -> list[EvaluationRun]:
    """The runs in these folders or files, in order. With `pool`, the runs of one agent become one.

    The store, if there is one, supplies columns that the results lack, and tells which tasks to leave out.
    """
    answers = read_answers(filter(None, map(_folder_of, paths)))
    runs = [replace(run, sources=(path,)) for path in paths for run in _read(path, store, answers)]
    if not keep_rejected:
        runs = without_rejected(runs, store)
    if pool:
        runs = pool_runs(runs)
    if emptied := next((run for run in runs if not run.tasks), None):
        raise InputError(
            f"every task of {emptied.model} in {emptied.sources[0]} has since been rejected or withdrawn; "
            "run it on a later version"
        )
    models = Counter(run.model for run in runs)
    names = [
        run.model if models[run.model] == 1 else f"{run.model} ({_label(run.sources[0])})" for run in runs
    ]
    return [
        replace(
            run,
            name=name if names.count(name) == 1 else f"{name} #{number}",
            notes=(*run.notes, *describe_left_out(run)),
        )
        for number, (name, run) in enumerate(zip(names, runs, strict=True), 1)
    ]


def _label(path: Path) -> str:
    whole = path.resolve()
    return whole.parent.name if whole.name == RESULTS_FILE else whole.name


def _folder_of(path: Path) -> Path | None:
    return path if os.path.isdir(path) else path.parent if path.name == RESULTS_FILE else None


def _read(path: Path, store: Callable[[], Store], answers: Answers) -> list[EvaluationRun]:
    table = path / RESULTS_FILE if os.path.isdir(path) else path
    is_ours = table != path and os.path.lexists(table)
    if table != path and not is_ours and _conditions(path / RUN_FILE):
        raise InputError(f"writing to {path} did not finish; repeat its `fixmine run` or `grade` command")
    if not is_ours and (found := read_runner_results(path)):
        for each in found:
            _add_origins([row for row in each.rows if not row["origins"]], {}, each.model)
        return [_run(path, each, store) for each in found]
    if table != path and not is_ours:
        raise InputError(f"{path} holds no results; {_WANTED}")
    return [_run(table, each, store) for each in _read_table(table, answers)]


def _read_table(table: Path, answers: Answers) -> list[ModelResults]:
    if os.path.exists(table) and not table.is_file():
        raise InputError(f"{table} is not a Parquet table; {_WANTED}")
    columns = [name for name in RESULTS.names if name not in _TEXT_COLUMNS]
    rows = read_table(table, ["instance_id", "verdict"], columns, _WANTED)
    run_file = table.with_name(RUN_FILE) if table.name == RESULTS_FILE else None
    notes = []
    if not (run_file and integrity.check_unedited(table, run_file)) and integrity.fails_checksum(table):
        notes.append(f"its table {_EDITED}")
    if not rows:
        raise InputError(f"{table} holds no result; grade some predictions first")
    if folder := _folder_of(table):
        read_answers([folder], notes.append)
    _add_patches(table, rows, answers)
    statuses, models = StatusReader(), defaultdict(list)
    for number, row in enumerate(rows, 1):
        if _is_null(row["instance_id"]):
            raise InputError(f"{table} has a row with no instance_id; {_WANTED}")
        model, status = (
            None if _is_null(row.get(key)) else row[key] for key in ("model_name_or_path", "status")
        )
        row["status"] = statuses.read(status, f"{table.name}, row {number}")
        row["folder"] = folder
        models[str(model or _label(table))].append(row)
    notes += filter(None, [statuses.finish()])
    conditions = _conditions(run_file) if run_file else None
    run = integrity.read_run(run_file) if run_file else {}
    for model, each in models.items():
        _add_origins(each, run, model)
    return [
        ModelResults(
            model,
            each,
            conditions,
            (*notes, *filter(None, [recorded_bias(run, model), _replaced_note(run, model)])),
            {**described_agent(run, model), "name": None, "agent_limits": run.get("agent_limits")},
        )
        for model, each in models.items()
    ]


def _replaced_note(run: Row, model: str) -> str | None:
    replaced = sum(count for _, count in integrity.gradings_of(run, model))
    return f"{counted(replaced, 'prediction')} {_REPLACED}" if replaced else None


def _add_patches(table: Path, rows: list[Row], answers: Answers) -> None:
    """Each patch's key and answers. An answer holds in any table, whichever folder it was saved in."""
    try:
        with table.open("rb") as file:
            if "model_patch" not in parquet.schema_of(file).names:
                return
            for row, found in zip(rows, parquet.read(file, ["model_patch"]), strict=True):
                if isinstance(patch := found["model_patch"], str):
                    row["patch_key"] = key = patch_key(patch)
                    task_hash = str(row["task_hash"]) if row.get("task_hash") else None
                    said = answers.get(PatchId(str(row["instance_id"]), task_hash, key), {})
                    row["answers"] = tuple(said[name] for name in sorted(said))
    except (pa.ArrowException, OSError, ValueError):
        raise InputError(f"cannot read the model_patch column of {table}; copy the table again") from None


def _add_origins(rows: list[Row], run: Row, model: str) -> None:
    """Say where each of one model's attempts came from, in terms that survive copying and grading again."""
    hashes = [sha256 for sha256, _ in integrity.gradings_of(run, model)]
    stages = [digest(hashes[: count + 1]) for count in range(len(hashes))]
    # Two machines can start the same `run` in the same second, but their attempts do not take as long.
    names = [digest(hashes, run["date"])] if "date" in run else [*stages, _hash_content(rows)]
    places: Counter[str] = Counter()
    for row in rows:
        places[str(row["instance_id"])] += 1
        number = row.get("attempt") or places[str(row["instance_id"])]
        seconds = row.get("seconds") if "date" in run else None
        row["origins"] = tuple(f"{name} {number} {seconds}" for name in names)


def _hash_content(rows: list[Row]) -> str:
    columns = ("instance_id", "task_hash", "attempt", "verdict", "patch_key", "cost_usd", "seconds")
    return digest(sorted(repr([row.get(column) for column in columns]) for row in rows))


def _run(path: Path, found: ModelResults, store: Callable[[], Store]) -> EvaluationRun:
    rows = [{key: value for key, value in row.items() if not _is_null(value)} for row in found.rows]
    tasks: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        row["instance_id"] = str(row["instance_id"]).strip().lower()
        tasks[row["instance_id"]].append(row)
    pin = found.conditions.pin if found.conditions else None
    notes = [*found.notes, *_add_task_columns(rows, pin, store)]
    if late := sum(
        row.get("status") in STOPPED and lowered(row.get("verdict")) == "resolved" for row in rows
    ):
        notes.append(f"{counted(late, 'attempt')} that passed the tests went over the budget, and so failed")
    graded = {name: _graded(path, tasks[name]) for name in sorted(tasks)}
    checked = any("warnings" in row for row in rows)
    return EvaluationRun(
        found.model, found.model, graded, found.conditions, tuple(notes), checked, found.setup
    )


def _is_null(value: object) -> bool:
    """Some writers store a null as NaN."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def _conditions(path: Path) -> Conditions | None:
    try:
        return Conditions.model_validate_json(decode(path.read_bytes(), "replace"))
    except (OSError, ValidationError):
        return None


def _add_task_columns(rows: list[Row], pin: str | None, store: Callable[[], Store]) -> tuple[str, ...]:
    """Fill in missing task columns from the store. Returns notes on what could not be found."""
    ids = {row["instance_id"] for row in rows if not {"repo", "merged_at"} <= row.keys()}
    if not ids:
        return ()
    known: dict[str, Row] = {}
    notes = []
    with suppress(FixmineError):
        opened = store()
        known = (
            _task_columns(opened.version(pin), ids, TASK_COLUMNS)
            if pin
            else _latest_task_columns(opened, ids)
        )
    for row in rows:
        row.update({**known.get(row["instance_id"], {}), **row})
    if known and not pin:
        notes.append("the results name no version, so each task is described as the store last had it")
    unknown = ids - known.keys()
    # A task with only `infra` is in no figure.
    lacking = [row for row in rows if row["instance_id"] in unknown and row.get("verdict") != "infra"]
    if lacking:
        what = "date" if all("repo" in row for row in lacking) else "repository, type and date"
        tasks = counted(len({row["instance_id"] for row in lacking}), "task")
        notes.append(
            f"the results do not give the {what} of {tasks}; for strata "
            f"and --cutoff, give --store the store that holds {pin or 'them'}"
        )
    return tuple(notes)


def _latest_task_columns(store: Store, ids: set[str]) -> dict[str, Row]:
    # The results may be from another version, so this one's `task_hash` could pair tasks that differ.
    columns = [column for column in TASK_COLUMNS if column != "task_hash"]
    known: dict[str, Row] = {}
    for version in reversed(store.versions()):
        if wanted := ids - known.keys():
            known |= _task_columns(version, wanted, columns)
    return known


def _task_columns(version: Version, ids: Collection[str], columns: Sequence[str]) -> dict[str, Row]:
    known: dict[str, Row] = {}
    for split in version.splits:
        # A reader may have been given one split alone.
        with suppress(Damaged):
            known |= {row["instance_id"]: row for row in version.rows(split, ["instance_id", *columns], ids)}
    return known


def _graded(table: Path, rows: list[Row]) -> Graded:
    try:
        task = _GRADED.validate_python(rows[0])
        attempts = tuple(
            _ATTEMPT.validate_python({"attempt": place, **row}) for place, row in enumerate(rows, 1)
        )
    except ValidationError as error:
        first = error.errors()[0]
        value = "nothing" if first["type"] == "missing" else f"{first['input']!r:.60}"
        raise InputError(
            f"{table} has {value} in its {first['loc'][0]} column: "
            f"{first['msg'].replace('Input', 'it')}; {_WANTED}"
        ) from None
    if len({each.attempt for each in attempts}) < len(attempts):
        raise InputError(
            f"{table} has one attempt at {task.instance_id} twice; name each run's results apart, unjoined"
        )
    final = (replace(each, verdict=final_verdict(each.verdict, each.status)) for each in attempts)
    return replace(task, attempts=tuple(final))
