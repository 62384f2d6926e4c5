"""The `score` command."""

import re
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fixmine._api.output_paths import check_html_file, check_out_folder
from fixmine.cli import options, output
from fixmine.cli.options import Invocation, command
from fixmine.errors import InputError

if TYPE_CHECKING:
    from fixmine.evaluation._scoring.results import EvaluationRun

_COLUMN_ALIASES = {"repository": "repo", "type": "change_type"}


@command("score")
@click.argument("results", nargs=-1, required=True, type=Path)
@click.option(
    "--by",
    multiple=True,
    metavar="COLUMNS",
    help="Group by repo, change_type, language, difficulty or split. Commas cross them; repeat for more "
    "tables.  [default: repo,change_type]",
)
@click.option(
    "--k", multiple=True, metavar="N,...", help="For pass@k and pass^k.  [default: up to the attempts]"
)
@click.option(
    "--cutoff",
    metavar="DATE",
    callback=options.moment,
    help="Compare tasks merged up to this day with later ones.",
)
@click.option("--baseline", metavar="NAME", help="The run to compare the others with.  [default: the first]")
@click.option(
    "--pool", is_flag=True, help="Count one agent's results in several folders as attempts of one run."
)
@click.option("--keep-rejected", is_flag=True, help="Also score tasks that a later version has rejected.")
@click.option(
    "--out", type=Path, metavar="DIR", help="Write report.html, scores.json and suggested-reviews.toml."
)
@click.option("--html", type=Path, metavar="FILE", help="Write the report alone.")
def score(
    call: Invocation,
    results: tuple[Path, ...],
    by: tuple[str, ...],
    k: tuple[str, ...],
    cutoff: datetime | None,
    baseline: str | None,
    pool: bool,
    keep_rejected: bool,
    out: Path | None,
    html: Path | None,
) -> None:
    """Say what graded results mean, and whether each run is better than the first.

    RESULTS are folders that `run` or `grade` wrote, or their results.parquet; Harbor's jobs; Inspect's logs; or
    the swebench harness's reports. Each agent or model in them is a run.
    """
    from fixmine.cli._commands import score_table
    from fixmine.evaluation._scoring.reading import read_runs
    from fixmine.evaluation._scoring.score_files import write_scores
    from fixmine.evaluation._scoring.scoreboard import scoreboard
    from fixmine.review import read_reviews

    groupings, ks = _parse_groupings(by), _parse_ks(k)
    if out:
        check_out_folder(out)
    if html:
        check_html_file(html)
    reviews = read_reviews(Path(call.settings().review))
    runs = read_runs(results, call.store, pool=pool, keep_rejected=keep_rejected)
    board = scoreboard(_put_baseline_first(runs, baseline), groupings, ks, cutoff, reviews)
    written = write_scores(board, out, html)
    if call.as_json:
        output.print_json(board)
    else:
        score_table.show(board)
        if not pool and len({run.model for run in runs}) < len(runs):
            output.say("To count the results of one agent as attempts of one run, add --pool.")
    if written:
        output.say(f"\nWrote {', '.join(map(str, written))}", err=call.as_json)


def _parse_groupings(by: tuple[str, ...]) -> list[tuple[str, ...]]:
    from fixmine.evaluation._scoring.scores import GROUPINGS, STRATUM

    def columns(text: str) -> tuple[str, ...]:
        words = [re.sub(r"[\s-]+", "_", word.strip().lower()) for word in text.split(",")]
        named = [_COLUMN_ALIASES.get(word, word) for word in words]
        if unknown := [name for name in named if name not in GROUPINGS]:
            raise InputError(f"--by: there is no {unknown[0]!r}; choose from {', '.join(GROUPINGS)}")
        return tuple(dict.fromkeys(named))

    return list(dict.fromkeys(map(columns, by))) or [STRATUM]


def _parse_ks(written: tuple[str, ...]) -> list[int]:
    words = [word.strip() for text in written for word in text.split(",")]
    if wrong := [word for word in words if not re.fullmatch(r"[1-9][0-9]{0,8}", word)]:
        raise InputError(f"--k: {wrong[0]!r} is not a number of attempts; write it as 5, or as 1,5,10")
    return [int(word) for word in words]


def _put_baseline_first(runs: list["EvaluationRun"], baseline: str | None) -> list["EvaluationRun"]:
    if baseline is not None and all(run.name != baseline for run in runs):
        names = ", ".join(repr(run.name) for run in runs)
        raise InputError(f"--baseline: there is no run {baseline!r}; choose from {names}")
    return sorted(runs, key=lambda run: run.name != baseline)


COMMANDS: tuple[click.Command, ...] = (score,)
