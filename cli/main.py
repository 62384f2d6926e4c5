"""The `fixmine` command. Each subcommand imports what it needs when it runs, to start quickly."""

import atexit
import gc
import signal
import sys

import click

from fixmine import __version__
from fixmine._storage.home import home
from fixmine._text.redact import without_credentials
from fixmine.cli import output
from fixmine.cli._commands import (
    audit,
    build,
    check,
    decide,
    diff,
    explain,
    grade,
    holdout,
    images,
    maintenance,
    review,
    run,
    score,
    setup,
    tasks,
    versions,
)
from fixmine.errors import FixmineError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="fixmine")
def fixmine() -> None:
    """Turn your team's merged fixes into a private, versioned corpus of coding tasks.

    Start with: fixmine build PATH_OR_URL
    """


for module in (
    check,
    build,
    audit,
    explain,
    tasks,
    versions,
    diff,
    holdout,
    run,
    grade,
    review,
    score,
    decide,
    images,
    maintenance,
    setup,
):
    for command in module.COMMANDS:
        fixmine.add_command(command)


def main() -> None:
    """Exit 0: done. 1: the work failed. 2: bad usage or input. Either way, one message and no traceback."""
    # Dagster and Great Expectations make a million long-lived objects. By default Python searches them for
    # cycles over and over as they are imported, and again at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(fixmine.main(prog_name="fixmine", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        message, status = error.format_message(), 2
    except click.UsageError as error:
        help_command = f"{error.ctx.command_path if error.ctx else 'fixmine'} --help"
        message, status = f"error: {error.format_message()} See `{help_command}`.", 2
    except FixmineError as error:
        message, status = f"error: {error}", error.status
    except OSError as error:
        message, status = f"error: {error}", 1
    except click.Abort:
        message, status = "Stopped. Finished work is kept; run the same command to go on.", 130
    except Exception as error:
        if not (cause := _find_disk_error(error)):
            raise
        message, status = (
            f"error: cannot write under {home()}: {cause}; make room (`fixmine cache prune`), and run again",
            1,
        )
    output.say(without_credentials(message), err=True)
    sys.exit(status)


def _find_disk_error(error: BaseException | None) -> str | None:
    """SQLite's message about a full or broken disk, which Dagster wraps in several errors of its own."""
    while error:
        if getattr(error, "sqlite_errorname", "").startswith(
            ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN")
        ):
            return str(error)
        error = error.__cause__ or error.__context__
    return None
