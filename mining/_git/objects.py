"""Read a mirror's objects through persistent git processes."""

import functools
import subprocess
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from fixmine.mining._git import process as git
from fixmine.snapshots import Entry

_KINDS: dict[str, Literal["executable", "link", "submodule"]] = {
    "100755": "executable",
    "120000": "link",
    "160000": "submodule",
}


class Objects:
    """Blobs and their sizes by id. Safe to call from several threads."""

    def __init__(self, git_dir: Path) -> None:
        self._git_dir = git_dir
        self._lock = threading.Lock()
        self._processes: dict[str, git.Process] = {}

    def read(self, object_id: str) -> bytes:
        return self._cat_file("--batch", object_id)[1]

    def size(self, object_id: str) -> int:
        return self._cat_file("--batch-check", object_id)[0]

    def close(self) -> None:
        with self._lock:
            while self._processes:
                self._processes.popitem()[1].close()

    def _cat_file(self, mode: str, object_id: str) -> tuple[int, bytes]:
        with self._lock:
            process = self._processes.pop(mode, None) or git.Process(
                ["cat-file", mode], self._git_dir, stdin=subprocess.PIPE
            )
            try:
                process.stdin.write(f"{object_id}\n".encode())
                process.stdin.flush()
                _, _, size = process.stdout.readline().split()
                data = process.stdout.read(int(size)) if mode == "--batch" else b""
                if mode == "--batch" and process.stdout.read(1) != b"\n":
                    raise EOFError
            except (OSError, ValueError, EOFError):
                process.close()
                raise git.unreadable(self._git_dir, f"it lacks object {object_id}", missing=True) from None
            # An interrupted read leaves half an answer in the pipe, so only a whole one puts it back.
            self._processes[mode] = process
            return int(size), data


class CommitTree:
    """The files of one commit, as git stores them."""

    def __init__(self, git_dir: Path, objects: Objects, commit: str) -> None:
        self._git_dir = git_dir
        self._objects = objects
        self._commit = commit

    @functools.cached_property
    def entries(self) -> Mapping[str, Entry]:
        entries = {}
        for line in git.fields(["ls-tree", "-rlz", "--end-of-options", self._commit], self._git_dir):
            about, _, path = line.decode(errors="surrogateescape").partition("\t")
            mode, _, object_id, size = about.split()
            entries[path] = Entry(_KINDS.get(mode, "file"), object_id, int(size) if size.isdigit() else 0)
        return entries

    def read(self, path: str) -> bytes:
        """A file's bytes, or a link's target. Raises KeyError for a path that is not there."""
        entry = self.entries[path]
        return b"" if entry.kind == "submodule" else self._objects.read(entry.id)
