"""Error handling for Dagster steps: retry transient errors, and keep credentials out of the event log."""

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


def retry_if_transient(context: dg.OpExecutionContext, build: BuildContext, errors: Iterable[str]) -> None:
    """Ask Dagster to retry the step if there is an error and a try is left. Its finished work is cached."""
    error = next(iter(errors), None)
    if error is not None and context.retry_number < build.retries:
        seconds = build.retry_seconds * 2**context.retry_number
        context.log.warning(without_credentials(f"Trying again in {seconds:g} seconds: {error}"))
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
            message = str(error) if isinstance(error, FixmineError) else f"{type(error).__name__}: {error}"
            raise FixmineError(without_credentials(message)).with_traceback(error.__traceback__) from None

    return guarded
