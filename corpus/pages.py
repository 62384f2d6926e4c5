"""The files that are for people. Of the holdout they give counts, and nothing else."""

import base64
import hashlib
from importlib.resources import files

from jinja2 import Environment, FunctionLoader, StrictUndefined

from fixmine.cache import Cache
from fixmine.corpus import phrases
from fixmine.corpus.draft import Draft
from fixmine.corpus.overview import MAX_BARS, MAX_TASKS, OUTCOMES, overview
from fixmine.corpus.results import VERDICTS
from fixmine.corpus.scoreboard import Scoreboard, side_by_side


def card(name: str, draft: Draft) -> str:
    """The dataset card, whose front matter tells `datasets` where the splits are."""
    return _render("card.md.jinja", escape=False, name=name, draft=draft)


def report(name: str, cache: Cache, draft: Draft) -> str:
    """One page with the funnel, the strata, and the working tasks with their dates and strength."""
    return _page("report.html.jinja", name=name, draft=draft, view=overview(cache, draft), outcomes=OUTCOMES)


def scores(board: Scoreboard) -> str:
    """One page with each run's score, and the comparisons."""
    return _page(
        "scores.html.jinja",
        board=board,
        groupings=side_by_side(board.runs),
        verdicts=VERDICTS,
        most_groups=MAX_BARS,
        most_tasks=MAX_TASKS,
    )


def _page(template: str, **values: object) -> str:
    """A page that may use its own style and script, and nothing else from anywhere."""
    style, script = _source("page.css.jinja"), _source("search.js.jinja")
    policy = (
        f"default-src 'none'; style-src {_allowed(style)}; script-src {_allowed(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    return _render(template, escape=True, style=style, script=script, policy=policy, **values)


def _allowed(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _source(template: str) -> str:
    return files("fixmine.corpus").joinpath(template).read_text("utf-8")


def _render(template: str, *, escape: bool, **values: object) -> str:
    jinja = Environment(
        loader=FunctionLoader(_source),
        autoescape=escape,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    jinja.globals["say"] = phrases
    jinja.filters["number"] = "{:,}".format
    return jinja.get_template(template).render(values)
