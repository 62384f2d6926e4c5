from collections import Counter
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixmine.corpus._holdout.sampling import margin_of_error, sample, stratum_of
from fixmine.corpus._splitting.assign_holdout import Member
from support.tasks import START

allocations = st.sampled_from(["proportional", "equal"])
shapes = st.tuples(st.sampled_from("abc"), st.sampled_from(["bugfix", "feature", "other"]))


def member(number, repo="a", kind="bugfix", cluster=None):
    merged = START + timedelta(days=number)
    return Member(f"task-{number}", f"fix-{number}", repo, kind, merged, "holdout", f"c{cluster or -number}")


def pool_of(shapes):
    return [member(number, *shape) for number, shape in enumerate(shapes)]


@given(st.lists(st.tuples(shapes, st.integers(1, 12)), min_size=1, max_size=30), allocations, st.data())
def test_any_size_up_to_the_clusters_is_met_whatever_the_order(tasks, allocation, data):
    pool = pool_of((*shape, cluster) for shape, cluster in tasks)
    size = data.draw(st.integers(1, len({task.cluster_id for task in pool})))
    drawn = sample(pool, size, 3, allocation)
    assert len(drawn) == len({task.cluster_id for task in drawn}) == size
    assert drawn == sample(pool[::-1], size, 3, allocation)


@given(st.lists(shapes, min_size=1, max_size=40), st.integers(0, 99), st.data())
def test_each_stratum_and_repository_gets_its_share(tasks, seed, data):
    pool, size = pool_of(tasks), data.draw(st.integers(1, len(tasks)))
    drawn = sample(pool, size, seed, "proportional")
    for key in (stratum_of, lambda task: task.repo):
        counts = Counter(map(key, drawn))
        assert all(abs(counts[k] - n * size / len(pool)) < 1 for k, n in Counter(map(key, pool)).items())


@given(st.lists(shapes, min_size=1, max_size=40), st.integers(0, 99), st.data())
def test_equal_strata_differ_by_one_unless_they_run_out(tasks, seed, data):
    pool, size = pool_of(tasks), data.draw(st.integers(1, len(tasks)))
    counts = Counter(map(stratum_of, sample(pool, size, seed, "equal")))
    assert all(counts[key] >= min(n, max(counts.values()) - 1) for key, n in Counter(tasks).items())


@pytest.mark.parametrize("seed", range(6))
def test_a_shared_cluster_goes_to_the_stratum_that_has_no_other(seed):
    pool = pool_of(
        [("a", "bugfix", 1), ("a", "bugfix", 2), ("a", "feature", 1), ("b", "bugfix"), ("b", "bugfix")]
    )
    assert len(set(map(stratum_of, sample(pool, 3, seed, "equal")))) == 3


def test_a_small_stratum_keeps_its_chance():
    pool = pool_of([("a", "bugfix")] * 9 + [("b", "bugfix")])
    assert (
        25
        < sum(task.repo == "b" for seed in range(200) for task in sample(pool, 2, seed, "proportional"))
        < 55
    )


def test_a_seed_gives_the_same_tasks_for_ever():
    pool = pool_of([("a", "bugfix"), ("a", "feature"), ("b", "bugfix")] * 10)
    assert [task.instance_id[5:] for task in sample(pool, 5, 0, "proportional")] == [
        "10",
        "2",
        "21",
        "29",
        "7",
    ]
    assert sample(pool, 5, 0, "proportional") != sample(pool, 5, 1, "proportional")


def test_the_margin_is_that_of_the_wilson_interval():
    # 50 of 100 gives 0.4038 to 0.5962.
    assert margin_of_error(100) == pytest.approx(0.0962, abs=5e-5)
