"""The `review` command."""

import os
import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from fixmine.cli import output
from fixmine.cli._commands import tasks
from fixmine.cli.options import Invocation, command
from fixmine.errors import InputError

if TYPE_CHECKING:
    from fixmine._pages.server import ReviewServer

_VERSION = re.compile(r"(v\d+|latest)(@\w*)?", re.IGNORECASE)


@command("review")
@click.argument("targets", nargs=-1, required=True, metavar="(VERSION | RESULTS...)")
@click.option("--reviewer", metavar="NAME", help="Whose answers these are.  [default: your account's name]")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="On 127.0.0.1.  [default: a free one]",
)
@click.option("--unresolved", is_flag=True, help="For RESULTS: also show the patches that did not resolve.")
@tasks.review_options
def review(
    call: Invocation,
    targets: tuple[str, ...],
    reviewer: str | None,
    port: int,
    unresolved: bool,
    **for_tasks: Any,
) -> int | None:
    """Review a version's tasks, or agents' patches with no names on them, in your browser.

    RESULTS are folders that `run` or `grade` wrote; write one that is named like a version as ./v1. The page is
    served to this machine alone, at the address that is printed, until Ctrl-C.
    """
    versions = [target for target in targets if _VERSION.fullmatch(target.strip())]
    tasks.check_review_options(is_version=bool(versions) and len(targets) == 1)
    if versions and len(targets) == 1:
        if for_tasks["apply"]:
            return tasks.apply(call, versions[0], for_tasks["runtime"], for_tasks["jobs"])
        from fixmine._pages.tasks import review_tasks

        server = review_tasks(
            call.store_url, versions[0], split=for_tasks["split"], port=port, config=call.config
        )
    elif mixed := [version for version in versions if not os.path.exists(version)]:
        raise InputError(f"{mixed[0]} is a version; name one version alone, or only results")
    else:
        from fixmine._pages.patches import review_patches

        server = review_patches(
            targets, unresolved=unresolved, reviewer=reviewer, port=port, config=call.settings()
        )
    _serve(server, call.as_json)
    return None


def _serve(server: "ReviewServer", as_json: bool) -> None:
    with suppress(KeyboardInterrupt), server:
        if as_json:
            output.print_json(output.pick(server, "url", "summary"))
        else:
            output.say(f"{server.summary}\n\n  {server.url}\n")
        output.say("Open that address in a browser. Press Ctrl-C to stop.", err=True)
        server.wait()
    output.say("Stopped. Run the same command to go on.", err=True)


COMMANDS: tuple[click.Command, ...] = (review,)
