"""A corpus over several versions: canaries, retirement, the ways to divide, and repositories that change."""

import json
from dataclasses import replace

import pytest

from fixmine.cache import Cache
from fixmine.corpus._holdout import retirement
from fixmine.corpus._publishing import parquet
from fixmine.corpus._publishing.draft import assemble, build_ledger
from fixmine.corpus._publishing.publish import Provenance, Superseded, publish
from fixmine.errors import FixmineError
from fixmine.settings import Settings
from support.tasks import (
    build,
    draft_of,
    make_task,
    make_tasks,
    provenance,
    repo_results_of,
    retire,
    row_of,
    tasks_in,
    withdraw_task,
)

pytestmark = pytest.mark.slow

HELD = {"holdout": 1}


def splits_of(version, tasks):
    placed = tasks_in(version)
    return [placed[task.instance_id].split if task.instance_id in placed else None for task in tasks]


def reason_for(version, task):
    return next(row.reason for row in version.ledger() if row.instance_id == task.instance_id)


def test_each_version_has_its_own_canary_and_no_row_holds_it(store, cache):
    first = build(store, cache, make_tasks(cache, range(3)), split=HELD)
    second = build(store, cache, make_tasks(cache, [4]), split={"holdout": 0})
    assert first.manifest.canary != second.manifest.canary
    for version in (first, second):
        for split in version.splits:
            with version.open(f"{split}/tasks.parquet") as file:
                assert parquet.metadata_of(file) == {"fixmine.canary": version.manifest.canary}
    assert list(first.rows("holdout")) == list(second.rows("holdout"))
    assert first.manifest.task_sets["holdout"] == second.manifest.task_sets["holdout"]
    assert first.manifest.task_sets["working"] != second.manifest.task_sets["working"]


def test_a_retired_task_moves_with_its_cluster_and_needs_no_cache(any_store, cache, tmp_path):
    one, other = make_tasks(cache, [1, 3])
    tasks = [one, make_task(cache, 2, FAIL_TO_PASS=one.FAIL_TO_PASS), other]
    first = build(any_store, cache, tasks, split=HELD)
    retirement.record(any_store, first, [one.instance_id], "saturated")
    empty = Cache(str(tmp_path / "empty"))
    draft = draft_of(any_store, empty, split=HELD)
    assert (draft.retired, draft.replaced) == (2, 0)
    assert "1 of them for being related" in draft.warnings[-1]
    second = publish(any_store, empty, draft, Provenance(Settings(), {}, {}))
    assert (splits_of(second, tasks), second.verify()) == (["working", "working", "holdout"], [])
    assert second.task(one.instance_id) == replace(first.task(one.instance_id), split="working")
    assert (first.verify(), second.manifest.enforced) == ([], first.manifest.enforced)
    assert build(any_store, cache, tasks, split=HELD).name == "v2"


@pytest.mark.parametrize("left_first", [False, True])
def test_a_retired_task_never_returns_to_the_holdout(store, cache, left_first):
    task, other = make_tasks(cache, [1, 2])
    build(store, cache, [task, other], split=HELD)
    if left_first:
        build(store, cache, rows=[row_of(task, "flaky")])
    retire(store, task)
    build(store, cache, make_tasks(cache, [3]), [row_of(task, "flaky")])
    store.files.clear("retired")
    fork = make_task(cache, 1, "fork", patch_id=task.patch_id)
    assert splits_of(build(store, cache, [fork], split=HELD), [fork, other]) == ["working", "holdout"]


def test_retiring_the_exposed_leaves_none(store, cache):
    first, second, third, fifth = make_tasks(cache, [1, 2, 3, 5])
    fourth = make_task(cache, 4, FAIL_TO_PASS=first.FAIL_TO_PASS)
    build(store, cache, [second], split={"holdout": 0})
    version = build(store, cache, [first, third, fourth, fifth], split=HELD)
    assert retirement.plan(store, version, [first.fix_commit.upper()]).newly_exposed == 1
    plan = retirement.plan(store, version, [], exposed=True)
    assert (set(plan.chosen), plan.related) == ({first.instance_id, third.instance_id}, (fourth.instance_id,))
    retirement.record(store, version, plan.tasks, "trained on working")
    manifest = build(store, cache).manifest
    assert (manifest.exposed_holdout_tasks, manifest.splits["holdout"]) == (0, 1)


def test_a_damaged_retirement_stops_the_build(store, cache):
    store.files.write("retired/1.json", b"{")
    with pytest.raises(FixmineError, match=r"retired/1\.json is not a retirement"):
        draft_of(store, cache)


