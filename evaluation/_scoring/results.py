"""The results table, and the records that scoring makes of it: one run for each model."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Literal, get_args

import pyarrow as pa
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    Field,
    JsonValue,
)

from fixmine._text.dates import parse_moment
from fixmine.corpus.schema import TASKS, Row
from fixmine.evaluation._patch_reviews import Answer, is_accepted
from fixmine.settings.values import lowered

RESULTS_FILE = "results.parquet"
RUN_FILE = "run.json"
VerdictName = Literal["resolved", "failed", "policy", "uncertain", "missing", "infra"]
# How the agent's own work ended, whatever its patch does.
Status = Literal["finished", "no-patch", "timeout", "over-budget", "crashed", "infra"]
VERDICTS: tuple[VerdictName, ...] = get_args(VerdictName)
STATUSES: tuple[Status, ...] = get_args(Status)
# The agent was stopped at its budget.
STOPPED: tuple[Status, ...] = ("timeout", "over-budget")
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
        ("warnings", pa.list_(pa.string())),
        ("model_patch", pa.string()),
        ("status", pa.string()),
    ]
)
# Each limit on an attempt, by name. None is no limit.
Budget = dict[str, float | None]
_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


@dataclass(frozen=True, slots=True)
class Attempt:
    """One row's verdict and warnings, how the agent ended, what it spent, and what reviewers said of its patch."""

    verdict: Annotated[VerdictName, BeforeValidator(lowered)]
    attempt: int = 1
    cost_usd: _Amount | None = None
    seconds: _Amount | None = None
    warnings: tuple[str, ...] = ()
    status: Status | None = None
    # Each reviewer's last answer, in order of name.
    answers: tuple[Answer, ...] = ()
    # The results folder in which this is attempt number `attempt`. None for a lone table or another runner's results.
    folder: Path | None = field(default=None, compare=False)
    # None if the results do not have the patch.
    patch_key: str | None = field(default=None, compare=False)
    # Records of attempts at a task that have one of these in common are records of the same attempt.
    origins: tuple[str, ...] = field(default=(), compare=False)

    @property
    def accepted(self) -> bool | None:
        """Whether most of its reviewers accepted the patch, whatever its verdict. None if nobody reviewed it."""
        return is_accepted(self.answers)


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
    """The fields of `run.json` that must match for two runs to be comparable. An empty `pin` is unknown."""

    pin: str = Field(validation_alias=AliasChoices("pin", "version"))
    runtime: str
    base_image: str | None = None
    limits: list[dict[str, int]] = []
    enforced: dict[str, JsonValue] = {}
    fixmine: str = ""
    # What one attempt could spend. None where the patches were made elsewhere.
    budget: Budget | None = None


@dataclass(frozen=True)
class ModelResults:
    """One model's rows as a file has them, in the table's columns. They have not been checked."""

    model: str
    rows: list[Row]
    conditions: Conditions | None
    notes: tuple[str, ...]
    setup: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class LeftOut:
    """A task that the store has since found faulty. No page to be shared may name one that is `holdout`."""

    instance_id: str
    # Also true where the split is not known.
    holdout: bool
    # The ledger's code, and what that means.
    reason: str
    why: str
    # The version that rejected it. None if it was withdrawn, and nothing has been published since.
    version: str | None


@dataclass(frozen=True)
class EvaluationRun:
    """One model's results in one folder, or in several if pooled. `name` is unique among the runs being scored."""

    name: str
    model: str
    tasks: dict[str, Graded]
    conditions: Conditions | None = None
    notes: tuple[str, ...] = ()
    # False for a table without that column, where no warning was looked for.
    has_warnings_column: bool = True
    # What the results record of the agent, such as its model and command. The values may be secret.
    setup: Mapping[str, object] = field(default_factory=dict, repr=False)
    # The folders or files that it was read from.
    sources: tuple[Path, ...] = ()
    # These are not among `tasks`.
    left_out: tuple[LeftOut, ...] = ()

    @property
    def scored(self) -> dict[str, Graded]:
        """The tasks that have a verdict other than `infra`."""
        return {name: task for name, task in self.tasks.items() if task.counted}


def final_verdict(verdict: VerdictName, status: Status | None) -> VerdictName:
    """An agent that was stopped has failed whatever its patch does, and an `infra` attempt says nothing."""
    if status in STOPPED and verdict not in ("policy", "missing"):
        return "failed"
    return "infra" if status == "infra" else verdict


def count_warnings(attempts: Iterable[Iterable[str]]) -> dict[str, int]:
    """How many of these attempts have each code, in order of code."""
    return dict(sorted(Counter(code for codes in attempts for code in set(codes)).items()))
