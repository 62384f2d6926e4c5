"""Stop cache pruning from deleting files that a running command uses.

A command holds a `Lease`, and updates the modification time of each file that it uses. Pruning skips everything
used since the oldest lease began. Both take one lock, so no file is deleted between being found and being used.
"""

import fcntl
import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from fixmine._storage.home import home

_FOLDER, _SUFFIX = "leases", ".lease"


class Lease(AbstractContextManager["Lease"]):
    """Held until it is released or garbage collected, or its process dies. Does nothing in a read-only home."""

    def __init__(self) -> None:
        self._end = ExitStack()
        with suppress(OSError):
            (home() / _FOLDER).mkdir(parents=True, exist_ok=True)
            with _lock_home(fcntl.LOCK_SH):
                descriptor, path = tempfile.mkstemp(_SUFFIX, dir=home() / _FOLDER)
                self._end.callback(_release, descriptor, path, os.getpid())
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        weakref.finalize(self, self._end.close)

    def __exit__(self, *_: object) -> None:
        self._end.close()


def mark_used(path: Path | str) -> None:
    """Protect a file from pruning. Call this before checking that the file exists, not after."""
    with _lock_home(fcntl.LOCK_SH), suppress(OSError):
        os.utime(path)


@contextmanager
def pausing_work() -> Iterator[float | None]:
    """Block new leases and marks. Yields the start time of the oldest lease that is still held."""
    with _lock_home(fcntl.LOCK_EX):
        began = []
        for path in (home() / _FOLDER).glob(f"*{_SUFFIX}"):
            try:
                with path.open("rb") as file:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                path.unlink()
            except OSError:
                with suppress(FileNotFoundError):
                    began.append(path.stat().st_mtime)
        yield min(began, default=None)


@contextmanager
def _lock_home(mode: int) -> Iterator[None]:
    """Lock the folder itself, which works on a full disk as a lock file would not."""
    with ExitStack() as stack:
        with suppress(OSError):
            descriptor = os.open(home(), os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, mode)
            # A child that was forked meanwhile shares the lock, and closing alone would leave it held.
            stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
        yield


def _release(descriptor: int, path: str, owner: int) -> None:
    if os.getpid() == owner:
        with suppress(OSError):
            os.unlink(path)
    os.close(descriptor)
