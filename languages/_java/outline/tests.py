"""Find the tests of a Java file, and where their cases come from."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from fixmine.languages._contract.outline import ancestors, field, lines_of, text_of, walk
from fixmine.languages._java.outline.nodes import (
    CLASSES,
    METHODS,
    annotations_of,
    members_of,
    modifiers_of,
    name_of,
    nodes_in,
    parameters_of,
)

# A project may make an annotation of its own from JUnit's, and then usually ends its name in the same way.
_MARK = re.compile(r"(?!VisibleFor|Before|After)\w*Test|TestFactory|TestTemplate|Theory")


def tests_in(root: Node) -> list[Node]:
    """The methods that JUnit runs."""
    members = (member for each in classes_in(root) for member in members_of(each))
    return sorted(filter(_is_test, members), key=lambda test: test.start_byte)


def classes_in(root: Node) -> Iterator[Node]:
    return (node for node in walk(root, lambda node: node.type in METHODS) if node.type in CLASSES)


def classes_around(node: Node) -> list[Node]:
    """The outermost first, each after those of its superclasses that are in this file."""
    *_, root = around = list(ancestors(node))
    known = {name_of(each): each for each in classes_in(root)}
    found: list[Node] = []
    for each in around:
        own = each if each.type in CLASSES else None
        while own and own not in found:
            found.append(own)
            own = known.get(superclass_of(own))
    return found[::-1]


def superclass_of(declaration: Node) -> str:
    found = re.match(r"extends\s+(?:[\w$]+\.)*([\w$]+)", text_of(field(declaration, "superclass")))
    return found[1] if found else ""


def named(tests: list[Node], name: str) -> list[Node]:
    """The tests with an id such as `CartTest::WhenEmpty::rounds[2]`. A class may inherit one from another."""
    *classes, method = re.sub(r"[\[(].*", "", name).split("::")
    alike = [test for test in tests if name_of(test) == method]
    own = [test for test in alike if [name_of(each) for each in classes_around(test)[-1:]] == classes[-1:]]
    return own or alike


def written_lines(test: Node) -> set[int]:
    """Its own lines, and those of the methods and fields that list its cases."""
    return {line for node in (test, *providers_of(test)) for line in lines_of(node)}


def providers_of(test: Node) -> list[Node]:
    names: set[str] = set()
    for kind, annotation in annotations_of(test).items():
        if kind in ("MethodSource", "FieldSource"):
            strings = (text_of(each) for each in nodes_in(annotation) if each.type == "string_fragment")
            names |= {re.sub(r".*#|\(.*", "", each) for each in strings} or {name_of(test)}
    return [
        member
        for each in classes_around(test)
        for member in members_of(each)
        if member != test
        if name_of(field(member, "declarator") or member) in names or "Parameters" in annotations_of(member)
    ]


def _is_test(member: Node) -> bool:
    if member.type != "method_declaration" or field(member, "body") is None:
        return False
    if any(map(_MARK.fullmatch, annotations_of(member))):
        return True
    # JUnit 3 goes by names.
    is_named = (
        name_of(member).startswith("test") and "public" in modifiers_of(member) and not parameters_of(member)
    )
    return is_named and bool(re.search(r"Test(Case|Base)?$", superclass_of(classes_around(member)[-1])))
