"""The options that commands share."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fixmine._api.arguments import load_settings, parse_date
from fixmine.cli._notices import show_notices

if TYPE_CHECKING:
    from fixmine.corpus.store import Store
    from fixmine.settings import Settings


@dataclass(frozen=True)
class Invocation:
    """`--store`, `--config` and `--json`, which every command takes."""

    store_url: str | None
    config: Path | None
    as_json: bool

    def settings(self, repos: Sequence[str] = ()) -> "Settings":
        return load_settings(self.config, self.store_url, repos)

    def store(self) -> "Store":
        from fixmine.corpus.store import Store

        return Store(self.settings().store)


def command(name: str) -> Callable[[Callable[..., int | None]], click.Command]:
    """A subcommand whose function takes an `Invocation` first, and may return an exit status."""

    def decorate(function: Callable[..., int | None]) -> click.Command:
        @functools.wraps(function)
        def invoked(store: str | None, config: Path | None, as_json: bool, **options: Any) -> int | None:
            with show_notices():
                return function(Invocation(store, config, as_json), **options)

        subcommand = click.command(name)(invoked)
        subcommand.params += [
            click.Option(["--store"], metavar="URL", help="Where versions live.  [default: ./corpus-store]"),
            click.Option(
                ["--config"], type=Path, metavar="FILE", help="Settings.  [default: ./fixmine.toml, if any]"
            ),
            click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON document."),
        ]
        return subcommand

    return decorate


def moment(context: click.Context, option: click.Parameter, value: str | None) -> datetime | None:
    return parse_date(option.name or "", value)


since = click.option(
    "--since",
    metavar="DATE",
    callback=moment,
    help="First day.  [default: 180 days before the newest commit]",
)
until = click.option("--until", metavar="DATE", callback=moment, help="Last day.")
runtime = click.option(
    "--runtime", type=click.Choice(["auto", "docker", "sandbox"]), default="auto", help="Where tests run."
)
jobs = click.option(
    "--jobs", type=click.IntRange(1), metavar="N", help="Tasks at a time.  [default: the cores]"
)
SPLIT = click.Choice(["working", "holdout"], case_sensitive=False)
