"""The exceptions that fixmine raises, and their exit statuses."""

from collections.abc import Iterator
from contextlib import contextmanager


class FixmineError(Exception):
    """The work failed. The message names the cause, and is shown without a traceback."""

    status = 1


class InputError(FixmineError):
    """The user's input is wrong. The message names the cause and the remedy."""

    status = 2


class Dropped(FixmineError):
    """One change cannot become a task. It gets a ledger row, and the build goes on."""

    def __init__(
        self,
        reason: str,
        detail: str,
        log: str = "",
        evidence: tuple[str, ...] = (),
        fail_to_pass: tuple[str, ...] | None = None,
    ) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail
        self.log = log
        self.evidence = evidence
        self.fail_to_pass = fail_to_pass


@contextmanager
def ignore_environment_failure(failures: list[Dropped] | None = None) -> Iterator[None]:
    """Leave the block if its environment does not work, adding the failure to `failures`."""
    try:
        yield
    except Dropped as failure:
        if failure.reason != "environment":
            raise
        if failures is not None:
            failures.append(failure)
