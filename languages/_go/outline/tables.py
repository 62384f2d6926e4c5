"""Read the table of cases that a loop in a Go test goes through."""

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
    value_of,
)


@dataclass(frozen=True)
class Table:
    """A literal list or map. `fields` are those of its rows, in order, if they are structs of this file."""

    literal: Node
    row_type: Node | None
    fields: tuple[str, ...]

    @property
    def rows(self) -> list[Node]:
        return parts_of(field(self.literal, "body"))

    def cells(self, row: Node) -> dict[str, Node] | None:
        """The fields that a row gives. None if it is not written as a struct, or their names are not known."""
        value = value_of(row)
        value = field(value, "operand") or value if operator_of(value) == "&" else value
        value = field(value, "body") or value if value.type == "composite_literal" else value
        items = parts_of(value)
        if value.type != "literal_value" or (self.row_type and self.row_type.type in (*LISTS, "map_type")):
            return None
        if all(map(key_of, items)):
            return {text_of(key_of(item)): value_of(item) for item in items}
        return (
            dict(zip(self.fields, map(value_of, items), strict=True))
            if len(items) == len(self.fields)
            else None
        )


def table_of(loop: Node, names: Names) -> Table | None:
    """None unless it ranges over a literal, or over a variable that is declared with one in this file."""
    if (items := field(clause_of(loop), "right")) is None:
        return None
    literal = bare(names.value(bare(items)) or items)
    if literal.type != "composite_literal":
        return None
    kind = _resolved(field(literal, "type"), names)
    row_type = field(kind, "element") or field(kind, "value")
    struct = _resolved(row_type, names)
    members = parts_of(parts_of(struct)[0]) if struct and struct.type == "struct_type" else []
    fields = (name for each in members for name in names_of(each) or [field(each, "type")])
    return Table(literal, row_type, tuple(text_of(name).rpartition(".")[2] for name in fields))


def _resolved(kind: Node | None, names: Names) -> Node | None:
    """What a type's name stands for, or a pointer points to."""
    if kind is not None and kind.type == "pointer_type":
        kind = parts_of(kind)[0]
    if kind is None or kind.type != "type_identifier":
        return kind
    local = names.local(kind)
    return field(local.declaration if local else names.declared.get(text_of(kind)), "type") or kind
