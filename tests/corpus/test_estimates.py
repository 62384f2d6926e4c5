import itertools
import random
from fractions import Fraction
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import permutation_test

from fixmine.corpus import estimates


def bounds(estimate, digits=4):
    return round(estimate.low, digits), round(estimate.high, digits)


def differences(better, worse, same):
    return [Fraction(1)] * better + [Fraction(-1)] * worse + [Fraction(0)] * same


@pytest.mark.parametrize(
    ("resolved", "tasks", "interval"),
    [
        (81, 263, (0.2553, 0.3662)),
        (15, 148, (0.0624, 0.1605)),
        (0, 20, (0, 0.1611)),
        (1, 29, (0.0061, 0.1718)),
    ],
)
def test_wilson_as_published(resolved, tasks, interval):
    """Newcombe (1998), Statistics in Medicine 17:857, method 3."""
    assert bounds(estimates.wilson(resolved, tasks)) == interval
    assert bounds(estimates.wilson(resolved + Fraction(1, 10**9), tasks)) == interval


@pytest.mark.parametrize(
    ("one", "other", "interval"),
    [
        ((56, 70), (48, 80), (0.0524, 0.3339)),
        ((9, 10), (3, 10), (0.1705, 0.8090)),
        ((5, 56), (0, 29), (-0.0381, 0.1926)),
        ((0, 10), (0, 20), (-0.1611, 0.2775)),
    ],
)
def test_an_unpaired_difference_as_published(one, other, interval):
    """Newcombe (1998), Statistics in Medicine 17:873, table II, method 10."""
    assert bounds(estimates.unpaired_difference(estimates.wilson(*one), estimates.wilson(*other))) == interval


def test_fishers_test_on_his_tea_tasting():
    assert estimates.unpaired_test((3, 4), (1, 4)) == pytest.approx(34 / 70)


def test_mcnemars_exact_test_as_published():
    """Fagerland, Lydersen and Laake (2013), BMC Medical Research Methodology 13:91, on data of Bentur et al."""
    assert round(estimates.paired_test(differences(1, 7, 13)), 3) == 0.070


def test_a_paired_difference_as_published():
    """The example of `ci.prop.ps` in statpsych, Bonett's R package, which follows Bonett and Price (2012)."""
    found = estimates.paired_difference(differences(26, 4, 18))
    assert (found.value, bounds(found, 7)) == (22 / 48, (0.2548067, 0.6251933))


def test_runs_that_never_disagree_are_not_known_to_be_equal():
    same = differences(0, 0, 10)
    assert (bounds(estimates.paired_difference(same), 2), estimates.paired_test(same)) == ((-0.23, 0.23), 1)


@pytest.mark.parametrize(("attempts", "k"), [(1, 1), (5, 1), (5, 2), (6, 4), (5, 5)])
def test_pass_at_k_is_the_mean_over_every_choice_of_k_attempts(attempts, k):
    """Chen et al. (2021), Evaluating Large Language Models Trained on Code, equation 1."""
    for resolved in range(attempts + 1):
        choices = list(itertools.combinations([True] * resolved + [False] * (attempts - resolved), k))
        assert estimates.pass_at(k, attempts, resolved) == pytest.approx(fmean(map(any, choices)))
        assert estimates.pass_all(k, attempts, resolved) == pytest.approx(fmean(map(all, choices)))


_SHARES = st.sampled_from(
    [Fraction(top, bottom) for bottom in (1, 3, 4) for top in range(-bottom, bottom + 1)]
)


@given(st.lists(_SHARES, min_size=2, max_size=8))
def test_the_paired_test_agrees_with_trying_every_sign(shares):
    twelfths = [int(share * 12) for share in shares]
    expected = permutation_test(
        (twelfths,), lambda values, axis: values.sum(axis), permutation_type="samples", vectorized=True
    )
    assert estimates.paired_test(shares) == pytest.approx(expected.pvalue)
    found = estimates.paired_difference(shares)
    assert -1 <= found.low <= found.value <= found.high <= 1


def test_the_paired_test_copes_with_many_tasks_and_uneven_attempts():
    draw = random.Random(0)
    even = [Fraction(draw.randint(1, 5), draw.randint(5, 40)) for _ in range(2000)]
    assert estimates.paired_test(even + [-each for each in even]) == pytest.approx(1)
    assert estimates.paired_test(even + [-each for each in even[:1000]]) < 1e-9


def test_holm_keeps_the_order():
    assert estimates.holm([0.01, 0.04, 0.03]) == pytest.approx([0.03, 0.06, 0.06])
