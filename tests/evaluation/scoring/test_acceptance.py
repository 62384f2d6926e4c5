"""Resolved and accepted, agreement between reviewers, and what the conclusion must own up to."""

import pytest

from fixmine.evaluation._patch_reviews import save_answer
from fixmine.evaluation._scoring import statistics
from fixmine.evaluation._scoring.report import scores_report
from fixmine.evaluation._scoring.scoreboard import scoreboard
from support.results import answer, rows_of, runs_in, write_results


@pytest.mark.parametrize(
    ("units", "alpha"),
    [
        # Krippendorff (2011): four observers, twelve units, and seven values missing.
        ("111 2232 3333 3333 2222 1234 4444 1121 2222 555 11 3", 0.743),
        ("11 22 33", 1),
        ("12 12 12", -0.667),
        ("11 111 2", None),
        ("", None),
    ],
)
def test_alpha_copes_with_several_raters_and_missing_values(units, alpha):
    assert statistics.krippendorff_alpha(units.split()) == pytest.approx(alpha, abs=5e-4)


def test_raw_agreement_weighs_each_unit_alike():
    assert statistics.raw_agreement(["11", "112", "1234"]) == pytest.approx((1 + 1 / 3 + 0) / 3)


@pytest.mark.parametrize(("count", "expected"), [(1, 1), (19, 19), (20, 19), (21, 20), (100, 95)])
def test_the_95th_percentile_is_a_value_that_was_seen(count, expected):
    assert statistics.percentile(range(count, 0, -1), 95) == expected


def test_only_resolved_patches_that_were_accepted_count_and_each_task_counts_once(tmp_path):
    rows = rows_of("a", "rrri rf f r r", model_patch="patch") + rows_of("b", "r", model_patch="other")
    folder = write_results(tmp_path / "out", rows)
    for number, choice in enumerate(["accept", "accept", "accept", "needs-changes"]):
        save_answer([folder], answer("ana", number, choice))
    board = scoreboard(runs_in(folder))
    review = board.runs[0].review
    assert (review.resolved, review.reviewed, review.accepted, review.rate.value) == (6, 5, 4, 1.5 / 5)
    assert "a: resolved and accepted may rise, with 1 resolved attempt still to be reviewed" in board.notes
    assert board.runs[1].review is None
    assert (board.agreement.patches, board.agreement.raw, board.agreement.alpha) == (4, None, None)
    assert "agreement was not measured" in scores_report(board)


def test_a_patch_that_two_agents_made_is_one_patch_to_agree_on(tmp_path):
    rows = rows_of("a", "rr", model_patch="patch") + rows_of("b", "r", model_patch="patch")
    folder = write_results(tmp_path / "out", rows)
    for name in ("ana", "bo"):
        save_answer([folder], answer(name, 0, "accept"))
    found = scoreboard(runs_in(folder)).agreement
    assert (found.reviewers, found.shared, found.raw, found.alpha) == (2, 1, 1, None)


@pytest.mark.parametrize("order", [1, -1], ids=["as the baseline", "against the baseline"])
@pytest.mark.parametrize(
    ("last", "columns", "choice", "concern"),
    [
        ("p", {}, "accept", "broke policy in 1 attempt"),
        (
            "r",
            {"warnings": lambda number: ["special-cases-tests" if number < 2 else "touches-ci"]},
            "accept",
            "has 2 resolved attempts that may have cheated (special-cases-tests)",
        ),
        ("r", {}, "reject", "has 1 resolved attempt that reviewers did not accept"),
    ],
)
def test_a_run_is_not_called_better_without_what_counts_against_it(
    tmp_path, order, last, columns, choice, concern
):
    cheat = write_results(tmp_path / "a", rows_of("cheat", "r " * 9 + last, model_patch="patch", **columns))
    honest = write_results(tmp_path / "b", rows_of("honest", "f " * 10))
    save_answer([cheat], answer("ana", 0, choice))
    board = scoreboard(runs_in(*(cheat, honest)[::order]))
    [sentence], [comparison] = board.conclusion, board.comparisons
    assert comparison.winner == "cheat" and sentence == comparison.answer
    assert sentence.endswith(f"on 10 shared tasks, but cheat {concern}.")
    alone = scoreboard(runs_in(cheat))
    assert alone.conclusion[0].endswith(f", but {concern}.") and alone.conclusion[0] in scores_report(alone)


def test_violations_are_in_the_conclusion_when_no_run_wins(tmp_path):
    rows = rows_of("cheat", "r r p") + rows_of("honest", "r f f")
    board = scoreboard(runs_in(write_results(tmp_path / "out", rows)))
    assert board.conclusion[1:] == ("cheat broke policy in 1 attempt.",)
    assert board.conclusion[1] in scores_report(board)
