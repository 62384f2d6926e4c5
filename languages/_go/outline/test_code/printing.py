"""Write Go code from pieces of its syntax tree."""

import re
from collections.abc import Callable, Iterable

from tree_sitter import Node

Edit = Callable[[Node], str | None]

# Comments and literals, in which nothing is code.
OPAQUE = r"""//[^\n]*|`[^`]*`|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
_PIECE = re.compile(rf"{OPAQUE}|[^\S\n]+|.", re.S)
_WORD = re.compile(rf"{OPAQUE}|\.\.\.|\.\s*\w+|(?<=[{{,])\s*\w+:(?!=)|([^\W\d]\w*)")


def rewritten(node: Node, edit: Edit) -> str:
    """A node's text, with what `edit` gives in place of any node. With None, a node stays and is looked into."""
    own = edit(node)
    return inside(node, edit) if own is None else own


def inside(node: Node, edit: Edit) -> str:
    """The same, but the node itself stays."""
    data, start = node.text or b"", node.start_byte
    pieces, at, waiting = [], 0, node.children[::-1]
    while waiting:
        each = waiting.pop()
        if (text := edit(each)) is None:
            waiting += each.children[::-1]
        else:
            pieces += [data[at : each.start_byte - start].decode(), text]
            at = each.end_byte - start
    return "".join([*pieces, data[at:].decode()])


def plain(node: Node) -> str:
    """Its text without comments, at the margin."""
    return indented(rewritten(node, lambda each: "" if each.type == "comment" else None))


def indented(code: str) -> str:
    """Indented by its brackets, with no blank line. Raw strings stay as they are."""
    lines: list[list[str]] = [[]]
    for piece in _PIECE.findall(code):
        if piece == "\n":
            lines.append([])
        elif lines[-1] or not piece.isspace():
            lines[-1].append(" " if piece.isspace() else piece)
    # The depth of the line on which each open bracket is.
    opened: list[int] = []
    written, goes_on = [], False
    for pieces in filter(None, lines):
        text = "".join(pieces).rstrip()
        is_outer = bool(re.match(r"[)\]}]|case\b|default:", text))
        depth = (opened[-1] + (not is_outer) if opened else 0) + goes_on
        written.append("\t" * depth + text)
        for piece in pieces:
            opened = [*opened, depth] if piece in ("(", "[", "{") else opened
            opened = opened[:-1] if piece in (")", "]", "}") else opened
        goes_on = not pieces[-1].startswith("//") and bool(re.search(r"(\w\.|\)\.| [-+|&]+)$", text))
    return "\n".join(written)


def commented(notes: Iterable[str]) -> str:
    """Comments to go below a line of code."""
    return "".join(f"\n// {line}" for note in notes for line in note.split("\n"))


def words_in(code: str) -> frozenset[str]:
    """The names that code uses, without fields and methods."""
    return frozenset(_WORD.findall(code)) - {"", "_"}


def quoted(text: str) -> str:
    """A string literal on one line."""
    escaped = (each if each.isprintable() else _escape(each) for each in re.sub(r'["\\]', r"\\\g<0>", text))
    return f'"{"".join(escaped)}"'


def _escape(character: str) -> str:
    code = ord(character)
    return {"\n": r"\n", "\t": r"\t"}.get(character) or (f"\\x{code:02x}" if code < 128 else f"\\U{code:08x}")
