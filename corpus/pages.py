"""The two files of a version that are for people. Of the holdout they give counts, and nothing else."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from fixmine.cache import Cache
from fixmine.corpus import tables
from fixmine.corpus.draft import Draft, drafted
from fixmine.records import REASONS


@dataclass(frozen=True)
class _Listed:
    instance_id: str
    title: str
    change_type: str
    difficulty: str
    merged: str
    fail_to_pass: int
    flags: str


def card(name: str, draft: Draft) -> str:
    """The dataset card, whose front matter tells `datasets` where the splits are."""
    return _render("card.md.jinja", escape=False, name=name, draft=draft)


def report(name: str, cache: Cache, draft: Draft) -> str:
    """One page with the funnel, the strata and the working tasks."""
    funnels: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    for row in tables.read(drafted(cache, draft.ledger), ["repo", "outcome", "reason"]):
        funnels[row["repo"]][row["outcome"], row["reason"] or ""] += 1
    columns = ["instance_id", "problem_statement", "change_type", "difficulty", "merged_at", "flags"]
    working = (
        _Listed(
            row["instance_id"],
            row["problem_statement"].strip().partition("\n")[0][:160],
            row["change_type"],
            row["difficulty"],
            f"{row['merged_at']:%Y-%m-%d}",
            len(row["FAIL_TO_PASS"]),
            ", ".join(row["flags"]),
        )
        for row in tables.read(drafted(cache, draft.tables["working"]), [*columns, "FAIL_TO_PASS"])
    )
    return _render(
        "report.html.jinja",
        escape=True,
        name=name,
        draft=draft,
        funnels={
            repo: sorted(counts.items(), key=lambda item: (item[0][0] != "published", -item[1], item[0]))
            for repo, counts in sorted(funnels.items())
        },
        meanings={reason: about.meaning for reason, about in REASONS.items()},
        working=working,
    )


def _render(template: str, *, escape: bool, **values: object) -> str:
    jinja = Environment(
        autoescape=escape,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return jinja.from_string(files("fixmine.corpus").joinpath(template).read_text("utf-8")).render(values)
