"""fixmine deletes or overwrites only what it can show that it wrote."""

import json

import pytest

from fixmine._storage.filesystem import Files
from fixmine.corpus._publishing import publish as publishing
from fixmine.corpus._publishing import withdrawal
from fixmine.errors import InputError
from fixmine.exports._images.names import Pin, pins_to_extend, write_pins
from fixmine.exports.writer import pull
from support.tasks import build, make_tasks

pytestmark = pytest.mark.slow

ELSEWHERE = (".lock", ".incoming/mail.txt", ".uploads/2024/7", "objects/video.partial", "objects/working/a")


def contents(store):
    return {path: store.files.read(path) for path in store.files.walk("")}


def plant(store, *paths):
    for path in paths:
        store.files.write(path, b"mine")
    return dict.fromkeys(paths, b"mine")


def interrupt(store, cache, tasks):
    """Stop a publisher just before its manifest, with no chance to clear up."""

    def stop(*arguments):
        raise KeyboardInterrupt

    create = Files.create
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Files, "create", lambda *given: (stop if "manifest" in given[1] else create)(*given))
        patch.setattr(
            Files, "remove", lambda files, path, remove=Files.remove: ".probe" in path and remove(files, path)
        )
        build(store, cache, tasks)


@pytest.mark.parametrize("path", ["v1/train.csv", "v1/README.md", "v1/working/a/b", "v1/.adding", "v1"])
def test_a_folder_of_the_next_versions_name_is_refused(any_store, cache, path):
    mine = plant(any_store, path)
    with pytest.raises(InputError, match=f"holds {path} but no v1/manifest.json"):
        any_store.check_writable()
    assert contents(any_store) == mine


def test_files_that_arrive_after_the_check_are_refused_too(any_store, cache, monkeypatch):
    commit = publishing.commit
    monkeypatch.setattr(
        publishing, "commit", lambda *given: plant(any_store, "v1/report.html") and commit(*given)
    )
    with pytest.raises(InputError, match=r"v1/report\.html"):
        build(any_store, cache, make_tasks(cache, [1]))
    assert any_store.files.read("v1/report.html") == b"mine"


def test_a_link_in_the_next_versions_folder_is_not_written_through(store, cache, tmp_path):
    (tmp_path / "store/v1").mkdir(parents=True)
    (tmp_path / "store/v1/working").symlink_to(tmp_path)
    with pytest.raises(InputError, match="v1/working"):
        build(store, cache, make_tasks(cache, [1]))


def test_a_half_copied_store_is_refused(any_store, cache):
    build(any_store, cache, make_tasks(cache, [1]))
    build(any_store, cache, make_tasks(cache, [2]))
    any_store.files.remove("v2/manifest.json")
    before = contents(any_store)
    with pytest.raises(InputError, match="finish copying"):
        build(any_store, cache, make_tasks(cache, [3]))
    assert contents(any_store) == before


def test_another_programs_manifest_is_named_as_such(store, cache):
    store.files.write("v1/manifest.json", b'{"name": "photos"}')
    with pytest.raises(InputError, match="not a manifest of fixmine's"):
        build(store, cache, make_tasks(cache, [1]))


def test_an_interrupted_publish_is_recovered_once_foreign_files_are_moved(any_store, cache):
    tasks = make_tasks(cache, [1])
    interrupt(any_store, cache, tasks)
    assert any_store.files.is_file("v1/README.md")
    mine = plant(any_store, *ELSEWHERE)
    plant(any_store, "v1/notes.txt")
    with pytest.raises(InputError, match=r"holds v1/notes\.txt but"):
        build(any_store, cache, tasks)
    any_store.files.remove("v1/notes.txt")
    assert build(any_store, cache, tasks).verify() == []
    assert mine.items() <= contents(any_store).items()


def test_what_a_killed_publisher_of_the_release_left_is_cleared(store, cache):
    added, cut = f"objects/working/{'a' * 64}", ".0123456789ab.partial"
    left = [added, "v1/working/_moves.json", f"v1/.README.md{cut}", f"objects/holdout/.{'b' * 64}{cut}"]
    plant(store, *left)
    store.files.write("v1/.adding", json.dumps([*left[:2], "v1/README.md", "notes.txt"]).encode())
    mine = plant(store, "notes.txt")
    assert build(store, cache, make_tasks(cache, [1])).verify() == []
    assert {path: data for path, data in contents(store).items() if data == b"mine"} == mine


def test_a_withdrawal_leaves_foreign_files_and_names_them(any_store, cache):
    version = build(any_store, cache, make_tasks(cache, [1]))
    inside = ["v1/notes.txt", "v1/working/scores.csv"]
    mine = plant(any_store, *inside, "v2/README.md", *ELSEWHERE)
    withdrawal.withdraw(any_store, withdrawal.plan(any_store, "v1", "a secret"))
    assert mine.items() <= contents(any_store).items()
    assert not any_store.files.is_file("v1/working/tasks.parquet")
    assert withdrawal.foreign_files(any_store, version) == inside


def test_a_pull_tells_an_interrupted_pulls_folder_from_a_users(store, cache, tmp_path):
    version = build(store, cache, make_tasks(cache, [1]))
    killed, mine = (tmp_path / "out" / f".pulling-{name}" for name in ("0" * 32, "notes"))
    killed.mkdir(parents=True)
    mine.mkdir()
    with pytest.raises(InputError, match="is not empty"):
        pull(version, tmp_path / "out")
    mine.rmdir()
    pull(version, tmp_path / "out")
    mine.mkdir()
    pull(version, tmp_path / "out")
    assert (killed.exists(), mine.exists()) == (False, True)


def test_a_file_of_pins_is_rewritten_only_if_it_holds_nothing_else(tmp_path):
    path, pins = tmp_path / "images.json", {"a": Pin("a:1", f"registry.test/a@sha256:{'0' * 64}")}
    assert pins_to_extend(path) == {}
    write_pins(path, pins)
    assert pins_to_extend(path) == pins
    path.write_text('{"images": {}, "annotations": ["mine"]}')
    with pytest.raises(InputError, match="another --out"):
        pins_to_extend(path)
