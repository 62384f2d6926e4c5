"""The statements of a Go file."""

from collections.abc import Iterator

from tree_sitter import Node

from fixmine.languages._contract.outline import Statement, field, lines_of, text_of
from fixmine.languages._go.outline.nodes import (
    CASES,
    NAMED_FUNCTIONS,
    is_inert,
    nodes_in,
    parts_of,
    scope_of,
    specs_of,
)

_BLOCKS = {"source_file", "block", "statement_list"}
_GROUPS = {"import_declaration", "var_declaration", "const_declaration"}
# No block of a coverage profile starts at these, and nothing runs there.
_SILENT = NAMED_FUNCTIONS | {"import_spec", "default_case", "labeled_statement", "field_declaration"}
_LAYOUT = {",", ";", "\n", '"', "`"}
_CLOSERS = {")", "}", "]"}


def statements(root: Node) -> Iterator[Statement]:
    """In the order written. A package's variables and constants count as run when it starts."""
    waiting = [(root, 0)]
    while waiting:
        node, depth = waiting.pop()
        if (inner := _members(node)) is not None:
            waiting += ((each, depth) for each in reversed(inner))
            continue
        tokens, below = _divided(node)
        waiting += ((each, depth + 1) for each in reversed(below))
        code = " ".join(map(text_of, tokens))
        if node.type in ("var_spec", "const_spec"):
            code = f"{node.type.removesuffix('_spec')} {code}"
        is_silent = node.type in _SILENT or (node.type == "var_spec" and not field(node, "value"))
        meant = () if is_silent else (each for each in tokens if each.type not in _CLOSERS)
        lines = tuple(sorted({line for token in meant for line in lines_of(token)}))
        yield Statement(scope_of(node), depth, code, lines, node.type == "import_spec", lines_of(node)[0])


def _members(node: Node) -> list[Node] | None:
    """What stands for a node that is no statement itself."""
    if node.type in _BLOCKS:
        return [part for part in parts_of(node) if part.type != "package_clause"]
    if node.type in _GROUPS:
        return specs_of(node)
    if node.type == "type_declaration":
        # A tag decides how a field is encoded or checked.
        return [each for each in nodes_in(node) if field(each, "tag")]
    return None


def _divided(statement: Node) -> tuple[list[Node], list[Node]]:
    """Its own tokens, and the bodies that are nested in it."""
    tokens, below, waiting = [], [], [statement]
    while waiting:
        node = waiting.pop()
        if is_inert(node):
            continue
        if node != statement and _is_body(node):
            below.append(node)
        elif node.child_count:
            waiting += reversed(node.children)
        elif node.type not in _LAYOUT and node.type != "else":
            tokens.append(node)
    return tokens, below


def _is_body(node: Node) -> bool:
    is_labelled = node.parent is not None and node.parent.type == "labeled_statement"
    if is_labelled and node.is_named:
        return node.type != "label_name"
    return node.type in _BLOCKS or node.type in CASES or node.type == "if_statement"
