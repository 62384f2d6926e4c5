"""The accessors, constructors and builders that Lombok generates, with its default settings."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tree_sitter import Node

from fixmine.languages._contract.outline import ancestors, field, text_of
from fixmine.languages._java.outline.nodes import (
    annotations_of,
    declarators_of,
    element,
    members_of,
    modifiers_of,
    name_of,
    parts_of,
)

_IMPLIES = {
    "Data": ("Getter", "Setter", "RequiredArgsConstructor"),
    "Value": ("Getter", "AllArgsConstructor"),
}
_ACCESS = {"PROTECTED": "protected", "PACKAGE": "", "MODULE": "", "PRIVATE": "private"}


class _Field(NamedTuple):
    node: Node
    type: str
    name: str
    has_value: bool

    @property
    def is_final(self) -> bool:
        return "final" in modifiers_of(self.node)

    @property
    def property_name(self) -> str:
        name = re.sub(r"^is(?=[A-Z])", "", self.name) if self.type == "boolean" else self.name
        return name[:1].upper() + name[1:]


def generated(declaration: Node) -> Iterator[tuple[Node, str]]:
    """The code of each member of a class, after the node that it is made from."""
    *_, root = ancestors(declaration)
    if not any(each.type == "import_declaration" and " lombok." in text_of(each) for each in parts_of(root)):
        return
    own = annotations_of(declaration)
    marks = {each: own[name] for name in _IMPLIES.keys() & own.keys() for each in _IMPLIES[name]} | own
    fields = [
        _Field(member, text_of(field(member, "type")), name_of(each), field(each, "value") is not None)
        for member in members_of(declaration)
        if "static" not in modifiers_of(member)
        for each in declarators_of(member)
    ]
    name = name_of(declaration)
    for each in fields:
        getter = ("is" if each.type == "boolean" else "get") + each.property_name
        accessors = {
            "Getter": f"{each.type} {getter}();",
            "With": f"{name} with{each.property_name}({_listed([each])});",
        }
        if not each.is_final:
            accessors["Setter"] = f"void set{each.property_name}({_listed([each])});"
        yield from ((each.node, code) for code in _marked(accessors, marks | annotations_of(each.node)))
    settable = [each for each in fields if not (each.is_final and each.has_value)]
    required = [
        each
        for each in fields
        if not each.has_value and (each.is_final or "NonNull" in annotations_of(each.node))
    ]
    constructors = {
        "NoArgsConstructor": [],
        "RequiredArgsConstructor": required,
        "AllArgsConstructor": settable,
    }
    is_written = any(each.type == "constructor_declaration" for each in members_of(declaration))
    # Any constructor of its own takes the place of the one that `@Data` or `@Value` implies.
    asked = own if is_written or own.keys() & constructors.keys() else marks
    codes = {mark: f"{name}({_listed(given)}) {{}}" for mark, given in constructors.items()}
    yield from ((declaration, code) for code in _marked(codes, asked))
    if "Builder" in own:
        steps = "".join(f"public {name}Builder {each.name}({_listed([each])});" for each in settable)
        yield declaration, f"public static {name}Builder builder();"
        yield declaration, f"public static class {name}Builder {{ {steps} public {name} build(); }}"


def _marked(codes: Mapping[str, str], marks: Mapping[str, Node]) -> Iterator[str]:
    """The code for each annotation that is present, with the access that it asks for."""
    for name, code in codes.items():
        level = text_of(element(marks.get(name)) or element(marks.get(name), "access")).rpartition(".")[2]
        if name in marks and level != "NONE":
            yield f"{_ACCESS.get(level, 'public')} {code}"


def _listed(fields: list[_Field]) -> str:
    return ", ".join(f"{each.type} {each.name}" for each in fields)