def test_by_time_over_several_versions(store, cache):
    split = {"by": "time", "cutoff": "2025-01-11"}
    old, late, new, newer = make_tasks(cache, [1, 9, 10, 20])
    assert "holdout is empty" in draft_of(store, cache, [old], split=split).warnings[0]
    build(store, cache, [old], split=split)
    build(store, cache, [new], split=split)
    sequel = make_task(cache, 21, FAIL_TO_PASS=old.FAIL_TO_PASS)
    version = build(store, cache, [late, newer, sequel], split=split)
    assert splits_of(version, [old, late, new, newer]) == ["working", "working", "holdout", "holdout"]
    assert (reason_for(version, sequel), version.manifest.exposed_holdout_tasks) == ("split-conflict", 0)
    moved = draft_of(store, cache, make_tasks(cache, [15]), split={**split, "cutoff": "2025-03-01"})
    assert (moved.splits["holdout"], moved.exposed) == (2, 1)
    assert "retire --exposed" in moved.warnings[0]


def test_by_repository_over_several_versions(store, cache):
    sides = {}
    for number in range(3):
        repos = [f"repo-{n}" for n in range(4 + 3 * number)]
        tasks = [make_task(cache, number, repo) for repo in repos]
        version = build(store, cache, tasks, split={"by": "repository", "seed": number})
        assert all(sides.setdefault(t.repo, t.split) == t.split for t in tasks_in(version).values())
        assert version.manifest.exposed_holdout_tasks == 0
    assert abs(version.manifest.splits["holdout"] - 0.3 * 21) <= 3


@pytest.mark.parametrize("at_once", [False, True])
def test_by_repository_a_fork_takes_the_side_of_its_origin(store, cache, at_once):
    origin = make_task(cache, 1)
    fork = [make_task(cache, 2, "fork", patch_id=origin.patch_id), make_task(cache, 3, "fork")]
    split = {"by": "repository", "holdout": 0.5}
    if not at_once:
        build(store, cache, [origin], split=split)
    version = build(store, cache, [origin, *fork], split=split)
    assert sorted(version.manifest.splits.values()) == [0, 2]


def test_a_dropped_repository_leaves_and_can_return(store, cache):
    kept, gone = make_task(cache, 1), make_task(cache, 1, "Acme/Shop")
    first = build(store, cache, [kept, gone], split=HELD)
    corpus = {"drop_repositories": ["acme/shop", "acme/biling"]}
    assert "did you mean 'acme/billing'" in draft_of(store, cache, corpus=corpus).warnings[-1]
    second = build(store, cache, corpus=corpus)
    assert (reason_for(second, gone), list(second.manifest.heads)) == ("repository-dropped", [kept.repo])
    assert build(store, cache, [gone], corpus=corpus).name == "v2"
    assert tasks_in(build(store, cache, [gone], split={"holdout": 0})) == tasks_in(first)


def test_rewritten_history_removes_and_doubles_nothing(store, cache):
    rebased, amended = make_tasks(cache, [1, 2])
    build(store, cache, [rebased, amended])
    again = [
        make_task(cache, 3, patch_id=rebased.patch_id),
        make_task(cache, 4, FAIL_TO_PASS=amended.FAIL_TO_PASS),
    ]
    [repo_result] = repo_results_of(cache, again)
    lost = replace(repo_result, rewritten=(rebased.fix_commit, amended.fix_commit))
    draft = assemble(store, cache, [lost], Settings())
    assert (draft.changed, [row.reason for row in build_ledger(cache, draft)]) == (False, ["duplicate"] * 2)
    assert "was rewritten" in draft.warnings[-1]


def test_a_withdrawn_task_leaves_no_text_and_never_returns(store, cache):
    bad, good = make_tasks(cache, [1, 2])
    build(store, cache, [bad, good], split={"holdout": 0})
    stale = draft_of(store, cache, make_tasks(cache, [3]))
    withdraw_task(store, bad)
    with pytest.raises(Superseded):
        publish(store, cache, stale, provenance())
    fork = make_task(cache, 1, "fork", patch_id=bad.patch_id)
    version = build(store, cache, [bad, fork])
    assert list(tasks_in(version)) == [good.instance_id]
    assert [(row.reason, row.title) for row in version.ledger() if row.reason] == [("withdrawn", "")] * 2


def test_a_withdrawn_version_keeps_its_number_and_its_moves(store, cache):
    task, seen = make_tasks(cache, [1, 2])
    build(store, cache, [task], split=HELD)
    retire(store, task)
    build(store, cache, [seen], split={"holdout": 0})
    mark = {"reason": "legal", "withdrawn_at": "2025-06-01T00:00:00Z"}
    store.files.write("v2/withdrawn.json", json.dumps(mark).encode())
    store.files.clear("retired")
    version = build(store, cache, [seen], split=HELD)
    assert (version.name, splits_of(version, [task, seen])) == ("v3", ["working", "working"])
