"""The definitions of a Go file, each with the signature that code which uses it needs in order to compile."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tree_sitter import Node

from fixmine.languages._contract.outline import (
    Definition,
    Kind,
    Splice,
    field,
    lines_of,
    spliced,
    text_of,
    walk,
)
from fixmine.languages._go.outline.names import Names, names_of
from fixmine.languages._go.outline.nodes import (
    NAMED_FUNCTIONS,
    name_of,
    parameters_in,
    parts_of,
    specs_of,
    type_name,
)
from fixmine.languages._go.outline.types import type_of

# The standard library calls these through its interfaces, so their names are not the author's to choose.
_PROTOCOL = re.compile(
    r"Error|Unwrap|Is|As|(Go)?String|Format|Len|Less|Swap|Push|Pop|Read(At|From)?|Write(To|Header|String)?"
    r"|Close|Seek|Flush|Hijack|Header|ServeHTTP|RoundTrip|Scan|Value|Set|Timeout|(M|Unm)arshal\w+"
)
_UNTYPED = {
    "int": "integer",
    "float64": "floating-point",
    "bool": "boolean",
    "string": "string",
    "rune": "rune",
}


def definitions(names: Names) -> Iterator[Definition]:
    for top in parts_of(names.root):
        if top.type in NAMED_FUNCTIONS:
            yield _function(top, name_of(top))
        elif top.type == "type_declaration":
            yield from (each for spec in specs_of(top) for each in _of_type(spec))
        elif top.type in ("var_declaration", "const_declaration"):
            yield from _values(top, names)


def is_exported(name: str) -> bool:
    return name[:1].isupper()


def _defined(node: Node, qualified: str, kind: Kind, signature: str) -> Definition:
    owner, _, name = qualified.rpartition(".")
    private = not is_exported(name) or (bool(owner) and not is_exported(owner))
    doc = doc_of(node)
    return Definition(
        qualified,
        kind,
        private,
        lines_of(node),
        signature,
        summary=" ".join(doc.partition("\n\n")[0].split()),
        by_keyword=private and not _PROTOCOL.fullmatch(name),
        reachable=qualified not in ("_", "init", "main"),
        doc=doc,
    )


def _function(node: Node, qualified: str) -> Definition:
    found = _defined(node, qualified, "function", _one_line(node, field(node, "body")))
    given = parameters_in(field(node, "parameters"))
    return replace(
        found,
        parameters=tuple(text_of(name) or str(at) for at, (name, _) in enumerate(given)),
        returns=", ".join(_one_line(kind) for _, kind in parameters_in(field(node, "result"))),
    )


def _of_type(spec: Node) -> Iterator[Definition]:
    """A struct's fields are definitions of their own, so that a statement gives only those that tests use."""
    name, body = text_of(field(spec, "name")), field(spec, "type")
    if body is not None and body.type == "struct_type":
        members = parts_of(body)[0]
        yield _defined(spec, name, "class", f"type {_one_line(spec, members)}")
        for member in parts_of(members):
            kind, tag = field(member, "type"), field(member, "tag")
            for own in map(text_of, names_of(member)):
                yield _defined(member, f"{name}.{own}", "attribute", f"{own} {_one_line(kind or member)}")
            if not names_of(member):
                yield _defined(member, f"{name}.{type_name(kind)}", "attribute", _one_line(member, tag))
    else:
        yield _defined(spec, name, "type", f"type {_one_line(spec)}")
        for member in parts_of(body):
            if member.type == "method_elem":
                yield _function(member, f"{name}.{text_of(field(member, 'name'))}")


def _values(declaration: Node, names: Names) -> Iterator[Definition]:
    """With their types and not their values, which are the solver's to find."""
    keyword, kind = declaration.children[0].type, ""
    for spec in specs_of(declaration):
        for name in names_of(spec):
            # A constant with no value repeats the one above it.
            if written := field(spec, "type"):
                kind = _one_line(written)
            elif field(spec, "value"):
                kind = " ".join(type_of(names.value(name), names).split())
                is_untyped = keyword == "const" and not text_of(names.value(name)).startswith(f"{kind}(")
                kind = f"/* untyped {_UNTYPED[kind]} */" if is_untyped and kind in _UNTYPED else kind
            yield _defined(spec, text_of(name), "value", f"{keyword} {text_of(name)} {kind}".strip())


def _one_line(node: Node, until: Node | None = None) -> str:
    """Its text up to one of its parts, without comments and tags."""
    data = (node.text or b"")[: (until.start_byte if until else node.end_byte) - node.start_byte]
    edits = []
    for each in walk(node, lambda each: each.start_byte >= node.start_byte + len(data)):
        start, end = each.start_byte - node.start_byte, each.end_byte - node.start_byte
        if each.type == "comment" or field(each.parent, "tag") == each:
            edits.append(Splice(start, end, ""))
    text = re.sub(r"(?<=[^\s,({\[|])[ \t\r]*\n(?!\s*[)}\]])", "; ", spliced(data.decode(), edits).strip())
    return re.sub(r"(?<=[(\[]) |,? (?=[)\]])", "", " ".join(text.split()))


def doc_of(node: Node) -> str:
    """The comments right above it, or above its keyword if it is declared alone."""
    if node.parent is not None and node.parent.start_point.row == node.start_point.row and node.parent.parent:
        node = node.parent
    lines: list[str] = []
    while (before := node.prev_named_sibling) and before.type == "comment":
        earlier = before.prev_named_sibling
        is_trailing = earlier is not None and earlier.end_point.row == before.start_point.row
        if is_trailing or before.end_point.row + 1 != node.start_point.row:
            break
        if not re.match(r"//\w+:", text := text_of(before)):
            lines.insert(0, re.sub(r"^//|^/\*|\*/$", "", text).strip())
        node = before
    return "\n".join(lines).strip()
