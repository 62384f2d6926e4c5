import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixmine.mining.cleaning import clean
from fixmine.mining.labels import change_type, difficulty


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("It hangs (#12).", "It hangs."),
        ("It hangs. Fixes #12, closes acme/app#13.", "It hangs."),
        ("It hangs, closes #12", "It hangs"),
        ("Fixes #12. It hangs.", "It hangs."),
        ("It hangs.\n\nSee https://github.com/acme/app/pull/3", "It hangs."),
        ("Broken in 1a2b3c4d, it hangs.", "Broken, it hangs."),
        ("It broke when #12 moved the lock.", "It broke when an earlier change moved the lock."),
        ("As [the manual](https://acme.io/a) says.", "As the manual says."),
        ("It hangs.\n\nSigned-off-by: Dev <dev@example.com>\nCo-authored-by: Dev <d@a.io>", "It hangs."),
        ("<!-- Say why.\n```\n-->\nIt hangs.\n\n- [x] Tests\n- [ ] Docs", "It hangs."),
        (":meth:`~a.B.c` and {func}`d` hang. :issue:`1` {pr}`2`", "`c` and `d` hang."),
        (
            "It hangs.\n## Solution\nLock.\n### More\nTwice.\n## Impact\nAll.",
            "It hangs.\n\n## Impact\n\nAll.",
        ),
        ("Problem: it hangs.\nFix: take the lock\nfirst.", "Problem: it hangs."),
        ("It hangs.\n\nThe fix:\n- take the lock", "It hangs."),
        ("It hangs.\n\n```diff\n-a\n+b\n```", "It hangs."),
        ("It hangs.\n\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n\n+b\n\nAlways.", "It hangs.\n\nAlways."),
        ("It hangs.\n\n-    return a(1)\n+    return a(2)", "It hangs."),
        ("It hangs.\n\n```python\n def f():\n-    x = 1\n+    x = 2\n```", "It hangs."),
        ("It hangs.\n\n**Fix:** lock it:\n\n```\nlock()\n```\n\nAlways.", "It hangs.\n\nAlways."),
        ("Solution:\nLock.\n\nProblem: it hangs.", "Problem: it hangs."),
        ("It hangs.\n\nSolution: lock.\n\nThen unlock.\n\nImpact: all.", "It hangs.\n\nImpact: all."),
        ("It hangs. Fixes acme#3111", "It hangs."),
    ],
)
def test_what_is_removed(text, cleaned):
    assert clean(text) == cleaned


@pytest.mark.parametrize(
    "text",
    [
        "Run:\n\n```python\n# Fix\nget('https://acme.io/#12', 'a@example.com')\n\n\nx = 1\n```",
        "Run:\n\n    paint('#123456')  # 1a2b3c4d",
        "`#123456` and `a @ b` give 12345678, not 1000000e10 or `{}`.",
        "A request to http://localhost:80/a is defaced.",
        "It drops:\n- `a()`\n- `b()`",
        "It gives\n\n```\nAssertionError\n- f(1)\n+ f(2)\n```",
        "It hangs on all\nchanges\nto a row.",
        "## How to reproduce\n\nCall `f()`.",
    ],
)
def test_what_stays(text):
    assert clean(text) == text


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
@pytest.mark.parametrize(
    "form", ["# {}", "### 2. {} ###", "## 🔧 {}", "**{}**", "__{}:__", "{}:", "{}\n---", "<h2>{}</h2>"]
)
@pytest.mark.parametrize(
    "name",
    ["Solution", "Implementation details", "How", "How I fixed it", "Changes in this PR", "Fix", "Test Plan"],
)
def test_an_account_of_the_fix_goes_under_any_heading(name, form, gap):
    text = f"It hangs.{gap}{form.format(name)}{gap}Take the lock.\n\n    lock()\n\n# Impact\n\nAll."
    assert clean(text) == "It hangs.\n\n# Impact\n\nAll."


@given(st.lists(st.sampled_from([*"`\n #:()\x01\x02\x03a0", "```", "<!--", " #12 ", "Fix", "@a.io"])))
def test_any_text_is_cleaned_without_a_trace(pieces):
    assert not set(clean("".join(pieces))) & set("\x01\x02\x03")


