"""`explain` after a build that did not finish."""

from datetime import UTC, datetime

import pytest

from fixmine.assets._runtime.journal import Journal
from fixmine.records import LedgerRow, RepoResult
from fixmine.validation._stages.runner import CachedRejection, StageResult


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
