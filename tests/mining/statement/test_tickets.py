"""A statement reads like a ticket: it says each thing once, and nothing about the work."""

from types import SimpleNamespace

import pytest

from fixmine.diffs import Edit
from fixmine.mining._statement import sentences
from fixmine.mining._statement.changelog import Entry, entries
from fixmine.mining._statement.compose import statement_of
from fixmine.mining._statement.docstrings import Documentation

TITLE = "Export drops empty rows"


def statement(message, *entries, forge=None):
    commit = SimpleNamespace(message=message, subject=message.partition("\n")[0], parents=["base"])
    change = SimpleNamespace(commit=commit, inner=(), work=[commit], sync="")
    return statement_of(change, [Entry(text, "") for text in entries], Documentation(), forge)


def squash(title, *messages):
    return "\n\n* ".join([f"{title} (#4)", *messages])


@pytest.mark.parametrize(
    ("title", "told"),
    [
        ("fix: keep empty rows", "Keep empty rows"),
        ("feat(csv)!: keep empty rows [CLAUDE]", "Keep empty rows (csv)"),
        ("fix(export): export drops empty rows", "export drops empty rows"),
        ("[PAY-8] Keep empty rows, and add tests", "Keep empty rows"),
        ("UTF-8 names are cut", "UTF-8 names are cut"),
        ("csv: keep empty rows", "csv: keep empty rows"),
        ("Fix errors raised by @property", "Fix errors raised by @property"),
    ],
)
def test_a_title_loses_its_labels(title, told):
    assert statement(title) == told


@pytest.mark.parametrize(
    "title", ["Merge commit from fork", "Patch 1", "fix-rows", "Minor fixes", "Row Export"]
)
def test_a_title_that_says_nothing_gives_way(title):
    assert statement(title, f"{TITLE}.") == f"{TITLE}."


@pytest.mark.parametrize(
    "credit",
    [
        " by [@ann] in [#4]",
        " by @ann and @bo in https://github.com/acme/app/pull/4",
        ". by @ann in GHSA-aaaa-bbbb-cccc",
        ". Thanks :user:`ann` for the PR (:pr:`4`).",
        ". (#4 by [@ann])",
        ". Reported by Ann Lee <ann@acme.io>.",
        " (thanks, Ann).",
        " - by [Ann](https://github.com/ann) in [#4](https://github.com/acme/app/pull/4)",
    ],
)
def test_credits_go_whole(credit):
    assert statement("wip", TITLE + credit).removesuffix(".") == TITLE


@pytest.mark.parametrize(
    "message",
    [
        "fix mypy type",
        "add test",
        "address review",
        "[pre-commit.ci] auto fixes from pre-commit.com hooks\n\nfor more information, see https://pre-commit.ci",
        "fix: open the sheet as bytes in the test\n\nOn Windows, reading it as text raises an error.",
        "Move the check to another module",
        "refactor(csv): one writer\n\nThe two had drifted apart.",
        "Export drops the empty row\n\nAgent-Session: https://chat.acme.io/s/1",
    ],
)
def test_a_commit_about_the_work_adds_nothing(message):
    assert statement(squash(TITLE, message)) == TITLE


@pytest.mark.parametrize(
    "message",
    [
        "Reject sheets with no header",
        "Add a `blank` option",
        "One cell should stay",
        "Keep totals\n\nThey were lost with the last line.",
    ],
)
def test_a_commit_about_behaviour_stays(message):
    assert statement(squash(TITLE, "wip", message)) == f"{TITLE}\n\n{message}"


@pytest.mark.parametrize(
    "remark",
    [
        " Also add two test cases for this.",
        " The new test fails without the change.",
        " Updated the docs and the changelog.",
        " Refactor the writer a little. This makes it easier to read.",
        "\n\nNotes:\n\nAll tests pass.",
        "\n\nTwo tests are added:\n\n- one for a gap\n- one for a blank sheet",
    ],
)
def test_a_remark_on_the_work_goes_with_what_leans_on_it(remark):
    assert statement(f"{TITLE}\n\nTotals come out short.{remark}") == f"{TITLE}\n\nTotals come out short."


@pytest.mark.parametrize(
    "message",
    [
        "Run tests in file order\n\nSkip tests that have no body.",
        f"{TITLE}\n\nTest sheets are affected too, and fail to load in CI.",
        f"{TITLE}\n\nExport must not drop empty rows with `strict`.",
        f"{TITLE}\n\n- `save` used to skip gaps. That is over.\n- `dump` used to skip gaps. That is over.",
        f"{TITLE}\n\nThanks to the cache, a second run loses them too.",
    ],
)
def test_what_only_looks_like_noise_stays(message):
    assert statement(message) == message


