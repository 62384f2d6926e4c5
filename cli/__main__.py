"""`python -m fixmine.cli` is the `fixmine` command."""

from fixmine.cli.main import main

main()
