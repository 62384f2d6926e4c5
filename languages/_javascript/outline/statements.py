"""The statements of JavaScript or TypeScript, at any depth of callbacks and object literals."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from fixmine.languages._contract.outline import Statement, field, lines_of, text_of
from fixmine.languages._javascript.outline.nodes import (
    CASTS,
    CLASSES,
    DECLARATIONS,
    FUNCTIONS,
    holder,
    is_inert,
    kind_of,
    label_of,
    parts_of,
)

_BLOCKS = {"program", "statement_block", "class_body", "switch_body"}
_BELOW = {"body", "consequence", "alternative", "handler", "finalizer"}
# Nothing runs at these heads, so no test can be seen to run them.
_SILENT = CLASSES | {
    *("try_statement", "catch_clause", "finally_clause", "else_clause", "switch_default"),
    *("import_statement", "labeled_statement", "class_static_block", "internal_module", "module"),
}
_LAYOUT = {",", ";", '"', "'", "`"}
_OPERATIONS = {"binary_expression", "ternary_expression", "unary_expression", "await_expression"}
_REQUIRES = re.compile(r"(var|let|const) [^=]+ = require \( \S+ \)( \. \S+)*")

_Waiting = tuple[Node, str, int]


def statements(root: Node) -> Iterator[Statement]:
    """In the order written. The body of `x => x + 1` is one, as it runs at another time than its head."""
    waiting: list[_Waiting] = [(root, "", 0)]
    while waiting:
        node, scope, depth = waiting.pop()
        if node.type in _BLOCKS:
            waiting += ((child, scope, depth) for child in reversed(parts_of(node)))
            continue
        tokens, below = _divided(node, scope, depth)
        waiting += reversed(below)
        if tokens:
            code = " ".join(map(text_of, tokens))
            own = () if _is_silent(node, tokens) else _lines(tokens)
            is_import = node.type == "import_statement" or bool(_REQUIRES.fullmatch(code))
            yield Statement(scope, depth, code, own, is_import, node.start_point.row + 1)


def _divided(statement: Node, scope: str, depth: int) -> tuple[list[Node], list[_Waiting]]:
    """Its own tokens, and the bodies that are nested in it."""
    tokens: list[Node] = []
    below: list[_Waiting] = []
    waiting = [(statement, scope, False)]
    while waiting:
        node, scope, is_body = waiting.pop()
        if is_inert(node):
            continue
        if is_body:
            below.append((node, scope, depth + 1))
        elif node.child_count == 0:
            tokens += [] if node.type in _LAYOUT else [node]
        else:
            inner = f"{scope}.{label}".lstrip(".") if (label := label_of(node)) else scope
            waiting += ((child, inner, nested) for child, nested in reversed(_children(node)))
    return tokens, below


def _children(node: Node) -> list[tuple[Node, bool]]:
    """Each with whether it is a body."""
    kind = node.type
    if kind in CASTS:
        return [(child, False) for child in parts_of(node)[:1]]
    if kind in ("formal_parameters", "else_clause") or (
        kind == "parenthesized_expression" and not _groups(node)
    ):
        keyword = [(node.children[0], False)] if kind == "else_clause" else []
        return keyword + [(child, bool(keyword)) for child in parts_of(node)]
    has_bodies = kind not in ("ternary_expression", "enum_declaration")
    return [
        (child, has_bodies and node.field_name_for_child(index) in _BELOW)
        for index, child in enumerate(node.children)
        if child.type != "?" or kind == "ternary_expression"
    ]


def _groups(brackets: Node) -> bool:
    """Whether they may decide the order of operations."""
    around = holder(brackets).type
    return kind_of(brackets) in _OPERATIONS and (around in _OPERATIONS or around == "member_expression")


def _lines(tokens: list[Node]) -> tuple[int, ...]:
    """A line with only the `})` that ends a callback is the callback's."""
    meant = [token for token in tokens if token.type not in (")", "}", "]")]
    return tuple(sorted({line for token in meant for line in lines_of(token)}))


def _is_silent(node: Node, tokens: list[Node]) -> bool:
    if node.type == "export_statement":
        inner = field(node, "declaration") or field(node, "value")
        if inner is None:
            return all(token.type != "=" for token in tokens)
        node = inner
    elif node.type == "expression_statement":
        node = node.children[0]
    if node.type in FUNCTIONS or node.type in DECLARATIONS:
        return all(token.type != "=" for token in tokens)
    return node.type in _SILENT
