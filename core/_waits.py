"""Track what this process is waiting for, so that a command can report a long wait."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

USUAL_SECONDS = 5


@dataclass(frozen=True, eq=False)
class Wait:
    """`began` and `long_from` are readings of the monotonic clock."""

    what: str
    thread: int
    began: float
    long_from: float


_waits: list[Wait] = []


@contextmanager
def waiting_for(what: str, usual_seconds: float = USUAL_SECONDS) -> Iterator[None]:
    """Mark a block that may be slow. `what` follows the words "waiting for", as in "a clone of shop"."""
    now = time.monotonic()
    wait = Wait(what, threading.get_ident(), now, now + usual_seconds)
    _waits.append(wait)
    try:
        yield
    finally:
        _waits.remove(wait)


@contextmanager
def locked(path: Path, holder: str, usual_seconds: float = USUAL_SECONDS) -> Iterator[None]:
    """Hold a lock file. Time spent acquiring it is reported as a wait for `holder`."""
    with ExitStack() as held:
        with waiting_for(holder, usual_seconds):
            held.enter_context(FileLock(path))
        yield


def long_waits(now: float) -> list[Wait]:
    """For each thread, the innermost wait that has lasted longer than is usual."""
    return list({wait.thread: wait for wait in list(_waits) if now >= wait.long_from}.values())
