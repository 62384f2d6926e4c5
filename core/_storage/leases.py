"""Who is working in `$FIXMINE_HOME`, and since when, so that pruning takes nothing from under them.

Work holds a `Lease`, and marks what it uses by its time of change. Pruning spares all that was used since the
oldest lease began. Marking and pruning exclude each other, so nothing goes between being found and being used.
"""

import fcntl
import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from fixmine._storage.home import home

_FOLDER, _SUFFIX = "leases", ".lease"


class Lease:
    """Held until it is released or collected, or its process dies. A home that cannot be written gives none."""

    def __init__(self) -> None:
        self._end = ExitStack()
        with suppress(OSError):
            (home() / _FOLDER).mkdir(parents=True, exist_ok=True)
            with _gate(fcntl.LOCK_SH):
                descriptor, path = tempfile.mkstemp(_SUFFIX, dir=home() / _FOLDER)
                self._end.callback(_let_go, descriptor, path, os.getpid())
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        weakref.finalize(self, self._end.close)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self._end.close()


def mark_used(path: Path | str) -> None:
    """Note that a file is in use, if it is there. Look for it afterwards, not before."""
    with _gate(fcntl.LOCK_SH), suppress(OSError):
        os.utime(path)


@contextmanager
def pausing_work() -> Iterator[float | None]:
    """Hold back new leases and marks. Gives the time at which the oldest work that is going on began."""
    with _gate(fcntl.LOCK_EX):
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
def _gate(mode: int) -> Iterator[None]:
    """A lock on the folder itself, which takes no room on a full disk."""
    with ExitStack() as stack:
        with suppress(OSError):
            descriptor = os.open(home(), os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, mode)
            # A child that was forked meanwhile shares the lock, and closing alone would leave it held.
            stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
        yield


def _let_go(descriptor: int, path: str, owner: int) -> None:
    if os.getpid() == owner:
        with suppress(OSError):
            os.unlink(path)
    os.close(descriptor)