def test_a_commit_that_rewords_the_title_gives_its_description():
    description = "A sheet keeps its own delimiter."
    message = squash("Use the sheet's delimiter", f"fix: use sheet delimiter (#3)\n\n{description}")
    assert statement(message) == f"Use the sheet's delimiter\n\n{description}"


def test_of_three_ways_to_say_one_thing_the_fullest_stays():
    entry = "Keep the empty rows of a sheet on export, so that totals are no longer short."
    assert statement(squash("fix: keep empty rows", "Fix: keep empty rows on export", "lint"), entry) == entry


@pytest.mark.parametrize(
    ("title", "stays"),
    [
        ("Tolerate empty sheets", False),
        ("Return no rows for empty sheets", True),
        ("Empty sheets in `save`", True),
    ],
)
def test_a_title_stays_beside_an_entry_only_for_a_fact_of_its_own(title, stays):
    entry = "Exporting an empty sheet no longer crashes the writer."
    assert statement(title, entry) == f"{title}\n\n" * stays + entry


def test_a_long_message_keeps_only_the_later_paragraphs_that_show_a_symptom():
    problem = " ".join(f"word{n}" for n in range(50))
    message = f"{TITLE}\n\n{problem}\n\nThe layout mirrors the reader's.\n\nA blank sheet should stay blank."
    assert statement(message) == f"{TITLE}\n\n{problem}\n\nA blank sheet should stay blank."


def test_an_issue_keeps_all_but_its_thanks():
    body = "Add a test like this, and run it in CI:\n\n```\nexport([[]])\nexport([[]])\n```\n\nSee it fail."
    issue = SimpleNamespace(title=f"[Bug] {TITLE}", body=f"{body} Thanks!")
    forge = SimpleNamespace(issues=[issue], request=SimpleNamespace(title="fix: drops empty rows", body=""))
    assert statement("wip", forge=forge) == f"{TITLE}\n\n{body}"


@pytest.mark.parametrize(
    "pieces",
    [
        ["It hangs, e.g. on `a. B`. ", "Always!"],
        ["It hangs on the\nWindows build. ", "It did (once!) before."],
        ["Keep rows\n", "Fix totals"],
        [
            "Add a mode, incl. text. ",
            "E.g. for approx. 3 rows, esp. Windows ones. ",
            "It hangs in VS. ",
            "Now",
        ],
    ],
)
def test_sentences(pieces):
    assert sentences.split("".join(pieces)) == pieces


@pytest.mark.parametrize(
    ("message", "told"),
    [
        (f"fix - {TITLE}", TITLE),
        ("keep empty rows on export", "Keep empty rows on export"),
        (
            f"{TITLE} (#4)\n\nA line is lost.\n\n* add tests\n\n* fix path\n\n* new CI config",
            f"{TITLE}\n\nA line is lost.",
        ),
        (f"{TITLE}\n\nfixes a regression from #3\nblocks https://github.com/acme/app/pull/3", TITLE),
        (f"{TITLE}\n\n- {TITLE}\n- fix: typos in `CHANGES.md`", TITLE),
        (f"{TITLE} relating to issue-1834", TITLE),
        (f"{TITLE}\n\nBased on the work by @ann in #3", TITLE),
        (f"{TITLE}\n\n## Checklist for 4\n\n- [x] Update [the\nfix](https://acme.io/a)", TITLE),
        (f"{TITLE}\n\n## Summary\n\nA blank line is lost.", f"{TITLE}\n\nA blank line is lost."),
        (
            f"{TITLE}\n\nIt raised E\n(#2). Nothing was saved.",
            f"{TITLE}\n\nIt raised E. Nothing was saved.",
        ),
        ("Keep rows[i][j] in [`csv.export`][csv.export]", "Keep rows[i][j] in `csv.export`"),
    ],
)
def test_nothing_is_left_of_a_form_a_link_or_a_reference(message, told):
    assert statement(message) == told


def test_what_every_release_says_is_no_entry():
    release = "## {}\n\n_**Breaking**_\n\n> Nothing breaks here.\n\n_**Features**_\n\n- {}\n\n"
    new = release.format("2.0", "Keep empty rows")
    edit = Edit(1, 1, (), tuple(new.splitlines(keepends=True)))
    found = entries("CHANGES.md", new + release.format("1.0", "Export sheets"), [edit])
    assert found == [Entry("Keep empty rows", "Features")]
