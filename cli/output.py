"""Results go to standard output, and progress to standard error. A repository's text stays text."""

import os
import re
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from datetime import timedelta

import click

from fixmine._text.phrases import counted as counted
from fixmine._waits import waiting_for

# Seconds between lines of progress in a log file.
_INTERVAL = 10
# Seconds in which a stage usually finishes something.
_USUAL_STEP = 20
_CLEAR_LINE = "\r\x1b[K"


def print_json(document: object) -> None:
    from pydantic_core import to_json

    click.echo(to_json(document, indent=2))


def say(text: str = "", *, err: bool = False) -> None:
    """Print text, less the control characters with which it could drive a terminal."""
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    # A terminal may have an unfinished line of progress on it.
    start = _CLEAR_LINE if err and sys.stderr.isatty() else ""
    writable = text.encode(encoding, "backslashreplace").decode(encoding)
    click.echo(start + re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", writable), err=err)


def warn(text: str) -> None:
    say(f"warning: {text}", err=True)


def error(text: str) -> None:
    """A fault that the command has gone on from."""
    say(f"error: {text}", err=True)


def note_runtime(asked: str, opened: str) -> None:
    """Say so if `--runtime auto` has passed over Docker."""
    if asked == "auto" and opened == "sandbox":
        say("note: tests run in the sandbox, as Docker cannot be used; `fixmine doctor` says why", err=True)


def table(rows: Iterable[Sequence[object]], indent: str = "") -> None:
    """Aligned columns, with numbers to the right."""
    listed = list(rows)
    columns = list(zip(*listed, strict=True))
    widths = [max(len(str(cell)) for cell in column) for column in columns]
    sides = [">" if any(isinstance(cell, int) for cell in column) else "<" for column in columns]
    for row in listed:
        cells = (f"{cell!s:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=True))
        say((indent + "  ".join(cells)).rstrip())


def nearby(place: str) -> str:
    """A path under the current folder as a relative one; any other path or URL as it is."""
    return place.removeprefix(os.getcwd().rstrip("/") + "/")


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


class ProgressLine:
    """One line for each stage: rewritten in place on a terminal, and repeated now and then in a log."""

    def __init__(self) -> None:
        self.begun = False
        self._started = self._shown = 0.0
        self._waiting = ExitStack()

    def __call__(self, stage: str, done: int, total: int) -> None:
        self.begun, now = True, time.monotonic()
        self._waiting.close()
        if done < total:
            self._waiting.enter_context(waiting_for(f"{stage} {done + 1}/{total}", _USUAL_STEP))
        if done == 0:
            self._started = now
        spent = now - self._started
        timing = f", about {duration(spent / done * (total - done))} left" if done else ""
        line = f"{stage} {done}/{total}" + (f" in {duration(spent)}" if done == total else timing)
        if sys.stderr.isatty():
            click.echo(_CLEAR_LINE + line, err=True, nl=done == total)
        elif done == total or (done and now - max(self._shown, self._started) >= _INTERVAL):
            self._shown = now
            say(line, err=True)
