"""The released names of mining and exports that are now adapters."""

from unittest.mock import Mock

import pytest

from fixmine._released import adapters_mining
from fixmine._released.adapters_mining import Caller, dates, pull_parquet
from fixmine.cache import Cache
from fixmine.corpus.store import Store
from fixmine.mining.forges._client import ForgeError
from fixmine.mining.forges._responses import Reply
from support.tasks import build, make_tasks, tasks_in


def test_a_caller_retries_any_function_that_sends(monkeypatch):
    monkeypatch.setattr(adapters_mining, "sleep", (pauses := []).append)
    caller, success = Caller("Forge", None), Reply(200, {}, "[]")
    assert caller.call(Mock(side_effect=[OSError(), Reply(502, {}, ""), success])) == success
    assert pauses == [0.5, 1]
    with pytest.raises(ForgeError, match="could not be reached"):
        caller.call(Mock(side_effect=OSError()))
    with pytest.raises(ForgeError, match="`url`"), caller.reading():
        raise KeyError


def test_dates_have_names():
    found = dates({"created_at": "2025-06-01", "updated_at": "2025-06-02"})
    assert (found.created.day, found.updated.day, found.closed) == (1, 2, None)


def test_pulling_parquet_takes_the_split_third(tmp_path):
    version = build(Store(tmp_path / "store"), Cache(), make_tasks(Cache(), range(6)))
    chosen = next(version.tasks("holdout")).instance_id
    pulled = pull_parquet(version, tmp_path / "out", "holdout", [chosen])
    assert list(tasks_in(Store(pulled.store).latest())) == [chosen]
