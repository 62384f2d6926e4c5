"""The types of Go's expressions, as far as one file shows them."""

import re

from tree_sitter import Node

from fixmine.languages._contract.outline import field, text_of
from fixmine.languages._go.outline.names import Names, names_of
from fixmine.languages._go.outline.nodes import (
    CALLS,
    STRINGS,
    arguments_of,
    bare,
    callee,
    makes_error,
    nodes_in,
    operator_of,
    parameters_in,
    parts_of,
)

TESTS = frozenset({"==", "!=", "<", "<=", ">", ">=", "&&", "||", "!"})
_NUMBER = re.compile(r"u?int(8|16|32|64|ptr)?|float(32|64)|complex(64|128)|byte|rune|time\.Duration")
_NILABLE = re.compile(r"(\*|\[\]|<-|(map|chan|func|interface)\b).*|error|any", re.S)
_LITERALS = dict.fromkeys(STRINGS, "string") | {
    "int_literal": "int",
    "iota": "int",
    "float_literal": "float64",
    "rune_literal": "rune",
    "true": "bool",
    "false": "bool",
}
_RESULTS = {
    **dict.fromkeys(("len", "cap", "copy", "strings.Index", "strings.LastIndex", "strings.Count"), "int"),
    **dict.fromkeys(("string", "fmt.Sprintf", "fmt.Sprint"), "string"),
    "regexp.MustCompile": "*regexp.Regexp",
}
_DEEPEST = 8


def type_of(node: Node | None, names: Names, depth: int = 0) -> str:
    """As it would be written. Empty if it is not known."""
    if node is None or depth > _DEEPEST:
        return ""
    node = bare(node)

    def of(inner: Node | None) -> str:
        return type_of(inner, names, depth + 1)

    if node.type in _LITERALS:
        return _LITERALS[node.type]
    if operator_of(node) in TESTS:
        return "bool"
    match node.type:
        case "identifier":
            local = names.local(node)
            written = local.type if local else field(names.declared.get(text_of(node)), "type")
            return text_of(written) or of(names.value(node))
        case "composite_literal" | "type_assertion_expression":
            return text_of(field(node, "type"))
        case "func_literal":
            return f"func{text_of(field(node, 'parameters'))} {text_of(field(node, 'result'))}".strip()
        case "binary_expression":
            sides = [
                of(field(node, "left")),
                *([] if operator_of(node) in "<< >>" else [of(field(node, "right"))]),
            ]
            # A constant takes the type of the other side.
            return next((each for each in sides if each not in ("", "int")), max(sides))
        case "unary_expression":
            inner = of(field(node, "operand"))
            return inner and {"&": f"*{inner}", "*": inner[1:], "<-": ""}.get(operator_of(node), inner)
        case "selector_expression":
            return _of_field(node, names)
    return _of_call(node, names) if node.type in CALLS else ""


def is_number(kind: str, names: Names) -> bool:
    return bool(_NUMBER.fullmatch(_underlying(kind, names)))


def zero_of(kind: str, names: Names) -> str:
    """The zero value of a type, as code."""
    base = _underlying(kind, names)
    if _NUMBER.fullmatch(base):
        return "0"
    if _NILABLE.fullmatch(base):
        return "nil"
    if re.match(r"struct\b|\[", base):
        return f"{kind}{{}}"
    return {"string": '""', "bool": "false"}.get(base, f"*new({kind})")


def _underlying(kind: str, names: Names) -> str:
    for _ in range(_DEEPEST):
        if (spec := names.declared.get(kind)) and spec.type in ("type_spec", "type_alias"):
            kind = text_of(field(spec, "type"))
    return kind


def _of_call(call: Node, names: Names) -> str:
    name, given = callee(call), arguments_of(call)
    if name in ("make", "new") and given:
        return "*" * (name == "new") + text_of(given[0])
    if makes_error(call) and name.startswith(("errors.", "fmt.")):
        return "error"
    declared = names.declared.get(name)
    if _NUMBER.fullmatch(name) or (declared and declared.type == "type_spec"):
        return name
    if call.type == "type_conversion_expression" and not name:
        return text_of(field(call, "type"))
    results = parameters_in(field(declared, "result"))
    is_plain = len(results) == 1 and not field(declared, "type_parameters")
    return text_of(results[0][1]) if is_plain else _RESULTS.get(name, "")


def _of_field(selector: Node, names: Names) -> str:
    """That of the fields of this name in the file's structs, if they agree."""
    if re.fullmatch(r"time\.(\w+second|Second|Minute|Hour)", text_of(selector)):
        return "time.Duration"
    if names.is_qualifier(parts_of(selector)[0]):
        return ""
    types = (spec for spec in names.declared.values() if spec.type == "type_spec")
    fields = (each for spec in types for each in nodes_in(spec) if each.type == "field_declaration")
    wanted = text_of(field(selector, "field"))
    found = {text_of(field(each, "type")) for each in fields if wanted in map(text_of, names_of(each))}
    return found.pop() if len(found) == 1 else ""
