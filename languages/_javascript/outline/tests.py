"""Find the lines of a JavaScript or TypeScript test from its id."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tree_sitter import Node

from fixmine.languages._contract.outline import ancestors, field, lines_of, text_of, walk
from fixmine.languages._javascript.outline.nodes import (
    DECLARATIONS,
    FUNCTIONS,
    STRINGS,
    arguments_of,
    bare,
    is_inert,
    kind_of,
    name_of,
    parts_of,
)

_NAMES = {
    **dict.fromkeys(("it", "test", "specify", "xit", "fit", "xtest"), "test"),
    **dict.fromkeys(("describe", "suite", "context", "xdescribe", "fdescribe"), "suite"),
}
_MODIFIERS = {"only", "skip", "todo", "concurrent", "sequential", "shuffle", "serial", "fails", "failing"}
# Calling one of these gives the function that defines the tests.
_MAKERS = {"each", "for", "skipIf", "runIf", "extend"}
# The placeholder for a part of a title that is known only at run time.
_BLANK = "\uffff"
_FORMATS = re.compile(r"%[sdifjoOpc#$%]|\$[\w#][\w.]*")
_ESCAPE = re.compile(r"\\(?:u\{(\w+)\}|u(\w{4})|x(\w\w)|(.))", re.DOTALL)
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}


@dataclass(frozen=True)
class _Test:
    """`pieces` are the known parts of its id, with a blank between each two. Computed `titles` are empty."""

    pieces: tuple[str, ...]
    lines: frozenset[int]
    in_loop: bool
    call: Node
    titles: tuple[str, ...]


class TestIndex:
    """A test's lines are its call's, and those of the tables that it is made from."""

    def __init__(self, root: Node) -> None:
        self._exact: dict[str, list[_Test]] = defaultdict(list)
        self._open: list[_Test] = []
        # Those that define a test or a suite.
        self.calls: set[Node] = set()
        self.tests = list(_tests(root, self.calls))
        for test in self.tests:
            (self._open if test.pieces[1:] else self._exact[test.pieces[0]]).append(test)

    def lines(self, name: str) -> frozenset[int] | None:
        return frozenset().union(*(test.lines for test in self.named(name))) or None

    def named(self, name: str) -> list[_Test]:
        """Several, where the id fits them equally well."""
        name = _tidy(name)
        repeated = None if name in self._exact else re.fullmatch(r"(.*) #(\d+)", name)
        title, place = (repeated[1], int(repeated[2]) - 1) if repeated else (name, 0)
        found = self._exact.get(title, [])
        if found and 0 <= place < len(found) and not any(test.in_loop for test in found):
            return [found[place]]
        found = found + _closest(
            test for test in self._open if _fits(test.pieces, title) or _fits(test.pieces, name)
        )
        # A function that defines tests is called in suites that are not around its text.
        parts = title.split(" > ")
        for tail in (" > ".join(parts[start:]) for start in range(1, len(parts))):
            found = found or self._exact.get(tail) or _closest(t for t in self._open if _fits(t.pieces, tail))
        return found


def _closest(tests: Iterable[_Test]) -> list[_Test]:
    by_known: dict[int, list[_Test]] = defaultdict(list)
    for test in tests:
        by_known[sum(map(len, test.pieces))].append(test)
    return by_known[max(by_known, default=0)]


def _fits(pieces: tuple[str, ...], name: str) -> bool:
    if not name.startswith(pieces[0]):
        return False
    at = len(pieces[0])
    for piece in pieces[1:-1]:
        if (at := name.find(piece, at)) < 0:
            return False
        at += len(piece)
    return name[at:].endswith(pieces[-1])


def _tidy(name: str) -> str:
    """Normalize a title, since runners differ on white space and on empty titles."""
    return " > ".join(filter(None, (" ".join(part.split()) for part in name.split(" > "))))


def _tests(root: Node, calls: set[Node]) -> Iterator[_Test]:
    names = dict(_NAMES)
    around: list[tuple[Node, str]] = []
    tables = _Tables()
    for node in walk(root, is_inert):
        if node.type == "import_specifier" and name_of(node) in _NAMES and field(node, "alias"):
            names[text_of(field(node, "alias"))] = _NAMES[name_of(node)]
        elif node.type == "variable_declarator" and (alias := _defines(field(node, "value"), names)):
            names[name_of(node)] = alias
        if node.type != "call_expression" or not (given := arguments_of(node)):
            continue
        while around and around[-1][0].end_byte <= node.start_byte:
            around.pop()
        function = field(node, "function")
        has_body = any(kind_of(each) in FUNCTIONS for each in given)
        kind = _defines(function, names)
        if not kind and has_body and given[1:] and text_of(field(function, "property")) == "test":
            kind = "test"
        title = _title(given[0])
        is_titled = title != _BLANK and (bool(around) or text_of(function) != "test")
        if not kind or not (has_body or is_titled):
            continue
        if re.search(r"\.\s*(each|for)\b", text_of(function)):
            title = _FORMATS.sub(_BLANK, title)
        around.append((node, title))
        calls.add(node)
        if kind == "test":
            path = _tidy(" > ".join(title for _, title in around))
            sources = list(sources_of(node))
            lines = frozenset(lines_of(node)).union(*map(tables.lines, sources))
            pieces = re.split(rf"\s*{_BLANK}[\s{_BLANK}]*", path)
            titles = tuple("" if _BLANK in title else _tidy(title) for _, title in around)
            yield _Test(tuple(pieces), lines, bool(sources), node, titles)


def _defines(node: Node | None, names: dict[str, str]) -> str:
    """Whether calling this defines a `test`, a `suite`, or neither."""
    while (node := bare(node)) is not None:
        member = text_of(field(node, "property"))
        if node.type == "identifier":
            return names.get(text_of(node), "")
        if node.type == "ternary_expression":
            node = field(node, "consequence")
        elif (
            node.type == "call_expression" and text_of(field(field(node, "function"), "property")) in _MAKERS
        ):
            node = field(field(node, "function"), "object")
        elif member in _MODIFIERS:
            node = field(node, "object")
        else:
            return _NAMES.get(member, "") if names.get(text_of(field(node, "object"))) == "test" else ""
    return ""


def _title(node: Node | None) -> str:
    node = bare(node)
    if node and node.type in STRINGS:
        pieces = node.named_children
        return "".join(_BLANK if each.type == "template_substitution" else _read(each) for each in pieces)
    if node and text_of(field(node, "operator")) == "+":
        return _title(field(node, "left")) + _title(field(node, "right"))
    return _BLANK


def _read(piece: Node) -> str:
    found = _ESCAPE.fullmatch(text_of(piece)) if piece.type == "escape_sequence" else None
    if found is None:
        return text_of(piece)
    if found[4]:
        return _CONTROLS.get(found[4], found[4])
    code = int(found[1] or found[2] or found[3], 16)
    return chr(code) if code < 0xD800 or 0xE000 <= code <= 0x10FFFF else _BLANK


def sources_of(test: Node) -> Iterator[Node]:
    """What the loops and the `each` calls around a test go through."""
    for node in (test, *ancestors(test)):
        function = field(node, "function")
        if node.type in ("for_in_statement", "for_statement"):
            yield from filter(None, (field(node, "right"), field(node, "condition")))
        elif function and text_of(field(function, "property")) in ("forEach", "map"):
            yield from filter(None, [field(function, "object")])
        elif function and text_of(field(field(function, "function"), "property")) in ("each", "for"):
            yield from filter(None, [field(function, "arguments")])


class _Tables:
    """Follows the names in an expression to where they are declared, and on from there."""

    def __init__(self) -> None:
        self._declared: dict[Node, dict[str, Node]] = {}
        self._lines: dict[Node, set[int]] = {}

    def lines(self, source: Node) -> set[int]:
        if source not in self._lines:
            found, waiting = {source}, [source]
            while waiting:
                used = walk(waiting.pop(), lambda node: node.type in FUNCTIONS)
                declared = {self._declaration(node) for node in used if node.type == "identifier"}
                waiting += (new := {node for node in declared if node} - found)
                found |= new
            self._lines[source] = {line for node in found for line in lines_of(node)}
        return self._lines[source]

    def _declaration(self, name: Node) -> Node | None:
        for block in (above for above in ancestors(name) if above.type in ("statement_block", "program")):
            if block not in self._declared:
                lists = (each for each in block.named_children if each.type in DECLARATIONS)
                self._declared[block] = {name_of(one): one for each in lists for one in parts_of(each)}
            if found := self._declared[block].get(text_of(name)):
                return found
        return None
