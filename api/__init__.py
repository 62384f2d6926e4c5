"""What the public functions and the commands do. Nothing here prints or exits. docs/api.md is the manual."""

import logging

# Without a handler, Python would print the warnings in a program that has not set up logging.
logging.getLogger("fixmine").addHandler(logging.NullHandler())
