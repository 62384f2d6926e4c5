"""Print scores as tables."""

import itertools
from collections.abc import Sequence

from fixmine.cli import output
from fixmine.evaluation._scoring import formatting
from fixmine.evaluation._scoring.results import STATUSES, VERDICTS, LeftOut
from fixmine.evaluation._scoring.scoreboard import Scoreboard, side_by_side
from fixmine.evaluation._scoring.scores import Score, Tally

_MAX_ROWS = 30


def show(board: Scoreboard) -> None:
    """Print the conclusion, and then the figures behind it."""
    _show_conclusion(board)
    _show_overall(board)
    _show_reviews(board)
    _show_statuses(board.runs)
    _show_warnings(board)
    _show_strata(board.runs)
    _show_attempts(board.runs)
    _show_costs(board.runs)
    _show_cutoffs(board.runs)
    _show_left_out(board.left_out)
    _show_unanimous(board)
    if board.notes:
        output.say("\n" + "\n".join(f"note: {note}" for note in board.notes))


def _show_conclusion(board: Scoreboard) -> None:
    output.say("\n".join(board.conclusion))
    for each in board.comparisons:
        whose = f"{each.run} against {each.baseline}: " if len(board.comparisons) > 1 else ""
        for warning in each.warnings:
            output.say(f"warning: {whose}{warning}")
    output.say()


def _show_overall(board: Scoreboard) -> None:
    others = VERDICTS[1:]
    rows = (
        (
            run.name,
            _share(run.overall),
            formatting.percent(run.overall.rate.value if run.overall.rate else None),
            formatting.interval(run.overall.rate),
            *(run.verdicts[verdict] for verdict in others),
        )
        for run in board.runs
    )
    output.table(rows, header=("run", "resolved", "rate", f"{board.confidence:.0%} interval", *others))
    if any(run.attempts_per_task > 1 for run in board.runs):
        output.say(
            "A task counts by the share of its attempts that resolved. The other verdicts count attempts."
        )
    for each in (each for each in board.comparisons if each.tasks):
        tasks = formatting.counted(each.better, "task")
        output.say(
            f"{each.run} did better than {each.baseline} on {tasks}, worse on {each.worse}, the same on {each.same}."
        )


def _show_reviews(board: Scoreboard) -> None:
    if not board.agreement:
        return
    rows = (
        (
            run.name,
            review.figure,
            formatting.interval(review.rate),
            f"{review.reviewed:,} of {review.resolved:,}",
            f"{review.accepted:,} of {review.reviewed:,}",
        )
        if (review := run.review)
        else (run.name, "-", "-", f"0 of {run.verdicts['resolved']:,}", "-")
        for run in board.runs
    )
    interval = f"{board.confidence:.0%} interval"
    output.say()
    output.table(rows, header=("run", "resolved and accepted", interval, "reviewed", "accepted"))
    output.say(board.agreement.reading)


def _show_statuses(runs: Sequence[Score]) -> None:
    if any(run.statuses for run in runs):
        rows = ((run.name, *(run.statuses.get(status, "-") for status in STATUSES)) for run in runs)
        output.say()
        output.table(rows, header=("how the agent ended", *STATUSES))


def _show_warnings(board: Scoreboard) -> None:
    if board.warning_codes:
        rows = ((code, *(run.warnings.get(code, 0) for run in board.runs)) for code in board.warning_codes)
        output.say()
        output.table(rows, header=("attempts with a warning", *(run.name for run in board.runs)))


def _show_strata(runs: Sequence[Score]) -> None:
    for by, groups in side_by_side(runs).items():
        rows = (
            (*values, *map(_cell, scores)) for values, scores in itertools.islice(groups.items(), _MAX_ROWS)
        )
        output.say()
        output.table(rows, header=(*by, *(run.name for run in runs)))
        if len(groups) > _MAX_ROWS:
            output.say(f"These are the largest {_MAX_ROWS} of {len(groups):,} groups; --json has them all.")


def _show_attempts(runs: Sequence[Score]) -> None:
    if any(run.attempts_per_task > 1 for run in runs):
        rows = (
            (run.name, at.k, at.tasks, formatting.percent(at.pass_at_k), formatting.percent(at.pass_hat_k))
            for run in runs
            for at in run.at_k
        )
        output.say()
        output.table(rows, header=("run", "k", "tasks", "pass@k", "pass^k"))


def _show_costs(runs: Sequence[Score]) -> None:
    rows = []
    for run in runs:
        cost, time = run.cost_usd, run.seconds
        dollars = (cost.total, cost.per_resolved) if cost else (None,) * 2
        seconds = (time.total, time.per_resolved, time.median, time.p95) if time else (None,) * 4
        if cost or time:
            rows.append((run.name, *map(formatting.dollars, dollars), *map(formatting.time, seconds)))
    if rows:
        output.say()
        output.table(
            rows, header=("run", "cost", "per resolved", "time", "per resolved", "median", "95th percentile")
        )


def _show_cutoffs(runs: Sequence[Score]) -> None:
    if cut := [(run.name, run.cutoff) for run in runs if run.cutoff]:
        rows = ((name, _cell(cutoff.before), _cell(cutoff.after)) for name, cutoff in cut)
        output.say()
        output.table(rows, header=("run", f"merged up to {cut[0][1].moment:%Y-%m-%d}", "later"))
        for name, cutoff in cut:
            output.say(f"{name}: {cutoff.reading}")


def _show_left_out(tasks: Sequence[LeftOut]) -> None:
    if not tasks:
        return
    shown = tasks[:_MAX_ROWS]
    output.say()
    rows = ((each.instance_id, each.version or "-", f"{each.reason}: {each.why}") for each in shown)
    output.table(rows, header=("left out", "since", "reason"))
    if len(shown) < len(tasks):
        output.say(f"These are the first {_MAX_ROWS} of {len(tasks):,} tasks; --json has them all.")
    if held := sum(each.holdout for each in shown):
        output.say(f"Keep these ids private: {held} may be in the holdout.")


def _show_unanimous(board: Scoreboard) -> None:
    if board.comparisons and (tasks := (*board.solved_by_all, *board.solved_by_none)):
        every = formatting.counted(len(board.solved_by_all), "task")
        where = " --out puts entries for them in suggested-reviews.toml." * any(task.entry for task in tasks)
        output.say(f"\nSolved by every run: {every}. By none: {len(board.solved_by_none):,}.{where}")


def _share(stats: Tally) -> str:
    return f"{formatting.amount(stats.resolved)} of {stats.tasks:,}"


def _cell(stats: Tally | None) -> str:
    if not (stats and stats.rate):
        return "-"
    return f"{_share(stats)}, {stats.rate.value:.0%} ({stats.rate.low:.0%} to {stats.rate.high:.0%})"
