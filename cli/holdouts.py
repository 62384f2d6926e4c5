"""`draw` and `retire`."""

import click

COMMANDS: tuple[click.Command, ...] = ()
