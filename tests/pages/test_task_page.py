"""The task review page in a real browser, against the real command."""

import json
import subprocess
import sys
from contextlib import contextmanager

import pytest

from fixmine.cache import Cache
from fixmine.corpus._audits.files import AuditFiles
from fixmine.corpus._audits.findings import Audit, Author, Proof, fingerprint
from fixmine.corpus._holdout import access_log
from fixmine.corpus._review.labels import approval_of
from fixmine.corpus.store import Store
from fixmine.records import Demand
from fixmine.review import read_reviews
from support.browser import chromium
from support.tasks import build, diff, make_task

pytestmark = pytest.mark.slow

HOSTILE = '<img src=x onerror="document.title = 1"></div></script>'


@contextmanager
def serving(folder, *arguments):
    """The page's address. The server is then killed, with no chance to save anything."""
    command = [sys.executable, "-m", "fixmine.cli", "review", "v1", "--json", *arguments]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            lines = []
            for line in server.stdout:
                lines.append(line)
                if line == "}\n":
                    break
            yield json.loads("".join(lines))["url"]
        finally:
            server.kill()


def test_tasks_are_reviewed_by_keyboard_and_a_killed_server_loses_nothing(tmp_path):
    store, cache, file = Store(tmp_path / "corpus-store"), Cache(), tmp_path / "fixmine-review.toml"
    demands = (Demand("t.py::a", 1, f"it gives {HOSTILE}", "statement", "The rate is low."),)
    tasks = [
        make_task(
            cache,
            1,
            problem_statement=f"Title {HOSTILE}",
            flags=("model-tests", "weak-grader"),
            added_test_patch=diff("tests/test_more.py", [], [HOSTILE]),
            demands=demands,
        ),
        make_task(cache, 2, surviving_patches=(diff("rates.py", ["a"], ["survivor"]),), demands=demands),
        make_task(cache, 3, flags=("trivial",), demands=demands),
        make_task(cache, 4, demands=demands),
    ]
    first, second, third, fourth = tasks
    build(store, cache, tasks, split={"holdout": 0.25})
    model = Author("a", "a-model", "1")
    proof = Proof(diff("rates.py", ["a"], ["proving"]), False, model, model, HOSTILE, "", "")
    audit = Audit(first.instance_id, "audited", "", fingerprint(first), proofs=(proof,))
    AuditFiles(store, first.instance_id).save_audit(audit)
    file.write_bytes(b"# Ours.\r\n")

    def entry(task):
        return read_reviews(file).of(task.repo, task.fix_commit)

    with chromium() as browser:
        from playwright.sync_api import expect

        page, errors = browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        press, write = page.keyboard.press, page.keyboard.insert_text

        def shows(task):
            expect(page.locator('#task[aria-busy="false"] #name')).to_have_text(task.instance_id)

        def says(text):
            expect(page.locator("#status")).to_contain_text(text)

        with serving(tmp_path) as url:
            page.goto(url)
            shows(first)
            for text in (
                f"Title {HOSTILE}",
                f"it gives {HOSTILE}",
                "The rate is low.",
                "RATE = 2",
                "proving",
            ):
                expect(page.locator("#task")).to_contain_text(text)
            expect(page.get_by_label("Hidden tests")).to_contain_text("Added by an audit model-written")
            expect(page.locator("#doubts")).to_contain_text("let wrong fixes pass")
            assert page.locator("img").count() == 0

            for key, text in (("n", f"a {HOSTILE}"), ("t", "weak, rates")):
                press(key)
                write(text)
                press("Enter")
            press("r")
            shows(second)
            expect(page.locator("#task")).to_contain_text("survivor")
            press("r")
            shows(third)
            press("u")
            shows(second)
            assert entry(second) is None

            # An edit by hand is kept, and one that does not parse stops the page from writing.
            text = (
                file.read_bytes()
                + f'[[task]] # By hand.\r\nid = "{fourth.fix_commit}"\r\nnote = "Hm"\r\n'.encode()
            )
            file.write_bytes(text + b"[")
            press("a")
            says("not valid TOML")
            assert file.read_bytes() == text + b"["
            file.write_bytes(text)
            press("a")
            shows(third)

            press("e")
            press("Control+a")
            write("Raise the rate\n\nIt is one too low.")
            press("Control+Enter")
            expect(page.locator("#restating")).to_be_hidden()
            press("a")
            says("Apply the review file first")
        press("r")
        says("Not saved")

        with serving(tmp_path) as url:
            page.goto(url)
            shows(fourth)
            expect(page.locator("#decided")).to_have_text("3 of 4 decided")
            expect(page.locator("#note")).to_have_value("Hm")
            press("l")
            write("rejected")
            press("Enter")
            shows(first)
            press("j")
            shows(second)
            press("c")
            says("Cleared")
            press("a")
            shows(fourth)
            press("a")
            expect(page.locator("#applying pre")).to_have_text("fixmine review latest --apply")
            expect(page.locator("#applying")).to_be_visible()
        assert errors == []

    assert (entry(first).decision, entry(first).note, entry(first).tags) == (
        "reject",
        f"a {HOSTILE}",
        ("weak", "rates"),
    )
    assert [entry(task).approved for task in (second, fourth)] == [approval_of(second), approval_of(fourth)]
    assert (entry(third).statement, entry(third).approved) == ("Raise the rate\n\nIt is one too low.", None)
    assert file.read_bytes().startswith(b"# Ours.\r\n")
    assert b"[[task]] # By hand.\r\n" in file.read_bytes()
    assert [(event.action, event.tasks) for event in access_log.events(store)[0]] == [("review", 1)] * 2
