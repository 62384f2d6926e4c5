"""Print part of a file as code of its own: dedented, without comments, and with some nodes replaced."""

import re
from collections.abc import Callable

from tree_sitter import Node

from fixmine.languages._contract.outline import Splice, ancestors, spliced, text_of

# The text to put in a node's place, or None to keep it.
Swap = Callable[[Node], str | None]
# Stands for a line's end inside a template string, where indentation is data, until the code is `finished`.
_KEPT_BREAK = "\ufffe"


def printed(node: Node, swap: Swap = lambda node: None) -> str:
    """`swap` is asked about each node below this one."""
    splices, waiting = [], [node]
    while waiting:
        current = waiting.pop()
        text = "" if current.type == "comment" else None if current == node else swap(current)
        if text is None and current.type == "string_fragment":
            text = text_of(current).replace("\r\n", "\n").replace("\n", _KEPT_BREAK)
        if text is None:
            waiting += current.children
            continue
        if "\n" in text:
            text = text.replace("\n", f"\n{_margin(current)}")
        splices.append(Splice(current.start_byte - node.start_byte, current.end_byte - node.start_byte, text))
    lines = [line.rstrip() for line in spliced(text_of(node), splices).split("\n") if line.strip()]
    margin = _margin(node) if lines[1:] else ""
    return "\n".join([*lines[:1], *(line.removeprefix(margin) for line in lines[1:])])


def braced(code: str) -> str:
    return "{\n  " + code.replace("\n", "\n  ") + "\n}" if code else "{}"


def finished(code: str) -> str:
    return re.sub(r"(?m)^[ \t]+", lambda margin: margin[0].replace("\t", "  "), code).replace(
        _KEPT_BREAK, "\n"
    )


def _margin(node: Node) -> str:
    """The white space at the start of the line on which it starts."""
    row = node.start_point.row
    for above in ancestors(node):
        if above.start_point.row < row:
            line = (above.text or b"")[node.start_byte - node.start_point.column - above.start_byte :]
            return line[: len(line) - len(line.lstrip(b" \t"))].decode()
    return ""
