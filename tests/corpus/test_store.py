import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from fixmine.corpus.schema import TASKS
from fixmine.corpus.store import Problem, Store
from fixmine.errors import FixmineError, InputError
from fixmine.exports.writer import pull
from fixmine.validation._data_quality import expectations
from support.tasks import build, draft_of, make_tasks, tasks_in

pytestmark = pytest.mark.slow


def test_a_store_gives_back_what_was_published(any_store, cache):
    any_store.check_writable()
    assert (any_store.versions(), any_store.latest()) == ([], None)
    first = build(any_store, cache, make_tasks(cache, range(5)))
    build(any_store, cache, make_tasks(cache, range(5, 10)))
    store = Store(any_store.url)
    version = store.version("latest")
    assert [each.name for each in store.versions()] == ["v1", "v2"]
    assert version.manifest.parent == store.version(first.pin).pin == store.version(f"V1@{first.hash}").pin
    assert version.table("working").schema == TASKS
    assert version.table("holdout", ["split"]).to_pylist() == [{"split": "holdout"}] * 3
    assert len(version.published_tasks()) == len(version.ledger()) == 10
    task = next(version.tasks("holdout"))
    assert (version.task(task.instance_id), version.task("other")) == (task, None)
    assert version.object(task, task.snapshot_id) == cache.blob(task.snapshot_id)
    assert version.verify() == first.verify() == []


def test_damage_is_found_and_named(any_store, cache):
    version = build(any_store, cache, make_tasks(cache, range(5)))
    task = next(version.tasks("working"))
    snapshot = f"objects/working/{task.snapshot_id}"
    any_store.files.write(snapshot, b"other")
    any_store.files.write("v1/working/tasks.parquet", any_store.files.read("v1/holdout/tasks.parquet"))
    any_store.files.remove("v1/holdout/tasks.parquet")
    assert set(version.verify()) == {
        Problem(snapshot, "changed"),
        Problem("v1/working/tasks.parquet", "changed"),
        Problem("v1/holdout/tasks.parquet", "missing"),
    }
    for read, path in [
        (lambda: version.table("working"), "v1/working/tasks.parquet"),
        (lambda: list(version.tasks("holdout")), "v1/holdout/tasks.parquet"),
        (lambda: version.object(task, task.snapshot_id), snapshot),
    ]:
        with pytest.raises(FixmineError, match=path) as raised:
            read()
        assert raised.value.status == 1


def test_versions_sort_by_number(store, cache):
    for number in range(11):
        build(store, cache, make_tasks(cache, [number]))
    assert store.latest().name == "v11"


@pytest.mark.parametrize("spec", ["v2", "one", "", "v1@abc", "v1@00000000", "../v1"])
def test_a_wrong_version_names_those_there_are(store, cache, spec):
    build(store, cache, make_tasks(cache, [1]))
    with pytest.raises(InputError, match="v1"):
        store.version(spec)


@pytest.mark.parametrize(
    ("edit", "message", "status"),
    [
        (lambda manifest: '{"format_version": 2}', "upgrade fixmine", 2),
        (lambda manifest: manifest[:50], "v1/manifest.json has changed", 1),
        (lambda manifest: manifest.replace('"README.md"', '"../x"'), "v1/manifest.json has changed", 1),
        (lambda manifest: json.dumps({**json.loads(manifest), "files": {}}), "v1/manifest.json", 1),
    ],
)
def test_a_manifest_that_cannot_be_used_is_refused(store, cache, edit, message, status):
    manifest = build(store, cache, make_tasks(cache, [1])).manifest_bytes.decode()
    store.files.write("v1/manifest.json", edit(manifest).encode())
    with pytest.raises(FixmineError, match=message) as raised:
        store.version("v1")
    assert raised.value.status == status


def test_working_tasks_are_found_without_the_holdout(store, cache, tmp_path):
    version = build(store, cache, make_tasks(cache, range(5)))
    working, holdout = next(version.tasks("working")), next(version.tasks("holdout"))
    shutil.rmtree(tmp_path / "store/v1/holdout")
    assert (version.task(working.instance_id), version.task(holdout.instance_id)) == (working, None)


def test_checking_leaves_no_trace(tmp_path):
    Store(tmp_path / "a/b").check_writable()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("path", ["file", "file/store"])
def test_a_file_is_no_store(tmp_path, path):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(InputError, match="is a file; give --store"):
        Store(tmp_path / path).check_writable()


def test_urls_are_normalised(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Store("./a/../b/").url == Store(f"file://{tmp_path}/b").url == str(tmp_path / "b")
    assert Store("memory://me:hunter2@bucket/x/").url == "memory://bucket/x"
    with pytest.raises(InputError, match="cannot open the store nosuch://bucket") as raised:
        Store("nosuch://me:hunter2@bucket")
    assert "hunter2" not in str(raised.value)


def test_reading_imports_nothing_heavy(store, cache):
    build(store, cache, make_tasks(cache, range(3)))
    program = (
        "import sys; from fixmine.corpus.store import Store; v = Store(sys.argv[1]).latest();"
        "v.table('working'), list(v.tasks('working')), v.ledger(), v.published_tasks(), v.task('x'), v.verify();"
        "print({'pandas', 'dagster', 'great_expectations'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, store.url], text=True) == "set()\n"


@pytest.mark.parametrize(
    "archive", sorted(Path(__file__).with_name("releases").glob("*.tar.xz")), ids=lambda p: p.name
)
def test_a_store_from_a_release_opens_whole_and_takes_a_next_version(archive, store, cache, tmp_path):
    """Each was written by that release's code: two versions, of `make_tasks` 0 to 3 and then 4 and 5."""
    with tarfile.open(archive) as packed:
        packed.extraction_filter = getattr(tarfile, "data_filter", None)
        packed.extractall(store.url)
    first, second = store.versions()
    earlier = tasks_in(second)
    assert (first.verify(), second.verify(), second.manifest.parent) == ([], [], first.pin)
    assert len(earlier) == len(second.ledger()) == len(store.bindings()) == len(second.published_tasks()) == 6
    for row in second.rows("working"):
        assert earlier[row["instance_id"]].task_hash == row["task_hash"]
    assert Store(pull(second, tmp_path / "copy").store).version(second.pin).verify() == []
    assert build(store, cache).pin == second.pin
    new = make_tasks(cache, [6, 7])
    assert [
        each for each in expectations.check(store, cache, draft_of(store, cache, new)) if not each.passed
    ] == []
    third = build(store, cache, new)
    assert (third.name, third.manifest.tasks, third.verify(), second.verify()) == ("v3", 8, [], [])
    assert earlier.items() <= tasks_in(third).items()
