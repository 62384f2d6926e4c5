"""Gather the scores, comparisons and notes that `fixmine score` shows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from fixmine.errors import InputError
from fixmine.evaluation._scoring import formatting
from fixmine.evaluation._scoring.acceptance import Agreement, agreement
from fixmine.evaluation._scoring.comparison import Comparison, compare, shared
from fixmine.evaluation._scoring.concerns import concerns
from fixmine.evaluation._scoring.rejections import UNCHECKED
from fixmine.evaluation._scoring.results import EvaluationRun, Graded, LeftOut
from fixmine.evaluation._scoring.scores import STRATUM, Score, Tally, score
from fixmine.evaluation._scoring.statistics import CONFIDENCE
from fixmine.review import Review, Reviews, format_review


@dataclass(frozen=True)
class Unanimous:
    """A task on which all runs agree. `entry` is for the review file, and empty if that has one already.

    `holdout` is also true where the split is not known.
    """

    instance_id: str
    holdout: bool
    entry: str


@dataclass(frozen=True)
class Scoreboard:
    """Each run, and each later run against the first."""

    confidence: float
    runs: tuple[Score, ...]
    comparisons: tuple[Comparison, ...]
    solved_by_all: tuple[Unanimous, ...]
    solved_by_none: tuple[Unanimous, ...]
    notes: tuple[str, ...]
    # The answer to each comparison, or a lone run's rate, and then what else counts against any run.
    conclusion: tuple[str, ...] = ()
    agreement: Agreement | None = None
    left_out: tuple[LeftOut, ...] = ()

    @property
    def warning_codes(self) -> list[str]:
        return sorted({code for run in self.runs for code in run.warnings})


def scoreboard(
    runs: Sequence[EvaluationRun],
    by: Sequence[tuple[str, ...]] = (STRATUM,),
    ks: Sequence[int] = (),
    cutoff: datetime | None = None,
    reviews: Reviews | None = None,
) -> Scoreboard:
    """Score runs, of which the first is the baseline. Tasks already in `reviews` get no suggested entry."""
    scores = tuple(score(run, by, ks, cutoff) for run in runs)
    most = max(each.attempts_per_task for each in scores)
    if max(ks, default=0) > most:
        raise InputError(
            f"--k is {max(ks)}, and no task has more than {formatting.counted(most, 'graded attempt')}; "
            "lower --k, or grade more attempts"
        )
    tried = [per_run for per_run in shared(runs) if not any(task.missing for task in per_run)]
    always = (per_run for per_run in tried if all(task.score == 1 for task in per_run))
    never = (per_run for per_run in tried if not any(task.resolved for task in per_run))
    every = formatting.counted(len(runs), "run")
    comparisons = tuple(compare(runs[0], runs[1:]))
    return Scoreboard(
        confidence=CONFIDENCE,
        runs=scores,
        comparisons=comparisons,
        solved_by_all=_suggest_reviews(
            always, "solved-by-all", f"Always resolved in {every}. Too easy?", reviews
        ),
        solved_by_none=_suggest_reviews(
            never, "solved-by-none", f"Never resolved in {every}. Is it fair?", reviews
        ),
        notes=tuple(_notes(runs, scores)),
        conclusion=tuple(_conclusion(runs, comparisons) if comparisons else [_describe(runs[0], scores[0])]),
        agreement=agreement(runs),
        left_out=_left_out(runs),
    )


def side_by_side(runs: Sequence[Score]) -> dict[tuple[str, ...], dict[tuple[str, ...], list[Tally | None]]]:
    """For each grouping, each group's score in each run. Larger groups come first."""
    found: dict[tuple[str, ...], dict[tuple[str, ...], list[Tally | None]]] = {}
    for place, run in enumerate(runs):
        for group in run.strata:
            found.setdefault(group.by, {}).setdefault(group.values, [None] * len(runs))[place] = group.score
    return {
        by: dict(sorted(groups.items(), key=lambda item: (-sum(s.tasks for s in item[1] if s), item[0])))
        for by, groups in found.items()
    }


