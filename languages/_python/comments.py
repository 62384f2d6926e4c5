"""Tell Python code from comments and docstrings.

Parsing every changed file would take many times as long as the rest of mining. So a quick scan finds the
lines that are surely code, and only a change that has none is parsed.
"""

import ast
import inspect
import re
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from fixmine.languages._contract.comments import Comments

if TYPE_CHECKING:
    from tree_sitter import Node

_SUFFIXES = (".py", ".pyi")
_STRINGS = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
# Atomic groups, as a possessive repeat of a group loses its place before Python 3.11.5.
_BEFORE_HASH = re.compile(rf"""(?>(?:[^#"']+|{_STRINGS})*)(?=#)""")
_LONE_STRING = re.compile(rf"\s*[rRuU]?(?:{_STRINGS})")
_ONE_LINER = re.compile(r'\s*(?:async def|def|class) .*:\s*[rRuU]?["\']')
_TO_TRIPLE = re.compile(rf"""(?>(?:[^#"'\n]+|(?!\"\"\"|''')(?:{_STRINGS}))*)(\"\"\"|''')""".encode())
_STATEMENT_END = re.compile(rb"[ \t\r]*(?:#[^\n]*)?(?:\Z|\n(?!\s*[)\],.%+]))")


def parse_python(source: bytes) -> "Node":
    import tree_sitter_python
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_python.language())).parse(source).root_node


def _code_of(line: str) -> str:
    return found[0] if "#" in line and (found := _BEFORE_HASH.match(line)) else line


def may_be_docstring(line: str) -> bool:
    """Whether a line could be a docstring of a kind that `docstrings` does not look for."""
    return bool(_LONE_STRING.fullmatch(line) or _ONE_LINER.match(line))


def docstrings(source: bytes, wanted: Sequence[int]) -> set[int]:
    """Which of these ascending line numbers lie in a triple-quoted string that is a statement by itself."""
    lines: set[int] = set()
    for first, last, start, end in _numbered(source):
        if first > wanted[-1]:
            break
        held = wanted[bisect_left(wanted, first) : bisect_right(wanted, last)]
        if not held:
            continue
        margin = source.rfind(b"\n", 0, start) + 1
        before = source[max(0, margin - 200) : margin].rstrip().rpartition(b"\n")[2]
        continued = before.endswith((b"(", b"[", b",", b"\\")) and b"#" not in before
        alone = source[margin:start].strip().lower() in (b"", b"r", b"u")
        if alone and not continued and _STATEMENT_END.match(source, end):
            lines.update(held)
    return lines


def quote_lines(source: bytes) -> list[int]:
    """The first and the last line of each triple-quoted string. Only lines with such quotes affect it."""
    return [number for first, last, _, _ in _numbered(source) for number in (first, last)]


def _numbered(source: bytes) -> Iterator[tuple[int, int, int, int]]:
    """Each triple-quoted string's first and last line, and its start and end."""
    last, counted = 1, 0
    for start, end in _triple_quoted(source):
        first = last + source.count(b"\n", counted, start)
        last, counted = first + source.count(b"\n", start, end), end
        yield first, last, start, end


def _triple_quoted(source: bytes) -> Iterator[tuple[int, int]]:
    position = 0
    double, single = source.find(b'"""'), source.find(b"'''")
    while True:
        double = source.find(b'"""', position) if 0 <= double < position else double
        single = source.find(b"'''", position) if 0 <= single < position else single
        nearest = max(double, single) if min(double, single) < 0 else min(double, single)
        if nearest < 0:
            return
        opening = _TO_TRIPLE.match(source, max(position, source.rfind(b"\n", 0, nearest) + 1))
        if not opening:
            # The quotes were inside a comment or a short string.
            position = source.find(b"\n", nearest) + 1 or len(source)
            continue
        end = source.find(opening[1], opening.end())
        while end > 0 and _is_escaped(source, end):
            end = source.find(opening[1], end + 1)
        if end < 0:
            return
        position = end + 3
        yield opening.start(1), position


