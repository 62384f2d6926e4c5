"""Histories are built in memory, and all in one second, so that only their shape counts."""

import pytest

from fixmine.mining._history.walk import Commit, Walk
from fixmine.settings import Mining


class History:
    def __init__(self):
        self.commits, self.tips = {}, {}
        self.commit("main", "Start")

    def commit(self, branch, message, *merged):
        start = self.tips.get(branch) or self.tips.get("main")
        parents = (start, *(self.tips[each] for each in merged)) if start else ()
        name = self.tips[branch] = str(len(self.commits))
        self.commits = {name: Commit(name, parents, 0, 0, "Dev", "", "Dev", message), **self.commits}
        return name

    def land(
        self, branch, subjects=("Keep empty rows", "Round totals"), form="Merge branch '{}'", into="main"
    ):
        for subject in subjects:
            self.commit(branch, subject)
        return self.commit(into, form.format(branch), branch)

    def syncs(self, **options):
        walk = Walk(self.commits, Mining().long_lived_branches, **options)
        return [change.id for change in walk.changes(self.tips["main"]) if change.sync]


FORMS = ["Merge branch '{}'", "Merge pull request #4 from acme/{}", "PAY-8: Merge {} into main"]


@pytest.fixture
def history():
    return History()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("branch", ["dev", "development", "staging", "next", "qa"])
def test_a_usual_name_is_enough(history, branch, form):
    merge = history.land(branch, form=form)
    assert history.syncs() == [merge]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("catches_up", [False, True])
def test_a_branch_of_any_name_that_goes_on_after_its_merge(history, form, catches_up):
    first = history.land("team-blue", form=form)
    assert history.syncs() == []
    if catches_up:
        history.tips["team-blue"] = first
    history.commit("main", "Tidy")
    second = history.land("team-blue", form=form)
    assert history.syncs() == [first, second]
    assert history.syncs(published={first}) == [second]


def test_a_branch_that_others_are_merged_into(history):
    for topic in "ab":
        history.land(topic, form="Merge branch '{}' into sprint", into="sprint")
    merge = history.land("sprint")
    assert history.syncs() == [merge]


@pytest.mark.parametrize(
    ("branch", "keys", "is_sync"),
    [("sprint", "12", True), ("sprint", "11", False), ("PAY-1-rows", "12", False)],
)
def test_a_branch_that_gathers_tickets(history, branch, keys, is_sync):
    history.land(branch, [f"PAY-{key}: Keep rows" for key in keys])
    assert bool(history.syncs()) == is_sync


@pytest.mark.parametrize("branch", ["totals", "fix/cart", "PAY-8", "patch-1", "expose-the-lexer-name"])
def test_a_topic_with_a_follow_up_is_no_sync(history, branch):
    history.land(branch)
    history.land(branch)
    assert history.syncs() == []


def test_a_name_that_is_used_again_is_no_sync(history):
    history.land("cleanup")
    history.commit("main", "Release")
    del history.tips["cleanup"]
    history.land("cleanup")
    assert history.syncs() == []


def test_a_topic_that_goes_to_two_branches_is_no_sync(history):
    history.land("cart", form="Merge branch '{}' into staging", into="staging")
    merge = history.land("cart")
    history.land("staging", ["Tidy"])
    assert merge not in history.syncs()


def test_a_forks_branch_is_no_sync_whatever_its_name(history):
    ours = history.land("staging", form="Merge pull request #1 from acme/{}")
    history.land("dev", form="Merge pull request #2 from ann/{}")
    assert history.syncs(owner="acme") == [ours]


def test_a_name_that_many_accounts_merge_is_what_forks_start_with(history):
    history.land("cart", form="Merge pull request #1 from acme/{}")
    merges = []
    for account in "ann", "acme", "bob":
        history.tips.pop("dev", None)
        merges.append(history.land("dev", form=f"Merge pull request #2 from {account}/{{}}"))
    assert history.syncs() == [merges[1]]
