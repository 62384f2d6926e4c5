"""The outline of a Java file."""

import re
from collections.abc import Collection, Iterator
from functools import cached_property

from tree_sitter import Node

from fixmine.languages._contract.outline import (
    Definition,
    Outline,
    Role,
    Shortcut,
    Splice,
    Statement,
    Text,
    Word,
    field,
    lines_of,
    replacing,
    text_of,
    walk,
    word_of,
)
from fixmine.languages._java.outline import definitions, lesser_code, mutations, statements, tests
from fixmine.languages._java.outline.nodes import (
    arguments_of,
    bare,
    holder,
    is_inert,
    nodes_in,
    operator_of,
    parse,
    role_of,
    scope_of,
)
from fixmine.languages._java.outline.test_code.reader import JavaTestCode
from fixmine.languages._java.outline.types import type_of


class JavaOutline(Outline):
    """See `Outline`."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._root = parse(text)

    @property
    def parses(self) -> bool:
        return not self._root.has_error

    @cached_property
    def statements(self) -> list[Statement]:
        return list(statements.statements(self._root, self.holds_tests))

    @cached_property
    def definitions(self) -> dict[str, Definition]:
        return definitions.definitions(self._root)

    @cached_property
    def texts(self) -> list[Text]:
        return [text for node in walk(self._root, is_inert) for text in _texts(node)]

    @cached_property
    def words(self) -> list[Word]:
        return [
            word_of(node) for node in nodes_in(self._root) if node.type in ("identifier", "type_identifier")
        ]

    @cached_property
    def raised(self) -> list[Word]:
        """Those that take a message, or a message and a cause, as the one that is put in their place does."""
        made = (node for node in nodes_in(self._root) if node.type == "object_creation_expression")
        thrown = (node for node in made if holder(node).type in ("throw_statement", "lambda_expression"))
        types = (field(node, "type") for node in thrown if _takes_message(node))
        named = (node for node in types if node and re.search(r"(Exception|Error)$", text_of(node)))
        return [word_of(node, scope_of(node)) for node in named]

    @property
    def holds_tests(self) -> bool:
        return bool(self._tests)

    @cached_property
    def test_code(self) -> JavaTestCode:
        return JavaTestCode(self._text, self._root, self._tests)

    def another_exception(self, name: str) -> str:
        return "Error" if name.rpartition(".")[2] in ("Exception", "RuntimeException") else "RuntimeException"

    def mutations(self, lines: set[int]) -> list[Splice]:
        return mutations.mutations(self._root, lines)

    def shortcuts(self, lines: set[int], known: Collection[str]) -> list[Shortcut]:
        return lesser_code.shortcuts(self._root, lines, known)

    def simplifications(self, lines: set[int]) -> list[Splice]:
        return lesser_code.simplifications(self._root, lines)

    def test_lines(self, name: str) -> set[int] | None:
        return set().union(*map(tests.written_lines, tests.named(self._tests, name))) or None

    @cached_property
    def _tests(self) -> list[Node]:
        return tests.tests_in(self._root)


def _takes_message(error: Node) -> bool:
    first, cause, *more = [*map(type_of, arguments_of(error)), "", ""]
    is_cause = len(arguments_of(error)) < 2 or cause.endswith(("Exception", "Error", "Throwable"))
    return (first in ("", "String") or first.endswith("Exception")) and is_cause and len(more) < 3


def _texts(node: Node) -> Iterator[Text]:
    """A message that is added up from pieces is one text, with a placeholder for each value."""
    is_sum = operator_of(node) == "+" and node.type == "binary_expression"
    if not is_sum and node.type not in ("string_literal", "character_literal"):
        return
    if node.parent and node.parent.type == "binary_expression" and operator_of(node.parent) == "+":
        return
    terms = _terms(node)
    strings = [each for each in terms if each.type in ("string_literal", "character_literal")]
    if not strings:
        return
    role, scope = role_of(node), scope_of(node)
    for pieces in [terms] if role == "message" else ([each] for each in strings):
        yield _text(pieces, role, scope)


def _terms(node: Node) -> list[Node]:
    found = []
    while node.type == "binary_expression" and operator_of(node) == "+":
        node, *_, right = node.named_children
        found.append(right)
    return [node, *reversed(found)]


def _text(terms: list[Node], role: Role, scope: str) -> Text:
    pieces = (piece for each in terms if each.type == "string_literal" for piece in each.named_children)
    parts = tuple(replacing(piece, text_of(piece)) for piece in pieces if piece.type.endswith("fragment"))
    return Text("".join(map(_shown, terms)), role, scope, lines_of(terms[0], terms[-1]), parts)


def _shown(term: Node) -> str:
    """An expression is hidden, as it would leak the fix's code."""
    text = text_of(term)
    if text.startswith('"""') and term.type == "string_literal":
        return "\n".join(line.strip() for line in text[3:-3].strip().splitlines())
    if term.type in ("string_literal", "character_literal"):
        return text[1:-1]
    return f"{{{text}}}" if bare(term).type == "identifier" else "{...}"
