"""Simpler Go code that does the job for some input, and still compiles."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from fixmine.languages._contract.outline import Splice, field, lines_of, replacing, text_of
from fixmine.languages._go.outline import edits
from fixmine.languages._go.outline.names import Names
from fixmine.languages._go.outline.nodes import (
    CONSTANTS,
    STRINGS,
    arguments_of,
    callee,
    holder,
    kind_of,
    operator_of,
    parameters_in,
    parts_of,
)
from fixmine.languages._go.outline.shortcuts import is_collection
from fixmine.languages._go.outline.texts import is_pattern
from fixmine.languages._mutation_patterns import BOUNDARIES, simpler_patterns

# Calls whose result has the type of their first argument, and of their receiver.
_ADJUSTS = re.compile(
    r"(strings|bytes)\.(Trim\w*|To(Lower|Upper|Title|ValidUTF8)|Title|Replace(All)?|Clone)|(file)?path\.(Clean|ToSlash)"
    r"|math\.(Abs|Round|Floor|Ceil|Trunc|Min|Max)|(slices|maps)\.(Clone|Compact)|url\.(Path|Query)Escape"
    r"|regexp\.QuoteMeta|html\.EscapeString|unicode\.To(Lower|Upper)|http\.CanonicalHeaderKey|reflect\.Indirect"
)
_METHODS = re.compile(r".*\.(UTC|Local|Round)")


def simplifications(names: Names, lines: set[int]) -> list[Splice]:
    return edits.on_lines(names, lines, _of)


def _of(node: Node, names: Names) -> Iterator[Splice]:
    kind, parts, operator = node.type, parts_of(node), field(node, "operator")
    if kind == "binary_expression" and operator and operator.type in BOUNDARIES:
        yield replacing(operator, BOUNDARIES[operator.type])
    elif operator_of(node) in ("&&", "||"):
        for kept, gone in (parts, parts[::-1]):
            idle = f"&& (true || {text_of(gone)})" if names.needs([gone]) else ""
            yield replacing(node, f"(({text_of(kept)}) {idle})" if idle else f"({text_of(kept)})")
    elif kind in STRINGS and is_pattern(node):
        yield from edits.with_patterns(node, simpler_patterns)
    elif kind == "if_statement" and (condition := field(node, "condition")):
        yield edits.forced(condition, names)
    elif kind == "expression_statement" and kind_of(parts[0]) == "call_expression":
        yield from edits.without(node, names)
    elif len(parts) > 1 and (is_collection(node) if kind == "literal_value" else _lists_cases(node)):
        yield from (_without_item(item, parts) for item in parts if not names.needs([item]))
    elif kind == "call_expression" and not holder(node).type.startswith(("expression_st", "go_", "defer_")):
        subject = _subject(node, names)
        if subject and kind_of(subject) not in CONSTANTS:
            yield from edits.replaced(node, f"({text_of(subject)})", names, subject)


def _lists_cases(node: Node) -> bool:
    return node.type == "expression_list" and holder(node).type == "expression_case"


def _without_item(item: Node, items: list[Node]) -> Splice:
    at = items.index(item)
    start = items[at - 1].end_byte if item == items[-1] else item.start_byte
    end = item.end_byte if item == items[-1] else items[at + 1].start_byte
    return Splice(start, end, "", lines_of(item)[0])


def _subject(call: Node, names: Names) -> Node | None:
    """What a call only adjusts: `text` in `strings.TrimSpace(text)`."""
    name, given = callee(call), arguments_of(call)
    declared = names.declared.get(name)
    types = [
        [text_of(kind) for _, kind in parameters_in(field(declared, part))]
        for part in ("parameters", "result")
    ]
    if given and (_ADJUSTS.fullmatch(name) or (len(types[0]) == 1 and types[0] == types[1])):
        return given[0]
    receiver = field(field(call, "function"), "operand")
    return receiver if receiver and _METHODS.fullmatch(name) and not names.is_qualifier(receiver) else None
