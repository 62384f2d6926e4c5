"""What a forge adds to mining, and what a refresh asks of it."""

from datetime import timedelta

import pytest

from fixmine.cache import Cache
from fixmine.corpus.version import PublishedTask
from fixmine.mining._filtering.change_type import from_labels
from fixmine.mining._git.mirror import Mirror
from fixmine.mining.forges._issue_text import closed_issues
from fixmine.records import Candidate, Window
from fixmine.settings import Repository, Settings
from fixmine.validation._stages.runner import StageRunner
from fixmine.validation._stages.select import pending_candidates
from support.servers.forge import TOKEN, Item, Project

pytestmark = pytest.mark.slow

github_only = pytest.mark.parametrize("server", ["github"], indirect=True)
HOUR = timedelta(hours=1)


class Team:
    """Works in a local clone of acme/app, and publishes every candidate as it is."""

    def __init__(self, repo, server, forge):
        self.repo, self.project = repo, server.projects.setdefault("acme/app", Project(repo.path))
        self.settings = Settings(
            forges=[forge], repositories=[Repository(url=str(repo.path), project="acme/app")]
        )
        self.cache, self.published_tasks = Cache(), []

    def issue(self, number, title, body, **keys):
        return self.project.add(Item(number, title, body, self.repo.now - HOUR, self.repo.now - HOUR, **keys))

    def merged(self, number, title, body="", how="squash", count=1, **keys):
        log = self.repo.git("log", f"-{count}", "--reverse", "--format=%aI %s").split("\n")
        commits = [(f"{index:040}", *line.split(" ", 1)) for index, line in enumerate(log)]
        head, now = self.repo.git("rev-parse", "HEAD"), self.repo.now
        self.project.add(
            Item(number, title, body, now, now, now, commit=head, how=how, commits=commits, **keys)
        )
        return head

    def series(self, number):
        self.repo.fix("parse", "Parse dates")
        self.repo.commit("Parse zones too", {"src/parse.py": "def parse():\n    return 2\n"})
        self.repo.commit("Test zones", {"tests/test_zones.py": "def test_zones():\n    assert parse()\n"})
        return self.merged(number, "Dates lose their zone", how="rebase", count=3)

    def refresh(self):
        repository, stage_runner = self.settings.repositories[0], StageRunner(self.settings, self.cache)
        with Mirror.sync(repository) as mirror:
            self.repo_result = pending_candidates(
                mirror, repository, Window(), self.published_tasks, stage_runner
            )
        self.rows = {row.fix_commit: row for row in self.repo_result.ledger}
        found = [self.cache.need("candidate", key, Candidate) for key in self.repo_result.tasks]
        for each in found:
            recipe = self.repo_result.recipes[each.fix_commit]
            self.published_tasks.append(
                PublishedTask(each.instance_id, each.repo, each.fix_commit, each.patch_id, recipe, "", ())
            )
        return {each.fix_commit: each for each in found}

    @property
    def outcomes(self):
        return {commit: row.reason or row.outcome for commit, row in self.rows.items()}


@pytest.fixture
def team(repo, server, forge):
    return Team(repo, server, forge)


def test_merges_squashes_and_rebases_are_each_one_change(team, repo):
    repo.pull_request("total", 2)
    merge = team.merged(2, "Totals", "Totals skip the first price.", "merge", labels=("type: performance",))
    direct = repo.fix("direct")
    repo.fix("round", "Round halves up")
    squash = team.merged(3, "Round halves up", None, author=None)
    series = team.series(4)
    repo.fix("bump")
    bump = team.merged(5, "Bump", author="helper[bot]")
    found = team.refresh()
    assert team.outcomes == dict.fromkeys([merge, direct, squash, series], "candidate") | {bump: "bot"}
    assert (found[squash].base_commit, found[series].base_commit) == (direct, squash)
    assert found[series].statement.startswith("Dates lose their zone")
    assert found[merge].change_type == team.rows[merge].change_type == "performance"
    assert "Totals skip the first price." in found[merge].statement
    repo.assert_reproduces(found[series])


