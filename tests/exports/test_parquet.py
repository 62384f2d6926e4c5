import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import fixmine
from fixmine.cache import Cache
from fixmine.corpus.store import Problem, Store
from fixmine.errors import FixmineError, InputError
from fixmine.exports.writer import pull
from support.tasks import build, make_tasks

pytestmark = pytest.mark.slow


@pytest.fixture
def version(tmp_path):
    store, cache = Store(tmp_path / "store"), Cache()
    build(store, cache, make_tasks(cache, range(5)))
    return build(store, cache, make_tasks(cache, range(10)))


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("split", "other", "count"), [("working", "holdout", 7), ("holdout", "working", 3)])
def test_a_copy_is_self_contained_with_one_split(version, tmp_path, split, other, count):
    others = list(version.tasks(other))
    pulled = pull(version, tmp_path / "out", split=split)
    shutil.rmtree(tmp_path / "store")
    copy = Store(pulled.folder).version("latest")
    assert (copy.pin, copy.splits, copy.verify()) == (pulled.version, (split,), [])
    assert pulled.tasks == pq.read_table(pulled.table).num_rows == count
    for task in copy.tasks(split):
        assert copy.object(task, task.snapshot_id) == Cache().blob(task.snapshot_id)
    for path, data in contents(pulled.folder).items():
        assert other not in path and "audit" not in path
        assert not any(task.snapshot_id in path or task.instance_id.encode() in data for task in others)
    for read in (lambda: copy.table(other), copy.ledger, Store(pulled.folder).check_writable):
        with pytest.raises(InputError, match="copy"):
            read()


def test_a_copy_takes_no_new_version(version, tmp_path):
    copy = Store(pull(version, tmp_path / "out", split="working").folder)
    with pytest.raises(InputError, match="copy"):
        build(copy, Cache(), make_tasks(Cache(), [20]))


def test_pulling_again_repairs_a_copy_and_keeps_the_users_files(version, tmp_path):
    pulled = pull(version, tmp_path / "out", split="working")
    pulled.table.write_bytes(b"")
    (pulled.folder / "notes.txt").write_text("mine")
    assert Store(pulled.folder).latest().verify() == [Problem("tasks.parquet", "changed")]
    assert pull(version, pulled.folder, split="working") == pulled
    assert Store(pulled.folder).latest().verify() == []
    assert (pulled.folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("out", ["mine", "mine/file", "mine/file/x", "held", "older", "store", "store/v3"])
def test_a_place_that_is_taken_is_refused(version, tmp_path, out):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/file").write_text("mine")
    pull(version, tmp_path / "held", split="holdout")
    pull(Store(tmp_path / "store").version("v1"), tmp_path / "older", split="working")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="--out"):
        pull(version, tmp_path / out, split="working")
    assert contents(tmp_path) == before


def test_a_pull_from_a_damaged_store_leaves_nothing(version, tmp_path):
    last = version.manifest.objects["working"][-1]
    (tmp_path / "store/objects/working" / last).write_bytes(b"")
    with pytest.raises(FixmineError, match=last):
        pull(version, tmp_path / "new/out", split="working")
    assert not (tmp_path / "new").exists()


def test_an_interrupted_pull_leaves_nothing(version, tmp_path, monkeypatch):
    move = Path.replace

    def interrupted(source, target):
        if target.name == "manifest.json":
            raise KeyboardInterrupt
        move(source, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        pull(version, tmp_path / "out", split="working")
    assert not (tmp_path / "out").exists()


def test_a_selection_has_nothing_of_other_tasks_and_its_damage_is_found(version, tmp_path):
    chosen, *others = version.tasks("working")
    pulled = pull(version, tmp_path / "out", only=[chosen.instance_id])
    whole = contents(pulled.folder)
    for path, data in whole.items():
        assert not any(task.snapshot_id in path or task.instance_id.encode() in data for task in others)
        assert not path.endswith(".parquet") or pq.read_table(pulled.folder / path).num_rows == 1
    assert fixmine.load(pulled.folder, version.pin)["instance_id"].to_pylist() == [chosen.instance_id]
    with pytest.raises(InputError, match="pulled copy"):
        Store(pulled.folder).check_writable()
    with pytest.raises(InputError, match="--out"):
        pull(version, pulled.store)
    damaged = ["v2/working/tasks.parquet", f"objects/working/{chosen.snapshot_id}"]
    for path in damaged:
        (pulled.store / path).write_bytes(b"")
    assert Store(pulled.folder).latest().verify() == [Problem(path, "changed") for path in damaged]
    assert contents(pull(version, pulled.folder, only=[chosen.instance_id]).folder) == whole


def test_a_selection_with_its_whole_split_opens_and_is_cut_down_by_pulling_again(version, tmp_path):
    """As earlier releases pulled it."""
    chosen = [next(version.tasks("working")).instance_id]
    pulled = pull(version, tmp_path / "out", only=chosen)
    selection = contents(pulled.folder)
    shutil.rmtree(pulled.store)
    pull(version, pulled.store)
    (pulled.store / "README.md").unlink()
    assert len(fixmine.load(pulled.folder, version.pin)) == 7
    assert contents(pull(version, pulled.folder, only=chosen).folder) == selection


def test_what_a_working_copy_says_of_the_holdout_is_what_the_manual_lists(version, tmp_path):
    """docs/splits.md lists these two keys. A third way to tell a holdout task belongs there, or nowhere."""
    files = contents(pull(version, tmp_path / "out").folder)
    manifest = json.loads(files.pop("v2/manifest.json"))
    assert {task.snapshot_id for task in version.tasks("holdout")} <= set(manifest["objects"].pop("holdout"))
    del manifest["heads"]
    rows = [pq.read_table(tmp_path / "out" / path).to_pylist() for path in files if path.endswith(".parquet")]
    seen = repr((manifest, rows, files))
    for task in version.tasks("holdout"):
        marks = (
            task.fix_commit,
            task.base_commit,
            task.patch_id,
            task.snapshot_id,
            task.task_hash,
            task.recipe,
        )
        assert [mark for mark in marks if mark[:12] in seen] == []
