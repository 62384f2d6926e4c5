"""The exceptions that fixmine raises, and their exit statuses."""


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
