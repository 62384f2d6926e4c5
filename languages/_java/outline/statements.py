"""The statements of a Java file, with the lines on which the compiler puts code for them."""

from collections.abc import Iterator

from tree_sitter import Node

from fixmine.languages._contract.outline import Statement, field, lines_of, text_of
from fixmine.languages._java.outline.nodes import (
    ANNOTATIONS,
    CLASSES,
    FIELDS,
    METHODS,
    bare,
    child_of,
    declarators_of,
    is_inert,
    label_of,
    modifiers_of,
    nodes_in,
    parts_of,
)
from fixmine.languages._java.outline.types import NUMBERS

_BLOCKS = {
    *("program", "block", "constructor_body", "switch_block", "enum_body_declarations"),
    *(f"{kind}_body" for kind in ("class", "interface", "enum", "annotation_type")),
}
_CLAUSES = {"catch_clause", "finally_clause"}
_IMPORTS = {"import_declaration", "package_declaration"}
# These heads have no code of their own. A jump may be merged with the one before it.
_SILENT = (
    {*CLASSES, *METHODS, *_IMPORTS, *ANNOTATIONS, *_CLAUSES, "module_declaration", "static_initializer"}
    | {"try_statement", "labeled_statement", "switch_block_statement_group", "switch_rule"}
    | {"break_statement", "continue_statement"}
)
_COMPUTED = {"method_invocation", "object_creation_expression", "array_access", "null_literal"}
_LAYOUT = {",", ";", '"', '"""'}

_Waiting = tuple[Node, str, int]


def statements(root: Node, are_tests: bool) -> Iterator[Statement]:
    """In the order written. An annotation is one, which has lines only on tests, where it is a mark."""
    waiting: list[_Waiting] = [(root, "", 0)]
    while waiting:
        node, scope, depth = waiting.pop()
        if node.type in _BLOCKS:
            waiting += ((child, scope, depth) for child in reversed(parts_of(node)))
            continue
        marks = [each for each in parts_of(child_of(node, "modifiers")) if each.type in ANNOTATIONS]
        for each in (*marks, node):
            tokens, below = _divided(each, scope, depth, marks)
            waiting += reversed(below)
            if tokens:
                is_seen = not _is_silent(each) or (are_tests and each in marks)
                code, own = " ".join(map(text_of, tokens)), _lines(tokens) if is_seen else ()
                yield Statement(scope, depth, code, own, each.type in _IMPORTS, each.start_point.row + 1)


def _divided(statement: Node, scope: str, depth: int, marks: list[Node]) -> tuple[list[Node], list[_Waiting]]:
    """Its own tokens, and the bodies that are nested in it."""
    tokens: list[Node] = []
    below: list[_Waiting] = []
    waiting = [(statement, scope, False)]
    while waiting:
        node, scope, is_body = waiting.pop()
        if is_inert(node) or (node != statement and node in marks):
            continue
        if is_body:
            below += [(node, scope, depth + 1)] if node.is_named else []
        elif node.child_count == 0:
            tokens += [] if node.type in _LAYOUT else [node]
        else:
            inner = f"{scope}.{label}".lstrip(".") if (label := label_of(node)) else scope
            children = [(child, inner, _is_body(node, at, child)) for at, child in enumerate(node.children)]
            waiting += reversed(children)
    return tokens, below


def _is_body(node: Node, index: int, child: Node) -> bool:
    if child.type in _BLOCKS or child.type in _CLAUSES:
        return True
    if node.type in ("switch_block_statement_group", "switch_rule", "labeled_statement"):
        return child.is_named and child.type not in ("switch_label", "identifier")
    is_below = node.field_name_for_child(index) in ("body", "consequence", "alternative")
    return is_below and node.type != "ternary_expression"


def _lines(tokens: list[Node]) -> tuple[int, ...]:
    """A line with only an `else`, or the `)` after a lambda, belongs to the code beside it."""
    meant = [token for token in tokens if token.type not in (")", "}", "]", "else", "do")]
    return tuple(sorted({line for token in meant for line in lines_of(token)}))


def _is_silent(node: Node) -> bool:
    if declarators := declarators_of(node):
        values = [value for each in declarators if (value := field(each, "value"))]
        return not values or _are_constants(node, values)
    if node.type in ("while_statement", "do_statement", "for_statement"):
        condition = field(node, "condition")
        return not field(node, "init") and (condition is None or bare(condition).type == "true")
    return node.type in _SILENT


def _are_constants(declaration: Node, values: list[Node]) -> bool:
    """The compiler copies a constant to where it is used."""
    is_fixed = declaration.type == "constant_declaration" or {"static", "final"} <= {
        *modifiers_of(declaration)
    }
    is_plain = text_of(field(declaration, "type")) in (*NUMBERS, "boolean", "String")
    is_computed = any(each.type in _COMPUTED for value in values for each in nodes_in(value))
    return declaration.type in FIELDS and is_fixed and is_plain and not is_computed
