"""Small seeded simulations. `python -m benchmarks.decisions` runs larger ones."""

import math

import pytest

from benchmarks.decisions import CLEAR, CLOSE, DESIGNS, ERRORS, UNCOVERED, chosen, follow_advice

pytestmark = pytest.mark.slow

TASKS, TRIALS = 40, 120
STATED = {
    "passes a floor": 0.025,
    "too far behind": 0.05,
    "better of equals": 0.05,
    "cheaper of equals": 0.05,
}


def allowed(error):
    return STATED[error] + 2 * math.sqrt(STATED[error] * (1 - STATED[error]) / TRIALS)


@pytest.mark.parametrize("error", ERRORS)
@pytest.mark.parametrize("design", ["independent tasks", "all three"])
def test_the_stated_error_rates_hold(design, error):
    assert chosen(ERRORS[error], DESIGNS[design], TASKS, TRIALS) <= allowed(error)


@pytest.mark.parametrize("error", ["passes a floor", "better of equals", "cheaper of equals"])
def test_they_would_not_if_near_duplicates_each_counted(error):
    assert chosen(ERRORS[error], UNCOVERED["near-duplicates, clusters unknown"], TASKS, TRIALS) > allowed(
        error
    )


def test_a_clear_case_is_decided():
    assert chosen(CLEAR, DESIGNS["independent tasks"], 100, 50) >= 0.9


def test_the_tasks_that_it_asks_for_usually_settle_it():
    counts, estimates = follow_advice(CLOSE["62% against a floor of 50%"], 50, 100)
    assert len(estimates) >= 40
    assert 0.55 <= counts["settled"] / len(estimates) <= 0.95
