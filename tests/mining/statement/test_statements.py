import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixmine.mining._filtering.change_type import change_type, difficulty, from_prefix
from fixmine.mining._statement.clean import clean, clean_title, without_addresses


def fix_in_rust(repo, message):
    """No examples are made from its tests, so the statement keeps all its prose."""
    repo.commit(message, {"a.rs": "const A: u8 = 1;\n", "a_test.rs": "#[test]\nfn a() {}\n"})


@pytest.mark.parametrize(
    ("in_rust", "keys"), [(False, {}), (True, {}), (False, {"test": "make test", "junit": "report.xml"})]
)
def test_prose_is_cut_only_where_examples_will_follow(repo, in_rust, keys):
    message = "Keep empty rows\n\nExport lost them on a full sheet.\n\nThe layout mirrors the reader's."
    fix_in_rust(repo, message) if in_rust else repo.fix("a", message)
    [candidate] = repo.mine(keys=keys).candidates
    assert candidate.statement == (message if in_rust or keys else message.rpartition("\n\n")[0])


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
        ("Fix colour output (#333)", "Fix colour output"),
        ("Fix color output on Windows #123", "Fix color output on Windows"),
        ("The border is #333 since #412.", "The border is #333."),
        ("It should be #333333, not #000 (#123456)", "It should be #333333, not #000"),
        ("#12 broke the lock.", "An earlier change broke the lock."),
        ("The id is cut since `1a2b3c4d`.", "The id is cut."),
        ("The URL parser hangs. See https://acme.io/a and https://acme.io/b.", "The URL parser hangs."),
        ("It hangs (https://acme.io/a).\n\nhttps://acme.io/b", "It hangs."),
        ("It hangs. Details: https://acme.io/browse/PAY-1", "It hangs."),
        ("It hangs. Reported by Ann Lee <ann@acme.io>.", "It hangs. Reported by Ann Lee."),
        ("It hangs.\n\n[1]: https://acme.io/a", "It hangs."),
        ("## Bug <!-- a -->\n<!-- b\n\nc -->\nIt hangs. <!-- d -->\n\n    <!-- e -->", "## Bug\n\nIt hangs."),
        ("<!-- hides the rest.\n\n<!-- Why? -->\nSigned-off-by: Dev <d@a.io>", "<!-- hides the rest."),
        (
            "## Logs\n\n_No response_\n\n## Bug\n\nIt hangs.\n<img src='https://a.io/a.png'>",
            "## Bug\n\nIt hangs.",
        ),
        ("It hangs.\n<details>\n<summary>Solution</summary>\nLock.\n</details>", "It hangs."),
        ("It hangs:\n\n```\nboom\n\nSigned-off-by: Dev <d@a.io>", "It hangs:\n\n```\nboom"),
        ("It drops:\n- rows\n- [x] Tests\n  pass\n- cells", "It drops:\n- rows\n- cells"),
        ("It hangs.\n\n> ```diff\n> -a\n> +b\n> ```", "It hangs."),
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
        "An unclosed <!-- hides the page.\n\nIt should be escaped --> like this.",
        "These URLs fail:\n\n- https://acme.io/a_(b)\n- https://acme.io/c",
        "Run:\n\n```\nvalid('first+tag@acme.io')\n```",
        "Run:\n\n````\n```\n## Solution\n<!-- a -->\n```\n````",
        "It prints:\n\n<pre>\n#12 x\n</pre>",
        "cc: headers are ignored",
    ],
)
def test_what_stays(text):
    assert clean(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "Render newlines as <br> in notes",
        "List<String> and Map<K, V> lose their arguments",
        "<details> blocks lose their <img src='a.png'>",
        "The minifier strips <!-- keep --> from pages",
        "It should be #333333, not #000",
        "Change the border from #333 to #444",
        "#123 expands to #112233",
        "Order #1042 shows twice",
        "The tag `#123` is not linked",
        "The checksum 9f86d081 is printed in upper case",
        "parse_id fails on 5f3a9c1e",
        "Nothing hashes to d41d8cd98f00b204e9800998ecf8427e",
        "The form rejects first+tag@acme.io, which is valid",
        "Parsing Ann <ann@acme.io> loses the name",
        "Cloning ssh://git@git.acme.io:2222/a.git fails",
        "normalize() drops the port of https://acme.io:8443/a?b=1",
        "https://acme.io/compare/a%20b is encoded twice",
        "Errors raised by @property are swallowed",
        "handlers[name](event) and `` `a` `` are \\*not\\* &amp; __init__",
        "We issue 2 refunds",
    ],
)
def test_what_a_sentence_is_about_stays_whatever_it_looks_like(text):
    assert clean(text) == clean_title(text) == without_addresses(text) == text
    assert clean(f"{text} (#12)\n\nCloses #3") == text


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
    fix_in_rust(repo, f"Keep blank lines (#12)\n\n{description}")
    assert repo.mine().candidates[0].statement == f"Keep blank lines\n\n{told}"


