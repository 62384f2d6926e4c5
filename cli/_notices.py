"""What a command says on standard error besides its progress: long waits, and the library's warnings."""

import logging
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fixmine._text.redact import without_credentials
from fixmine._waits import long_waits
from fixmine.cli import output

REPEAT_SECONDS = 30
_LOOK_SECONDS = 0.5


class WaitLines:
    """A line for each long wait that begins from now on, repeated now and then. Equal waits share one."""

    def __init__(self) -> None:
        self._since = time.monotonic()
        self._said: dict[str, float] = {}

    def due(self, now: float) -> Iterator[str]:
        for wait in long_waits(now):
            if wait.began >= self._since and now - self._said.get(wait.what, -math.inf) >= REPEAT_SECONDS:
                self._said[wait.what] = now
                yield without_credentials(f"waiting for {wait.what} ({output.duration(now - wait.began)})")


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        output.warn(without_credentials(record.getMessage()))


@contextmanager
def shown() -> Iterator[None]:
    """Print both kinds of notice for as long as the block lasts."""
    over, lines = threading.Event(), WaitLines()
    logger, handler = logging.getLogger("fixmine"), _Warnings(logging.WARNING)

    def watch() -> None:
        # The command finds out for itself that its output is closed or full.
        with suppress(OSError):
            while not over.wait(_LOOK_SECONDS):
                for line in lines.due(time.monotonic()):
                    output.say(line, err=True)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        over.set()
        watcher.join()