def _conclusion(runs: Sequence[EvaluationRun], comparisons: Sequence[Comparison]) -> Iterator[str]:
    yield from (each.answer for each in comparisons)
    # A winner's concerns are in its answer.
    winners = {each.winner for each in comparisons}
    yield from (f"{run.name} {said}." for run in runs if run.name not in winners and (said := concerns(run)))


def _describe(run: EvaluationRun, scored: Score) -> str:
    if not (rate := scored.overall.rate):
        return f"{run.name} has no score: no attempt could be graded."
    share = f"{formatting.percent(rate.value)} of {formatting.counted(scored.overall.tasks, 'task')}"
    but = f", but {said}" if (said := concerns(run)) else ""
    return f"{run.name} resolved {share} ({CONFIDENCE:.0%} interval {formatting.interval(rate)}){but}."


def _left_out(runs: Sequence[EvaluationRun]) -> tuple[LeftOut, ...]:
    """Each task once. One that any run had in the holdout stays private."""
    found = sorted((each for run in runs for each in run.left_out), key=lambda each: each.holdout)
    return tuple(each for _, each in sorted({each.instance_id: each for each in found}.items()))


def _suggest_reviews(
    tasks: Iterable[tuple[Graded, ...]], tag: str, note: str, reviews: Reviews | None
) -> tuple[Unanimous, ...]:
    def entry(task: Graded) -> str:
        repo, _, commit = task.instance_id.rpartition("-")
        if reviews and reviews.of(repo, task.fix_commit or commit):
            return ""
        try:
            return format_review(Review(id=task.instance_id, tags=(tag,), note=note))
        except ValueError:
            return ""  # Another tool's id, which no review file can name.

    return tuple(
        Unanimous(per_run[0].instance_id, any(task.split != "working" for task in per_run), entry(per_run[0]))
        for per_run in tasks
    )


def _notes(runs: Sequence[EvaluationRun], scores: Sequence[Score]) -> Iterator[str]:
    # With no store, every run has the same one of these.
    unchecked = dict.fromkeys(note for run in runs for note in run.notes if note.startswith(UNCHECKED))
    for note in unchecked:
        yield f"{', '.join(run.name for run in runs if note in run.notes)}: {note}"
    for run, each in zip(runs, scores, strict=True):
        yield from (f"{run.name}: {note}" for note in run.notes if note not in unchecked)
        if len(run.sources) > 1:
            yield f"{run.name}: pooled from {len(run.sources):,} sets of results"
        if each.review and (waiting := each.review.resolved - each.review.reviewed):
            attempts = formatting.counted(waiting, "resolved attempt")
            yield f"{run.name}: resolved and accepted may rise, with {attempts} still to be reviewed"
        if not run.has_warnings_column and any(other.warnings for other in scores):
            yield f"{run.name}: its results have no warnings column, so a count of 0 says nothing"
        stated, tried = sum(each.statuses.values()), sum(each.verdicts.values()) - each.verdicts["missing"]
        if 0 < stated < tried:
            yield f"{run.name}: status is over the {stated:,} of {tried:,} attempts that state it"
        if each.unscored:
            tasks = formatting.counted(each.unscored, "task")
            yield f"{run.name}: {tasks} with only `infra` left out; run or grade again to fill in"
        if short := max((at for at in each.at_k if at.left_out), key=lambda at: at.k, default=None):
            yield (
                f"{run.name}: pass@{short.k} leaves out {formatting.counted(short.left_out, 'task')} with fewer "
                "attempts, and is biased if the agent stopped at a success"
            )
        made = sum(each.verdicts.values()) - each.verdicts["infra"] - each.verdicts["missing"]
        for what, spent in (("cost", each.cost_usd), ("time", each.seconds)):
            if spent and spent.attempts < made:
                yield f"{run.name}: {what} is over the {spent.attempts:,} of {made:,} attempts that state it"
    if len(runs) > 2:
        adjusted = "Holm's method raises the p-values for that, and the intervals are widened to match"
        yield f"each run is compared with {runs[0].name}; {adjusted}"
