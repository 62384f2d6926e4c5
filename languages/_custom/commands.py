"""The config's commands, as a custom lock stores them in its `details`."""

from dataclasses import dataclass, field

from pydantic import TypeAdapter

from fixmine.environments.lock import Lock


@dataclass(frozen=True)
class Commands:
    """The user's shell text, as written, and what was found out about it."""

    test: str
    junit: str
    install: str | None = None
    build: str | None = None
    runner_files: tuple[str, ...] = ()
    # The folder that each of a report's package names maps to, with all below it.
    folders: dict[str, str] = field(default_factory=dict)
    # Of the lock's files, those that can be run, and those that are given in Base64.
    executable: tuple[str, ...] = ()
    binary: tuple[str, ...] = ()

    @staticmethod
    def of(lock: Lock) -> "Commands":
        return TypeAdapter(Commands).validate_python(lock.details)