def _is_escaped(source: bytes, position: int) -> bool:
    start = position
    while source[start - 1 : start] == b"\\":
        start -= 1
    return (position - start) % 2 == 1


def _same_code(old: bytes, new: bytes) -> bool:
    before, after = parse_python(old), parse_python(new)
    return not (before.has_error or after.has_error) and _same_tokens([*before.children], [*after.children])


def _same_tokens(old: list["Node"], new: list["Node"]) -> bool:
    """Most of a file is untouched, so only the part whose text differs is taken apart."""
    while True:
        for end in (0, -1):
            while old and new and _as_written(old[end]) == _as_written(new[end]):
                del old[end], new[end]
        if not (len(old) == len(new) == 1 and old[0].type == new[0].type in ("class_definition", "block")):
            return _tokens(old) == _tokens(new)
        old, new = list(old[0].children), list(new[0].children)


def _as_written(node: "Node") -> tuple[str, int, bytes | None]:
    return node.type, node.start_point.column, node.text


def _tokens(nodes: list["Node"]) -> list[tuple[int, bytes | None]]:
    """Each token with its depth in the tree, since indentation is meaning and leaves no token."""
    tokens = []
    stack = [(node, 0) for node in nodes]
    while stack:
        node, depth = stack.pop()
        if node.type == "comment" or _is_docstring(node):
            continue
        if node.type == "string" or not node.child_count:
            tokens.append((depth, node.text))
        else:
            stack.extend((child, depth + 1) for child in node.children)
    return tokens


def _is_docstring(node: "Node") -> bool:
    if node.type != "expression_statement" or node.child_count != 1:
        return False
    only = node.children[0]
    return only.type == "string" and all(part.type != "interpolation" for part in only.children)


def _same_tree(old: bytes, new: bytes) -> bool:
    """Most of a file is untouched, so a statement that is written the same is not taken apart."""
    old_lines, new_lines = old.splitlines(), new.splitlines()

    def written(node: ast.stmt, lines: list[bytes]) -> object:
        return node.col_offset, node.end_col_offset, lines[node.lineno - 1 : node.end_lineno]

    def same(before: Any, after: Any) -> bool:
        if type(before) is not type(after):
            return False
        if isinstance(before, list):
            return len(before) == len(after) and all(map(same, before, after))
        if not isinstance(before, ast.AST):
            return bool(before == after)
        # A definition's lines leave out its decorators.
        if isinstance(before, ast.stmt) and written(before, old_lines) == written(after, new_lines):
            return same(getattr(before, "decorator_list", []), getattr(after, "decorator_list", []))
        return all(same(getattr(before, name), getattr(after, name)) for name in before._fields)

    try:
        with warnings.catch_warnings(action="ignore"):
            return same(ast.parse(old), ast.parse(new))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False


def _documentation(source: bytes) -> Iterator[tuple[str, str]]:
    """Each public class, function and method that has a docstring, by its dotted name."""

    def within(body: "Node", prefix: str) -> Iterator[tuple[str, str]]:
        for statement in body.named_children:
            node = statement.child_by_field_name("definition") or statement
            named, block = node.child_by_field_name("name"), node.child_by_field_name("body")
            if not node.type.endswith("_definition") or not named or not block:
                continue
            name = source[named.start_byte : named.end_byte].decode(errors="replace")
            if name.startswith("_") and not name.endswith("__"):
                continue
            first = next((child for child in block.named_children if child.type != "comment"), block)
            text = source[first.start_byte : first.end_byte].decode(errors="replace").replace("\r", "")
            if quoted := re.fullmatch(r"(?s)[rRuU]?(\"\"\"|''')(.*)\1", text):
                yield prefix + name, inspect.cleandoc(quoted[2])
            if node.type == "class_definition":
                yield from within(block, f"{prefix}{name}.")

    return within(parse_python(source), "")


COMMENTS = Comments(_SUFFIXES, _code_of, _same_code, _same_tree, _documentation)
