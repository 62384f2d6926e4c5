"""`grade`."""

COMMANDS = ()
