from datetime import timedelta

import pytest

from fixmine.mining._history.duplicates import Published
from fixmine.settings import Mining

pytestmark = pytest.mark.slow


def published(repo):
    return [Published(each.fix_commit, each.patch_id) for each in repo.mine().candidates]


@pytest.mark.parametrize("message", ["Merge branch 'stable'", "Merge stable into main (#9)", "Catch up (#9)"])
def test_fixes_inside_a_sync_merge_are_changes(repo, message):
    repo.git("branch", "stable")
    inside = repo.pull_request("a", 1, into="stable")
    direct = repo.fix("b")
    repo.git("checkout", "-q", "main")
    sync = repo.merge("stable", message)
    assert repo.outcomes() == {sync: "sync-merge", direct: "candidate", inside: "candidate"}


def test_a_published_merge_stays_whole_when_its_branch_turns_out_to_live_on(repo):
    repo.git("branch", "team-blue")
    changes = []
    for name in "ab":
        tasks = published(repo)
        repo.git("checkout", "-q", "team-blue")
        changes.append(repo.fix(name))
        repo.git("checkout", "-q", "main")
        changes.append(repo.merge("team-blue", "Merge branch 'team-blue'"))
    assert [repo.outcomes()[each] for each in changes] == ["candidate", "sync-merge"] * 2
    assert repo.outcomes(tasks) == {
        changes[1]: "candidate",
        changes[2]: "candidate",
        changes[3]: "sync-merge",
    }


def test_a_branch_that_took_in_main_is_one_change(repo):
    repo.git("checkout", "-qb", "topic")
    inner = repo.fix("a")
    other = repo.pull_request("b", 1)
    repo.git("checkout", "-q", "topic")
    repo.merge("main", "Merge branch 'main' into topic")
    repo.git("checkout", "-q", "main")
    merge = repo.merge("topic", "Fix a (#2)")
    assert repo.outcomes() == {merge: "candidate", other: "candidate"}
    assert repo.outcomes(commits=(inner[:8], "unknown")) == {merge: "candidate"}
    assert repo.outcomes(commits=("unknown",)) == {}


def test_a_forks_main_branch_is_no_sync(repo):
    merge = repo.pull_request("a", 1, branch="someone/main")
    assert repo.outcomes() == {merge: "candidate"}


def test_a_named_commit_may_be_on_another_branch(repo):
    repo.git("checkout", "-qb", "topic")
    first, second = repo.fix("a"), repo.fix("b")
    (candidate,) = repo.mine(commits=(second,)).candidates
    assert (candidate.base_commit, candidate.fix_commit) == (first, second)


def test_a_rebased_fix_and_its_test_are_one_change(repo):
    base = repo.git("rev-parse", "HEAD")
    repo.commit("Keep the sign of zero", {"src/a.py": "A = 1\n"})
    repo.commit("Add a test", {"tests/test_a.py": "assert A\n"})
    tip = repo.redo("rebase", "--force-rebase", base)
    (candidate,) = repo.mine().candidates
    assert (candidate.base_commit, candidate.fix_commit) == (base, tip)
    assert candidate.statement == "Keep the sign of zero"


def test_a_backport_is_a_duplicate_unless_it_is_the_published_one(repo):
    repo.git("branch", "release-1")
    fix = repo.fix("a")
    repo.git("checkout", "-q", "release-1")
    copy = repo.redo("cherry-pick", fix)
    repo.git("checkout", "-q", "main")
    sync = repo.merge("release-1", "Merge branch 'release-1'")
    assert repo.outcomes() == {sync: "sync-merge", copy: "duplicate", fix: "candidate"}
    assert fix[:12] in repo.mine().ledger[1].detail
    (task,) = published(repo)
    assert repo.outcomes([task._replace(fix_commit=copy)])[fix] == "duplicate"
    assert repo.outcomes([task], commits=(copy,)) == {copy: "duplicate"}
    repo.git("revert", "--no-edit", fix)
    assert repo.mine().candidates == ()


def test_a_published_fix_wins_after_history_is_rewritten(repo):
    old = repo.fix("a")
    tasks = published(repo)
    repo.git("mv", "src/a.py", "src/renamed.py")
    new = repo.redo("commit", "--amend", "-m", "Other words")
    assert repo.outcomes(tasks) == {new: "duplicate"}
    revert = repo.redo("revert", "--no-edit", new)
    assert repo.outcomes(tasks) == {revert: "revert", new: "reverted", old: "reverted"}


def test_the_same_small_edit_elsewhere_is_another_fix(repo):
    repo.commit("Add", {"src/a.py": "STRICT = False\n", "src/b.py": "STRICT = False\n"})
    for name in "ab":
        repo.commit(
            "Be strict", {f"src/{name}.py": "STRICT = True\n", f"tests/test_{name}.py": f"{name}()\n"}
        )
    assert len({candidate.patch_id for candidate in repo.mine().candidates}) == 2


@pytest.mark.parametrize("how", ["cherry-pick", "revert"])
def test_a_fix_its_revert_and_the_fix_again(repo, how):
    fix = repo.fix("a")
    tasks = published(repo)
    revert = repo.redo("revert", "--no-edit", fix)
    again = repo.redo(how, "--no-edit", fix if how == "cherry-pick" else revert)
    assert repo.outcomes() == repo.outcomes(tasks) == {again: "candidate", revert: "revert", fix: "reverted"}
    assert repo.mine().candidates[0].statement == "Fix a"