PROBLEM = "Export drops empty rows.\n\n## How to reproduce\n\n```python\nassert export([[]]) == [[]]\n```"
DIFF = "--- a/src/a.py\n+++ b/src/a.py\n@@ -1 +1 @@\n-    return 0\n+    return 1"
FORM = """<!-- Describe the problem,
and link the issue. -->
Export drops empty rows since 1a2b3c4d (#11). See https://github.com/acme/app/issues/3

- [x] I added tests
- [ ] I updated the docs

Closes #3

Signed-off-by: Dev <dev@example.com>
Co-authored-by: Dev <dev@example.com>"""


@pytest.mark.parametrize(
    ("description", "told"),
    [
        (f"{PROBLEM}\n\n## How I fixed it\n\nThe filter now tests for None.", PROBLEM),
        (f"{PROBLEM}\n\n```diff\n{DIFF}\n```\n\n{DIFF}", PROBLEM),
        (FORM, "Export drops empty rows."),
    ],
    ids=["account", "diff", "form"],
)
def test_a_statement_keeps_the_problem_and_nothing_that_leads_to_the_fix(repo, description, told):
    repo.fix("a", f"Keep blank lines (#12)\n\n{description}")
    assert repo.mine().candidates[0].statement == f"Keep blank lines\n\n{told}"


def test_a_merge_tells_its_commits_and_its_changelog_entry(repo):
    log = "Version 2\n---------\n\n{}-   An old entry. {}\n"
    repo.commit("Log", {"CHANGES.rst": log.format("", "")})
    repo.git("checkout", "-qb", "topic")
    repo.fix("a", "Keep empty rows\n\nThey were lost on export.\n\nFixes #3")
    entry = "-   :func:`export` writes\n    every row. :issue:`3`\n"
    repo.commit("Address review comments", {"CHANGES.rst": log.format(entry, ":pr:`1`")})
    repo.commit("fix typo")
    repo.git("checkout", "-q", "main")
    repo.merge("topic", "Merge pull request #4 from dev/topic\n\nKeep empty rows")
    statement = repo.mine().candidates[0].statement
    assert statement == "Keep empty rows\n\n`export` writes every row.\n\nThey were lost on export."


@pytest.mark.parametrize(
    ("path", "text", "kind"),
    [
        ("changelog.d/3.feature.rst", "Rows stay.\n", "feature"),
        (".changeset/red-fox.md", '---\n"app": minor\n---\n\nRows stay.\n', "feature"),
        (
            "CHANGELOG.md",
            "# Log\n\n## 1.0\n\n### Performance\n\n- Rows stay. ([#3](https://a.io/3))\n",
            "performance",
        ),
    ],
)
def test_a_squash_with_a_changelog_of_each_kind(repo, path, text, kind):
    repo.write({path: text})
    repo.fix(
        "a", "Empty rows (#4)\n\n* Empty rows\n\n* wip\n\n---------\n\nCo-authored-by: Dev <d@example.com>"
    )
    (candidate,) = repo.mine().candidates
    assert (candidate.statement, candidate.change_type) == ("Empty rows\n\nRows stay.", kind)


@pytest.mark.parametrize(
    ("signs", "kind"),
    [
        ({"title": "feat(parser)!: fix-ups for joins"}, "feature"),
        ({"title": "Fix slow performance counter"}, "bugfix"),
        ({"title": "Speed up the lexer"}, "performance"),
        ({"title": "lexer: simplify the loop"}, "refactor"),
        ({"title": "Empty rows", "branch": "bugfix/rows"}, "bugfix"),
        ({"title": "Empty rows", "text": "Export no longer drops them."}, "bugfix"),
        ({"title": "Empty rows", "code": ["+def keep_rows():"]}, "feature"),
        ({"title": "Empty rows"}, "other"),
    ],
)
def test_change_types(signs, kind):
    assert change_type(**signs) == kind


def test_difficulty_grows_with_size_and_spread():
    sizes = [(5, 1, 1), (5, 2, 2), (60, 1, 1), (10, 5, 5), (300, 1, 1)]
    assert [difficulty(*size) for size in sizes] == ["small", "medium", "medium", "large", "large"]
