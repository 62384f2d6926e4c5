"""Intervals and tests. A task is the unit: its score is the share of its attempts that were resolved."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

CONFIDENCE = 0.95
SIGNIFICANCE = 0.05
# The most sums that the paired test tells apart, which bounds its time and memory.
_SUMS = 200_000


@dataclass(frozen=True)
class Estimate:
    """A rate, or a difference of rates, with its interval."""

    value: float
    low: float
    high: float


@cache
def wilson(resolved: Fraction | int, tasks: int) -> Estimate:
    """A rate with Wilson's score interval."""
    from scipy.stats import binomtest

    rate = float(resolved / tasks)
    if resolved == int(resolved):
        low, high = binomtest(int(resolved), tasks).proportion_ci(CONFIDENCE, "wilson")
        return Estimate(rate, float(low), float(high))
    # SciPy takes whole counts only. Shares vary less than passes and failures do, so this errs wide.
    extra = _z() ** 2
    centre = (float(resolved) + extra / 2) / (tasks + extra)
    reach = _z() * math.sqrt(tasks * rate * (1 - rate) + extra / 4) / (tasks + extra)
    return Estimate(rate, centre - reach, centre + reach)


def pass_at(k: int, attempts: int, resolved: int) -> float:
    """The chance that at least one of k attempts resolves the task, without bias (Chen et al., 2021)."""
    return 1 - pass_all(k, attempts, attempts - resolved)


def pass_all(k: int, attempts: int, resolved: int) -> float:
    """pass^k: the chance that all of k attempts do."""
    return math.comb(resolved, k) / math.comb(attempts, k)


def unpaired_difference(one: Estimate, other: Estimate) -> Estimate:
    """The first rate less the second, on different tasks, from their Wilson intervals (Newcombe, 1998)."""
    gap = one.value - other.value
    below = math.hypot(one.value - one.low, other.high - other.value)
    above = math.hypot(one.high - one.value, other.value - other.low)
    return Estimate(gap, gap - below, gap + above)


def unpaired_test(*groups: tuple[float, int]) -> float:
    """Fisher's exact test on two groups of (resolved, tasks), to the nearest whole task. Two-sided."""
    from scipy.stats import fisher_exact

    return float(fisher_exact([[round(some), tasks - round(some)] for some, tasks in groups]).pvalue)


def paired_difference(differences: Sequence[Fraction]) -> Estimate:
    """The mean of the tasks' differences, with Bonett and Price's (2012) interval.

    That adds one task won by each side, so it does not shrink to a point when the runs never disagree.
    """
    total, padded = float(sum(differences)), len(differences) + 2
    centre = total / padded
    variance = (sum(float(each) ** 2 for each in differences) + 2) / padded - centre**2
    reach = _z() * math.sqrt(variance / padded)
    return Estimate(total / len(differences), max(-1.0, centre - reach), min(1.0, centre + reach))


def paired_test(differences: Sequence[Fraction]) -> float:
    """The exact two-sided chance of so large a total, if each difference were as likely to have the other sign.

    With one attempt at each task, this is McNemar's exact test.
    """
    from scipy.stats import binomtest

    differing = [each for each in differences if each]
    if not differing:
        return 1.0
    if len(set(map(abs, differing))) == 1:
        return float(binomtest(sum(each > 0 for each in differing), len(differing)).pvalue)
    # Rounding treats both signs alike, so a coarser grid leaves the test exact.
    grid = min(math.lcm(*{each.denominator for each in differing}), max(10, _SUMS // len(differing)))
    return _sign_flips([round(each * grid) for each in differing])


def holm(p_values: Sequence[float]) -> list[float]:
    """P-values raised so that the chance of any false finding among them stays at the level (Holm, 1979)."""
    adjusted, floor = list(p_values), 0.0
    for rank, place in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[place] = floor = min(1.0, max(floor, (len(p_values) - rank) * p_values[place]))
    return adjusted


def _sign_flips(steps: Sequence[int]) -> float:
    from scipy.signal import convolve, upfirdn
    from scipy.stats import binom

    # By its index, the chance that the steps which point up add up to that much.
    chances = [1.0]
    for size, count in Counter(abs(step) for step in steps if step).items():
        chances = convolve(chances, upfirdn([1.0], binom.pmf(range(count + 1), count, 0.5), up=size))
    smaller = min(sum(step for step in steps if step > 0), -sum(step for step in steps if step < 0))
    return min(1.0, max(0.0, 2 * math.fsum(chances[: smaller + 1])))


@cache
def _z() -> float:
    from scipy.stats import norm

    return float(norm.ppf((1 + CONFIDENCE) / 2))
