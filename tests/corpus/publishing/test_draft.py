from dataclasses import replace

import pytest
from pydantic_core import to_json

from fixmine.cache import Cache, from_json
from fixmine.corpus._publishing.draft import Draft, assemble, build_ledger
from fixmine.corpus._publishing.publish import publish
from fixmine.records import RepoResult
from fixmine.settings import Settings
from support.tasks import build, draft_of, make_task, make_tasks, provenance, row_of, tasks_in

pytestmark = pytest.mark.slow


@pytest.fixture
def tasks(store, cache):
    """The six tasks of v1."""
    tasks = make_tasks(cache, range(6))
    build(store, cache, tasks)
    return tasks


def reasons(rows):
    return {row.instance_id: row.reason or row.outcome for row in rows}


def test_a_draft_is_plain_data_whatever_the_order_and_writes_no_store(store, cache, tmp_path):
    tasks = [*make_tasks(cache, range(5)), *make_tasks(cache, range(5), "shop")]
    draft = draft_of(store, cache, tasks)
    assert draft == draft_of(store, cache, tasks[::-1]) == from_json(Draft, to_json(draft))
    assert (draft.changed, draft.tasks, draft.splits) == (True, 10, {"working": 7, "holdout": 3})
    assert not (tmp_path / "store").exists()


def test_the_same_tasks_and_other_ledger_rows_make_no_version(store, cache, tasks):
    skipped = row_of(make_task(cache, 9), "no-tests")
    assert build(store, cache, tasks, [skipped], split={"seed": 4}).name == "v1"
    assert build(store, cache, rows=map(row_of, tasks)).name == "v1"


@pytest.mark.parametrize("reason", [None, "timeout", "network", "too-large"])
def test_an_earlier_task_stays_published(store, cache, tasks, reason):
    version = build(store, cache, make_tasks(cache, [7]), [row_of(tasks[0], reason)])
    assert len(tasks_in(version)) == 7
    assert set(reasons(version.ledger()).values()) == {"published"}


@pytest.mark.parametrize("reason", ["flaky", "review", "reverted"])
def test_an_earlier_task_leaves(store, cache, tasks, reason):
    version = build(store, cache, rows=[row_of(tasks[0], reason)])
    assert set(tasks_in(version)) == {task.instance_id for task in tasks[1:]}
    assert reasons(version.ledger())[tasks[0].instance_id] == reason


def test_a_failed_repository_loses_nothing(store, cache, tasks):
    failed = RepoResult(
        tasks[0].repo, "f" * 40, "cannot fetch https://u:p@git.test/x", (row_of(tasks[0], "flaky"),)
    )
    draft = assemble(store, cache, [failed], Settings())
    assert (draft.changed, draft.tasks, draft.heads) == (False, 6, store.latest().manifest.heads)
    assert draft.failures == {tasks[0].repo: "cannot fetch <url>"}


def test_earlier_tasks_need_no_cache(store, tasks, tmp_path):
    before = tasks_in(store.latest())
    empty = Cache(str(tmp_path / "empty"))
    version = build(store, empty, make_tasks(empty, [1], "shop"))
    assert before.items() < tasks_in(version).items()
    assert version.verify() == []
    assert set(version.manifest.heads) == {"acme/billing", "shop"}


def test_a_replaced_task_keeps_its_split_and_cluster(store, cache, tasks):
    before = tasks_in(store.latest())
    version = build(store, cache, [replace(task, tags=("new",)) for task in tasks], split={"holdout": 1})
    assert tasks_in(version) == {name: replace(task, tags=("new",)) for name, task in before.items()}


def test_a_fork_adds_only_duplicates(store, cache, tasks):
    fork = make_task(cache, -1, "fork", patch_id=tasks[0].patch_id)
    draft = draft_of(store, cache, [fork])
    [row] = build_ledger(cache, draft)
    assert (draft.changed, row.outcome, row.reason) == (False, "skipped", "duplicate")
    assert tasks[0].instance_id in row.detail


def test_a_dropped_working_task_returns_to_working_under_any_name(store, cache, tasks):
    first, second, *_ = store.latest().tasks("working")
    build(store, cache, rows=[row_of(first, "flaky"), row_of(second, "flaky")])
    build(store, cache, make_tasks(cache, [8]))
    back = [replace(first, patch_id="0" * 40), make_task(cache, 1, "renamed", patch_id=second.patch_id)]
    version = build(store, cache, back, split={"holdout": 1})
    assert [version.task(task.instance_id).split for task in back] == ["working", "working"]


def test_a_task_related_to_both_splits_is_a_split_conflict(store, cache, tasks):
    working, holdout = (next(store.latest().tasks(split)) for split in ("working", "holdout"))
    bridge = make_task(cache, 7, FAIL_TO_PASS=working.FAIL_TO_PASS + holdout.FAIL_TO_PASS)
    sequel = make_task(cache, 8, FAIL_TO_PASS=holdout.FAIL_TO_PASS)
    version = build(store, cache, [bridge, sequel])
    assert reasons(version.ledger())[bridge.instance_id] == "split-conflict"
    assert version.task(bridge.instance_id) is None
    assert version.task(sequel.instance_id).cluster_id == holdout.cluster_id


def test_age_is_measured_from_the_newest_task(store, cache, tasks):
    new = make_tasks(cache, [-5, 13])
    version = build(store, cache, new, corpus={"max_age_days": 10})
    assert set(tasks_in(version)) == {task.instance_id for task in (*tasks[3:], new[1])}
    assert list(reasons(version.ledger()).values()).count("too-old") == 4
    assert build(store, cache, [*tasks, *new], corpus={"max_age_days": 10}).name == version.name


def test_an_empty_corpus_is_never_published(store, cache):
    assert build(store, cache) is None
    [task] = make_tasks(cache, [1])
    build(store, cache, [task])
    draft = draft_of(store, cache, rows=[row_of(task, "flaky")])
    assert "never published" in draft.warnings[0]
    assert publish(store, cache, draft, provenance()).name == "v1"


def test_a_published_row_with_no_task_is_tried_again(store, cache):
    [row] = build_ledger(cache, draft_of(store, cache, rows=[row_of(make_task(cache, 1))]))
    assert (row.outcome, row.reason) == ("error", "runtime")


def test_rows_stay_sorted_across_row_groups(store, cache):
    build(store, cache, make_tasks(cache, range(0, 400, 2)))
    ids = build(store, cache, make_tasks(cache, range(1, 40, 2))).table("working")["instance_id"].to_pylist()
    assert (len(ids), ids) == (154, sorted(ids))
