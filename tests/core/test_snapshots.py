import os

import pytest

from fixmine.errors import FixmineError
from fixmine.snapshots import Entry, pack, unpack


class Files:
    def __init__(self, files):
        self.entries = {path: Entry(kind, "", len(data)) for path, (kind, data) in files.items()}
        self.read = lambda path: files[path][1]


FILES = {
    "café/a b.txt": ("file", b"\xe9\r\n"),
    "run": ("executable", b"#!/bin/sh\n"),
    "link": ("link", b"run"),
    "vendor": ("submodule", b""),
}


def test_every_kind_of_entry_survives(tmp_path):
    unpack(pack(Files(FILES)), tmp_path)
    assert (tmp_path / "café/a b.txt").read_bytes() == b"\xe9\r\n"
    assert (tmp_path / "run").stat().st_mode & 0o777 == 0o755
    assert os.readlink(tmp_path / "link") == "run"
    assert list((tmp_path / "vendor").iterdir()) == []


def test_the_archive_depends_on_the_files_alone():
    assert pack(Files(FILES)) == pack(Files(dict(reversed(FILES.items()))))


@pytest.mark.parametrize("path", ["../out", ".git/config", "a/.GIT/config"])
def test_a_path_outside_the_tree_is_refused(tmp_path, path):
    with pytest.raises(FixmineError, match="unsafe path"):
        unpack(pack(Files({path: ("file", b"")})), tmp_path / "tree")
