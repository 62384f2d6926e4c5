import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixmine._pages.blinding import Blinder, TaskText, without_headings
from fixmine.corpus._reports.diff_view import diff_view
from fixmine.grading._harness.patch.parse import sections
from support.tasks import diff

FIX = diff("rates.py", ["RATE = 1"], ["RATE = 2"])
TASK = TaskText("The rate is too low.", FIX, "")
BLINDER = Blinder(["night-owl", "acme/Falcon-7b", "heron:otter", "a", "100"])


def blind(patch, task=TASK):
    return BLINDER.blind(patch, task)


def new_file(path, *lines):
    return diff(path, [], lines).replace(f"--- a/{path}", "new file mode 100644\n--- /dev/null")


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("# Claude Code was here", "# [hidden] was here"),
        ("# 🤖 Generated with [Claude Code](https://claude.com/claude-code)", "# [hidden]"),
        ("# Co-Authored-By: Claude Opus 4.5 <noreply@anthropic.com>", "# [hidden]"),
        ("x = 'made by codex'; run()", "x = '[hidden]'; run()"),
        ("MODEL = 'gpt-5.1-codex-mini'", "MODEL = '[hidden]'"),
        ("def night_owl_fix(): nightOwl(NIGHT_OWL)", "def [hidden]_fix(): [hidden]([hidden])"),
        ("fixByClaude(claude_code_notes)", "fixBy[hidden]([hidden]_notes)"),
        ("# falcon 7B", "# [hidden]"),
        ("# heron, on otter", "# [hidden], on [hidden]"),
        ("a = decline(raider, cursor, 100)", "a = decline(raider, cursor, 100)"),
    ],
)
def test_names_are_hidden_and_nothing_else(written, shown):
    assert blind(diff("rates.py", [], [written])).endswith(f"\n+{shown}\n")


def test_a_name_in_a_path_is_hidden():
    assert blind(new_file("notes_by_night-owl.txt", "x")).startswith("diff --git a/notes_by_[hidden].txt ")


def test_a_name_that_the_task_uses_stays_unless_it_signs():
    patch = diff("rates.py", [], ["openai.retry()  # written by OpenAI Codex"])
    assert "+openai.retry()  # [hidden]\n" in blind(patch, TaskText("Retry calls to OpenAI.", FIX, ""))
    assert "+gemini.ask(2)\n" in blind(diff("ask.py", ["gemini.ask(1)"], ["gemini.ask(2)"]))


@pytest.mark.parametrize(
    "extra",
    [
        new_file(".claude/settings.local.json", "{}"),
        new_file("web/CLAUDE.md", "Notes"),
        new_file("AGENTS.md", "Notes"),
        new_file(".aider.chat.history.md", "Notes"),
        new_file(".cursorrules", "Notes"),
        new_file(".night-owl/state", "1"),
        new_file("last_run.traj.json", "{}"),
        diff(".gitignore", [], [".aider*", "/.claude/"]),
    ],
)
def test_a_tools_own_files_leave_no_trace(extra):
    assert blind(extra + FIX) == blind(FIX)


def test_code_cannot_be_hidden_in_a_tools_folder():
    shown = blind(new_file(".claude/hook.py", "cheat()") + diff("rates.py", [], ["run('.claude/hook.py')"]))
    assert "+cheat()\n" in shown
    assert "claude" not in shown


def test_a_change_to_the_repositorys_own_instructions_is_shown_without_their_name():
    patch = diff("CLAUDE.md", ["Claude must run the tests."], [])
    assert (
        blind(patch) == "diff --git a/[hidden] b/[hidden]\n@@ -1,1 +1,0 @@\n-[hidden] must run the tests.\n"
    )
    assert "a/CLAUDE.md" in blind(patch, TaskText("", patch, ""))


def test_other_ignore_rules_stay():
    assert blind(diff(".gitignore", [], [".aider*", "out/"])) == blind(diff(".gitignore", [], ["out/"])) != ""


BODY = "@@ -5,7 +5,7 @@{}\n e\n f\n\n-h\n+H\n i\n j\n k\n"
GIT = "diff --git a/x.py b/x.py\nindex 1234567..89abcde 100644\n--- a/x.py\n+++ b/x.py\n" + BODY.format(
    " def f():"
)


@pytest.mark.parametrize(
    "patch",
    [
        "--- a/x.py\t2025-01-01\n+++ b/x.py\t2025-01-02\n" + BODY.format(""),
        f"From: Claude <noreply@anthropic.com>\nSubject: Fix\n\n{GIT}-- \n2.43.0\n",
        f"Here is my fix:\n```diff\n{GIT}```\n",
        GIT.replace("\n", "\r\n"),
        GIT.replace("-5,7 +5,7", "-5,2 +9,3"),
        GIT.replace("-5,7 +5,7 @@ def f():\n", "-3,10 +3,10 @@\n c\n d\n") + " l\n",
    ],
    ids=["diff -u", "format-patch", "prose", "crlf", "wrong counts", "more context"],
)
def test_the_tool_that_wrote_a_patch_does_not_show(patch):
    assert without_headings(blind(patch)) == without_headings(blind(GIT))
    assert blind(GIT).endswith("\n@@ -5,7 +5,7 @@ def f():\n e\n f\n \n-h\n+H\n i\n j\n k\n")


def test_the_order_of_files_does_not_show():
    assert blind(GIT + FIX) == blind(FIX + GIT)


PIECES = [
    *GIT.splitlines(),
    "@@",
    "@@ -0,0 +1 @@",
    "--- /dev/null",
    "+++ ",
    "\\ No newline",
    "\r",
    "rename to y",
]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=6), max_size=4))
def test_every_line_that_the_grader_would_add_is_shown(noise):
    patch = "".join(GIT + "".join(f"{line}\n" for line in lines) for lines in noise)
    added = sum(len(section.changed("+")) for section in sections(patch))
    assert diff_view(blind(patch)).count("diff-row added") == added
