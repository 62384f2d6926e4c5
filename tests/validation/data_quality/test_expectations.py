from dataclasses import replace

import pytest

from fixmine.cache import Cache
from fixmine.corpus.store import Store
from fixmine.validation._data_quality.expectations import EXPECTATIONS, check
from support.samples.broken_drafts import BROKEN, expectation_of
from support.tasks import build, draft_of, make_task, make_tasks, retire, withdraw_task

pytestmark = pytest.mark.slow


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


def failed(store, cache, draft):
    return {result.expectation: result.detail for result in check(store, cache, draft) if not result.passed}


def test_a_valid_draft_passes_every_expectation_and_prints_nothing(store, capfd):
    cache = Cache()
    tasks = [
        *make_tasks(cache, range(5)),
        make_task(cache, 5, changed_line_coverage=1.0, wrong_patches_tried=2, wrong_patches_rejected=2),
        make_task(cache, 6, problem_statement="", flags=("underspecified",)),
    ]
    results = check(store, cache, draft_of(store, cache, tasks))
    assert {result.expectation: result.passed for result in results} == dict.fromkeys(EXPECTATIONS, True)
    assert capfd.readouterr() == ("", "")


def test_every_expectation_has_a_case():
    tested_below = {"holdout-leaves-by-retirement", "none-withdrawn"}
    assert set(map(expectation_of, BROKEN)) | tested_below == set(EXPECTATIONS)


@pytest.mark.parametrize("case", BROKEN)
def test_a_broken_draft_fails_its_expectation(store, case):
    cache = Cache()
    draft = BROKEN[case](store, cache)
    assert draft.changed
    assert failed(store, cache, draft)[expectation_of(case)].startswith("expected that")


def test_a_failure_names_the_task(store):
    cache = Cache()
    bad = make_task(cache, 9, patch="")
    found = failed(store, cache, draft_of(store, cache, [*make_tasks(cache, range(4)), bad]))
    assert list(found) == ["has-patch"]
    assert found["has-patch"].endswith(f"found 1 against: {bad.instance_id}")


def test_an_empty_draft_passes(store):
    assert failed(store, Cache(), draft_of(store, Cache())) == {}


def test_drift_and_an_emptied_cache_do_not_block(store, tmp_path):
    build(store, Cache(), make_tasks(Cache(), range(10)), split={"holdout": 0})
    cache = Cache(str(tmp_path / "other"))
    draft = draft_of(store, cache, make_tasks(cache, [10]), split={"holdout": 0.9})
    assert draft.warnings
    assert failed(store, cache, draft) == {}


def test_an_object_lost_from_store_and_cache_blocks(store, tmp_path):
    [task] = make_tasks(Cache(), [1])
    build(store, Cache(), [task])
    (tmp_path / "store/objects/working" / task.snapshot_id).unlink()
    cache = Cache(str(tmp_path / "other"))
    assert list(failed(store, cache, draft_of(store, cache, make_tasks(cache, [2])))) == ["objects-present"]


def test_only_a_retired_cluster_may_leave_the_holdout(store, tmp_path):
    one, other = make_tasks(Cache(), [1, 2])
    related = make_task(Cache(), 3, FAIL_TO_PASS=one.FAIL_TO_PASS)
    build(store, Cache(), [one, other, related], split={"holdout": 1})
    cache = Cache(str(tmp_path / "other"))
    retire(store, one, other)
    too_many = draft_of(store, cache)
    store.files.clear("retired")
    retire(store, one)
    assert failed(store, cache, draft_of(store, cache)) == {}
    [(name, detail)] = failed(store, cache, too_many).items()
    assert (name, detail.endswith(f"1 against: {other.instance_id}")) == (
        "holdout-leaves-by-retirement",
        True,
    )


def test_a_withdrawn_fix_blocks_under_any_name(store):
    cache = Cache()
    [task] = make_tasks(cache, [1])
    draft = draft_of(store, cache, [task])
    withdraw_task(store, replace(task, instance_id="fork-0123456789ab"))
    assert list(failed(store, cache, draft)) == ["none-withdrawn"]
