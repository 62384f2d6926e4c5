from collections import Counter, defaultdict
from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixmine.corpus._splitting.assign_holdout import (
    Binding,
    Member,
    assign_splits,
    check_split_settings,
    drift,
    exposed,
)
from fixmine.errors import InputError
from fixmine.settings import Split
from support.tasks import START


def member(number, repo="a", kind="bugfix", **fields):
    return Member(f"task-{number}", f"fix-{number}", repo, kind, START + timedelta(days=number), **fields)


def bindings_of(members):
    return {Binding(m.instance_id, m.patch_id, m.repo, m.split) for m in members}


def held(members):
    return sum(m.split == "holdout" for m in members)


@st.composite
def corpora(draw):
    kinds = st.sampled_from(["bugfix", "feature", "performance", "refactor", "other"])
    shapes = draw(st.lists(st.tuples(st.sampled_from("abc"), kinds), min_size=5, max_size=80))
    members = [member(number, *shape) for number, shape in enumerate(shapes)]
    pairs = draw(st.lists(st.tuples(st.sampled_from(members), st.sampled_from(members)), max_size=60))
    return members, [{a.instance_id, b.instance_id} for a, b in pairs if a.repo == b.repo]


by_task = st.builds(Split, holdout=st.sampled_from([0, 0.1, 0.3, 0.5, 0.85, 1]), seed=st.integers(0, 99))
any_way = st.builds(
    Split,
    holdout=st.floats(0, 1),
    seed=st.integers(0, 99),
    by=st.sampled_from(["task", "time", "repository"]),
    cutoff=st.integers(0, 40).map(lambda days: START + timedelta(days=days)),
)


@given(corpora(), by_task)
def test_a_first_build_is_within_one_cluster_in_each_stratum_and_overall(corpus, settings):
    placed = assign_splits(*corpus, (), settings).placed
    assert len(placed) == len(corpus[0])
    sizes = Counter(m.cluster_id for m in placed)
    strata = defaultdict(list)
    for m in placed:
        strata[m.repo, m.change_type].append(m)
    for tasks in (placed, *strata.values()):
        assert abs(held(tasks) - settings.holdout * len(tasks)) <= max(sizes[m.cluster_id] for m in tasks)
    assert drift(placed, settings) == []


@given(corpora(), any_way, st.randoms())
def test_order_does_not_matter(corpus, settings, random):
    shuffled = [random.sample(items, len(items)) for items in corpus]
    assert assign_splits(*shuffled, (), settings) == assign_splits(*corpus, (), settings)


@given(corpora(), st.lists(any_way, min_size=2, max_size=4), st.randoms())
def test_tasks_never_cross_and_clusters_stay_together_as_tasks_come_and_go(corpus, builds, random):
    members, related = corpus
    published_tasks, bindings = {}, set()
    for settings in builds:
        present = [published_tasks.get(m.instance_id, m) for m in members if random.random() < 0.7]
        # A fix may come back under another name.
        present = [
            replace(m, instance_id=f"fork-{m.instance_id}") if not m.split and random.random() < 0.2 else m
            for m in present
        ]
        assignment = assign_splits(present, related, bindings, settings)
        published_tasks = {m.instance_id: m for m in assignment.placed}
        assert not any(m.split for m in present if m.instance_id in assignment.refused)
        bindings |= bindings_of(assignment.placed)
        assert len({(b.patch_id, b.split) for b in bindings}) == len({b.patch_id for b in bindings})
        for ids in related:
            assert (
                len(
                    {
                        (published_tasks[i].split, published_tasks[i].cluster_id)
                        for i in ids
                        if i in published_tasks
                    }
                )
                <= 1
            )
        assert len({(m.cluster_id, m.split) for m in assignment.placed}) == len(
            {m.cluster_id for m in assignment.placed}
        )


@given(corpora(), any_way.filter(lambda settings: settings.by != "task"))
def test_time_and_repository_expose_nothing(corpus, settings):
    assert exposed(assign_splits(*corpus, (), settings).placed) == set()


@pytest.mark.parametrize(("share", "expected"), [(0, 0), (0.3, 30), (1, 100)])
def test_many_strata_of_one_task_still_make_the_share(share, expected):
    members = [member(number, f"repo-{number}") for number in range(100)]
    assert held(assign_splits(members, (), (), Split(holdout=share)).placed) == expected


def test_the_seed_matters():
    members = list(map(member, range(30)))
    assert assign_splits(members, (), (), Split(seed=1)) != assign_splits(members, (), (), Split(seed=2))


def test_new_tasks_pull_the_share_back():
    placed = assign_splits(map(member, range(14)), (), (), Split(holdout=0)).placed
    assert drift(placed, Split())
    for number in range(14, 20):
        placed = assign_splits([*placed, member(number)], (), bindings_of(placed), Split()).placed
    assert (held(placed), drift(placed, Split())) == (6, [])


def test_a_task_related_to_both_splits_is_refused_and_joins_nothing():
    old = [member(0, split="working", cluster_id="x"), member(1, split="holdout", cluster_id="y")]
    related = [{"task-0", "task-2"}, {"task-1", "task-2"}, {"task-2", "task-3"}, {"task-1", "task-4"}]
    assignment = assign_splits([*old, *map(member, (2, 3, 4))], related, bindings_of(old), Split(holdout=0))
    assert list(assignment.refused) == ["task-2"]
    assert [m.split for m in assignment.placed] == ["working", "holdout", "working", "holdout"]
    assert assignment.placed[3].cluster_id == "y"


def test_published_tasks_that_turn_out_related_stay_put():
    old = (member(0, split="working", cluster_id="x"), member(1, split="holdout", cluster_id="y"))
    assignment = assign_splits(old, [{"task-0", "task-1"}], bindings_of(old), Split())
    assert (assignment.placed, assignment.straddling) == (old, 1)


def test_joined_clusters_take_the_older_name():
    old = [member(1, split="working", cluster_id="z"), member(2, split="working", cluster_id="y")]
    placed = assign_splits(
        [*old, member(0)], [{"task-0", "task-1"}, {"task-0", "task-2"}], (), Split()
    ).placed
    assert {m.cluster_id for m in placed} == {"z"}


def test_the_cutoff_is_the_first_day_of_the_holdout():
    placed = assign_splits(map(member, range(4)), (), (), Split(by="time", cutoff="2025-01-03")).placed
    assert [m.split for m in placed] == ["working", "working", "holdout", "holdout"]


def test_by_time_needs_a_cutoff():
    with pytest.raises(InputError, match="add cutoff"):
        check_split_settings(Split(by="time"))


def test_a_repository_keeps_its_side():
    settings = Split(by="repository")
    placed = assign_splits([member(n, f"repo-{n % 10}") for n in range(30)], (), (), settings).placed
    later = [member(n, f"repo-{n % 10}") for n in range(30, 40)]
    placed = assign_splits([*placed, *later], (), bindings_of(placed), Split(by="repository", seed=5)).placed
    assert (held(placed), len({(m.repo, m.split) for m in placed})) == (12, 10)


def test_only_a_later_working_task_of_its_repository_exposes_a_task():
    tasks = [member(1, split="holdout"), member(2, split="working"), member(3, split="holdout")]
    assert exposed([*tasks, member(0, "b", split="holdout")]) == {"task-1"}
