"""Measure how often `decide` errs, on simulated agents whose true rates are known."""

import math
import random
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from statistics import NormalDist, median

import click

from fixmine.evaluation._decision.card import Card, Choose, Floors
from fixmine.evaluation._decision.choice import Contest
from fixmine.evaluation._decision.floors import Entrant
from fixmine.evaluation._scoring.results import Attempt, EvaluationRun, Graded
from fixmine.evaluation._scoring.statistics import wilson

_NORMAL = NormalDist()
# Larger estimates are counted, and not tried.
_MOST_TRIED = 600


@dataclass(frozen=True)
class Design:
    """How tasks and attempts depend on each other.

    An attempt resolves its task if a normal variable is under a threshold. `shared` is the part of its variance that
    all attempts at a cluster's tasks have in common, and half of that is common to all agents.
    """

    attempts: int = 1
    # The sizes of clusters, taken in turn.
    sizes: tuple[int, ...] = (1,)
    shared: float = 0.8
    # What each repository adds to an agent's rate. Each agent is strong in other ones.
    repositories: tuple[float, ...] = (0,)
    knows_clusters: bool = True
    # Whether the claim is wrongly taken to be about all repositories, of which these are a random few.
    generalizes: bool = False


@dataclass(frozen=True)
class Question:
    """A card, and each agent's true rate and typical cost."""

    card: Card
    agents: Mapping[str, tuple[float, float]]


_NEAR_DUPLICATES = Design(sizes=(1, 1, 2, 6), shared=0.95)
_REPOSITORIES = Design(repositories=(-0.3, -0.1, 0.1, 0.3))
DESIGNS = {
    "independent tasks": Design(),
    "3 attempts at each": Design(attempts=3),
    "near-duplicates": _NEAR_DUPLICATES,
    "4 unlike repositories": _REPOSITORIES,
    "all three": replace(_NEAR_DUPLICATES, attempts=3, repositories=_REPOSITORIES.repositories),
}
UNCOVERED = {
    "near-duplicates, clusters unknown": replace(_NEAR_DUPLICATES, knows_clusters=False),
    "a claim about other repositories": replace(_REPOSITORIES, generalizes=True),
}
_FLOOR = Card(claim="It resolves half", floors=Floors(resolved=0.5))
_CHEAPEST = Card(claim="It is cheap", choose=Choose(by="cost"))
_WITHIN = Card(claim="It is cheap and good", choose=Choose(by="cost", within_points=5))
_BEST = Card(claim="It is the best", choose=Choose(by="resolved"))
# Each is at the edge of being wrong, where an error is likeliest. The error is to choose any agent but `best`.
ERRORS = {
    "passes a floor": Question(_FLOOR, {"a": (0.4999, 1)}),
    "too far behind": Question(_WITHIN, {"best": (0.6, 9), "a": (0.5499, 1), "b": (0.5499, 3)}),
    "better of equals": Question(_BEST, {"a": (0.6, 1), "b": (0.6, 1)}),
    "cheaper of equals": Question(_CHEAPEST, {"a": (0.6, 1), "b": (0.6, 1)}),
}
CLEAR = Question(_FLOOR, {"a": (0.7, 1)})
CLOSE = {
    "62% against a floor of 50%": Question(_FLOOR, {"a": (0.62, 1)}),
    "65% against 50%, by resolved": Question(_BEST, {"a": (0.65, 1), "b": (0.5, 1)}),
    "65% and 60%, the first cheaper, within 5 points": Question(_WITHIN, {"a": (0.65, 1), "b": (0.6, 3)}),
}


