"""Hold one agent's results to a card's floors."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from statistics import fmean
from typing import Literal

from fixmine._text.phrases import counted
from fixmine.evaluation._decision import evidence
from fixmine.evaluation._decision.budget import made
from fixmine.evaluation._decision.card import Floors
from fixmine.evaluation._decision.evidence import Clusters, by_cluster
from fixmine.evaluation._runners.swebench import NO_LOGS
from fixmine.evaluation._scoring import formatting as say
from fixmine.evaluation._scoring.acceptance import acceptance
from fixmine.evaluation._scoring.results import STOPPED, EvaluationRun
from fixmine.evaluation._scoring.statistics import Estimate, percentile

CheckResult = Literal["met", "missed", "not-shown", "not-measured"]
# `open` is neither shown to meet the floors nor to miss one. `invalid` has lost too many tasks to be judged.
Standing = Literal["passes", "out", "open", "invalid"]
# Of the tasks, to `infra` or for want of a prediction. Those that are lost may be the hard ones.
MOST_LOST = Fraction(1, 5)
# Of the attempts. With more that state no cost, the agent's is not known.
_MOST_UNPRICED = Fraction(1, 10)
_UNMEASURED = "there is no valid attempt"


@dataclass(frozen=True)
class Check:
    """One floor, for one agent. `value` is its figure, if it has one."""

    floor: str
    result: CheckResult
    value: float | None
    reason: str


class Entrant:
    """An agent's run, and how it stands against the floors."""

    def __init__(self, run: EvaluationRun, floors: Floors, clusters: Clusters) -> None:
        self.run, self.name, self._floors, self._clusters = run, run.name, floors, clusters
        self.scores = by_cluster({name: task.score for name, task in run.scored.items()}, clusters)
        self._verdicts = Counter(each.verdict for task in run.tasks.values() for each in task.attempts)

    @cached_property
    def rate(self) -> Estimate | None:
        return evidence.rate(self.scores) if self.scores else None

    @cached_property
    def costs(self) -> dict[str, float]:
        """The mean cost of an attempt at each task. Empty if too few attempts state theirs."""
        attempts = made(self.run)
        if sum(each.cost_usd is None for each in attempts) > _MOST_UNPRICED * len(attempts):
            return {}
        stated = {
            name: [
                each.cost_usd
                for each in task.attempts
                if each.verdict != "infra" and each.cost_usd is not None
            ]
            for name, task in self.run.tasks.items()
        }
        return {name: fmean(costs) for name, costs in stated.items() if costs}

    @cached_property
    def lost(self) -> str | None:
        """The tasks that say nothing of the agent, in words."""
        tasks = self.run.tasks.values()
        counts = {
            "only `infra`": sum(not task.counted for task in tasks),
            "no prediction": sum(task.missing for task in tasks),
        }
        listed = " and ".join(f"{what} for {count:,}" for what, count in counts.items() if count)
        return f"{listed} of {counted(len(tasks), 'task')}" if listed else None

    @cached_property
    def invalid(self) -> bool:
        """Whether too many tasks are lost. A run that reaches its floor even if they all failed is valid."""
        tasks, floor = self.run.tasks, self._floors.resolved
        if sum(task.missing or not task.counted for task in tasks.values()) <= MOST_LOST * len(tasks):
            return False
        worst = {name: task.score if task.counted else Fraction() for name, task in tasks.items()}
        return not floor or evidence.rate(by_cluster(worst, self._clusters)).low < floor

    @property
    def is_unmeasured(self) -> bool:
        """Whether a floor needs something that more tasks would not bring."""
        return any(check.result == "not-measured" for check in self._observed)

    def standing(self, more: int = 0) -> Standing:
        results = {check.result for check in self._observed}
        if self._floors.resolved is not None:
            results.add(self._reaches(self._floors.resolved, more))
        if "missed" in results:
            return "out"
        return "invalid" if self.invalid else "passes" if results <= {"met"} else "open"

    def checks(self) -> tuple[Check, ...]:
        floor = self._floors.resolved
        return self._observed if floor is None else (self._resolved(floor), *self._observed)

    def _reaches(self, floor: float, more: int = 0) -> CheckResult:
        if self.invalid:
            return "not-measured"
        if evidence.rate(self.scores, more).low >= floor:
            return "met"
        return "missed" if evidence.rate(self._at_best, more).high < floor else "not-shown"

    @cached_property
    def _at_best(self) -> list[Fraction]:
        """The scores, had the attempts that are `uncertain` or `missing` been resolved. They show no failure."""
        scores = {
            name: task.score
            + Fraction(sum(each.verdict in ("uncertain", "missing") for each in task.attempts), task.counted)
            for name, task in self.run.scored.items()
        }
        return by_cluster(scores, self._clusters)

    def _resolved(self, floor: float) -> Check:
        result, wanted = self._reaches(floor), share(floor)
        if self.invalid or not self.rate:
            return Check("resolved", result, None, "not measured, as the run is invalid")
        verb = {"met": "reaches", "missed": "shown to miss"}.get(result, "not shown to reach")
        reason = (
            f"{verb} {wanted}, with {say.percent(self.rate.value)} (95% interval {say.interval(self.rate)})"
        )
        if result != "met" and (stopped := sum(each.status in STOPPED for each in made(self.run))):
            reason += f", after {counted(stopped, 'attempt')} went over the budget"
        if result == "not-shown":
            more = evidence.tasks_needed(lambda more: self._reaches(floor, more) != "not-shown")
            doubts = [
                f"{count:,} `{each}`" for each in ("uncertain", "missing") if (count := self._verdicts[each])
            ]
            reason += f", counting {' and '.join(doubts)} as unresolved" if doubts else ""
            reason += f"; about {counted(more, 'more task')} would tell" if more else ""
        return Check("resolved", result, self.rate.value, reason)

    @cached_property
    def _observed(self) -> tuple[Check, ...]:
        """The floors that go by what happened in this run, with no interval."""
        return tuple(self._check_observed())

    def _check_observed(self) -> Iterator[Check]:
        floors = self._floors
        if floors.policy_violations is not None:
            yield Check("policy_violations", *self._policy(floors.policy_violations))
        if floors.review_accepted is not None:
            yield Check("review_accepted", *self._reviews(floors.review_accepted))
        if floors.p95_seconds is not None:
            yield Check("p95_seconds", *self._time(floors.p95_seconds))

    def _policy(self, most: int) -> tuple[CheckResult, float | None, str]:
        count, attempts = self._verdicts["policy"], len(made(self.run))
        figure = f"{count:,} in {counted(attempts, 'attempt')}, and the card allows {most:,}"
        if count > most:
            return "missed", count, figure
        if not attempts:
            return "not-measured", None, f"not measured, as {_UNMEASURED}"
        if any(NO_LOGS in note for note in self.run.notes):
            return "not-measured", None, "not measured, as the swebench harness's logs were not found"
        return "met", count, figure

    def _reviews(self, least: float) -> tuple[CheckResult, float | None, str]:
        review, resolved = acceptance(self.run), self._verdicts["resolved"]
        accepted, reviewed = (review.accepted, review.reviewed) if review else (0, 0)
        if not reviewed:
            why = (
                "no resolved patch was reviewed; see `fixmine review`"
                if resolved
                else "no patch was resolved"
            )
            return "not-measured", None, f"not measured, as {why}"
        reason = (
            f"{accepted:,} of {counted(reviewed, 'reviewed patch', 'reviewed patches')} accepted "
            f"({say.percent(accepted / reviewed)}), and the card asks for {share(least)}"
        )
        return "met" if accepted / reviewed >= least else "missed", accepted / reviewed, reason

    def _time(self, most: float) -> tuple[CheckResult, float | None, str]:
        attempts = made(self.run)
        stated = [each.seconds for each in attempts if each.seconds is not None]
        unknown = len(attempts) - len(stated)
        if stated:
            # It counts only if the attempts that state no time could not change it.
            fastest, slowest = (percentile([*stated, *[each] * unknown], 95) for each in (0, 1e12))
            if fastest > most or slowest <= most:
                figure = percentile(stated, 95)
                reason = f"{say.amount(figure)} seconds, and the card allows {most:,.10g}"
                return "missed" if fastest > most else "met", figure, reason
        why = f"{unknown:,} of {counted(len(attempts), 'attempt')} state no time" if attempts else _UNMEASURED
        return "not-measured", None, f"not measured, as {why}"


def share(value: float) -> str:
    """A card's own figure, unrounded."""
    return f"{value * 100:.6g}%"
