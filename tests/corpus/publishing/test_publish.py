import errno
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic_core import to_json

from fixmine._storage.filesystem import Files
from fixmine.corpus._publishing import publish as publishing
from fixmine.corpus._publishing.publish import Superseded, publish
from fixmine.corpus.store import Store
from fixmine.errors import FixmineError
from support.tasks import build, draft_of, make_task, make_tasks, provenance, tasks_in

pytestmark = pytest.mark.slow

KILLED_PUBLISHER = """
import os, sys
from fixmine.cache import Cache, from_json
from fixmine.corpus._publishing.draft import Draft
from fixmine.corpus._publishing.publish import Provenance, publish
from fixmine.corpus.store import Store
from fixmine.settings import Settings

os.link = lambda *paths: os._exit(9)
publish(Store(sys.argv[1]), Cache(), from_json(Draft, sys.argv[2]), Provenance(Settings(), {}, {}))
"""


def stored(store, split):
    return set(store.files.names(f"objects/{split}"))


def used(version, split):
    return {name for task in version.tasks(split) for name in (task.snapshot_id, task.environment_id)}


def fail(code):
    def raiser(*arguments):
        raise OSError(code, os.strerror(code))

    return raiser


def test_one_of_several_concurrent_publishers_wins_with_all_its_files(any_store, cache, monkeypatch):
    drafts = [draft_of(any_store, cache, make_tasks(cache, range(6), f"repo-{n}")) for n in range(4)]
    ready, commit = threading.Barrier(len(drafts)), publishing.commit

    def together(*arguments):
        ready.wait(60)
        return commit(*arguments)

    monkeypatch.setattr(publishing, "commit", together)
    with ThreadPoolExecutor(len(drafts)) as pool:
        runs = [pool.submit(publish, Store(any_store.url), cache, draft, provenance()) for draft in drafts]
    assert sorted(type(run.exception()).__name__ for run in runs) == ["NoneType", *["Superseded"] * 3]
    [version] = any_store.versions()
    assert version.verify() == []
    assert stored(any_store, "working") == used(version, "working")
    assert stored(any_store, "holdout") == used(version, "holdout")


def test_a_stale_draft_is_superseded(any_store, cache):
    stale = draft_of(any_store, cache, make_tasks(cache, [1]))
    build(any_store, cache, make_tasks(cache, [2]))
    with pytest.raises(Superseded, match="build again"):
        publish(any_store, cache, stale, provenance())


def test_a_killed_publisher_leaves_nothing_in_the_way_or_in_working(store, cache):
    tasks = make_tasks(cache, range(3))
    draft = to_json(draft_of(store, cache, tasks, split={"holdout": 0}))
    assert subprocess.run([sys.executable, "-c", KILLED_PUBLISHER, store.url, draft]).returncode == 9
    assert stored(store, "working")
    assert store.versions() == []
    version = build(store, cache, tasks, split={"holdout": 1})
    assert (version.name, version.verify(), stored(store, "working")) == ("v1", [], set())
    assert set(store.files.names("v1")) == {
        "manifest.json",
        "README.md",
        "report.html",
        "audit",
        *version.splits,
    }


@pytest.mark.parametrize("any_store", ["memory"], indirect=True)
def test_a_claim_whose_publisher_died_is_finished_by_the_next(any_store, cache, monkeypatch):
    tasks, create = make_tasks(cache, range(3)), Files.create
    with monkeypatch.context() as patch:
        broken = fail(errno.EIO)
        patch.setattr(Files, "create", lambda *args: (broken if "manifest" in args[1] else create)(*args))
        with pytest.raises(FixmineError):
            build(any_store, cache, tasks)
    assert any_store.versions() == []
    version = build(any_store, cache, tasks)
    assert (version.name, version.verify()) == ("v1", [])


def test_a_full_disk_is_reported_and_the_publish_rolled_back(store, cache, monkeypatch):
    first = build(store, cache, make_tasks(cache, range(3)))
    monkeypatch.setattr(Files, "create", fail(errno.ENOSPC))
    with pytest.raises(FixmineError, match="could not write v2"):
        build(store, cache, make_tasks(cache, range(6)))
    assert (store.latest().pin, first.verify()) == (first.pin, [])
    assert stored(store, "working") == used(first, "working")


def test_a_filesystem_without_hard_links_will_do(store, cache, monkeypatch):
    monkeypatch.setattr(os, "link", fail(errno.EPERM))
    assert build(store, cache, make_tasks(cache, [1])).verify() == []


def test_the_public_files_reveal_nothing_of_the_holdout(store, cache):
    version = build(store, cache, make_tasks(cache, range(10)))
    text = "".join(
        store.files.read(f"v1/{name}").decode() for name in ("manifest.json", "README.md", "report.html")
    )
    for task in tasks_in(version).values():
        assert task.base_commit[:8] not in text
        for fact in (task.fix_commit[:12], task.problem_statement):
            assert (fact in text) == (task.split == "working")


def test_the_manifest_keeps_the_settings_and_nothing_private(store, cache):
    repository = {
        "url": "https://me:PRIVATE@git.test/acme/billing",
        "variables": {"DATABASE": "PRIVATE"},
        "packages": ["pytest<9", "lib @ https://PRIVATE.test/lib.whl"],
        "conda": ["PRIVATE.test/channel::gcc"],
        "checks": ["ruff check src/", "API=PRIVATE /opt/PRIVATE/scan --token PRIVATE -c/PRIVATE/x"],
        "test_args": ["--rootdir=/home/PRIVATE", "--password", "PRIVATE", "-x"],
        "requirements": ["~/PRIVATE.txt"],
    }
    version = build(
        store,
        cache,
        make_tasks(cache, [1]),
        repository=[repository],
        docker={"base_image": "PRIVATE.test:5000/team/base:1", "registry": "PRIVATE.test/evals"},
    )
    assert b"PRIVATE" not in version.manifest_bytes
    settings = version.manifest.settings
    assert not {"store", "cache"} & set(settings)
    assert (settings["docker"], settings["gates"]["weak-grader"]) == ({"base_image": "team/base:1"}, "reject")
    [kept] = settings["repository"]
    assert (kept["name"], kept["variables"], kept["checks"][0]) == (
        "acme/billing",
        ["DATABASE"],
        "ruff check src/",
    )


def test_the_report_escapes_and_the_card_lists_splits_with_rows(store, cache):
    build(store, cache, [make_task(cache, 1, problem_statement="<script>alert(1)</script>")])
    assert b"&lt;script&gt;" in store.files.read("v1/report.html")
    front = store.files.read("v1/README.md").decode().split("---\n")[1]
    assert front.endswith("  data_files:\n  - split: working\n    path: working/tasks.parquet\n")
