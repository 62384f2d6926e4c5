"""Work out what one file shows of its variables and of the types of its expressions."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from fixmine.languages._contract.outline import ancestors, field, text_of
from fixmine.languages._java.outline.nodes import (
    CLASSES,
    FIELDS,
    FUNCTIONS,
    bare,
    child_of,
    declarators_of,
    members_of,
    modifiers_of,
    name_of,
    operator_of,
    parameters_of,
    parts_of,
    simple_name,
)

NUMBERS = frozenset({"byte", "short", "char", "int", "long", "float", "double"})
BOXES = frozenset({"Byte", "Short", "Character", "Integer", "Long", "Float", "Double"})
TESTS = frozenset({"==", "!=", "<", "<=", ">", ">=", "&&", "||", "!"})
_LITERALS = {"string_literal": "String", "character_literal": "char", "true": "boolean", "false": "boolean"}
# Methods that have the same result in nearly any class.
_RESULTS = {
    "int": re.compile(r"length|size|(lastI|i)ndexOf|ordinal|hashCode|compareTo|parseInt|intValue"),
    "String": re.compile(r"toString|substring|trim|to(Lower|Upper)Case|getMessage|getSimpleName"),
    "char": re.compile(r"charAt"),
}


class Variable(NamedTuple):
    """`declarator` has its name and any value, and `declaration` its modifiers."""

    type: str
    declarator: Node
    declaration: Node

    @property
    def is_assigned_later(self) -> bool:
        """Whether the compiler insists on an assignment, as it has no value of its own."""
        is_final_field = self.declaration.type in FIELDS and "final" in modifiers_of(self.declaration)
        is_local = self.declaration.type == "local_variable_declaration"
        return (is_local or is_final_field) and field(self.declarator, "value") is None


def declared_by(node: Node) -> Iterator[tuple[str, Variable]]:
    """The variables of a declaration, a resource, a loop over items, a `catch` or a function's head."""
    kind = text_of(field(node, "type"))
    for each in declarators_of(node):
        yield name_of(each), Variable(kind + text_of(field(each, "dimensions")), each, node)
    if node.type in ("resource", "enhanced_for_statement") and name_of(node):
        yield name_of(node), Variable(kind, node, node)
    elif node.type == "catch_clause" and (caught := child_of(node, "catch_formal_parameter")):
        yield name_of(caught), Variable(text_of(child_of(caught, "catch_type")), caught, node)
    elif node.type in FUNCTIONS or node.type == "record_declaration":
        yield from ((name, Variable(kind, node, node)) for name, kind in parameters_of(node).items())


def variable(use: Node) -> Variable | None:
    """What `name` or `this.name` stands for, if this file declares it."""
    is_member = use.type == "field_access" and text_of(field(use, "object")) == "this"
    name = text_of(field(use, "field") if is_member else use)
    for around in ancestors(use) if is_member or use.type == "identifier" else ():
        found = _variables_of(around).get(name)
        if found and (found.declaration.type in FIELDS or around.type in CLASSES):
            return found
        if found and not is_member and found.declaration.start_byte < use.start_byte:
            return found
    return None


@functools.lru_cache(maxsize=256)
def _variables_of(node: Node) -> dict[str, Variable]:
    """Those that are declared in its head, or directly inside it."""
    parts = (
        members_of(node) if node.type in CLASSES else [*parts_of(node), *parts_of(field(node, "resources"))]
    )
    places = (each for each in parts if each.type in ("local_variable_declaration", "resource", *FIELDS))
    return {name: found for place in (node, *places) for name, found in declared_by(place)}


def type_of(expression: Node | None) -> str:
    """As it is written. Empty if this file does not show it. Any arithmetic counts as `int`."""
    if expression is None:
        return ""
    node = bare(expression)
    kind = node.type
    if kind in _LITERALS or kind.endswith(("integer_literal", "point_literal")):
        return _LITERALS.get(kind, "int")
    if kind in ("cast_expression", "object_creation_expression"):
        return text_of(field(node, "type"))
    if kind == "instanceof_expression" or operator_of(node) in TESTS:
        return "boolean"
    if kind == "binary_expression" and operator_of(node) == "+":
        return sum_of(node)
    if kind in ("binary_expression", "unary_expression", "update_expression"):
        return "int"
    if kind == "ternary_expression":
        return type_of(field(node, "consequence")) or type_of(field(node, "alternative"))
    if kind == "array_access":
        return type_of(field(node, "array")).removesuffix("[]")
    if kind == "method_invocation":
        return _result_of(node)
    if found := variable(node):
        value = field(found.declarator, "value")
        is_inferred = found.type == "var" and found.declarator.type != "enhanced_for_statement"
        return type_of(value) if is_inferred and value and value.end_byte <= node.start_byte else found.type
    return "int" if text_of(field(node, "field")) == "length" else ""


def sum_of(node: Node) -> str:
    """The type of `a + b` or `a += b`: `String`, `int`, or empty if it may be either."""
    sides = []
    while (left := field(node, "left")) and operator_of(node) in ("+", "+="):
        sides.append(type_of(field(node, "right")))
        node = left
    sides.append(type_of(node))
    if "String" in sides:
        return "String"
    # A character is more often added to text than to a number.
    numbers = NUMBERS | BOXES
    return "int" if numbers.issuperset(sides) or (numbers - {"char"}).intersection(sides) else ""


def zero_of(kind: str) -> str:
    """The emptiest value of a type. Empty for `void`, and for a type that is not known."""
    if kind in ("", "void", "var"):
        return ""
    return "0" if kind in NUMBERS else "false" if kind == "boolean" else "null"


def _result_of(call: Node) -> str:
    name, owner = name_of(call), text_of(field(call, "object"))
    for around in ancestors(call) if owner in ("", "this") else ():
        methods = members_of(around) if around.type in CLASSES else ()
        if results := {text_of(field(each, "type")) for each in methods if name_of(each) == name}:
            return results.pop() if len(results) == 1 else ""
    if simple_name(owner) in ("Math", "String"):
        return "int" if owner.endswith("Math") else "String"
    return next((kind for kind, names in _RESULTS.items() if names.fullmatch(name)), "")
