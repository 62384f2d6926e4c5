"""Hand out processor cores so that runs in any process on this machine spread over them."""

import errno
import itertools
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from fixmine.errors import Dropped


@contextmanager
def pinned(count: int | None) -> Iterator[None]:
    """Hold this thread, and so the processes that it starts, to the least used `count` cores."""
    if count is None:
        yield
        return
    available = os.sched_getaffinity(0)
    if count > len(available):
        raise Dropped(
            "runtime", f"the task's limits ask for {count} cores, and this machine has {len(available)}"
        )
    with ExitStack() as claims:
        chosen: set[int] = set()
        for turn, core in ((turn, core) for turn in itertools.count() for core in sorted(available)):
            if core not in chosen and _claim(f"fixmine-core-{core}-{turn}", claims):
                chosen.add(core)
            if len(chosen) == count:
                break
        os.sched_setaffinity(0, chosen)
        claims.callback(os.sched_setaffinity, 0, available)
        yield


def _claim(name: str, claims: ExitStack) -> bool:
    # An abstract socket's name is a machine-wide lock that needs no file and ends with its process.
    claim = socket.socket(socket.AF_UNIX)
    try:
        claim.bind("\0" + name)
    except OSError as error:
        claim.close()
        return error.errno != errno.EADDRINUSE
    claims.enter_context(claim)
    return True
