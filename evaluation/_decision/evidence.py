"""The statistics of a decision. Each cluster of related tasks counts once, as the mean of its tasks.

With `more`, a function says what it would show after that many more tasks, four times in five, if they go as
these did.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import cache
from statistics import NormalDist, fmean
from statistics import mean as exact_mean
from typing import TypeVar

from fixmine.evaluation._scoring.statistics import SIGNIFICANCE, Estimate, paired, wilson

# The cluster of each task that is related to another.
Clusters = Mapping[str, str]
# The chance of error in one direction that a 95% interval has.
ONE_SIDED = SIGNIFICANCE / 2
MOST_MORE_TASKS = 10_000
_ROUND_NUMBERS = (
    *range(1, 10),
    *(step * scale for scale in (1, 10, 100) for step in (10, 12, 15, 20, 25, 30, 40, 50, 60, 80)),
    MOST_MORE_TASKS,
)
_FOUR_IN_FIVE = NormalDist().inv_cdf(0.8)
_Value = TypeVar("_Value", Fraction, float)


def by_cluster(values: Mapping[str, _Value], clusters: Clusters) -> list[_Value]:
    """One value for each cluster, given one for each task."""
    grouped: dict[str, list[_Value]] = defaultdict(list)
    for task, value in values.items():
        grouped[clusters.get(task, task)].append(value)
    return [exact_mean(each) if len(each) > 1 else each[0] for each in grouped.values()]


def rate(scores: Sequence[Fraction], more: int = 0) -> Estimate:
    """The mean score, with the interval that `score` gives."""
    if not more:
        return wilson(sum(scores, Fraction()), len(scores))
    mean, slack, total = fmean(scores), _slack(scores, more), len(scores) + more
    worst, best = (Fraction(min(max(share, 0), 1)) * total for share in (mean - slack, mean + slack))
    return Estimate(mean, wilson(worst, total).low, wilson(best, total).high)


def shown_above(differences: Sequence[Fraction], limit: float, level: float, more: int = 0) -> bool:
    """Whether the true difference in score is over this limit, by the test that `score` uses."""
    if not differences:
        return False
    limit += _slack(differences, more)
    if fmean(differences) <= limit:
        return False
    ordered, total = sorted(differences), len(differences) + more
    stretched = [ordered[(2 * place + 1) * len(ordered) // (2 * total)] for place in range(total)]
    return paired(stretched).at_most(limit) < level


def shown_positive(amounts: Sequence[float], level: float, more: int = 0) -> bool:
    """Whether the true mean is over zero, by Student's test."""
    if len(amounts) < 2:
        return False
    return fmean(amounts) - _slack(amounts, more) > _reach(amounts, level, len(amounts) + more)


def mean_amount(amounts: Sequence[float]) -> Estimate:
    """The mean of amounts that cannot be negative, with Student's interval. One amount is its own interval."""
    mean = fmean(amounts)
    reach = _reach(amounts, ONE_SIDED, len(amounts)) if len(amounts) > 1 else 0
    return Estimate(mean, max(0, mean - reach), mean + reach)


def tasks_needed(is_settled: Callable[[int], bool]) -> int | None:
    """The least round number of further tasks that would settle a question. None if it is too many to say."""
    place = bisect_left(_ROUND_NUMBERS, True, key=is_settled)
    return _ROUND_NUMBERS[place] if place < len(_ROUND_NUMBERS) else None


def _slack(values: Sequence[Fraction | float], more: int) -> float:
    """How far the further tasks could move the mean the wrong way."""
    return _FOUR_IN_FIVE * _deviation(values) * math.sqrt(more) / (len(values) + more) if more else 0


def _reach(amounts: Sequence[float], level: float, count: int) -> float:
    return _student(count - 1, level) * _deviation(amounts) / math.sqrt(count)


def _deviation(values: Sequence[Fraction | float]) -> float:
    numbers = list(map(float, values))
    mean = fmean(numbers)
    return math.sqrt(math.fsum((each - mean) ** 2 for each in numbers) / max(1, len(numbers) - 1))


@cache
def _student(degrees: int, level: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees, 1 - level))
