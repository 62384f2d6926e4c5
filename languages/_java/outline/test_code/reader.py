"""A Java file, read as tests."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from tree_sitter import Node

from fixmine.languages._contract.assertions import Assertion, Example, Mock, TestCode, Values
from fixmine.languages._contract.outline import lines_of, text_of
from fixmine.languages._java.outline import tests
from fixmine.languages._java.outline.definitions import doc_of
from fixmine.languages._java.outline.nodes import annotations_of, element
from fixmine.languages._java.outline.test_code import instrument, mocks, printing, set_up
from fixmine.languages._java.outline.test_code.body import Body, subject_of
from fixmine.languages._java.outline.test_code.sites import Site, SiteFinder


class JavaTestCode:
    """See `TestCode`."""

    fence = "java"
    comment = "//"

    def __init__(self, text: str, root: Node, methods: list[Node]) -> None:
        self._text, self._root, self._tests = text, root, methods
        self._finder = SiteFinder(root)

    @cached_property
    def assertions(self) -> list[Assertion]:
        return [_assertion(site) for site in self._by_key.values()]

    @cached_property
    def mocks(self) -> list[Mock]:
        return list(mocks.mocks(self._root))

    def reach(self, name: str) -> set[int]:
        nodes = (node for test in tests.named(self._tests, name) for node in set_up.reached(test))
        return {line for node in nodes for line in lines_of(node)}

    def instrumented(self) -> str:
        return self._instrumented

    def is_code(self, value: str) -> bool:
        return printing.is_code(value)

    def filled(self, code: str, values: Values) -> str:
        return printing.filled(code, values)

    def example(
        self,
        notes: Mapping[Assertion, Sequence[str]],
        values: Values,
        new_lines: Collection[int],
        others: Sequence[tuple[TestCode, Collection[int]]] = (),
        acting: Collection[int] = (),
    ) -> Example:
        shown = {self._by_key[assertion.key]: lines for assertion, lines in notes.items()}
        test = next(iter(shown)).test
        body = Body(self._sites[test], shown, values, acting)
        files = [
            (code._root, new) for code, new in others if isinstance(code, JavaTestCode) and code is not self
        ]
        return set_up.example(test, body, values, self._finder, (self._root, new_lines), files)

    @cached_property
    def _instrumented(self) -> str:
        return instrument.instrumented(self._text, self._sites)

    @cached_property
    def _sites(self) -> dict[Node, list[Site]]:
        return {test: self._finder.sites(test) for test in self._tests if not test.has_error}

    @cached_property
    def _by_key(self) -> dict[int, Site]:
        return {site.key: site for sites in self._sites.values() for site in sites}


def _assertion(site: Site) -> Assertion:
    form = site.form
    written = [*site.rules, *site.statements]
    place = site.key, site.test.start_byte, lines_of(written[0], site.failure or written[-1])
    asked = form.relation, form.expected, form.pattern
    return Assertion(*place, form.kind, subject_of(site), *asked, _title(site.test), form.is_whole_message)


def _title(test: Node) -> str:
    named = text_of(element(annotations_of(test).get("DisplayName")))
    title = (
        named[1:-1]
        if re.fullmatch(r'"[^"]*"', named)
        else " ".join(doc_of(test).partition("\n\n")[0].split())
    )
    return title if len(title.split()) > 2 else ""