def test_the_statement_is_the_issue_as_it_was_and_then_the_request(team, repo, server):
    body = "`total([1])` gives 0.\r\n\r\n### Version\r\n\r\n_No response_\r\n\r\n### Solution\r\n\r\nStart at zero."
    issue = team.issue(1, "Totals are short", body, labels=("enhancement",))
    edited = team.issue(2, "Refunds are short", "A refund of 5 gives 4.")
    team.issue(3, "Gone", "", deleted=True)
    fix = repo.fix("total")
    team.merged(4, "Count every price", "Closes #1, closes #2, closes #3\n\nEmpty carts stay at nothing.")
    issue.edit(repo.now + HOUR, title="LATER title")
    edited.edit(repo.now + HOUR, body="LATER body")
    [candidate] = team.refresh().values()
    kept = ["A refund of 5 gives 4."] if server.kind == "github" else []
    assert candidate.statement.split("\n\n") == [
        *["Totals are short", "`total([1])` gives 0.", "Refunds are short", *kept],
        *["Count every price", "Empty carts stay at nothing."],
    ]
    assert candidate.change_type == "feature"
    assert sorted(note[:7] for note in team.rows[fix].evidence) == ["issue 2", "issue 3"][len(kept) :]


@github_only
def test_without_a_history_only_what_is_older_than_the_merge_is_used(team, repo, server):
    server.graphql = False
    team.issue(1, "Untouched", "Apples are miscounted.")
    closed, later = team.issue(2, "Closed", "Pears are miscounted."), team.issue(3, "Touched", "LATER")
    fix = repo.fix("total", "Count fruit\n\nFixes #1, #2 and #3")
    closed.closed = closed.updated = repo.now
    later.edit(repo.now + HOUR)
    statement = team.refresh()[fix].statement
    assert (
        "Apples" in statement and "Pears" in statement and "Touched" in statement and "LATER" not in statement
    )
    assert len(team.rows[fix].evidence) == server.log.count("/api/graphql") == 2


def test_without_a_history_a_request_touched_later_keeps_its_text_and_its_issue(team, repo, server):
    server.broken["graphql|notes|closes_issues"] = 404, {}, {"message": "Not Found"}
    issue = team.issue(1, "Totals are short", "Apples are miscounted.")
    repo.commit("Start", {"src/total.py": "def total():\n    return 0\n"})
    repo.fix("total")
    fix = team.merged(2, "Count all", "Closes #1\n\nEmpty carts stay at nothing.", "rebase", count=2)
    issue.edit(repo.now - timedelta(seconds=1))
    team.project.items[2].edit(repo.now + HOUR)
    statement = team.refresh()[fix].statement
    assert "Apples" in statement and "Empty carts" in statement
    assert sorted(note[:7] for note in team.rows[fix].evidence) == ["issue 1", "request"]


def test_an_issue_linked_after_the_merge_is_found(team, repo, server):
    server.broken["closes_issues"] = 404, {}, {"message": "Not Found"}
    team.issue(1, "Totals are short", "Apples are miscounted.")
    repo.fix("total")
    fix = team.merged(2, "Count all", "As it was.")
    team.project.items[2].edit(repo.now + HOUR, body="LATER. Closes #1")
    statement = team.refresh()[fix].statement
    assert "Apples" in statement and "LATER" not in statement


def test_a_new_login_asks_again_for_what_was_hidden(team, repo, server, forge, monkeypatch):
    issue = team.issue(1, "Totals are short", "Apples are miscounted.", deleted=True)
    fix = repo.fix("total", "Count fruit\n\nFixes #1")
    assert "Apples" not in team.refresh()[fix].statement
    issue.deleted = False
    monkeypatch.setenv("WIDER_TOKEN", TOKEN)
    wider = Team(repo, server, forge.model_copy(update={"token_env": "WIDER_TOKEN"}))
    assert "Apples" in wider.refresh()[fix].statement


