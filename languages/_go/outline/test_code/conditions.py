"""Work out a condition on a table's row, so that an example has only the branch that the row takes."""

import operator
import re
from collections.abc import Callable

from tree_sitter import Node

from fixmine.languages._contract.assertions import Values
from fixmine.languages._contract.outline import field, text_of
from fixmine.languages._go.outline.nodes import CONSTANTS, arguments_of, bare, callee, operator_of, parts_of

_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_EMPTY = re.compile(r'nil|""|``|[^{}]*\{\}')
_LITERAL = re.compile(r'true|false|-?\d+|"[^\\"]*"')


def truth_of(condition: Node, values: Values) -> bool | None:
    """None if the row does not decide it."""
    node = bare(condition)
    sign, parts = operator_of(node), parts_of(node)
    if sign in ("!", "&&", "||"):
        known = [truth_of(part, values) for part in parts]
        if sign != "!" and (sign == "||") in known:
            return sign == "||"
        return None if None in known else known[0] != (sign == "!")
    if sign not in _COMPARISONS:
        return {"true": True, "false": False}.get(values.get(text_of(node), ""))
    one, other = (_value(part, values) for part in parts)
    if one is None or other is None:
        return None
    if re.fullmatch(r"-?\d+ -?\d+", f"{one} {other}"):
        return _COMPARISONS[sign](int(one), int(other))
    if other == "0" and one == "some":
        return _COMPARISONS[sign](1, 0)
    is_equal = _is_equal(one, other) if sign in ("==", "!=") else None
    return None if is_equal is None else is_equal == (sign == "==")


def case_of(switch: Node, values: Values) -> Node | None:
    """The case that a row takes. The switch itself, if the row does not decide that."""
    tag = field(switch, "value")
    cases = [each for each in parts_of(switch) if each.type == "expression_case"]
    for case in cases:
        for listed in parts_of(field(case, "value")):
            truth = (
                _is_equal(_value(tag, values), _value(listed, values)) if tag else truth_of(listed, values)
            )
            if truth is not False:
                return case if truth and "fallthrough" not in text_of(case) else switch
    return next((each for each in parts_of(switch) if each.type == "default_case"), None)


def _is_equal(one: str | None, other: str | None) -> bool | None:
    if one is None or other is None:
        return None
    return one == other if other in ("nil", '""') or all(map(_LITERAL.fullmatch, (one, other))) else None


def _value(operand: Node, values: Values) -> str | None:
    node = bare(operand)
    if callee(node) == "len" and (measured := values.get(text_of(arguments_of(node)[0]))) is not None:
        return "0" if _EMPTY.fullmatch(measured) else "some" if measured[-1] in '"`}' else None
    return text_of(node) if node.type in CONSTANTS else values.get(text_of(node))
