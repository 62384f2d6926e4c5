"""Folders under `$FIXMINE_HOME`: those made once and shared, and those that last for one piece of work."""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from fixmine.home import home

_ABANDONED_AFTER = 2 * 24 * 3600


def made_once(kind: str, key: str, make: Callable[[Path], None]) -> Path:
    """A folder that `make` fills the first time it is asked for. It is never seen half made."""
    folder = home() / kind / key[:24]
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            remove(partial)
            partial.mkdir()
            try:
                make(partial)
                partial.rename(folder)
            finally:
                remove(partial)
    return folder


def finished_name(path: Path) -> str | None:
    """A name for a path within a folder that `made_once` has finished, which is the same in every home."""
    name = path.relative_to(home()).as_posix() if path.is_relative_to(home()) else ""
    return name if re.fullmatch(r"\w+/[0-9a-f]{24}(/.*)?", name) else None


@contextmanager
def scratch() -> Iterator[Path]:
    """An empty folder that is removed afterwards, along with any that a killed build left long ago."""
    root = home() / "scratch"
    root.mkdir(parents=True, exist_ok=True)
    for other in root.iterdir():
        with suppress(OSError):
            if other.stat().st_mtime < time.time() - _ABANDONED_AFTER:
                remove(other)
    folder = Path(tempfile.mkdtemp(dir=root))
    try:
        yield folder
    finally:
        remove(folder)


def remove(folder: Path) -> None:
    """Delete a folder, also where a repository's code has made parts of it read-only."""
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        return
    for parent, children, _ in os.walk(folder):
        for child in children:
            if not Path(parent, child).is_symlink():
                Path(parent, child).chmod(0o700)
    shutil.rmtree(folder)
