"""Choose and open a runtime, Docker or the sandbox. A repository's code never runs anywhere else."""

from collections.abc import Callable

from fixmine import settings
from fixmine._waits import waiting_for
from fixmine.cache import Cache
from fixmine.environments.runtimes._base import Runtime
from fixmine.environments.runtimes.sandbox import Sandbox
from fixmine.errors import FixmineError, InputError


def _docker(cache: Cache, docker: settings.Docker | None = None) -> Runtime:
    # Its SDK is slow to import.
    from fixmine.environments.runtimes.docker.runtime import Docker

    with waiting_for("the Docker engine"):
        return Docker(cache, docker)


def _sandbox(cache: Cache, docker: settings.Docker | None = None) -> Runtime:
    with waiting_for("the sandbox to be set up"):
        return Sandbox(cache)


# In the order that `auto` prefers them.
RUNTIMES: dict[str, Callable[..., Runtime]] = {"docker": _docker, "sandbox": _sandbox}


def check_runtime_name(name: str) -> None:
    if name != "auto" and name not in RUNTIMES:
        raise InputError(f"there is no {name} runtime; use auto, {' or '.join(RUNTIMES)}")


def open_runtime(name: str, cache: Cache, docker: settings.Docker | None = None) -> Runtime:
    """A runtime that has been seen to work here. Otherwise the error says why not, with the remedy."""
    check_runtime_name(name)
    if name != "auto":
        return RUNTIMES[name](cache, docker)
    failures = []
    for each, open_one in RUNTIMES.items():
        try:
            return open_one(cache, docker)
        except FixmineError as error:
            failures.append(f"{each}: {error}")
    raise FixmineError("\n".join(["no runtime works here.", *failures]))
