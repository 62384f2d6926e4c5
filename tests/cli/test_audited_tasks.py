"""How `explain`, `diff` and the report show what an audit did."""

import html
from dataclasses import replace

import pytest

from fixmine.cache import Cache
from fixmine.corpus._audits.findings import Audit, Author, Proof
from fixmine.corpus.store import Store
from fixmine.records import AgentName
from fixmine.validation._audit.replay import as_audited, rejection
from support.tasks import build, diff, make_task, make_tasks, row_of

AUTHOR = Author("ours", "large-2", "1")
ADDED = diff("tests/test_added.py", [], ["def test_added(): ..."])
CUTOFF = {"by": "time", "cutoff": "2025-12-31"}


def proof(text):
    return Proof(diff("rates.py", ["RATE = 0"], [text]), False, AUTHOR, AUTHOR, "It guesses.", "", "resolved")


def rejected_row(task, text):
    why = rejection(replace(task, evidence=("a note",) * 70), proof(text), "the mender gave up")
    return replace(row_of(task, "audit"), detail=why.detail, evidence=why.evidence)


@pytest.fixture(scope="module")
def tasks(module_cli):
    cache, store = Cache(str(module_cli.path / "cache")), Store(module_cli.path / "corpus-store")
    sound, weak, broken, _ = working = make_tasks(cache, range(4))
    held, held_broken = make_task(cache, 400), make_task(cache, 401)
    build(store, cache, [*working, held, held_broken], split=CUTOFF)
    mended = replace(
        weak,
        problem_statement="Rates are one too low.",
        added_test_patch=ADDED,
        FAIL_TO_PASS=(*weak.FAIL_TO_PASS, "tests/test_added.py::test_added"),
        flags=("model-statement", "model-tests"),
    )
    record = Audit("", "audited", "", "")
    blind = {"blind_attempts": 2, "blind_agents": (AgentName("ours"),)}
    audited = [
        replace(as_audited(sound, record), **blind, blind_resolved=2),
        replace(as_audited(mended, replace(record, proofs=(proof("RATE = 7"),))), **blind, blind_resolved=1),
        replace(held, blind_attempts=9, blind_resolved=9, blind_agents=(AgentName("held-back"),)),
    ]
    rows = [rejected_row(broken, "RATE = '<b>'"), rejected_row(held_broken, "RATE = 'held-back'")]
    build(store, cache, audited, rows, split=CUTOFF)
    return [task.instance_id for task in (sound, weak, broken)]


def test_explain_marks_what_a_model_wrote(module_cli, tasks):
    sound, mended, rejected = (module_cli("explain", name).out for name in tasks)
    assert "model-written" not in sound
    assert "Statement (model-written)\n  Rates are" in mended
    assert "::test_rate_1\n  tests/test_added.py::test_added (model-written)" in mended
    assert "Added tests (model-written)\n  diff --git" in mended
    assert "model-written by ours (large-2), that proves it\n" + proof("RATE = '<b>'").patch in rejected


def test_diff_says_why(module_cli, tasks):
    found = module_cli("diff", "v1", "v2", "--json").json
    sound, mended, rejected = (
        next(each for each in found["changed"] + found["removed"] if each["instance_id"] == name)
        for name in tasks
    )
    assert sound["detail"] == "now audited; resolved by 2 of 2 blind attempts"
    assert mended["parts"] == ["statement", "tests", "validation", "attempts"]
    assert mended["detail"].startswith(
        "mended by an audit, which proved that a wrong fix passes its tests: the"
    )
    assert (rejected["reason"], rejected["detail"]) == (
        "audit",
        "a wrong fix passes its tests; the mender gave up",
    )


def test_the_report_has_saturation_and_names_agents_and_proofs_of_working_alone(module_cli, tasks):
    page = (module_cli.path / "corpus-store/v2/report.html").read_text()
    assert "Every blind attempt resolved 1 of the 2 measured working tasks" in page
    assert "none: 0. under half: 0. half or more: 1. all: 1." in page
    assert page.count("Statement (model-written)") == page.count("Added tests (model-written)") == 1
    assert proof("RATE = '<b>'").patch in html.unescape(page)
    assert "<b>" not in page
    assert "9 attempts, by 1 agent." in page and "held-back" not in page
    assert "Saturation" not in (module_cli.path / "corpus-store/v1/report.html").read_text()
