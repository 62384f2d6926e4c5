"""Choose which indivisible groups of tasks to hold out, so that every stratum is near the target share."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

StratumKey = tuple[str, str]
Shape = Mapping[StratumKey, int]

# Whole numbers keep the choice the same on every machine.
_TASK = 1_000_000


class _Balance:
    """How far each stratum, and the whole, is above its target, in millionths of a task."""

    def __init__(self, groups: Sequence[Shape]) -> None:
        self.strata: Counter[StratumKey] = Counter()
        self.overall = 0
        self.slack: Counter[StratumKey] = Counter()
        for group in groups:
            for key in group:
                self.slack[key] = max(self.slack[key], sum(group.values()) * _TASK - 1)
        self.overall_slack = max(self.slack.values(), default=0)

    def move(self, shape: Shape, weight: int) -> None:
        for key, tasks in shape.items():
            self.strata[key] += tasks * weight
            self.overall += tasks * weight

    def cost(self, shape: Shape, weight: int) -> tuple[int, int, int]:
        """How much a move adds to the strata's error beyond one group, the total's, and the squared errors."""
        excess = squares = 0
        for key, tasks in shape.items():
            before, after = self.strata[key], self.strata[key] + tasks * weight
            excess += max(abs(after), self.slack[key]) - max(abs(before), self.slack[key])
            squares += after**2 - before**2
        before, after = self.overall, self.overall + sum(shape.values()) * weight
        overall = max(abs(after), self.overall_slack) - max(abs(before), self.overall_slack)
        return excess, overall, squares + after**2 - before**2

    def is_off_target(self, keys: Iterable[StratumKey]) -> bool:
        return abs(self.overall) > self.overall_slack or any(
            abs(self.strata[k]) > self.slack[k] for k in keys
        )


def hold_out(groups: Sequence[Shape], share: float, working: Shape, holdout: Shape) -> list[bool]:
    """For each group, whether it is held out, given the tasks that each split has already.

    Groups are assigned in the order given, so the caller's shuffle decides among equal choices.
    """
    target = round(share * _TASK)
    balance = _Balance(groups)
    balance.move(working, -target)
    balance.move(holdout, _TASK - target)
    held = []
    for group in groups:
        held.append(balance.cost(group, _TASK - target) < balance.cost(group, -target))
        balance.move(group, held[-1] * _TASK - target)
    while _improve(balance, groups, held, 1) or _improve(balance, groups, held, 2):
        pass
    return held


def _improve(balance: _Balance, groups: Sequence[Shape], held: list[bool], at_once: int) -> bool:
    """Move groups across, this many of one repository at a time, wherever that lowers the cost."""
    # Groups of one shape on one side are interchangeable, so trying one of them is enough.
    samples: dict[str, dict[object, int]] = defaultdict(dict)
    for index, group in enumerate(groups):
        samples[min(group)[0]][frozenset(group.items()), held[index]] = index
    improved = False
    for sample in samples.values():
        if at_once > 1 and not balance.is_off_target(
            key for index in sample.values() for key in groups[index]
        ):
            continue
        for chosen in itertools.combinations(sample.values(), at_once):
            change: Counter[StratumKey] = Counter()
            for index in chosen:
                (change.subtract if held[index] else change.update)(groups[index])
            if balance.cost(change, _TASK) < (0, 0, 0):
                balance.move(change, _TASK)
                improved = True
                for index in chosen:
                    held[index] = not held[index]
    return improved
