"""Import Great Expectations, which takes seconds, on a core that the last tests leave idle."""

import importlib
import os
import threading
from contextlib import suppress
from typing import Self

from fixmine.validation.parallel import default_jobs
from fixmine.validation.tally import Tally


class Preload:
    """Leaving the block waits for the import, so that no other meets it half done."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._thread = threading.Thread(target=_load)
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._thread.is_alive():
            self._thread.join()

    def if_a_core_is_free(self, busy: int) -> None:
        """A build that has run no test seldom has a version to check, and would only wait for this."""
        with self._lock:
            if busy < default_jobs() and self._tally.test_runs and self._thread.ident is None:
                self._thread.start()


def _load() -> None:
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    # The suite imports it again, and tells of any fault.
    with suppress(Exception):
        importlib.import_module("great_expectations")
