"""The folder that `fixmine grade` writes, read back as one run for each model."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Literal, get_args

import pyarrow as pa
from pydantic import AfterValidator, BaseModel, Field, JsonValue, TypeAdapter, ValidationError

from fixmine.corpus import tables
from fixmine.corpus.schema import TASKS, Row
from fixmine.corpus.store import Store, cause
from fixmine.dates import parse_moment
from fixmine.errors import FixmineError, InputError

RESULTS_FILE = "results.parquet"
RUN_FILE = "run.json"
VerdictName = Literal["resolved", "failed", "policy", "uncertain", "missing", "infra"]
VERDICTS: tuple[VerdictName, ...] = get_args(VerdictName)
# Copied from each task's row, so that scoring needs no store.
TASK_COLUMNS = (
    "split",
    "task_hash",
    "repo",
    "change_type",
    "language",
    "difficulty",
    "merged_at",
    "fix_commit",
)
RESULTS = pa.schema(
    [
        ("instance_id", pa.string()),
        ("model_name_or_path", pa.string()),
        ("attempt", pa.int64()),
        *((name, pa.string()) for name in ("verdict", "detail", "log")),
        *map(TASKS.field, TASK_COLUMNS),
        ("cost_usd", pa.float64()),
        ("seconds", pa.float64()),
    ]
)
_WANTED = "name the --out folder of `fixmine grade`, or its results.parquet"
_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


@dataclass(frozen=True, slots=True)
class Attempt:
    """One row's verdict, and what the agent spent on it."""

    verdict: VerdictName
    attempt: int = 1
    cost_usd: _Amount | None = None
    seconds: _Amount | None = None


@dataclass(frozen=True, slots=True)
class Graded:
    """A task, as far as the results describe it, and one model's attempts at it."""

    instance_id: str
    split: str | None = None
    task_hash: str | None = None
    repo: str | None = None
    change_type: str | None = None
    language: str | None = None
    difficulty: str | None = None
    merged_at: Annotated[datetime, AfterValidator(parse_moment)] | None = None
    fix_commit: str | None = None
    attempts: tuple[Attempt, ...] = ()

    @property
    def counted(self) -> int:
        """The attempts that say something about the model: all but `infra`."""
        return sum(each.verdict != "infra" for each in self.attempts)

    @property
    def resolved(self) -> int:
        return sum(each.verdict == "resolved" for each in self.attempts)

    @property
    def missing(self) -> bool:
        return all(each.verdict == "missing" for each in self.attempts)

    @property
    def score(self) -> Fraction:
        return Fraction(self.resolved, self.counted)


class Conditions(BaseModel, frozen=True):
    """What `run.json` says that a comparison depends on."""

    pin: str
    runtime: str
    base_image: str | None = None
    limits: list[dict[str, int]] = []
    enforced: dict[str, JsonValue] = {}
    fixmine: str = ""


@dataclass(frozen=True)
class Run:
    """One model's results in one folder. `name` tells it from the other runs that are being scored."""

    name: str
    model: str
    tasks: dict[str, Graded]
    conditions: Conditions | None = None
    notes: tuple[str, ...] = ()

    @property
    def scored(self) -> dict[str, Graded]:
        """The tasks that have a verdict other than `infra`."""
        return {name: task for name, task in self.tasks.items() if task.counted}


_ATTEMPT, _GRADED = TypeAdapter(Attempt), TypeAdapter(Graded)


def read_runs(paths: Sequence[Path], store: Callable[[], Store]) -> list[Run]:
    """The runs in these folders or files, in order. The store is opened only for results that lack columns."""
    found = [(path, run) for path in paths for run in _read(path, store)]
    models = Counter(run.model for _, run in found)
    names = [run.model if models[run.model] == 1 else f"{run.model} ({_label(path)})" for path, run in found]
    return [
        replace(run, name=name if names.count(name) == 1 else f"{name} #{number}")
        for number, (name, (_, run)) in enumerate(zip(names, found, strict=True), 1)
    ]


def _label(path: Path) -> str:
    whole = path.resolve()
    return whole.parent.name if whole.name == RESULTS_FILE else whole.name


def _read(path: Path, store: Callable[[], Store]) -> list[Run]:
    table = path / RESULTS_FILE if path.is_dir() else path
    if path.is_dir() and not table.exists() and (path / RUN_FILE).exists():
        raise InputError(f"grading into {path} did not finish; run the same `fixmine grade` again")
    rows = _rows(table)
    conditions = _conditions(table.with_name(RUN_FILE)) if table.name == RESULTS_FILE else None
    notes = _describe(rows, conditions, store) if any(row.get("repo") is None for row in rows) else ()
    models: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        models[str(row.get("model_name_or_path") or _label(path))][str(row["instance_id"])].append(row)
    return [
        Run(model, model, {name: _graded(table, tasks[name]) for name in sorted(tasks)}, conditions, notes)
        for model, tasks in models.items()
    ]


def _rows(table: Path) -> list[Row]:
    try:
        if table.exists() and not table.is_file():
            raise ValueError
        with table.open("rb") as file:
            present = tables.schema_of(file).names
            if lacking := [name for name in ("instance_id", "verdict") if name not in present]:
                raise InputError(f"{table} has no {lacking[0]} column; {_WANTED}")
            wanted = [name for name in RESULTS.names if name in present and name not in ("log", "detail")]
            rows = list(tables.read(file, wanted))
    except OSError as error:
        raise InputError(f"cannot read {table}: {cause(error)}; {_WANTED}") from None
    except (pa.ArrowException, ValueError):
        raise InputError(f"{table} is not a Parquet table; {_WANTED}") from None
    if not rows:
        raise InputError(f"{table} holds no result; grade some predictions first")
    return rows


def _conditions(path: Path) -> Conditions | None:
    try:
        return Conditions.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        return None


def _describe(rows: list[Row], conditions: Conditions | None, store: Callable[[], Store]) -> tuple[str, ...]:
    """Add the tasks' columns to rows that lack them, or say why not."""
    lack = "the results do not give each task's repository, type and date"
    if conditions is None:
        return (f"{lack}, and no {RUN_FILE} names their version; grade again for strata and --cutoff",)
    ids = {row["instance_id"] for row in rows}
    try:
        version = store().version(conditions.pin)
        splits = [split for split in version.splits if any(row.get("split") in (split, None) for row in rows)]
        columns = ["instance_id", *TASK_COLUMNS]
        known = {row["instance_id"]: row for split in splits for row in version.rows(split, columns, ids)}
    except FixmineError:
        known = {}
    for row in rows:
        row.update(
            {key: value for key, value in known.get(row["instance_id"], {}).items() if not row.get(key)}
        )
    remedy = f"for strata and --cutoff, give --store the store that holds {conditions.pin}"
    return () if ids <= known.keys() else (f"{lack}; {remedy}",)


def _graded(table: Path, rows: list[Row]) -> Graded:
    try:
        task = _GRADED.validate_python(rows[0])
        attempts = tuple(
            _ATTEMPT.validate_python({"attempt": place, **row}) for place, row in enumerate(rows, 1)
        )
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(
            f"{table} has {fault['input']!r:.60} in its {fault['loc'][0]} column: "
            f"{fault['msg'].replace('Input', 'it')}; {_WANTED}"
        ) from None
    if len({each.attempt for each in attempts}) < len(attempts):
        raise InputError(
            f"{table} has one attempt at {task.instance_id} twice; name each run's results apart, unjoined"
        )
    return replace(task, attempts=attempts)
