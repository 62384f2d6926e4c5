"""Read the table of cases that a loop in a Go test goes through."""

from collections.abc import Mapping
from dataclasses import dataclass

from tree_sitter import Node

from fixmine.languages._contract.outline import field, text_of
from fixmine.languages._go.outline.names import Names, names_of
from fixmine.languages._go.outline.nodes import (
    LISTS,
    bare,
    clause_of,
    key_of,
    operator_of,
    parts_of,
    type_name,
    value_of,
)


@dataclass(frozen=True)
class Table:
    """A literal list or map. `fields` are those of its rows, in order, if they are structs of this file."""

    literal: Node
    row_type: Node | None
    fields: tuple[str, ...]
    # For each of those that is such a struct too, its own fields.
    nested: Mapping[str, tuple[str, ...]]

    @property
    def rows(self) -> list[Node]:
        return parts_of(field(self.literal, "body"))

    def cells(self, row: Node) -> dict[str, Node]:
        """The fields that a row gives, and as `args.name` those of its structs. Empty if it is not a struct."""
        if self.row_type and self.row_type.type in (*LISTS, "map_type"):
            return {}
        own = _cells(value_of(row), self.fields)
        return own | {
            f"{name}.{inner}": cell
            for name in own.keys() & self.nested.keys()
            for inner, cell in _cells(own[name], self.nested[name]).items()
        }


def table_of(loop: Node, names: Names) -> Table | None:
    """None unless it ranges over a literal, or over a variable that is declared with one in this file."""
    if (items := field(clause_of(loop), "right")) is None:
        return None
    literal = bare(names.value(bare(items)) or items)
    if literal.type != "composite_literal":
        return None
    kind = _resolved(field(literal, "type"), names)
    row_type = field(kind, "element") or field(kind, "value")
    members = _members(row_type, names)
    nested = {
        name: tuple(_members(each, names)) for name, each in members.items() if each.type != "pointer_type"
    }
    return Table(literal, row_type, tuple(members), {name: inner for name, inner in nested.items() if inner})


def _cells(value: Node, fields: tuple[str, ...]) -> dict[str, Node]:
    value = field(value, "operand") or value if operator_of(value) == "&" else value
    value = field(value, "body") or value if value.type == "composite_literal" else value
    items = parts_of(value) if value.type == "literal_value" else []
    if all(map(key_of, items)):
        return {text_of(key_of(item)): value_of(item) for item in items}
    return dict(zip(fields, map(value_of, items), strict=True)) if len(items) == len(fields) else {}


def _members(kind: Node | None, names: Names) -> dict[str, Node]:
    """The type of each field of a struct."""
    struct = _resolved(kind, names)
    members = parts_of(parts_of(struct)[0]) if struct and struct.type == "struct_type" else []
    return {
        name: field(each, "type") or each
        for each in members
        for name in [*map(text_of, names_of(each))] or [type_name(field(each, "type"))]
    }


def _resolved(kind: Node | None, names: Names) -> Node | None:
    """What a type's name stands for, or a pointer points to."""
    if kind is not None and kind.type == "pointer_type":
        kind = parts_of(kind)[0]
    if kind is None or kind.type != "type_identifier":
        return kind
    local = names.local(kind)
    return field(local.declaration if local else names.declared.get(text_of(kind)), "type") or kind
