"""Tell code from comments and docstrings.

Parsing every changed file would take many times as long as the rest of mining. So a quick scan finds the
lines that are surely code, and only a change that has none is parsed.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

import tree_sitter
import tree_sitter_python

_PYTHON = tree_sitter.Language(tree_sitter_python.language())
_STRINGS = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
# Atomic groups, as a possessive repeat of a group loses its place before Python 3.11.5.
_BEFORE_HASH = re.compile(rf"""(?>(?:[^#"']+|{_STRINGS})*)(?=#)""")
_LONE_STRING = re.compile(rf"\s*[rRuU]?(?:{_STRINGS})")
_ONE_LINER = re.compile(r'\s*(?:async def|def|class) .*:\s*[rRuU]?["\']')
_TO_TRIPLE = re.compile(rf"""(?>(?:[^#"'\n]+|(?!\"\"\"|''')(?:{_STRINGS}))*)(\"\"\"|''')""".encode())
_STATEMENT_END = re.compile(rb"[ \t\r]*(?:#[^\n]*)?(?:\Z|\n(?!\s*[)\],.%+]))")
_SLASHED = re.compile(r"\.([cm]?[jt]sx?|go|rs|[ch](pp|c)?|java|proto)$")
_SLASH_TOKENS = re.compile(
    rf"({_STRINGS}|`(?:[^`\\]|\\.)*`|\\.|//go:[^\n]*)|//[^\n]*|/\*.*?\*/".encode(), re.S
)


def is_python(path: str) -> bool:
    return path.endswith((".py", ".pyi"))


def parse_python(source: bytes) -> tree_sitter.Node:
    return tree_sitter.Parser(_PYTHON).parse(source).root_node


def code_of(line: str, path: str) -> str:
    """One line less its comment and its ending, as far as the line alone can tell."""
    if is_python(path):
        if "#" in line and (found := _BEFORE_HASH.match(line)):
            line = found[0]
    elif _SLASHED.search(path) and re.match(r"\s*(//|/\*(?!.*\*/\s*\S)|\*(/?\s*$| ))", line):
        return ""
    return line.rstrip()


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
    """The first and the last line of each triple-quoted string. Lines without such quotes have no say in it."""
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


def same_code(path: str, old: bytes, new: bytes) -> bool:
    """Whether two versions of a file differ in comments and docstrings alone. False where it cannot tell."""
    if is_python(path):
        before, after = parse_python(old), parse_python(new)
        return not (before.has_error or after.has_error) and _same_tokens(
            [*before.children], [*after.children]
        )
    return bool(_SLASHED.search(path)) and _without_comments(old) == _without_comments(new)


def _without_comments(source: bytes) -> list[bytes]:
    lines = _SLASH_TOKENS.sub(lambda token: token[1] or b"", source).split(b"\n")
    return [line.rstrip() for line in lines if line.strip()]


def _same_tokens(old: list[tree_sitter.Node], new: list[tree_sitter.Node]) -> bool:
    """Most of a file is untouched, so only the part whose text differs is taken apart."""
    while True:
        for end in (0, -1):
            while old and new and _as_written(old[end]) == _as_written(new[end]):
                del old[end], new[end]
        if not (len(old) == len(new) == 1 and old[0].type == new[0].type in ("class_definition", "block")):
            return _tokens(old) == _tokens(new)
        old, new = list(old[0].children), list(new[0].children)


def _as_written(node: tree_sitter.Node) -> tuple[str, int, bytes | None]:
    return node.type, node.start_point.column, node.text


def _tokens(nodes: list[tree_sitter.Node]) -> list[tuple[int, bytes | None]]:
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


def _is_docstring(node: tree_sitter.Node) -> bool:
    if node.type != "expression_statement" or node.child_count != 1:
        return False
    only = node.children[0]
    return only.type == "string" and all(part.type != "interpolation" for part in only.children)
