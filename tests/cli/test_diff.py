import json
import shutil
from dataclasses import replace

import pytest

from fixmine.cache import Cache
from fixmine.corpus._publishing.draft import assemble
from fixmine.corpus._publishing.publish import publish
from fixmine.corpus.store import Store
from fixmine.settings import Limits, Settings
from support.tasks import (
    build,
    make_task,
    make_tasks,
    provenance,
    repo_results_of,
    retire,
    row_of,
    withdraw_task,
)

pytestmark = pytest.mark.slow

OPEN, HELD = {"holdout": 0}, {"holdout": 1}


@pytest.fixture
def store(cli):
    return Store(cli.path / "corpus-store")


@pytest.fixture
def tasks(store):
    """v2 has these in working up to number 4, and the rest in holdout. v3 changes most of them."""
    cache = Cache()
    t = make_tasks(cache, range(10))
    build(store, cache, t[:5], split=OPEN)
    build(store, cache, t[5:9], split=HELD)
    retire(store, t[6], reason="saturated")
    withdraw_task(store, t[4])
    redone = [
        replace(t[1], problem_statement="Restated.", limits=Limits(seconds=9)),
        replace(t[2], tags=("api",)),
        replace(t[7], PASS_TO_PASS=(), environment_id=cache.add_blob(b"{}")),
    ]
    gone = [replace(row_of(t[0], "reverted"), detail="reverted by abc"), row_of(t[5], "review")]
    build(store, cache, [*redone, t[9]], gone, split=HELD, limits={"seconds": 9})
    return [task.instance_id for task in t]


def reasons(document, kind):
    return {entry["instance_id"]: entry["reason"] for entry in document[kind]}


def forget_the_holdout(cli):
    for folder in ("v*/holdout", "v*/audit", "objects/holdout", "retired", "withdrawn"):
        for path in (cli.path / "corpus-store").glob(folder):
            shutil.rmtree(path)


def test_every_removal_is_named_and_the_rest_of_the_holdout_is_counted(cli, tasks):
    ran = cli("diff", "v2", "v3", "--json")
    found = ran.json
    assert reasons(found, "removed") == {tasks[0]: "reverted", tasks[4]: "withdrawn", tasks[5]: "review"}
    assert reasons(found, "changed") == {
        tasks[1]: "statement, limits",
        tasks[2]: "labels",
        tasks[6]: "retired",
    }
    assert (found["added"], found["counts"]) == ([], {"added": 1, "removed": 3, "changed": 4})
    assert [tuple(each.values()) for each in found["unnamed"]] == [
        ("added", "holdout", "new-fix", 1),
        ("changed", "holdout", "tests, lock", 1),
    ]
    assert found["settings"] == [{"key": "limits.seconds", "values": [600, 9]}]
    assert found["scores"] == {
        "working": {"comparable": "partly", "sizes": [5, 4], "shared": 2, "tasks": sorted(tasks[2:4])},
        "holdout": {"comparable": "partly", "sizes": [4, 3], "shared": 1, "tasks": None},
    }
    text = cli("diff", "v2", "v3").out
    assert all(words in text for words in ("reverted by abc", "saturated", "600 -> 9", "on the 2 tasks"))
    assert not any(name in ran.out + text for name in tasks[7:])
    assert tasks[5] not in cli("diff", "v2", "v3", "--split", "working", "--json").out


def test_the_other_order_swaps_added_and_removed(cli, tasks):
    forth, back = (
        cli("diff", *pair, "--split", "ALL", "--json").json for pair in (["v2", "v3"], ["v3", "v2"])
    )
    assert reasons(forth, "added") == reasons(back, "removed") == {tasks[9]: "new-fix"}
    assert reasons(forth, "removed") == reasons(back, "added")
    assert (back["backwards"], back["scores"]["holdout"]["sizes"]) == (True, [3, 4])
    assert back["scores"]["holdout"]["tasks"] == [tasks[8]]
    same = cli("diff", "v3", "latest", "--json").json
    assert (sum(same["counts"].values()), same["repositories"], same["settings"]) == (0, [], [])
    assert {each["comparable"] for each in same["scores"].values()} == {"yes"}


def test_access_to_working_is_enough(cli, store, tasks):
    cache = Cache()
    build(store, cache, [make_task(cache, 0)])
    forget_the_holdout(cli)
    found = cli("diff", "v2", "v3", "--json").json
    assert reasons(found, "removed") == {tasks[0]: "reverted", tasks[4]: "withdrawn"}
    assert reasons(found, "added") == {tasks[6]: "retired"}
    assert (found["unreadable"], found["scores"]["holdout"]["comparable"]) == (["holdout"], "unknown")
    found = cli("diff", "v3", "v4", "--json").json
    assert (reasons(found, "added"), found["scores"]["holdout"]["comparable"]) == (
        {tasks[0]: "returned"},
        "yes",
    )
    assert "holdout/tasks.parquet is missing" in cli("diff", "v2", "v3", "--split", "holdout").err
    moves = store.files.read("v3/working/_moves.json").decode()
    assert not any(name in moves for name in (tasks[5], *tasks[7:]))


def test_an_altered_holdout_is_not_taken_for_a_withheld_one(cli, store, tasks):
    store.files.write("v3/holdout/tasks.parquet", b"other")
    ran = cli("diff", "v2", "v3")
    assert (ran.status, "has changed since it was published" in ran.err) == (1, True)


def test_what_became_of_each_repository(cli, store):
    cache = Cache()
    first = {repo: make_task(cache, 1, repo) for repo in ("absent", "down", "dropped", "forced")}
    build(store, cache, first.values())
    forced, new = repo_results_of(cache, [make_task(cache, 2, "forced"), make_task(cache, 2, "new")])
    repo_results = [
        replace(forced, head="f" * 40, rewritten=(first["forced"].fix_commit,)),
        replace(new, repo="down", ledger=(), tasks=(), failure="no such host"),
        new,
    ]
    draft = assemble(store, cache, repo_results, Settings(corpus={"drop_repositories": ["dropped"]}))
    publish(store, cache, draft, provenance())
    found = cli("diff", "v1", "v2", "--json").json
    assert {each["repo"]: (each["events"], each["tasks"]) for each in found["repositories"]} == {
        "absent": (["not-mined"], [1, 1]),
        "down": (["failed"], [1, 1]),
        "dropped": (["dropped"], [1, 0]),
        "forced": (["head-moved", "history-rewritten"], [1, 2]),
        "new": (["added"], [0, 1]),
    }
    assert reasons(found, "removed") == {first["dropped"].instance_id: "repository-dropped"}
    assert "history was rewritten, and lacks the commits of 1 published task" in cli("diff", "v1", "v2").out


def test_a_manifest_without_the_later_keys_compares(cli, store):
    cache = Cache()
    repository = [{"url": "../billing", "name": "acme/billing"}]
    manifest = json.loads(build(store, cache, make_tasks(cache, [1]), repository=repository).manifest_bytes)
    for key in ("canary", "repositories", "task_sets"):
        del manifest[key]
    del manifest["settings"]["corpus"]["drop_repositories"], manifest["settings"]["schedule"]
    store.files.write("v1/manifest.json", json.dumps(manifest).encode())
    build(store, cache, make_tasks(cache, [2]), repository=[{**repository[0], "checks": ["ruff check"]}])
    found = cli("diff", "v1", "v2", "--json").json
    assert found["settings"] == [{"key": "repository.acme/billing.checks", "values": [[], ["ruff check"]]}]
    assert (found["counts"]["added"], found["repositories"]) == (1, [])
