"""Format rates, intervals, costs and times for the terminal and the report."""

from datetime import timedelta

from fixmine._text.phrases import counted as counted
from fixmine._text.phrases import some as some
from fixmine.evaluation._scoring.statistics import CONFIDENCE, SIGNIFICANCE, Estimate


def amount(value: float) -> str:
    """A count that may have a fraction."""
    return f"{value:,.2f}".rstrip("0").rstrip(".")


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def interval(rate: Estimate | None) -> str:
    return f"{percent(rate.low)} to {percent(rate.high)}" if rate else "-"


def points(gap: float) -> str:
    return f"{gap * 100:+z.1f}"


def chance(p_value: float) -> str:
    """Format a p-value. A significant one is never rounded up to the significance level."""
    if p_value < 0.001:
        return "p < 0.001"
    return f"p = {min(p_value, SIGNIFICANCE - 0.001) if p_value < SIGNIFICANCE else p_value:.3f}"


def difference(gap: Estimate, p_value: float) -> str:
    span = f"{CONFIDENCE:.0%} interval {_limit(gap.low)} to {_limit(gap.high)}"
    return f"{points(gap.value)} points ({span}, {chance(p_value)})"


def _limit(end: float) -> str:
    """With the decimals that it takes to show on which side of zero an interval ends."""
    decimals = next((count for count in range(1, 9) if round(end * 100, count)), 1)
    return f"{end * 100:+z.{decimals}f}"


def dollars(value: float | None) -> str:
    return "-" if value is None else f"${value:.4f}" if 0 < value < 0.1 else f"${value:,.2f}"


def time(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    return f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))
