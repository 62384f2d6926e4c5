"""Compute one run's resolved rate, pass@k, cost and time, overall and by group."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from fractions import Fraction
from statistics import fmean, median

from fixmine.evaluation._scoring import formatting, statistics
from fixmine.evaluation._scoring.acceptance import Acceptance, acceptance
from fixmine.evaluation._scoring.results import STATUSES, VERDICTS, EvaluationRun, Graded, count_warnings
from fixmine.evaluation._scoring.statistics import SIGNIFICANCE, Estimate

GROUPINGS = ("repo", "change_type", "language", "difficulty", "split")
STRATUM = ("repo", "change_type")
_USUAL_K = (1, 2, 5, 10, 100)


@dataclass(frozen=True)
class Tally:
    """The score on a set of tasks. With several attempts, a task adds the share of them that were resolved."""

    tasks: int
    resolved: float
    rate: Estimate | None


@dataclass(frozen=True)
class Group:
    """The tasks that have these values in the columns `by`."""

    by: tuple[str, ...]
    values: tuple[str, ...]
    score: Tally


@dataclass(frozen=True)
class AtK:
    """pass@k and pass^k, over the tasks that have k attempts or no prediction. `left_out` have fewer."""

    k: int
    tasks: int
    left_out: int
    pass_at_k: float
    pass_hat_k: float


@dataclass(frozen=True)
class Spending:
    """Dollars or seconds, over the attempts that state them. `per_resolved` charges the failures too."""

    attempts: int
    total: float
    median: float
    per_resolved: float | None
    # Like the median, of one attempt. None only in scores that an earlier release wrote.
    p95: float | None = None


@dataclass(frozen=True)
class Cutoff:
    """The score on tasks merged up to a moment, against the score on later ones."""

    moment: datetime
    before: Tally
    after: Tally
    difference: Estimate | None
    p_value: float | None
    reading: str


@dataclass(frozen=True)
class Score:
    """One run. `unscored` counts the tasks whose every attempt was `infra`.

    `verdicts`, `warnings` and `statuses` count attempts. `statuses` is empty if the results state none.
    """

    name: str
    model: str
    pin: str | None
    runtime: str | None
    overall: Tally
    unscored: int
    attempts_per_task: int
    verdicts: dict[str, int]
    strata: tuple[Group, ...]
    at_k: tuple[AtK, ...]
    cost_usd: Spending | None
    seconds: Spending | None
    cutoff: Cutoff | None
    warnings: dict[str, int] = field(default_factory=dict)
    statuses: dict[str, int] = field(default_factory=dict)
    review: Acceptance | None = None


def score(
    run: EvaluationRun,
    by: Sequence[tuple[str, ...]] = (STRATUM,),
    ks: Sequence[int] = (),
    cutoff: datetime | None = None,
) -> Score:
    """Score one run. `ks` defaults to the usual values of k, and the run's number of attempts."""
    tasks = list(run.scored.values())
    verdicts = Counter(each.verdict for task in run.tasks.values() for each in task.attempts)
    statuses = Counter(each.status for task in run.tasks.values() for each in task.attempts if each.status)
    most = max((task.counted for task in tasks), default=0)
    return Score(
        name=run.name,
        model=run.model,
        pin=(run.conditions.pin or None) if run.conditions else None,
        runtime=run.conditions.runtime if run.conditions else None,
        overall=tally(tasks),
        unscored=len(run.tasks) - len(tasks),
        attempts_per_task=most,
        verdicts={verdict: verdicts[verdict] for verdict in VERDICTS},
        strata=tuple(group for columns in by for group in _groups(tasks, columns)),
        at_k=tuple(_pass_at_k(k, tasks) for k in sorted(set(ks or (*_USUAL_K, most))) if 0 < k <= most),
        cost_usd=_spending(tasks, "cost_usd"),
        seconds=_spending(tasks, "seconds"),
        cutoff=_compare_at_cutoff(cutoff, tasks) if cutoff else None,
        warnings=count_warnings(each.warnings for task in run.tasks.values() for each in task.attempts),
        statuses={status: statuses[status] for status in STATUSES if statuses},
        review=acceptance(run),
    )


def tally(tasks: Collection[Graded]) -> Tally:
    resolved = sum((task.score for task in tasks), Fraction())
    return Tally(len(tasks), float(resolved), statistics.wilson(resolved, len(tasks)) if tasks else None)


def _groups(tasks: Sequence[Graded], by: tuple[str, ...]) -> list[Group]:
    groups = defaultdict(list)
    for task in tasks:
        values = tuple(getattr(task, column) for column in by)
        if None not in values:
            groups[values].append(task)
    return [Group(by, values, tally(groups[values])) for values in sorted(groups)]


def _pass_at_k(k: int, tasks: Sequence[Graded]) -> AtK:
    # A task with no prediction has one row, and fails however many attempts there should have been.
    counts = [(max(k, task.counted), task.resolved) for task in tasks if task.counted >= k or task.missing]
    some = fmean(statistics.pass_at(k, *count) for count in counts)
    every = fmean(statistics.pass_all(k, *count) for count in counts)
    return AtK(k, len(counts), len(tasks) - len(counts), some, every)


def _spending(tasks: Sequence[Graded], column: str) -> Spending | None:
    stated = [
        (amount, each.verdict == "resolved")
        for task in tasks
        for each in task.attempts
        if each.verdict != "infra" and (amount := getattr(each, column)) is not None
    ]
    if not stated:
        return None
    amounts, resolved = [amount for amount, _ in stated], sum(won for _, won in stated)
    total = math.fsum(amounts)
    per_resolved = total / resolved if resolved else None
    return Spending(len(stated), total, median(amounts), per_resolved, statistics.percentile(amounts, 95))


def _compare_at_cutoff(moment: datetime, tasks: Sequence[Graded]) -> Cutoff:
    before = tally([task for task in tasks if task.merged_at and task.merged_at <= moment])
    after = tally([task for task in tasks if task.merged_at and task.merged_at > moment])
    if not (before.rate and after.rate):
        side = "after the cutoff" if before.rate else "up to the cutoff" if after.rate else "on a known date"
        return Cutoff(moment, before, after, None, None, f"No task was merged {side}: nothing to compare.")
    test = statistics.unpaired((before.resolved, before.tasks), (after.resolved, after.tasks))
    gap, p_value = test.estimate(), test.p_value
    figures = f"Older tasks score {formatting.difference(gap, p_value)} against newer ones."
    if p_value >= SIGNIFICANCE:
        reading = "No difference was detected, which does not rule out contamination."
    elif gap.value > 0:
        reading = "That is a sign that the model has seen older fixes, not proof: they may be easier."
    else:
        reading = "Newer tasks do better, which is no sign of contamination: they may be easier."
    return Cutoff(moment, before, after, gap, p_value, f"{figures} {reading}")
