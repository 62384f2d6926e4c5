"""Where a repository's code executes. It never runs anywhere else."""

from collections.abc import Callable

from fixmine.cache import Cache
from fixmine.environments.runtimes.contract import Runtime
from fixmine.environments.runtimes.sandbox import Sandbox
from fixmine.errors import InputError

# In the order that `auto` prefers them.
RUNTIMES: dict[str, Callable[[Cache], Runtime]] = {"sandbox": Sandbox}


def check_runtime_name(name: str) -> None:
    if name != "auto" and name not in RUNTIMES:
        raise InputError(f"this version has no {name} runtime; use --runtime {' or '.join(RUNTIMES)}")


def open_runtime(name: str, cache: Cache) -> Runtime:
    """A runtime that has been seen to work here. Otherwise the error says why not, with the remedy."""
    check_runtime_name(name)
    return RUNTIMES[next(iter(RUNTIMES)) if name == "auto" else name](cache)