def test_a_rebase_is_joined_even_if_the_forge_gives_no_dates(team, repo):
    base = repo.fix("old")
    series = team.series(1)
    request = team.project.items[1]
    request.commits = [(name, None, subject) for name, _, subject in request.commits]
    assert team.refresh()[series].base_commit == base


def test_a_refresh_asks_once_and_restates_nothing_even_with_a_new_cache(team, repo, server, tmp_path):
    issue = team.issue(1, "Totals are short", "By one.")
    repo.fix("total")
    fixes = [team.merged(2, "Count all", "Closes #1"), team.series(3)]
    first = team.refresh()
    issue.edit(repo.now + HOUR, body="Something else")
    server.log.clear()
    published, team.published_tasks = team.published_tasks, []
    assert (team.refresh(), len(server.log)) == (first, 1)
    team.published_tasks, team.cache = published, Cache(str(tmp_path / "new"))
    team.project.items[2].labels = ("feature",)
    assert (team.refresh(), team.outcomes) == ({}, dict.fromkeys(fixes, "published"))


@pytest.mark.parametrize(
    ("path", "status"),
    [("", 503), ("", 401), ("issues", 500), ("issues", 403), ("issues", 422), ("commits", 502)],
)
def test_a_forge_failure_is_an_error_that_the_next_build_retries(team, repo, server, path, status):
    repo.fix("old")
    old = team.merged(1, "Old")
    team.refresh()
    team.issue(2, "Totals are short", "By one.")
    repo.commit("Notes", {"README.md": "More\n"})
    repo.fix("total")
    new = team.merged(3, "Count all", "Closes #2", "rebase")
    server.broken[path] = status, {}, {"message": "No"}
    assert team.refresh() == {}
    assert (team.outcomes[old], team.outcomes[new], team.rows[new].outcome) == ("published", "forge", "error")
    server.broken.clear()
    assert "By one." in team.refresh()[new].statement


def rewrite(repo):
    """Give every commit but the root another hash, as a forced push does."""
    root = repo.git("rev-list", "--max-parents=0", "HEAD")
    repo.git("rebase", "-q", "--force-rebase", root)


@pytest.mark.parametrize("hosted", [True, False])
def test_after_a_forced_push_the_same_fix_stays_one_task(team, repo, hosted):
    if not hosted:
        team.settings = Settings(repositories=[Repository(url=str(repo.path))])
    repo.fix("total", "Count all (#1)")
    team.merged(1, "Count all")
    if hosted:
        team.series(2)
    published = sorted(team.refresh())
    assert team.repo_result.rewritten == ()
    rewrite(repo)
    assert team.refresh() == {}
    assert list(team.outcomes.values()) == ["duplicate"] * (1 + hosted)
    assert list(team.repo_result.rewritten) == published


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Fixes #1, #2 and acme/lib#3. See #4", [("a/b", 1), ("a/b", 2), ("acme/lib", 3)]),
        ("**Resolves:** https://git.test/g/s/p/-/issues/5", [("g/s/p", 5)]),
        ("closes [#6](https://git.test/a/b/issues/6)", [("a/b", 6)]),
        ("Fixes https://elsewhere.test/a/b/issues/7", []),
        ("<!-- Fixes #123 -->\nprefixes #8", []),
    ],
)
def test_references(text, expected):
    assert closed_issues(text, "a/b", "https://git.test") == expected


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["docs", "🐛 Bug"], "bugfix"),
        (["type::feature"], "feature"),
        (["kind/cleanup"], "refactor"),
        (["C-performance :zap:"], "performance"),
        (["not a bug", "tests", "new"], None),
    ],
)
def test_labels(labels, expected):
    assert from_labels(labels) == expected
