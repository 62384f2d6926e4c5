"""What a Java file defines, with the signatures that code needs in order to compile against it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from tree_sitter import Node

from fixmine.languages._contract.outline import Definition, Kind, field, lines_of, text_of, walk
from fixmine.languages._java.outline import lombok
from fixmine.languages._java.outline.nodes import (
    ANNOTATIONS,
    CLASSES,
    COMMENTS,
    CONSTRUCTORS,
    FIELDS,
    METHODS,
    annotations_of,
    child_of,
    declarators_of,
    label_of,
    members_of,
    modifiers_of,
    name_of,
    parameters_of,
    parse,
    parts_of,
)

_INTERFACES = ("interface_declaration", "annotation_type_declaration")
# No caller can tell whether a method has these.
_UNSEEN = ("final", "synchronized", "native", "strictfp")
_WIDTH = {"private": 0, "": 1, "protected": 2, "public": 2}

# A definition, and all that the compiler holds its users to, which is empty for one that is not written out.
_Found = tuple[Definition, str]


def definitions(root: Node) -> dict[str, Definition]:
    """Each by its qualified name, and again by that name with its types.

    So an overload, or a member with another type or wider access, has a key that the old file lacks. The plain name
    stands for the most accessible overload, and among those for the longest.
    """
    found = [each for node in parts_of(root) if node.type in CLASSES for each in _of_class(node, None, False)]
    plain: dict[str, Definition] = {}
    for definition, _ in found:
        plain[definition.qualified] = max(plain.get(definition.qualified, definition), definition, key=_rank)
    typed = {f"{each.qualified} {shape}": _as_typed(each) for each, shape in found if shape}
    return plain | typed


def _rank(definition: Definition) -> tuple[bool, bool, int]:
    return definition.reachable, not definition.private, len(definition.parameters)


def _as_typed(definition: Definition) -> Definition:
    """A class with another head is a new type, and its members are as they were."""
    if definition.kind != "class":
        return definition
    return replace(definition, kind="type", lines=range(0), summary="", doc="")


def _of_class(node: Node, owner: Definition | None, is_open: bool) -> Iterator[_Found]:
    """`is_open` says that its owner is an interface, whose members are public."""
    head = _head(node)
    own = _definition(node, owner, is_open, "class", name_of(node), head + _only_method(node))
    yield own, head
    written = [found for member in members_of(node) for found in _of_member(member, own, node)]
    yield from written
    taken = {(each.name, len(each.parameters)) for each, _ in written}
    for source, code in (*_of_record(node), *lombok.generated(node)):
        for member in members_of(parts_of(parse(f"class _ {{ {code} }}"))[0]):
            for each, shape in _of_member(member, own, node):
                if (each.name, len(each.parameters)) not in taken:
                    yield replace(each, lines=lines_of(source)[:1]), shape


def _of_member(node: Node, owner: Definition, declaration: Node) -> Iterator[_Found]:
    is_open = declaration.type in _INTERFACES
    if node.type in CLASSES:
        yield from _of_class(node, owner, is_open)
    elif node.type == "enum_constant":
        yield _definition(node, owner, True, "attribute", name_of(node), name_of(node)), ""
    elif node.type in FIELDS:
        for each in declarators_of(node):
            kind = _code([field(node, "type"), field(each, "dimensions")])
            signature = " ".join([*modifiers_of(node), kind, name_of(each)])
            found = _definition(node, owner, is_open, "attribute", name_of(each), signature)
            yield found, "" if found.private else kind
    elif node.type in METHODS and node.type != "compact_constructor_declaration":
        found = _definition(node, owner, is_open, "function", label_of(node), _head(node))
        types = ["".join(kind.split()) for kind in parameters_of(node).values()]
        returns = _code([field(node, "type")])
        if node.type in CONSTRUCTORS and declaration.type == "enum_declaration":
            found = replace(found, private=True, reachable=False)
        marks = [each for each in modifiers_of(node) if each == "static" or each in _WIDTH]
        shape = " ".join([*marks, returns, f"({','.join(types)})", _code([child_of(node, "throws")])])
        yield replace(found, parameters=tuple(parameters_of(node)), returns=returns), shape.strip()


def _of_record(node: Node) -> Iterator[tuple[Node, str]]:
    """The members that the compiler writes for it."""
    if node.type == "record_declaration":
        components = parameters_of(node)
        access = " ".join(each for each in modifiers_of(node) if each in _WIDTH)
        yield node, f"{access} {name_of(node)}{_code([field(node, 'parameters')])} {{}}"
        yield from ((node, f"public {kind} {name}();") for name, kind in components.items())


def _definition(
    node: Node, owner: Definition | None, is_open: bool, kind: Kind, name: str, signature: str
) -> Definition:
    access = next((each for each in modifiers_of(node) if each in _WIDTH), "public" if is_open else "")
    is_private = _WIDTH[access] < 2 or bool(owner and owner.private)
    doc = doc_of(node)
    return Definition(
        qualified=f"{owner.qualified}.{name}" if owner else name,
        kind=kind,
        private=is_private,
        lines=lines_of(node),
        signature=signature,
        summary=" ".join(doc.partition("\n\n")[0].split()),
        # The name of a constructor, or of a method that overrides another, is not the author's to choose.
        by_keyword=is_private and node.type not in CONSTRUCTORS and "Override" not in annotations_of(node),
        reachable=access != "private" and (owner is None or owner.reachable),
        doc=doc,
    )


def _head(node: Node) -> str:
    """A class or a method up to its body."""
    marks = [each for each in modifiers_of(node) if each not in _UNSEEN]
    parts = [
        each for each in node.children if each.type not in ("modifiers", ";") and each != field(node, "body")
    ]
    return " ".join([*marks, _code(parts)])


def _only_method(node: Node) -> str:
    """A lambda implements an interface without naming its method, so the signature has to."""
    methods = [each for each in members_of(node) if each.type in METHODS and field(each, "body") is None]
    return (
        f" {{ {_head(methods[0])}; }}" if node.type == "interface_declaration" and len(methods) == 1 else ""
    )


def _code(parts: Iterable[Node | None]) -> str:
    """On one line, without comments, annotations and `final`."""

    def is_left_out(node: Node) -> bool:
        return node.type in COMMENTS or node.type in ANNOTATIONS or node.type == "final"

    tokens = [each for part in parts if part for each in walk(part, is_left_out) if each.child_count == 0]
    text, end = "", 0
    for token in tokens:
        is_tight = token.start_byte == end or text[-1:] in "(<" or token.type in (*"()[]>,", "...")
        text += ("" if is_tight and not text.endswith(",") else " ") + text_of(token)
        end = token.end_byte
    return text.strip()


def doc_of(node: Node) -> str:
    """Its Javadoc up to the first tag, as Markdown."""
    comment = text_of(node.prev_named_sibling)
    if not comment.startswith("/**"):
        return ""
    prose = re.split(r"(?m)^\s*@\w", re.sub(r"(?m)^[ \t]*\*+ ?", "", comment[3:-2]))[0]
    prose = re.sub(r"(?i)</?(p|pre|ul|ol)>", "\n\n", prose.replace("{@inheritDoc}", ""))
    prose = re.sub(r"(?i)</?(b|i|em|strong|li|br|a)\b[^<>]*>", "", re.sub(r"(?i)</?(code|tt)>", "`", prose))
    prose = re.sub(r"\{@\w+\s+#?([^{}]*)\}", r"`\1`", prose)
    return re.sub(r"\s*\n\s*\n\s*", "\n\n", prose).strip()
