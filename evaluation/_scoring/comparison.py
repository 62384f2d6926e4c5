"""Test whether one run is better than another, on the unchanged tasks that both were given."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

from fixmine.evaluation._scoring import formatting, statistics
from fixmine.evaluation._scoring.concerns import concerns
from fixmine.evaluation._scoring.results import RUN_FILE, Budget, EvaluationRun, Graded
from fixmine.evaluation._scoring.statistics import SIGNIFICANCE, Estimate


@dataclass(frozen=True)
class Comparison:
    """`run` minus `baseline`. `better`, `worse` and `same` count tasks, and `winner` is a run's name or None."""

    baseline: str
    run: str
    tasks: int
    better: int
    worse: int
    same: int
    difference: Estimate | None
    p_value: float | None
    adjusted_p_value: float | None
    winner: str | None
    answer: str
    warnings: tuple[str, ...]


def compare(baseline: EvaluationRun, others: Sequence[EvaluationRun]) -> list[Comparison]:
    """Each run against the baseline. Answers and intervals go by p-values that Holm's method has adjusted."""
    paired = [[b.score - a.score for a, b in shared([baseline, run])] for run in others]
    p_values = {place: statistics.paired(each).p_value for place, each in enumerate(paired) if each}
    adjusted = dict(zip(p_values, statistics.holm(list(p_values.values())), strict=True))
    return [
        _comparison(baseline, run, paired[place], p_values.get(place), adjusted.get(place))
        for place, run in enumerate(others)
    ]


def shared(runs: Sequence[EvaluationRun]) -> list[tuple[Graded, ...]]:
    """For each task that every run scored with the same `task_hash`, its results in each run."""
    scored = [run.scored for run in runs]
    common = (
        tuple(each[name] for each in scored) for name in scored[0] if all(name in each for each in scored)
    )
    return [per_run for per_run in common if not _changed(*per_run)]


def _changed(*per_run: Graded) -> bool:
    return len({task.task_hash for task in per_run} - {None}) > 1


def _comparison(
    a: EvaluationRun,
    b: EvaluationRun,
    differences: Sequence[Fraction],
    p_value: float | None,
    adjusted: float | None,
) -> Comparison:
    gap = statistics.paired(differences).estimate(adjusted) if differences else None
    winner = None
    if gap is None or adjusted is None:
        answer = f"{b.name} and {a.name} cannot be compared: they have no scored task in common, unchanged."
    else:
        figures = (
            f"{formatting.difference(gap, adjusted)} on {formatting.counted(len(differences), 'shared task')}"
        )
        if adjusted < SIGNIFICANCE:
            ahead = b if gap.value > 0 else a
            winner, concern = ahead.name, concerns(ahead)
            but = f", but {winner} {concern}" if concern else ""
            answer = f"{b.name} is {'better' if gap.value > 0 else 'worse'} than {a.name}: {figures}{but}."
        else:
            unknown = f"These tasks do not show whether {b.name} is better than {a.name}"
            answer = f"{unknown}. No difference was detected: {figures}."
    return Comparison(
        baseline=a.name,
        run=b.name,
        tasks=len(differences),
        better=sum(each > 0 for each in differences),
        worse=sum(each < 0 for each in differences),
        same=differences.count(Fraction()),
        difference=gap,
        p_value=p_value,
        adjusted_p_value=adjusted,
        winner=winner,
        answer=answer,
        warnings=(*_condition_warnings(a, b), *_task_warnings(a, b)),
    )


def _condition_warnings(a: EvaluationRun, b: EvaluationRun) -> Iterator[str]:
    one, other = a.conditions, b.conditions
    if one is None or other is None:
        lacking = b.name if one else a.name
        yield f"{lacking} has no readable {RUN_FILE}, so version, runtime and limits were not compared"
        return
    named = {"pin": "versions", "runtime": "runtimes", "base_image": "base images", "fixmine": "graders"}
    for key, what in named.items():
        first, second = getattr(one, key), getattr(other, key)
        if first and second and first != second:
            yield f"the {what} differ: {first} for {a.name}, {second} for {b.name}"
    yield from _budget_warnings(a.name, one.budget, b.name, other.budget)
    # Other runners do not record the tasks' limits.
    recorded = (*one.limits, *other.limits) if one.limits and other.limits else ()
    for key in sorted({key for limits in recorded for key in limits}):
        first, second = (sorted({limits.get(key, 0) for limits in each.limits}) for each in (one, other))
        if first != second:
            first, second = (" and ".join(map(str, values)) or "none" for values in (first, second))
            yield f"the limits differ: {key} is {first} for {a.name}, {second} for {b.name}"
    keys = sorted((one.enforced.keys() | other.enforced.keys()) - {"base_image"})
    unlike = [key for key in keys if one.enforced.get(key) != other.enforced.get(key)]
    if unlike and one.runtime == other.runtime:
        yield f"the limits were enforced in different ways: {', '.join(unlike)}"


def _budget_warnings(a: str, one: Budget | None, b: str, other: Budget | None) -> Iterator[str]:
    if one is None or other is None:
        if one != other:
            yield f"only {b if one is None else a} has a recorded budget, so budgets were not compared"
        return
    # The attempts that were really made are compared with the tasks.
    for key in sorted((one.keys() | other.keys()) - {"attempts"}):
        if one.get(key) != other.get(key):
            first, second = (
                "unlimited" if each.get(key) is None else f"{each[key]:.10g}" for each in (one, other)
            )
            yield f"the budgets differ: {key} is {first} for {a}, {second} for {b}"


def _task_warnings(a: EvaluationRun, b: EvaluationRun) -> Iterator[str]:
    both = [(task, b.tasks[name]) for name, task in a.tasks.items() if name in b.tasks]
    same = [pair for pair in both if not _changed(*pair)]
    left_out = {
        f"that only {a.name} was given": len(a.tasks) - len(both),
        f"that only {b.name} was given": len(b.tasks) - len(both),
        "whose task_hash differs": len(both) - len(same),
    }
    if listed := [f"{formatting.counted(count, 'task')} {why}" for why, count in left_out.items() if count]:
        yield f"the tasks differ; left out: {', '.join(listed)}"
    if count := sum(not (one.counted and other.counted) for one, other in same):
        yield f"{formatting.counted(count, 'task')} left out for `infra` in either run; run or grade again to fill in"
    if count := sum(one.missing != other.missing for one, other in same):
        yield f"{formatting.counted(count, 'task')} had a prediction in one run only, and `missing` is unresolved"
    if count := sum(None in (one.task_hash, other.task_hash) for one, other in same):
        yield f"{formatting.counted(count, 'task')} paired by id alone, for want of a task_hash"
    first, second = (max(len(task.attempts) for task in run.tasks.values()) for run in (a, b))
    if first != second:
        yield f"the attempts at a task differ: up to {first} for {a.name}, {second} for {b.name}"
