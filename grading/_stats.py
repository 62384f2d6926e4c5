"""Count a build's test runs, and time its stages."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from fixmine.grading._harness.job import Run


class BuildStats:
    """Test processes started, and seconds by stage or gate summed over all jobs. Any thread may add to it."""

    def __init__(self, busy: float = 0, idle: float = 0) -> None:
        self.test_runs = 0
        self.seconds: dict[str, float] = defaultdict(float)
        # The processor time of the test runs so far, and the time in which they only slept.
        self.busy, self.idle = busy, idle
        self._lock = threading.Lock()

    def add(self, count: int) -> None:
        with self._lock:
            self.test_runs += count

    def add_run(self, run: Run) -> None:
        self.add(run.processes)
        with self._lock:
            self.busy += run.busy
            self.idle += run.idle

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            with self._lock:
                self.seconds[name] += time.monotonic() - started