class Trial:
    """One simulated evaluation, to which tasks can be added."""

    def __init__(self, question: Question, design: Design, chance: random.Random) -> None:
        self._question, self._design, self._chance = question, design, chance
        self._tasks: dict[str, dict[str, Graded]] = {name: {} for name in question.agents}
        self._clusters: dict[str, str] = {}
        self._made = 0
        shifts = design.repositories
        self._shifts = {
            name: chance.choices(shifts, k=len(shifts))
            if design.generalizes
            else shifts[place:] + shifts[:place]
            for place, name in enumerate(question.agents)
        }

    def add(self, tasks: int) -> "Trial":
        design, chance, total = self._design, self._chance, len(self._clusters) + tasks
        while (left := total - len(self._clusters)) > 0:
            size = min(left, design.sizes[self._made % len(design.sizes)])
            names = [f"{self._made}-{number}" for number in range(size)]
            self._clusters |= dict.fromkeys(names, names[0])
            self._made += 1
            repo, common = chance.randrange(len(design.repositories)), chance.gauss()
            for agent, (rate, cost) in self._question.agents.items():
                hardness = math.sqrt(design.shared / 2) * (common + chance.gauss())
                threshold = _NORMAL.inv_cdf(min(0.999, rate + self._shifts[agent][repo]))
                for name in names:
                    attempts = (self._attempt(hardness, threshold, cost) for _ in range(design.attempts))
                    self._tasks[agent][name] = Graded(name, attempts=tuple(attempts))
        return self

    def _attempt(self, hardness: float, threshold: float, cost: float) -> Attempt:
        drawn = hardness + math.sqrt(1 - self._design.shared) * self._chance.gauss()
        return Attempt("resolved" if drawn < threshold else "failed", cost_usd=cost * math.exp(drawn))

    def contest(self) -> Contest:
        card, clusters = self._question.card, self._clusters if self._design.knows_clusters else {}
        runs = (EvaluationRun(name, name, dict(tasks)) for name, tasks in self._tasks.items())
        return Contest([Entrant(run, card.floors, clusters) for run in runs], card.choose, clusters)


def chosen(question: Question, design: Design, tasks: int, trials: int, seed: int = 0) -> float:
    """The share of trials in which an agent other than `best` is chosen."""
    chance = random.Random(seed)
    names = (Trial(question, design, chance).add(tasks).contest().choose().name for _ in range(trials))
    return sum(name not in (None, "best") for name in names) / trials


def follow_advice(
    question: Question, tasks: int, trials: int, seed: int = 0
) -> tuple[Counter[str], list[int]]:
    """Where it is undecided, add the tasks that it asks for and decide again. Gives counts, and the estimates."""
    chance, counts, estimates = random.Random(seed), Counter[str](), []
    for _ in range(trials):
        trial = Trial(question, Design(), chance).add(tasks)
        contest = trial.contest()
        choice = contest.choose()
        if choice.outcome == "undecided":
            counts["undecided"] += 1
            if (more := contest.more_tasks(choice)) and more <= _MOST_TRIED:
                estimates.append(more)
                choice = trial.add(more).contest().choose()
                counts["settled"] += choice.outcome != "undecided"
        counts["chosen"] += choice.name is not None
    return counts, estimates


def worst_floor_error(sizes: range) -> float:
    """The exact chance of passing a floor from just below it, at worst, for these sizes and floors of 20% to 90%."""

    def errors() -> Iterator[float]:
        for tasks in sizes:
            lows = [wilson(count, tasks).low for count in range(tasks + 1)]
            for floor in (step / 20 for step in range(4, 19)):
                passing = range(bisect_left(lows, floor), tasks + 1)
                yield sum(math.comb(tasks, k) * floor**k * (1 - floor) ** (tasks - k) for k in passing)

    return max(errors())


@click.command(context_settings={"show_default": True})
@click.option("--tasks", type=click.IntRange(2), default=100)
@click.option("--trials", type=click.IntRange(4), default=1000)
@click.option("--seed", type=int, default=0)
def main(tasks: int, trials: int, seed: int) -> None:
    """Print the error rates of decisions, and how good the estimate of more tasks is, as Markdown tables."""
    _row("tasks", *ERRORS, "70% passes 50%")
    for name, design in (DESIGNS | UNCOVERED).items():
        shares = (chosen(question, design, tasks, trials, seed) for question in (*ERRORS.values(), CLEAR))
        _row(name, *(f"{share:.1%}" for share in shares))
    for sizes in (range(5, 20), range(20, 101)):
        click.echo(
            f"\nWorst exact chance of passing a floor, {sizes[0]} to {sizes[-1]} tasks: {worst_floor_error(sizes):.1%}"
        )
    click.echo()
    _row(
        f"from {tasks // 2} tasks", "undecided", f"asked for at most {_MOST_TRIED}", "median", "then settled"
    )
    for name, question in CLOSE.items():
        counts, estimates = follow_advice(question, tasks // 2, trials // 4, seed)
        settled = f"{counts['settled'] / len(estimates):.0%}" if estimates else "-"
        _row(name, counts["undecided"], len(estimates), round(median(estimates or [0])), settled)
    for name in ("passes a floor", "better of equals"):
        counts, _ = follow_advice(ERRORS[name], tasks // 2, trials // 2, seed)
        click.echo(f"\nWith a second look, {name}: {counts['chosen'] / (trials // 2):.1%}")


def _row(*cells: object) -> None:
    click.echo(f"| {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main()
