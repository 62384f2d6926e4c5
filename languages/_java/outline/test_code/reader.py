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
from fixmine.languages._java.outline.test_code import forms, instrument, mocks, printing, set_up
from fixmine.languages._java.outline.test_code.body import Body, subject_of
from fixmine.languages._java.outline.test_code.names import uses_in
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
        return [_assertion(site, self._sites[site.test][-1]) for site in self._by_key.values()]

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
        home = self._root, new_lines
        files = [
            (code._root, new) for code, new in others if isinstance(code, JavaTestCode) and code is not self
        ]
        # One test may call another.
        parts = []
        for test in dict.fromkeys(site.test for site in shown):
            own = {site: lines for site, lines in shown.items() if site.test == test}
            body = Body(self._sites[test], own, values, acting)
            parts.append(set_up.example(test, body, values, self._finder, home, files))
        return Example(
            "\n".join(part.code for part in parts),
            tuple(name for part in parts for name in part.borrowed),
            tuple(helper for part in parts for helper in part.helpers),
        )

    @cached_property
    def _instrumented(self) -> str:
        return instrument.instrumented(self._text, self._sites)

    @cached_property
    def _sites(self) -> dict[Node, list[Site]]:
        return {test: self._finder.sites(test) for test in self._tests if not test.has_error}

    @cached_property
    def _by_key(self) -> dict[int, Site]:
        return {site.key: site for sites in self._sites.values() for site in sites}


def _assertion(site: Site, last: Site) -> Assertion:
    """`last` is its test's last."""
    form = site.form
    written = [*site.rules, *site.statements]
    return Assertion(
        key=site.key,
        test=site.test.start_byte,
        lines=lines_of(written[0], site.failure or written[-1]),
        kind=form.kind,
        subject=subject_of(site),
        relation=form.relation,
        expected=form.expected,
        pattern=form.pattern,
        title=_title(site.test),
        is_whole_message=form.is_whole_message,
        is_set_up=(form.relation, form.expected) == forms.NOT_NULL and _is_used_later(site, last),
    )


def _is_used_later(site: Site, last: Site) -> bool:
    name = text_of(site.form.subject[0])
    later = (use for use in uses_in(site.test) if site.node.end_byte <= use.start_byte < last.node.end_byte)
    return any(text_of(use) == name for use in later)


def _title(test: Node) -> str:
    named = text_of(element(annotations_of(test).get("DisplayName")))
    title = (
        named[1:-1]
        if re.fullmatch(r'"[^"]*"', named)
        else " ".join(doc_of(test).partition("\n\n")[0].split())
    )
    return title if len(title.split()) > 2 else ""
