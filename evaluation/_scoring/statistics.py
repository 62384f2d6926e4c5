"""Confidence intervals and significance tests. Each task counts once, as its share of resolved attempts."""

import cmath
import math
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, partial

CONFIDENCE = 0.95
SIGNIFICANCE = 0.05
# How closely the ends of an interval are found.
_TOLERANCE = 1e-7


@dataclass(frozen=True)
class Estimate:
    """A rate, or a difference of rates, with its interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class DifferenceTest:
    """An observed difference of rates, and a test of each value that the true one might have.

    The p-value is the test of zero, and the interval holds the values that are not rejected, so the two agree.
    `at_most(x)` is the one-sided p-value of "the difference is at most x". `swapped` is that for the sides swapped.
    """

    value: float
    at_most: Callable[[float], float]
    swapped: Callable[[float], float]

    @property
    def p_value(self) -> float:
        """Two-sided, less the last digits, which are the noise of numerical integration."""
        return float(f"{min(1, 2 * self.at_most(0), 2 * self.swapped(0)):.9g}")

    def estimate(self, adjusted: float | None = None) -> Estimate:
        """Given a p-value that was raised for several comparisons, the interval is widened to match."""
        p_value = self.p_value
        adjusted = p_value if adjusted is None else adjusted
        level = SIGNIFICANCE / 2 * (p_value / adjusted if adjusted else 1)
        low = _lower_limit(self.at_most, level, positive=adjusted < SIGNIFICANCE and self.value > 0)
        high = -_lower_limit(self.swapped, level, positive=adjusted < SIGNIFICANCE and self.value < 0)
        return Estimate(self.value, low, high)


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


def paired(differences: Sequence[Fraction]) -> DifferenceTest:
    """Test the mean of the tasks' differences, which lie from -1 to 1 (Learned-Miller and Thomas, 2019).

    With one attempt at each task, the p-value is that of McNemar's exact test.
    """
    one, other = (Counter(sign * float(each) for each in differences) for sign in (1, -1))
    mean = float(sum(differences) / len(differences)) if differences else 0.0
    return DifferenceTest(mean, partial(_mean_at_most, one), partial(_mean_at_most, other))


def unpaired(one: tuple[float, int], other: tuple[float, int]) -> DifferenceTest:
    """Test the first rate less the second, on two groups of (resolved, tasks).

    With whole counts, the p-value is that of Fisher's exact test, as twice its smaller tail.
    """
    gap = one[0] / one[1] - other[0] / other[1]
    return DifferenceTest(gap, partial(_gap_at_most, one, other), partial(_gap_at_most, other, one))


def holm(p_values: Sequence[float]) -> list[float]:
    """P-values raised so that the chance of any false finding among them stays at the level (Holm, 1979)."""
    adjusted, floor = list(p_values), 0.0
    for rank, place in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[place] = floor = min(1.0, max(floor, (len(p_values) - rank) * p_values[place]))
    return adjusted


def percentile(values: Collection[float], percent: int) -> float:
    """The least of the values that at least this many percent of them do not exceed (the nearest rank)."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


def raw_agreement(units: Collection[Collection[Hashable]]) -> float:
    """The chance that two raters of a unit gave it the same value. Each unit has two values or more."""
    return float(sum(map(_agreeing, units)) / len(units))


def krippendorff_alpha(units: Collection[Collection[Hashable]]) -> float | None:
    """Agreement beyond chance on nominal values, given those of each unit. None where no two values differ."""
    paired = [unit for unit in units if len(unit) > 1]
    values = [value for unit in paired for value in unit]
    if len(set(values)) < 2:
        return None
    observed = sum((len(unit) * (1 - _agreeing(unit)) for unit in paired), Fraction()) / len(values)
    return float(1 - observed / (1 - _agreeing(values)))


def _agreeing(values: Collection[Hashable]) -> Fraction:
    """The share of pairs that are equal."""
    return Fraction(sum(math.comb(count, 2) for count in Counter(values).values()), math.comb(len(values), 2))


def _lower_limit(at_most: Callable[[float], float], level: float, *, positive: bool) -> float:
    from scipy.optimize import brentq

    if at_most(-1) >= level:
        return -1.0
    limit = float(brentq(lambda value: at_most(value) - level, -1, 1, xtol=_TOLERANCE))
    # Within its tolerance, the search can end on the wrong side of zero.
    return max(limit, _TOLERANCE) if positive else min(limit, 0.0)


def _mean_at_most(tasks: Counter[float], value: float) -> float:
    """The chance that a mean of the differences, under uniformly random weights, is at most this value.

    One more task, with the worst difference there is, stands for the losses that the sample may have missed.
    """
    terms = {value - difference: count for difference, count in (tasks + Counter([-1.0])).items()}
    if math.fsum(scale * count for scale, count in terms.items()) < 0:
        return _chance_positive(terms)
    return 1 - _chance_positive({-scale: count for scale, count in terms.items()})


def _chance_positive(terms: Mapping[float, int]) -> float:
    """The chance that a sum of exponential variables, so many at each scale, is over zero. Its mean is not.

    This inverts the moment generating function along the line through its saddle point, where the integrand
    hardly oscillates. The time does not grow with the counts, and a tiny chance keeps its digits.
    """
    from scipy.integrate import quad
    from scipy.optimize import brentq

    if (largest := max(terms)) <= 0:
        return 0.0
    scaled = [(scale / largest, count) for scale, count in terms.items()]

    def exponent(s: complex) -> complex:
        return -sum(count * cmath.log(1 - scale * s) for scale, count in scaled) - cmath.log(s)

    def slope(s: float) -> float:
        return sum(count * scale * s / (1 - scale * s) for scale, count in scaled) - 1

    saddle = float(brentq(slope, 0, 1 - 1e-12))
    curvature = sum(count * (scale / (1 - scale * saddle)) ** 2 for scale, count in scaled) + saddle**-2
    peak, width = exponent(saddle).real, curvature**-0.5

    def height(t: float) -> float:
        return cmath.exp(exponent(complex(saddle, t * width)) - peak).real

    area = quad(height, 0, math.inf, epsabs=1e-11, epsrel=1e-11, limit=200, full_output=True)[0]
    return float(math.exp(peak) * width * area / math.pi)


def _gap_at_most(one: tuple[float, int], other: tuple[float, int], value: float) -> float:
    """The chance that the first rate's exact lower limit, less the second's upper, is at most this value.

    Each limit is taken at a uniformly random level of confidence, which makes it a beta variable.
    """
    from scipy.integrate import quad
    from scipy.special import betainc, betaincinv

    # An upper limit for passes is one less a lower limit for failures.
    limits = [(count, tasks - count + 1) for count, tasks in (one, (other[1] - other[0], other[1]))]
    # Integrating over the narrower of the two keeps the integrand smooth.
    narrow, wide = sorted(limits, key=lambda shape: math.prod(shape) / sum(shape) ** 3)

    def chance(level: float) -> float:
        rest = 1 + value - (betaincinv(*narrow, level) if narrow[0] else 0)
        return float(betainc(*wide, min(1, max(0, rest)))) if wide[0] else 1.0

    return float(quad(chance, 0, 1, full_output=True)[0])


@cache
def _z() -> float:
    from scipy.stats import norm

    return float(norm.ppf((1 + CONFIDENCE) / 2))
