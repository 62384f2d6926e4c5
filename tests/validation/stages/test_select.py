"""What a build works on: the window, the review file, and what is already published."""

from dataclasses import replace
from datetime import timedelta

import pytest

from fixmine.cache import Cache
from fixmine.corpus.version import PublishedTask
from fixmine.mining._git.mirror import Mirror
from fixmine.records import Candidate, Window
from fixmine.settings import Repository, Settings
from fixmine.validation._stages.runner import CACHE_VERSIONS, StageRunner
from fixmine.validation._stages.select import pending_candidates
from support.repos import Repo
from support.single_fix import BASE, FIX, MESSAGE

pytestmark = pytest.mark.slow


class History:
    """One fix before the window, and one in it."""

    def __init__(self, folder):
        self.repo = Repo(folder / "shop")
        self.review = folder / "review.toml"
        self.repo.commit("Start", BASE)
        self.old = self.repo.commit(MESSAGE, FIX)
        self.repo.now += timedelta(days=400)
        self.new = self.repo.commit("Add tax", {"tax.py": "RATE = 2\n", "tests/test_tax.py": "import tax\n"})

    def repo_result(self, published_tasks=(), window=None, **tables):
        source = Repository(url=str(self.repo.path))
        stage_runner = StageRunner(Settings(review=str(self.review), **tables), Cache())
        with Mirror.sync(source) as mirror:
            return pending_candidates(mirror, source, window or Window(), published_tasks, stage_runner)

    def work(self, *given, **options):
        keys = self.repo_result(*given, **options).tasks
        return {Cache().need("candidate", key, Candidate).fix_commit for key in keys}

    def published(self, review="", window=None):
        found = self.repo_result(window=window)
        return [
            PublishedTask(commit, "shop", commit, commit, recipe, review, (), found.code_version)
            for commit, recipe in found.recipes.items()
        ]


@pytest.fixture
def history(tmp_path):
    return History(tmp_path)


def test_a_published_task_is_redone_only_when_its_settings_change(history):
    assert history.work() == {history.new}
    assert history.work(history.published()) == set()
    assert history.work(history.published(), limits={"seconds": 9}) == {history.new}


def test_a_review_reaches_outside_the_window_and_so_does_its_removal(history):
    history.review.write_text(f'[[task]]\nid = "{history.old[:8]}"\ndecision = "accept"\n')
    assert history.work() == {history.old, history.new}
    assert history.work(window=Window(commits=(history.new,))) == {history.new}
    published_tasks = history.published("accepted")
    assert history.work(published_tasks) == set()
    history.review.unlink()
    assert history.work(published_tasks) == {history.old}


def test_a_label_remakes_no_task_but_a_tag_brings_in_a_change_that_is_none_yet(history):
    published_tasks = history.published(window=Window(commits=(history.old, history.new)))
    entries = f'[[task]]\nid = "{history.old}"\nLABEL\n[[task]]\nid = "{history.new}"\nLABEL\n'
    for label, unpublished in (('tags = ["a"]', {history.old}), (f'approved = "{"0" * 16}"', set())):
        history.review.write_text(entries.replace("LABEL", label))
        assert history.work(published_tasks) == set()
        assert history.work(published_tasks, limits={"seconds": 9}) == {history.new}
        assert history.work() == {history.new, *unpublished}


def test_a_recipe_that_had_the_whole_entry_in_it_still_matches(history):
    history.review.write_text(f'[[task]]\nid = "{history.new}"\ntags = ["a"]\napproved = "{"0" * 16}"\n')
    candidate = Cache().need("candidate", history.repo_result().tasks[0], Candidate)
    entry = {"id": history.new, "decision": None, "statement": None, "tags": ["a"], "note": ""}
    recipe = StageRunner(Settings(), Cache()).recipe(candidate, Repository(url=str(history.repo.path)), entry)
    assert history.work([replace(history.published("tagged")[0], recipe=recipe)]) == set()


def test_an_upgrade_reaches_outside_the_window_unless_the_build_is_limited(history, monkeypatch):
    published_tasks = history.published(window=Window(commits=(history.old, history.new)))
    assert history.work(published_tasks, limits={"seconds": 9}) == {history.new}
    monkeypatch.setitem(CACHE_VERSIONS, "validated", CACHE_VERSIONS["validated"] + 1)
    assert history.work(published_tasks) == {history.old, history.new}
    assert history.work(published_tasks, Window(limit=1)) == {history.new}
    assert history.work(published_tasks, Window(commits=(history.new,))) == {history.new}


def test_a_token_in_a_title_stays_out_of_the_ledger(history):
    token = "ghp" + "_" + "q8ZrT2mVx9LkP4wYb7NcJ3hDf6GsA1eU5oRi"
    history.repo.commit(f"Use {token} in CI", {"README.md": "Hello"})
    assert token not in repr(history.repo_result().ledger)
