"""Inspect single nodes of the syntax tree of JavaScript or TypeScript."""

import re

from tree_sitter import Node

from fixmine.languages._contract.outline import Role, ancestors, field, text_of

FUNCTIONS = frozenset(
    {"function_declaration", "generator_function_declaration", "method_definition"}
    | {"function_expression", "generator_function", "arrow_function"}
)
CLASSES = frozenset({"class_declaration", "abstract_class_declaration", "class"})
FIELDS = frozenset({"field_definition", "public_field_definition"})
DECLARATIONS = frozenset({"lexical_declaration", "variable_declaration"})
STRINGS = frozenset({"string", "template_string"})
CASTS = frozenset({"as_expression", "satisfies_expression", "non_null_expression", "type_assertion"})
EQUALITIES = frozenset({"==", "===", "!=", "!=="})
_INERT = frozenset(
    {"comment", "html_comment", "hash_bang_line", "empty_statement", "ambient_declaration"}
    | {"interface_declaration", "type_alias_declaration", "implements_clause", "index_signature"}
    | {"type_annotation", "type_predicate_annotation", "asserts_annotation", "type_arguments"}
    | {"type_parameters", "accessibility_modifier", "override_modifier", "readonly", "abstract"}
    | {"function_signature", "method_signature", "abstract_method_signature"}
)
_ERROR = re.compile(r"(.*\.)?[\w$]*(Error|Exception|Warning)")
_LOGS = re.compile(
    r"(.*\.)?_?(console|log|logger|consola)\.\w+|debug|deprecate|warn|(process\.)?emitWarning", re.IGNORECASE
)
_ASSERTS = re.compile(r"invariant|assert(\.\w+)?")
_TAKES_CODE = re.compile(
    r"require(\.resolve)?|import|RegExp|Function|eval|Symbol(\.for)?|.*\.(query|execute)"
)


def is_inert(node: Node) -> bool:
    """Whether it is a comment, a directive, or there for a type checker alone."""
    kind = node.type
    if kind in ("import_statement", "export_statement", "import_specifier", "export_specifier"):
        inner = field(node, "declaration")
        return is_inert(inner) if inner else any(map(_is_type_keyword, node.children))
    if kind == "expression_statement":
        return node.children[0].type == "string"
    if kind == "public_field_definition":
        return field(node, "value") is None
    return kind in _INERT


def _is_type_keyword(node: Node) -> bool:
    # The grammar does not know `export type * from`, and makes an error of the keyword.
    return node.type == "type" or (node.is_error and text_of(node) == "type")


def parts_of(node: Node) -> list[Node]:
    """The named children that mean something when the code runs."""
    return [child for child in node.named_children if not is_inert(child)]


def running_children(node: Node) -> list[Node]:
    """The children that run. For a cast, that is only its value."""
    return parts_of(node)[:1] if node.type in CASTS else node.children


def bare(node: Node | None) -> Node | None:
    """An expression without its brackets and casts."""
    while node is not None and (node.type in CASTS or node.type == "parenthesized_expression"):
        node = next(iter(parts_of(node)), None)
    return node


def kind_of(node: Node | None) -> str:
    return inner.type if (inner := bare(node)) else ""


def holder(node: Node) -> Node:
    """An expression's parent, skipping brackets and casts."""
    around = (up for up in ancestors(node) if up.type not in CASTS and up.type != "parenthesized_expression")
    return next(around, node)


def callee(node: Node | None) -> str:
    """What a call or a `new` names. Empty if that is the result of another call."""
    if node is None or node.type not in ("call_expression", "new_expression"):
        return ""
    called = field(node, "function") or field(node, "constructor")
    if called and called.type == "member_expression" and "(" in text_of(called):
        return f".{text_of(field(called, 'property'))}"
    return (
        text_of(called) if kind_of(called) in ("identifier", "member_expression", "import", "super") else ""
    )


def arguments_of(call: Node) -> list[Node]:
    listed = field(call, "arguments")
    return parts_of(listed) if listed and listed.type == "arguments" else []


def name_of(node: Node) -> str:
    """The name that a declaration, a member, a pair or an assignment gives. Empty for a pattern."""
    name = field(node, "name") or field(node, "key") or field(node, "property") or field(node, "left")
    if name and name.type == "member_expression":
        name = field(name, "property")
    if name is None or not (name.type.endswith("identifier") or name.type == "string"):
        return ""
    return text_of(name).strip("'\"")


def value_of(node: Node) -> Node | None:
    """What a declaration, a field, a pair or a chain of assignments gives its name."""
    value = bare(field(node, "value") or field(node, "right"))
    while value is not None and value.type == "assignment_expression":
        value = bare(field(value, "right"))
    return value


def label_of(node: Node) -> str:
    """What it adds to the scope of the code inside it."""
    kind = node.type
    if kind in FUNCTIONS or kind in CLASSES:
        return name_of(node) if kind.endswith(("declaration", "definition")) else ""
    if kind in ("variable_declarator", "assignment_expression", "pair") or kind in FIELDS:
        value = kind_of(field(node, "value") or field(node, "right"))
        is_top = kind == "variable_declarator" and holder(holder(node)).type in (
            "program",
            "export_statement",
        )
        name = name_of(node) if is_top or value in FUNCTIONS or value in CLASSES else ""
        return "" if name == "exports" else name
    return ""


def scope_of(node: Node) -> str:
    """The dotted names of the classes and functions around a node."""
    return ".".join(reversed([label for above in ancestors(node) if (label := label_of(above))]))


def is_logging(node: Node) -> bool:
    return bool(_LOGS.fullmatch(callee(node)))


def makes_error(node: Node) -> bool:
    return bool(_ERROR.fullmatch(callee(node)))


def role_of(string: Node) -> Role:
    """What a string literal is for, as far as the code around it shows."""
    parent = holder(string)
    if parent.type == "pair" and field(parent, "key") == string:
        return role_of_key(parent)
    if parent.type == "subscript_expression":
        return "key" if field(holder(parent), "left") == parent else "plain"
    if parent.type in ("import_statement", "export_statement", "call_expression", "import_require_clause"):
        return "code"
    if parent.type == "arguments" and _TAKES_CODE.fullmatch(callee(parent.parent)):
        return "code"
    if parent.type == "switch_case" or text_of(field(parent, "operator")) in EQUALITIES:
        compared = field(holder(holder(parent)), "value") if parent.type == "switch_case" else parent
        return "code" if re.search(r"\btypeof\b", text_of(compared)) else "plain"
    return "message" if _is_reported(string) else "plain"


def role_of_key(member: Node) -> Role:
    """Any object has keys, but those of a result are the fix's to choose, even if others use them too."""
    is_result = holder(holder(member)).type in ("return_statement", "arrow_function")
    return "key" if is_result else "field"


def _is_reported(string: Node) -> bool:
    for above in ancestors(string):
        if above.type == "pair":
            # An error's other properties, such as its code, are data.
            return name_of(above) == "message"
        if above.type in FUNCTIONS:
            break
        if above.type == "throw_statement" or is_logging(above) or makes_error(above):
            return True
        if _ASSERTS.fullmatch(callee(above)):
            return all(first.end_byte <= string.start_byte for first in arguments_of(above)[:1])
    return False
