"""Hold results to a card's budget, wherever they were made."""

from collections.abc import Iterator
from dataclasses import replace

from fixmine._text.phrases import counted
from fixmine.evaluation._decision.card import CardBudget
from fixmine.evaluation._scoring.results import STOPPED, Attempt, EvaluationRun, Status, final_verdict

# Each limit on an attempt: the field of `Attempt` that it bounds, the word for that, and the status of one over it.
_LIMITS: dict[str, tuple[str, str, Status]] = {
    "seconds": ("seconds", "time", "timeout"),
    "max_cost_usd": ("cost_usd", "cost", "over-budget"),
}


def made(run: EvaluationRun) -> list[Attempt]:
    """The attempts that say how the agent works: all but `infra` and `missing`."""
    attempts = (each for task in run.tasks.values() for each in task.attempts)
    return [each for each in attempts if each.verdict not in ("infra", "missing")]


def hold_to(budget: CardBudget, run: EvaluationRun) -> EvaluationRun:
    """The run, had each attempt that states a time or a cost over the budget been stopped."""

    def held(attempt: Attempt) -> Attempt:
        status = _overrun(budget, attempt)
        if status is None or attempt.verdict in ("infra", "missing") or attempt.status in STOPPED:
            return attempt
        return replace(attempt, status=status, verdict=final_verdict(attempt.verdict, status))

    tasks = {
        name: replace(task, attempts=tuple(map(held, task.attempts))) for name, task in run.tasks.items()
    }
    return replace(run, tasks=tasks)


def unchecked_limits(budget: CardBudget, run: EvaluationRun) -> Iterator[str]:
    """A sentence for each limit that some attempts cannot be held to."""
    attempts = made(run)
    for key, (field, word, _) in _LIMITS.items():
        unknown = sum(getattr(each, field) is None for each in attempts)
        if unknown and getattr(budget, key) is not None:
            yield (
                f"budget.{key}: not checked for {unknown:,} of {counted(len(attempts), 'attempt')}, "
                f"which state no {word}"
            )


def other_budget(budget: CardBudget, run: EvaluationRun) -> Iterator[str]:
    """How the budget that a run had differs from the card's."""
    recorded = run.conditions.budget if run.conditions else None
    for key in _LIMITS if recorded is not None else ():
        limit, own = getattr(budget, key), (recorded or {}).get(key)
        if limit not in (None, own):
            had = "unlimited" if own is None else f"{own:.10g}"
            yield f"run under another budget: {key} was {had}, and the card has {limit:.10g}"
    most = max((len(task.attempts) for task in run.tasks.values()), default=0)
    if budget.attempts not in (None, most):
        yield (
            f"run under another budget: up to {counted(most, 'attempt')} at a task, and the card has "
            f"attempts = {budget.attempts}; all of them count"
        )


def passed_late(budget: CardBudget, run: EvaluationRun) -> int:
    """How many resolved attempts fail when they are held to the budget."""
    return sum(each.verdict == "resolved" and bool(_overrun(budget, each)) for each in made(run))


def _overrun(budget: CardBudget, attempt: Attempt) -> Status | None:
    for key, (field, _, status) in _LIMITS.items():
        limit, spent = getattr(budget, key), getattr(attempt, field)
        if None not in (limit, spent) and spent > limit:
            return status
    return None