@pytest.mark.parametrize("message", ['Revert "Fix a" (#2)', "Back out\n\nReverts acme/app#1", "Revert #1"])
def test_a_revert_may_name_its_target_in_words(repo, message):
    fix = repo.pull_request("a", 1)
    revert = repo.commit(message, {"src/a.py": None})
    assert repo.outcomes() == {revert: "revert", fix: "reverted"}


def test_reverts_count_from_outside_the_window(repo):
    fix = repo.fix("a")
    tasks, then = published(repo), repo.now
    repo.now += timedelta(days=400)
    revert = repo.commit("This broke things", {"src/a.py": None, "tests/test_a.py": None})
    assert repo.outcomes(until=then) == {fix: "reverted"}
    assert repo.outcomes() == {revert: "revert"}
    assert repo.outcomes(tasks) == {revert: "revert", fix: "reverted"}


def test_a_limit_keeps_the_newest(repo):
    repo.fix("a")
    second, docs, third = repo.fix("b"), repo.commit("Docs", {"docs/a.md": "a"}), repo.fix("c")
    assert list(repo.outcomes(limit=2)) == [third, docs, second]


def test_each_skipped_change_has_its_reason(repo):
    many = {f"src/m{number}.py": "A = 1\n" for number in range(4)}
    expected = {
        repo.commit("a <dev@example.com>", {"src/a.py": "A = 1\n"}): "no-tests",
        repo.commit("b", {"tests/test_a.py": "a()\n", "README.md": "b"}): "no-source",
        repo.fix("c", author="dependabot[bot]"): "bot",
        repo.commit("d", {**many, "tests/test_a.py": "d()\n"}): "too-large",
        repo.commit("e", {"src/a.py": "A = 2\n" * 30, "tests/test_a.py": "e()\n"}): "too-large",
        repo.commit("f", {"src/f.py": "#" * 2**21, "tests/test_a.py": "f()\n"}): "too-large",
        repo.commit("g", {"src/g.bin": bytes(2**21), "tests/test_a.py": "g()\n"}): "too-large",
        repo.fix("h"): "candidate",
    }
    settings = Mining(max_files=4, max_lines=20, max_patch_mb=1)
    assert repo.outcomes(settings=settings) == expected
    assert repo.mine().ledger[-1].title == "a"


def test_a_fix_has_one_identity_whatever_is_mined_with_it(repo):
    """Older versions of a file are worked out from newer ones, and each of these moves a docstring."""
    versions = ['"""A."""\nx = 1\n', 'y = 1\n"""B.\nC"""', 'y = 2\n"""B.\nD"""\n', "", 'z = 1\r\n"""E"""']
    fixes = [
        repo.commit("Fix", {"src/a.py": text.encode(), "tests/test_a.py": f"a({number})\n"})
        for number, text in enumerate(versions)
    ]
    alone = [repo.mine(commits=(fix,)).candidates[0] for fix in reversed(fixes)]
    assert list(repo.mine().candidates) == alone


BEFORE = 'type A = int\nQ = \'"""\'\ndef f[T](x):\n    """One.\n\n    Two.\n    """\n    run(\n        """\n'
BEFORE += '        select\n        """\n    )\n    if x:\n        g("#a")  # why\n    h()\n'


@pytest.mark.parametrize(
    ("old", "new", "outcome"),
    [
        ("Two.", "return 3", "no-source"),
        ("# why", "# because", "no-source"),
        ("    h()", "    'Note.'\n\n    h()", "no-source"),
        ("select", "delete", "candidate"),
        ("#a", "#b", "candidate"),
        ("    h()", "        h()", "candidate"),
    ],
)
def test_comments_and_docstrings_are_not_source(repo, old, new, outcome):
    repo.commit("Add", {"src/a.py": BEFORE})
    change = repo.commit("Edit", {"src/a.py": BEFORE.replace(old, new), "tests/test_a.py": "f()\n"})
    assert repo.outcomes()[change] == outcome


@pytest.mark.parametrize(
    ("old", "new", "outcome"),
    [
        ("x = f('a', b)\n", 'x = f(\n    "a",\n    b,\n)\n', "no-source"),
        ('__version__ = "1.0"\n', '__version__ = "1.1"\n', "no-source"),
        ("x = (a)\n", "x = (a,)\n", "candidate"),
        ("x = 'a b'\n", "x = 'ab'\n", "candidate"),
        ("x = (a + b) * c\n", "x = a + (b * c)\n", "candidate"),
        ("if a:\n    b()\n    c()\n", "if a:\n    b()\nc()\n", "candidate"),
        ("x = f(a\n", "x = f(a)\n", "candidate"),
        ("@f( a )\ndef g():\n    pass\n", "@f(a)\ndef g():\n    pass\n", "no-source"),
        ("@f((a))\ndef g():\n    pass\n", "@f((a,))\ndef g():\n    pass\n", "candidate"),
        ("x = 1\n", "x = '1'\n", "candidate"),
        ("x = 1\n", 'x = 1\n__version__ = "1.1"\n', "candidate"),
    ],
)
def test_layout_and_version_numbers_are_not_source(repo, old, new, outcome):
    repo.commit("Add", {"src/app.py": old})
    change = repo.commit("Tidy", {"src/app.py": new, "tests/test_app.py": "def test_app(): pass\n"})
    assert repo.outcomes()[change] == outcome
