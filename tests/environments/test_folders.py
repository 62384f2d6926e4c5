"""Folders that are made once, and what happens when they are damaged."""

import shutil
from functools import partial

import pytest

from fixmine.cache import digest
from fixmine.environments.folders import damaged_files, ensure_folder, recheck_folders


def install(home, kind="dependencies"):
    """As a package manager does it: each file is a link to a download, which is fetched if it is absent."""
    downloads = home / "downloads/packages"

    def make(folder):
        if not downloads.exists():
            downloads.mkdir(parents=True)
            for name in ("main.py", "other.py"):
                (downloads / name).write_text("code")
        (folder / "lib").mkdir()
        for file in downloads.iterdir():
            (folder / "lib" / file.name).hardlink_to(file)

    recheck_folders()
    return ensure_folder(kind, digest("key"), make)


def contents(folder):
    return {file.name: file.read_text() for file in (folder / "lib").iterdir()}


@pytest.mark.parametrize(
    "harm",
    [
        lambda folder, downloads: (folder / "lib/main.py").unlink(),
        lambda folder, downloads: (folder / "lib/main.py").write_text(""),
        lambda folder, downloads: [(folder / "lib/main.py").unlink(), (downloads / "other.py").unlink()],
        lambda folder, downloads: [file.unlink() for file in folder.rglob("*") if file.is_file()],
    ],
    ids=["removed", "emptied, and its download with it", "removed, and another's download", "all removed"],
)
def test_a_damaged_folder_is_made_again(home, harm):
    harm(install(home), home / "downloads/packages")
    assert contents(install(home)) == {"main.py": "code", "other.py": "code"}


def test_an_intact_folder_is_not_made_again(home):
    folder = install(home)
    (folder / "added").touch()
    recheck_folders()
    assert ensure_folder("dependencies", digest("key"), pytest.fail) == folder


def test_a_folder_may_begin_as_a_copy_of_another(home):
    first = install(home)
    copy = ensure_folder("dependencies", digest("copy"), partial(shutil.copytree, first, dirs_exist_ok=True))
    assert damaged_files([copy]) == []


def test_what_was_lost_is_named(home):
    folder = install(home)
    assert damaged_files([folder / "lib", home]) == []
    (folder / "lib/main.py").unlink()
    assert damaged_files([folder / "lib", home]) == [folder / "lib/main.py"]
