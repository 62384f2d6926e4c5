"""Choose among agents by a card's rule, or say why the results do not allow it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Literal

from fixmine._text.phrases import some
from fixmine.evaluation._decision import evidence
from fixmine.evaluation._decision.card import Choose
from fixmine.evaluation._decision.evidence import ONE_SIDED, Clusters, by_cluster
from fixmine.evaluation._decision.floors import Entrant
from fixmine.evaluation._scoring.comparison import shared
from fixmine.evaluation._scoring.statistics import SIGNIFICANCE

Outcome = Literal["chosen", "undecided", "all-out"]


@dataclass(frozen=True)
class Choice:
    """`why` ends a sentence. `passed_over` says, for each other agent that meets the floors, why it is not chosen."""

    outcome: Outcome
    why: str
    name: str | None = None
    passed_over: dict[str, str] = field(default_factory=dict)
    # Whether it is undecided for want of something other than tasks, such as reviews or costs.
    lacks: bool = False
    # Whether it is undecided only between agents that meet the card at about the same cost.
    is_tie: bool = False


class Contest:
    """Agents, compared in pairs on the tasks that both were scored on."""

    def __init__(self, entrants: Sequence[Entrant], rule: Choose, clusters: Clusters) -> None:
        self._entrants, self._rule, self._clusters = entrants, rule, clusters
        self._gaps: dict[tuple[str, str], tuple[list[Fraction], list[float]]] = {}

    def choose(self, more: int = 0) -> Choice:
        """With `more`, the choice that is likely after that many more tasks."""
        standings = {each: each.standing(more) for each in self._entrants}
        if set(standings.values()) == {"out"}:
            return Choice("all-out", "every agent misses a floor")
        # One that may yet reach the floors could be the best, so the others must measure up to it.
        contenders = [each for each, standing in standings.items() if standing in ("passes", "open")]
        passing = [each for each in contenders if standings[each] == "passes"]
        if not passing:
            lacks = all(each.is_unmeasured for each in contenders)
            return Choice("undecided", "no agent is shown to meet every floor", lacks=lacks)
        behind = {each.name: why for each in passing if (why := self._behind(each, contenders, more))}
        eligible = [each for each in passing if each.name not in behind]
        if not eligible:
            leader = ranked(passing)[0]
            others = {name: why for name, why in behind.items() if name != leader.name}
            why = f"{leader.name} meets the floors, but {behind[leader.name]}"
            return Choice("undecided", why, None, others, self._lacks(leader, contenders))
        if self._rule.by == "cost":
            choice = self._cheapest(eligible, more)
        else:
            choice = self._best(eligible, contenders if self._rule.by else passing, more)
        return replace(choice, passed_over=behind | choice.passed_over)

    def more_tasks(self, now: Choice) -> int | None:
        """About how many more tasks would settle what is undecided, or lead to another choice."""

        def differs(more: int) -> bool:
            then = self.choose(more)
            if then.outcome == "undecided":
                return then.is_tie and not now.is_tie
            return (then.outcome, then.name) != (now.outcome, now.name)

        return None if now.outcome == "all-out" else evidence.tasks_needed(differs)

    def gaps(self, one: Entrant, other: Entrant) -> tuple[list[Fraction], list[float]]:
        """For each cluster that both have: how much more the first resolves, and how much less it costs."""
        if (one.name, other.name) not in self._gaps:
            scores = {a.instance_id: a.score - b.score for a, b in shared([one.run, other.run])}
            # Rounded, since a mean of equal costs can be off in its last digit.
            savings = {
                name: round(other.costs[name] - one.costs[name], 9)
                for name in scores
                if name in one.costs and name in other.costs
            }
            self._gaps[one.name, other.name] = (
                by_cluster(scores, self._clusters),
                by_cluster(savings, self._clusters),
            )
        return self._gaps[one.name, other.name]

    def _behind(self, one: Entrant, rivals: Sequence[Entrant], more: int) -> str | None:
        """Why it is not shown to be within the card's points of whichever rival is really the best."""
        if (points := self._rule.within_points) is None:
            return None
        # Any agent but the best could get through by luck, so they share the chance of error.
        level = min(ONE_SIDED, SIGNIFICANCE / max(1, len(rivals) - 1))
        within = f"{points:g} point{'' if points == 1 else 's'}"
        for rival in ranked(rivals):
            if rival is one or evidence.shown_above(self.gaps(one, rival)[0], -points / 100, level, more):
                continue
            if not self.gaps(one, rival)[0]:
                return _nothing_shared(rival)
            if evidence.shown_above(self.gaps(rival, one)[0], points / 100, ONE_SIDED, more):
                return f"is shown to be more than {within} behind {rival.name}"
            return f"is not shown to be within {within} of {rival.name}"
        return None

    def _best(self, eligible: Sequence[Entrant], rivals: Sequence[Entrant], more: int) -> Choice:
        def level_with(one: Entrant) -> Entrant | None:
            others = (rival for rival in ranked(rivals) if rival is not one)
            return next((rival for rival in others if not self._better(one, rival, ONE_SIDED, more)), None)

        in_order = ranked(eligible)
        if winner := next((each for each in in_order if not level_with(each)), None):
            why = (
                "of the agents that meet the floors, it resolves the most"
                if len(rivals) > 1
                else self._alone()
            )
            rest = {
                each.name: f"resolves fewer tasks than {winner.name}"
                for each in in_order
                if each is not winner
            }
            return Choice("chosen", why, winner.name, rest)
        leader, rival = in_order[0], level_with(in_order[0])
        assert rival
        if not self.gaps(leader, rival)[0]:
            return _apart(leader, rival)
        if rival in eligible:
            both = f"{leader.name} and {rival.name} both meet the card"
            return Choice("undecided", f"{both}, and neither is shown to resolve more")
        return Choice(
            "undecided",
            f"{leader.name} meets the floors, but is not shown to resolve more than {rival.name}",
            lacks=rival.is_unmeasured,
        )

    def _cheapest(self, eligible: Sequence[Entrant], more: int) -> Choice:
        if len(eligible) == 1:
            return Choice("chosen", self._alone(), eligible[0].name)
        if unknown := [each.name for each in eligible if not each.costs]:
            why = f"the card chooses by cost, which is not known for {some(unknown, 5)}"
            return Choice("undecided", why, lacks=True)
        # Either of two tests can part a pair, so each gets half of the chance of error.
        level = ONE_SIDED / 2

        def cheaper(one: Entrant, other: Entrant) -> bool:
            return evidence.shown_positive(self.gaps(one, other)[1], level, more)

        def beats(one: Entrant, other: Entrant) -> bool:
            return cheaper(one, other) or (not cheaper(other, one) and self._better(one, other, level, more))

        in_order = sorted(eligible, key=lambda each: (sum(each.costs.values()) / len(each.costs), each.name))
        for one in in_order:
            others = [each for each in in_order if each is not one]
            if all(beats(one, other) for other in others):
                rest = {
                    other.name: f"costs more than {one.name}"
                    if cheaper(one, other)
                    else f"is not shown to cost less than {one.name}, and resolves fewer tasks"
                    for other in others
                }
                if all(cheaper(one, other) for other in others):
                    return Choice("chosen", "it is the cheapest agent that meets the card", one.name, rest)
                why = "it meets the card, and resolves more than any agent of about its cost"
                return Choice("chosen", why, one.name, rest)
        leader = in_order[0]
        rival = next(each for each in in_order[1:] if not beats(leader, each))
        if not self.gaps(leader, rival)[0]:
            return _apart(leader, rival)
        both = f"{leader.name} and {rival.name} both meet the card"
        return Choice("undecided", f"{both}, and neither is shown to be the cheapest", is_tie=True)

    def _better(self, one: Entrant, other: Entrant, level: float, more: int) -> bool:
        return evidence.shown_above(self.gaps(one, other)[0], 0, level, more)

    def _lacks(self, leader: Entrant, contenders: Sequence[Entrant]) -> bool:
        rivals = (each for each in contenders if each is not leader)
        return any(each.is_unmeasured or not self.gaps(leader, each)[0] for each in rivals)

    def _alone(self) -> str:
        if len(self._entrants) == 1:
            return "it meets the card, and there is no other agent to compare it with"
        return "it is the only agent that is shown to meet the card"


def ranked(entrants: Sequence[Entrant]) -> list[Entrant]:
    """The highest resolved rate first."""
    return sorted(entrants, key=lambda each: (-each.rate.value if each.rate else 1, each.name))


def _nothing_shared(rival: Entrant) -> str:
    return f"has no task in common with {rival.name}; run them on the same tasks"


def _apart(leader: Entrant, rival: Entrant) -> Choice:
    return Choice("undecided", f"{leader.name} meets the floors, but {_nothing_shared(rival)}", lacks=True)
