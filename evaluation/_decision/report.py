"""The HTML report that `fixmine decide` writes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fixmine.corpus._reports.render import page
from fixmine.evaluation._decision.decision import CLASSES, STANDINGS, AgentDecision, DecisionResult
from fixmine.evaluation._decision.floors import share
from fixmine.evaluation._decision.grid import GridRow
from fixmine.evaluation._scoring import formatting
from fixmine.evaluation._scoring.statistics import Estimate

_MOST_REPOSITORIES = 50


@dataclass(frozen=True)
class CostAxis:
    """From zero to the last of `ticks`, over the first `width` percent of the chart. The rest is for unknown costs."""

    ticks: list[float]
    width: float
    # Where each agent stands, by name, in percent of the chart's width.
    places: dict[str, Estimate]

    @property
    def decimals(self) -> int:
        step = self.ticks[1]
        return 0 if step >= 1 else max(2, -math.floor(math.log10(step)))


def decision_report(decision: DecisionResult, grid: Sequence[GridRow] | None = None) -> str:
    """The page to share or, given a grid, the private one."""
    repositories = sorted(decision.repositories, key=lambda repo: -decision.repositories[repo])
    return page(
        "decision.html.jinja",
        styles=["decision.css.jinja"],
        say=formatting,
        share=share,
        decision=decision,
        grid=grid,
        axis=cost_axis(decision.agents),
        classes=CLASSES,
        standings=STANDINGS,
        repositories=repositories[:_MOST_REPOSITORIES],
    )


def cost_axis(agents: Sequence[AgentDecision]) -> CostAxis:
    costs = {agent.name: agent.cost_usd for agent in agents if agent.resolved and agent.cost_usd}
    unknown = [agent.name for agent in agents if agent.resolved and not agent.cost_usd]
    width = 100 if not unknown else 70 if costs else 0
    ticks = _ticks(max(each.high for each in costs.values()) or 1) if costs else []
    places = {
        name: Estimate(*(round(width * end / ticks[-1], 2) for end in (cost.value, cost.low, cost.high)))
        for name, cost in costs.items()
    }
    start = width + 6 if costs else 0
    for place, name in enumerate(unknown):
        at = round(start + (100 - start) * (place + 0.5) / len(unknown), 2)
        places[name] = Estimate(at, at, at)
    return CostAxis(ticks, width, places)


def _ticks(highest: float) -> list[float]:
    """Up to four round steps that reach this amount."""
    unit = 10 ** math.floor(math.log10(highest / 4))
    step = next(unit * size for size in (1, 2, 5, 10) if unit * size * 4 >= highest)
    return [step * place for place in range(math.ceil(highest / step) + 1)]