def test_a_merge_gives_its_commits_and_its_changelog_entry(repo):
    log = "Version 2\n---------\n\n{}-   An old entry. {}\n"
    repo.commit("Log", {"CHANGES.rst": log.format("", "")})
    repo.git("checkout", "-qb", "topic")
    fix_in_rust(repo, "Keep empty rows\n\nThey were lost on export.\n\nFixes #3")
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
    fix_in_rust(
        repo, "Empty rows (#4)\n\n* Empty rows\n\n* wip\n\n---------\n\nCo-authored-by: Dev <d@example.com>"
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


@pytest.mark.parametrize(
    "form",
    [
        *(
            "PAY-8: {}",
            "PAY-8 {}",
            "[PAY-8] {}",
            "(PAY-8) {}",
            "PAY-8 - {}",
            "PAY-8 | {}",
            "pay-8: {}",
            "#8: {}",
        ),
        *(
            "AB#8 {}",
            "[sc-8][PAY-9]: {}",
            "PAY-8, PAY-9: {}",
            "Refs PAY-8: {}",
            "{} (BUG-8)",
            "{} FIX-8",
            "NEW-8: {}",
        ),
    ],
)
def test_a_ticket_key_changes_no_label(form):
    kinds = {
        "Prevent double charge on retry": "bugfix",
        "feat(api): refunds": "feature",
        "cart: simplify the loop": "refactor",
        "Speed up the lexer": "performance",
        "Empty rows": "other",
    }
    for title, kind in kinds.items():
        assert change_type(form.format(title), text=form.format(title)) == kind
        assert from_prefix(form.format(title)) == from_prefix(title)


@pytest.mark.parametrize(
    ("signs", "kind"),
    [
        ({"title": "cart: PAY-8 prevent double charge"}, "bugfix"),
        ({"title": "fix(PAY-8): add a lock"}, "bugfix"),
        ({"title": "Empty rows", "branch": "PAY-8-fix-rows"}, "bugfix"),
        ({"title": "Empty rows", "branch": "pay-8/feature/rows"}, "feature"),
        ({"title": "Empty rows", "branch": "BUG-8-rows"}, "other"),
        ({"title": "Empty rows", "branch": "fix-8-rows"}, "bugfix"),
    ],
)
def test_a_ticket_key_after_a_prefix_or_in_a_branch(signs, kind):
    assert change_type(**signs) == kind


def test_code_in_a_changelog_entry_stays_whole(repo):
    entry = "Rows stay:\n```python\nexport([[]])\n\n# gives one row\nprint(1)\n```"
    repo.write({"CHANGELOG.md": f"# Log\n\n- {entry}\n"})
    fix_in_rust(repo, "Mail to first+tag@acme.io bounces")
    (candidate,) = repo.mine().candidates
    assert candidate.statement == f"{candidate.title}\n\n" + entry.replace(":\n", ":\n\n")
    assert candidate.title == "Mail to first+tag@acme.io bounces"


def test_difficulty_grows_with_size_and_spread():
    sizes = [(5, 1, 1), (5, 2, 2), (60, 1, 1), (10, 5, 5), (300, 1, 1)]
    assert [difficulty(*size) for size in sizes] == ["small", "medium", "medium", "large", "large"]
