"""Render the dataset card and the HTML reports from their templates."""

import base64
import hashlib
import json
from collections.abc import Sequence
from importlib.resources import files

from jinja2 import BaseLoader, Environment, FunctionLoader, StrictUndefined

from fixmine._text import phrases
from fixmine.cache import Cache
from fixmine.corpus._publishing.draft import Draft
from fixmine.corpus._reports.diff_view import diff_view
from fixmine.corpus._reports.overview import OUTCOMES, overview
from fixmine.corpus._reports.text_view import prose, visible


def card(name: str, draft: Draft) -> str:
    """The dataset card, whose front matter tells `datasets` where the splits are."""
    return _render("card.md.jinja", escape=False, name=name, draft=draft)


def report(name: str, cache: Cache, draft: Draft, suite_results: bytes | None = None) -> str:
    """A version's HTML report. `suite_results` is the JSON that Great Expectations gave for the draft."""
    view, suite = overview(cache, draft), json.loads(suite_results) if suite_results else None
    return page("report.html.jinja", name=name, draft=draft, view=view, outcomes=OUTCOMES, suite=suite)


def page(template: str, *, styles: Sequence[str] = (), **values: object) -> str:
    """Render an HTML page whose security policy allows only its own inline script and style, with `styles` added."""
    style, script = shared_style() + "".join(map(_source, styles)), _source("search.js.jinja")
    policy = (
        f"default-src 'none'; style-src {_policy_hash(style)}; script-src {_policy_hash(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    return _render(template, escape=True, style=style, script=script, policy=policy, **values)


def shared_style() -> str:
    """The style sheet of the reports, which the review pages build on."""
    return _source("page.css.jinja") + _source("diff.css.jinja")


def _policy_hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _source(template: str) -> str:
    return files("fixmine.corpus._reports").joinpath("templates", template).read_text("utf-8")


def _render(template: str, *, escape: bool, **values: object) -> str:
    return environment(FunctionLoader(_source), escape=escape).get_template(template).render(values)


def environment(loader: BaseLoader, *, escape: bool = True) -> Environment:
    """Jinja with the filters that all pages share: `number`, `visible` and `prose` for users' text, and `diff`."""
    jinja = Environment(
        loader=loader,
        autoescape=escape,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    jinja.globals["say"] = phrases
    jinja.filters.update(number="{:,}".format, visible=visible, prose=prose, diff=diff_view)
    return jinja
