"""The outline of a Go file."""

from collections.abc import Collection
from functools import cached_property

from tree_sitter import Node

from fixmine.languages._contract.outline import (
    Definition,
    Outline,
    Shortcut,
    Splice,
    Statement,
    Text,
    Use,
    Word,
    by_name,
    field,
    word_of,
)
from fixmine.languages._go.outline.definitions import definitions
from fixmine.languages._go.outline.mutations import mutations
from fixmine.languages._go.outline.names import Names, is_field_key
from fixmine.languages._go.outline.nodes import STRINGS, nodes_in, parsed
from fixmine.languages._go.outline.shortcuts import shortcuts
from fixmine.languages._go.outline.simplifications import simplifications
from fixmine.languages._go.outline.statements import statements
from fixmine.languages._go.outline.test_code.reader import GoTestCode
from fixmine.languages._go.outline.tests import TestIndex
from fixmine.languages._go.outline.texts import text_at

_WORDS = ("identifier", "field_identifier", "type_identifier", "package_identifier")


class GoOutline(Outline):
    """See `Outline`. Go has no exceptions: an error's type or variable is a definition like any other."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._root = parsed(text)
        self._names = Names(self._root)
        self._tests = TestIndex(self._names)

    @property
    def parses(self) -> bool:
        return not self._root.has_error

    @cached_property
    def statements(self) -> list[Statement]:
        return list(statements(self._root))

    @cached_property
    def definitions(self) -> dict[str, Definition]:
        return by_name(definitions(self._names))

    @cached_property
    def texts(self) -> list[Text]:
        return [text_at(node) for node in nodes_in(self._root) if node.type in STRINGS]

    @cached_property
    def words(self) -> list[Word]:
        return [word_of(node, use=self._use(node)) for node in nodes_in(self._root) if node.type in _WORDS]

    @property
    def holds_tests(self) -> bool:
        return bool(self._tests.functions)

    @cached_property
    def test_code(self) -> GoTestCode:
        return GoTestCode(self._text, self._names, self._tests)

    def mutations(self, lines: set[int]) -> list[Splice]:
        return mutations(self._names, lines)

    def shortcuts(self, lines: set[int], known: Collection[str]) -> list[Shortcut]:
        return shortcuts(self._names, lines, known)

    def simplifications(self, lines: set[int]) -> list[Splice]:
        return simplifications(self._names, lines)

    def test_lines(self, name: str) -> frozenset[int] | None:
        return self._tests.lines(name)

    def _use(self, word: Node) -> Use:
        if word.type == "field_identifier" and (owner := field(word.parent, "operand")):
            return "name" if self._names.is_qualifier(owner) else "member"
        return "key" if word.type == "identifier" and is_field_key(word) else "name"
