"""Print long waits, and the warnings and notes that the API logs, on standard error."""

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
_POLL_SECONDS = 0.5


class WaitLines:
    """A line for each long wait that begins from now on, repeated now and then. Equal waits share one."""

    def __init__(self) -> None:
        self._since = time.monotonic()
        self._printed: dict[str, float] = {}

    def due(self, now: float) -> Iterator[str]:
        for wait in long_waits(now):
            if wait.began >= self._since and now - self._printed.get(wait.what, -math.inf) >= REPEAT_SECONDS:
                self._printed[wait.what] = now
                yield without_credentials(f"waiting for {wait.what} ({output.duration(now - wait.began)})")


class _PrintHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        label = "warning" if record.levelno >= logging.WARNING else "note"
        output.say(f"{label}: {without_credentials(record.getMessage())}", err=True)


@contextmanager
def show_notices() -> Iterator[None]:
    """Print them until the block ends."""
    finished, lines = threading.Event(), WaitLines()
    logger, handler = logging.getLogger("fixmine"), _PrintHandler(logging.INFO)
    logging.getLogger("fixmine._api").setLevel(logging.INFO)

    def watch() -> None:
        # The command finds out for itself that its output is closed or full.
        with suppress(OSError):
            while not finished.wait(_POLL_SECONDS):
                for line in lines.due(time.monotonic()):
                    output.say(line, err=True)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        finished.set()
        watcher.join()
