"""`withdraw` and `cache`."""

import click

COMMANDS: tuple[click.Command, ...] = ()
