"""The headings of the sections that gates add to a statement."""

import re

INTERFACE = "Interface that the solution must provide:"
INSTALLED = "Newly installed, and free to use:"
DEPENDS = "The hidden tests also depend on:"
EXAMPLES = "Expected behaviour:"
# An issue's own text may have the last one too, but not with these blank lines and a code block soon after.
_START = re.compile(
    rf"\n\n(?:{re.escape(INTERFACE)}|{re.escape(INSTALLED)}|{re.escape(DEPENDS)}"
    rf"|{re.escape(EXAMPLES)}(?=\n\n(?:.*\n\n)?```))"
)


def own_and_added(statement: str) -> tuple[str, str]:
    """The text that came from the change or a reviewer, and the sections after it."""
    end = found.start() if (found := _START.search(statement)) else len(statement)
    return statement[:end], statement[end:]
