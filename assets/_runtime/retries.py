"""What a step does about a fault: try again if it may pass, and tell Dagster of it with no credential."""

import functools
import traceback
from collections.abc import Callable, Iterable
from typing import ParamSpec, TypeVar

import dagster as dg

from fixmine._text.redact import without_credentials
from fixmine.assets._runtime.context import BuildContext
from fixmine.errors import FixmineError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def retry_if_transient(context: dg.OpExecutionContext, build: BuildContext, faults: Iterable[str]) -> None:
    """If there is a fault and a try is left, have the step run again later. What it finished is cached."""
    fault = next(iter(faults), None)
    if fault is not None and context.retry_number < build.retries:
        seconds = build.retry_seconds * 2**context.retry_number
        context.log.warning(without_credentials(f"Trying again in {seconds:g} seconds: {fault}"))
        raise dg.RetryRequested(max_retries=build.retries, seconds_to_wait=seconds)


def redact_errors(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Dagster stores an error with all its causes, and a library's may quote a URL with its password."""

    @functools.wraps(function)
    def guarded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            trace = "".join(traceback.format_exception(error))
            if without_credentials(trace) == trace:
                raise
            said = str(error) if isinstance(error, FixmineError) else f"{type(error).__name__}: {error}"
            raise FixmineError(without_credentials(said)).with_traceback(error.__traceback__) from None

    return guarded
