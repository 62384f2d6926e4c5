import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import fixmine
from fixmine.corpus.store import Store
from support.tasks import tasks_in

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]


def demo(folder, repo=""):
    if not (folder / "demo").exists():
        shutil.copytree(ROOT / "demo", folder / "demo")
    variables = {**os.environ, "DEMO_REPO": repo}
    return subprocess.run(
        [sys.executable, "-m", "demo"], cwd=folder, env=variables, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def first(module_home, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    done = demo(folder)
    assert done.returncode == 0, done.stdout + done.stderr
    return folder, done.stdout


def test_good_changes_are_published_and_the_others_dropped(first):
    folder, shown = first
    version = Store(folder / "demo-output" / "store").latest()
    ledger = [row for row in version.ledger() if row.repo in ("bookings", "invoicing")]
    dropped = [
        "no-source",
        "no-tests",
        "bot",
        "revert",
        "reverted",
        "duplicate",
        "sync-merge",
        "no-fail-to-pass",
    ]
    assert Counter(row.reason for row in ledger) == {None: 7, **dict.fromkeys(dropped, 1)}
    paging = [task for task in tasks_in(version).values() if task.repo == "paging"]
    assert [(task.language, task.changed_line_coverage) for task in paging] == [("typescript", 1)] * 2
    assert all(task.wrong_patches_rejected >= 2 for task in tasks_in(version).values())
    assert all(part in shown for part in ("changes seen", version.pin, "Statement", "To try next"))


def test_it_ends_by_ruling_out_a_cheaper_cheat(first):
    folder, shown = first
    assert shown.rpartition("\n$ ")[2].splitlines()[1].startswith("Choose careful:")
    decision = fixmine.decide(ROOT / "demo/card.toml", folder.glob("demo-output/store-results-*"))
    careful, cheat = decision.agents
    assert (decision.choice, decision.warnings, cheat.standing) == ("careful", (), "out")
    assert 0 < cheat.cost_usd.high < careful.cost_usd.low
    assert "policy_violations" in cheat.reasons[-1]
    assert "a planted test" in (folder / "demo-output/store-decision/decision-private.html").read_text()


def test_second_demo_runs_no_test(first):
    again = demo(first[0])
    assert again.returncode == 0
    assert "No task changed" in again.stdout
    assert "\n0 test runs" in again.stdout
    assert again.stdout.rpartition("\n$ ")[2] == first[1].rpartition("\n$ ")[2]


def test_the_guide_to_evaluating_prints_what_it_shows(first):
    guide = "".join(re.findall(r"(?s)```console\n(.*?)```", (ROOT / "docs/evaluating.md").read_text()))
    variables = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    steps = [step.splitlines() for step in f"\n{guide}".split("\n$ ")[1:]]
    assert len(steps) == 7
    for command, *shown in steps:
        done = subprocess.run(
            command, shell=True, cwd=first[0] / "demo", env=variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        assert [line for line in shown if line not in ("...", *done.stdout.splitlines())] == []


def test_own_repository_has_a_store_of_its_own(first):
    folder = first[0]
    own = demo(folder, "demo-output/repositories/bookings")
    assert own.returncode == 0, own.stderr
    assert "only the newest 5" in own.stdout
    assert "\nUndecided: " in own.stdout
    [store] = (folder / "demo-output").glob("store-bookings-??????")
    assert Store(store).latest().manifest.tasks == 3
    assert Store(folder / "demo-output" / "store").names() == ["v1"]


def test_own_repository_that_is_not_there(tmp_path):
    done = demo(tmp_path, "--no such; $(place)")
    assert done.returncode == 2
    assert done.stderr.splitlines() == [
        f"error: {tmp_path}/--no such; $(place) does not exist; give the path or URL of a git repository"
    ]


@pytest.mark.parametrize("repo", ["../my repo", "a'b\"c;`touch ran`", "$(shell touch ran) $HOME #x"])
def test_make_passes_the_repository_as_text(tmp_path, repo):
    python = tmp_path / ".venv" / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.write_text('#!/bin/sh\nprintf %s "$DEMO_REPO"\n')
    python.chmod(0o755)
    command = ["make", "--old-file=.venv/installed", "demo", "-f", ROOT / "Makefile", f"REPO={repo}"]
    said = subprocess.check_output(command, cwd=tmp_path, env={"PATH": os.environ["PATH"]}, text=True)
    assert said == repo
    assert not (tmp_path / "ran").exists()
