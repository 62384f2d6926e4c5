"""The `decide` command."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

import fixmine
from fixmine.cli import output
from fixmine.cli.options import Invocation, command

if TYPE_CHECKING:
    from fixmine.evaluation._decision.decision import DecisionResult


@command("decide")
@click.argument("card", type=Path)
@click.argument("results", nargs=-1, required=True, type=Path)
@click.option("--out", type=Path, metavar="DIR", help="Write decision.html and decision-private.html.")
def decide(call: Invocation, card: Path, results: tuple[Path, ...], out: Path | None) -> None:
    """Say which agents meet a claim card, and which to choose. Exits 0 whatever the decision.

    RESULTS are as for `score`. Several results of one agent are pooled as its attempts.
    """
    decision = fixmine.decide(card, results, out=out, store=call.store_url, config=call.config)
    if call.as_json:
        output.print_json(decision)
    else:
        _say_answer(decision)
        _say_figures(decision)
    if decision.report:
        written = f"Wrote {decision.report}, to share, and {decision.private_report}, which names the tasks"
        output.say(f"\n{written}", err=call.as_json)


def _say_answer(decision: "DecisionResult") -> None:
    from fixmine.evaluation._decision.decision import STANDINGS

    output.say(decision.answer)
    if decision.outlook:
        output.say(decision.outlook)
    for agent in decision.by_standing:
        if not (agent.reasons or agent.passed_over):
            continue
        standing = f"{'' if agent.passes else 'is '}{STANDINGS[agent.standing]}"
        but = f", but {agent.passed_over}" if agent.passed_over else ""
        output.say(f"{agent.name} {standing}{but}{':' if agent.reasons else '.'}")
        for reason in agent.reasons:
            output.say(f"  {reason}")
    for warning in decision.warnings:
        output.say(f"Warning: {warning}.")


def _say_figures(decision: "DecisionResult") -> None:
    from fixmine.evaluation._decision.decision import CLASSES
    from fixmine.evaluation._scoring import formatting as say

    agents = decision.agents
    figures: dict[str, list[object]] = {
        "agent": [each.name for each in agents],
        "tasks": [each.tasks for each in agents],
        "resolved": [say.percent(each.resolved.value if each.resolved else None) for each in agents],
        "95% interval": [say.interval(each.resolved) for each in agents],
        "resolved and accepted": [
            say.percent(each.review.rate.value if each.review else None) for each in agents
        ],
        "reviewed": [
            f"{each.review.reviewed:,} of {each.review.resolved:,}" if each.review else "-" for each in agents
        ],
        "cost an attempt": [say.dollars(each.cost_usd.value if each.cost_usd else None) for each in agents],
        "p95 time": [say.time(each.seconds.p95 if each.seconds else None) for each in agents],
    }
    shown = {title: cells for title, cells in figures.items() if set(cells) != {"-"}}
    output.say(f"\nClaim: {decision.card.content['claim']}")
    output.table(zip(*shown.values(), strict=True), header=list(shown))
    output.say()
    output.table(
        ([each.name, *each.attempts.values()] for each in agents),
        header=["attempts", *(name.replace("_", " ") for name in CLASSES)],
    )
    output.say(f"\n{decision.population}")
    if decision.agreement:
        output.say(decision.agreement.reading)
    for note in decision.notes:
        output.say(f"Note: {note}.")


COMMANDS: tuple[click.Command, ...] = (decide,)
