"""`explain` of a published task, and after a build that did not finish."""

from datetime import UTC, datetime

import pytest

from fixmine.assets._runtime.journal import Journal
from fixmine.cache import Cache
from fixmine.corpus.store import Store
from fixmine.records import Demand, LedgerRow, RepoResult
from fixmine.validation._stages.runner import CachedRejection, StageResult
from support.tasks import build, make_task


@pytest.fixture
def journal(cli):
    made = Journal(str(cli.path / "corpus-store"))
    made.lock.parent.mkdir()
    made.begin(["shop"])
    return made


def test_build_that_was_stopped_before_it_had_mined(cli, journal):
    assert cli("explain", "aaaa").refused("interrupted")
    journal.clear(["shop"])
    assert cli("explain", "aaaa").refused("no build is known")


def test_finished_stages_are_reported_despite_a_truncated_line(cli, journal):
    day = datetime(2025, 6, 2, tzinfo=UTC)
    rows = tuple(LedgerRow("shop", each * 40, "candidate", None, "", "bugfix", day, "Fix") for each in "ab")
    journal.add_ledger(RepoResult("shop", ledger=rows))
    journal.add_result(
        "shop", StageResult("a" * 40, refusal=CachedRejection("environment", "no such release", "", (), None))
    )
    [path] = journal.lock.parent.glob("*.jsonl")
    path.write_bytes(path.read_bytes() + b'{"fix_commit": "bb')
    explained = [cli("explain", commit, "--json").json for commit in ("aaaa", "bbbb")]
    assert [(each["outcome"], each["detail"], each["unfinished_build"]) for each in explained] == [
        ("error", "no such release", "interrupted"),
        ("candidate", "", "interrupted"),
    ]


def test_each_demand_is_beside_its_sentence(cli):
    cache = Cache()
    demands = (
        Demand("t.py::a", 3, "`total([2, 3])` gives 5", "example", ">>> total([2, 3])\n5"),
        *[Demand("t.py::b", 1, "`total([])` gives 0", "statement", "No prices make 0.")] * 20,
    )
    traced, unchecked = make_task(cache, 1, demands=demands), make_task(cache, 2, trust=None)
    build(Store(cli.path / "corpus-store"), cache, [traced, unchecked])
    text = cli("explain", traced.instance_id).out
    assert "  trust: checked\n" in text
    assert (
        "  `total([2, 3])` gives 5\n"
        "    test:      t.py::a and 2 more cases\n"
        "    example:   >>> total([2, 3])\n"
        "               5\n"
    ) in text
    assert text.count("    test:      t.py::b\n    statement: No prices make 0.\n") == 20
    document = cli("explain", traced.instance_id, "--json").json
    assert (document["trust"], document["demands"]) == ("checked", list(map(vars, demands)))
    assert "trust: none" in cli("explain", unchecked.instance_id).out
    assert cli("explain", unchecked.instance_id, "--json").json["trust"] is None
