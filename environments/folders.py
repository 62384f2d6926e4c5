"""Create folders under `$FIXMINE_HOME`: shared ones that are built once, and temporary ones."""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from fixmine._storage.home import home
from fixmine._storage.leases import Lease, mark_used
from fixmine._waits import locked, waiting_for
from fixmine.environments import _inventory as inventory
from fixmine.errors import Dropped

SCRATCH_NAME = r"tmp[a-z0-9_]{8}"

_ABANDONED_AFTER = 2 * 24 * 3600
# A write that fails leaves a little room, and programs clear up after one.
_FULL_BELOW_BYTES, _FULL_BELOW_FILES = 16 << 20, 64
# Each kind of folder that is installed from downloads, and where those are kept.
_DOWNLOADED = {"toolchains": "conda", "dependencies": "packages"}
_intact: set[Path] = set()


def ensure_folder(kind: str, key: str, make: Callable[[Path], None]) -> Path:
    """A folder that `make` fills the first time it is asked for, and again if it has lost a file.

    It is never seen half made. One that was found intact is trusted until `recheck_folders`.
    """
    folder = home() / kind / key[:24]
    lock = folder.with_suffix(".lock")
    mark_used(lock)
    if _is_intact(folder):
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with Lease(), locked(lock, f"another job to install {kind} in {home()}"):
        mark_used(lock)
        if not _is_intact(folder):
            lost, before = inventory.damaged(folder), inventory.read(folder) or {}
            _make(folder, make)
            if lost and kind in _DOWNLOADED:
                now = inventory.read(folder) or {}
                if before.keys() - now.keys() or any(before[path] and not now[path] for path in before):
                    # The downloads that the folder is made from are damaged too.
                    remove(home() / "downloads" / _DOWNLOADED[kind])
                    _make(folder, make)
    return folder


def recheck_folders() -> None:
    """Have `ensure_folder` look through each folder the next time that it is asked for."""
    _intact.clear()


def damaged_files(paths: Iterable[Path]) -> list[Path]:
    """The files that are missing or cut short, in the finished folders that hold these paths."""
    names = filter(None, map(portable_name, paths))
    folders = sorted({home().joinpath(*name.split("/")[:2]) for name in names})
    return [folder / path for folder in folders for path in inventory.damaged(folder)]


def _is_intact(folder: Path) -> bool:
    if folder not in _intact and inventory.is_intact(folder):
        _intact.add(folder)
    return folder in _intact and folder.exists()


def _make(folder: Path, make: Callable[[Path], None]) -> None:
    partial, old = folder.with_suffix(".partial"), folder.with_suffix(".old")
    remove(partial)
    partial.mkdir()
    try:
        with _failing_if_disk_full(partial), waiting_for(f"{folder.parent.name} to be installed in {home()}"):
            make(partial)
            inventory.write(partial)
        remove(old)
        with suppress(FileNotFoundError):
            folder.rename(old)
        partial.rename(folder)
        _intact.add(folder)
    finally:
        remove(partial)
        remove(old)


def portable_name(path: Path) -> str | None:
    """A name for a path within a folder that `ensure_folder` has finished, which is the same in every home."""
    name = path.relative_to(home()).as_posix() if path.is_relative_to(home()) else ""
    return name if re.fullmatch(r"\w+/[0-9a-f]{24}(/.*)?", name) else None


@contextmanager
def scratch() -> Iterator[Path]:
    """An empty folder that is removed afterwards, along with any that a killed build left long ago."""
    root = home() / "scratch"
    root.mkdir(parents=True, exist_ok=True)
    for other in root.iterdir():
        with suppress(OSError):
            abandoned = other.lstat().st_mtime < time.time() - _ABANDONED_AFTER
            if abandoned and re.fullmatch(SCRATCH_NAME, other.name) and not other.is_symlink():
                remove(other)
    with Lease():
        folder = Path(tempfile.mkdtemp(dir=root))
        try:
            with _failing_if_disk_full(folder):
                yield folder
        finally:
            remove(folder)


@contextmanager
def _failing_if_disk_full(folder: Path) -> Iterator[None]:
    """What a program did on a full disk says nothing of a task, whether it failed or claims to have worked."""
    try:
        yield
    except Dropped:
        _check_free_space(folder)
        raise
    _check_free_space(folder)


def _check_free_space(folder: Path) -> None:
    disk = os.statvfs(folder.parent)
    # A filesystem with no fixed size reports none.
    no_bytes = disk.f_blocks and disk.f_bavail * disk.f_frsize < _FULL_BELOW_BYTES
    if no_bytes or (disk.f_files and disk.f_favail < _FULL_BELOW_FILES):
        raise Dropped(
            "runtime", "the disk of $FIXMINE_HOME is full; make room, as with `fixmine cache prune`"
        )


def remove(folder: Path) -> None:
    """Delete a folder, even where a repository's code has made it read-only, or a file or link in its place."""
    if folder.is_symlink() or not folder.is_dir():
        folder.unlink(missing_ok=True)
        return
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        return
    folder.chmod(0o700)
    for parent, children, _ in os.walk(folder):
        for child in children:
            if not Path(parent, child).is_symlink():
                Path(parent, child).chmod(0o700)
    shutil.rmtree(folder)


def write_files(folder: Path, files: Mapping[str, str | bytes]) -> None:
    for name, content in files.items():
        path = folder / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
