"""A file of Python tests, as the gates read it."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property

from tree_sitter import Node

from fixmine._text.testid import TestId
from fixmine.languages._contract.assertions import Assertion, Example, Mock, TestCode, Values
from fixmine.languages._contract.outline import Splice, ancestors, field, lines_of, spliced, text_of, walk
from fixmine.languages._python.outline.assertions import examples
from fixmine.languages._python.outline.assertions.find import Located, assertions_of
from fixmine.languages._python.outline.assertions.loops import case_variables
from fixmine.languages._python.outline.assertions.source import (
    arguments,
    bound,
    expression,
    filled,
    names,
    parameters,
    source,
)
from fixmine.languages._python.outline.nodes import DEFINITIONS, callee, is_inert, parts_of, scope_of

_MOCKS = re.compile(r"(?:\w+\.)*(?:patch(?:\.object)?|monkeypatch\.(?:set|del)attr|mocker\.spy)")
# What a process is given. Any right fix that reads or writes these gets the test's stand-in.
_INPUTS = re.compile(r"(?:\w+\.)*(?:sys\.(?:argv|stdin|stdout|stderr)|os\.environ)")
_RUNS_FIRST = re.compile(r"autouse=True|def (?:async)?set_?up", re.IGNORECASE)
_PYTEST_FIXTURES = {"tmp_path", "tmpdir", "monkeypatch", "capsys", "capfd", "caplog", "recwarn", "mocker"}
# A value is written where it is used if that repeats no more than this many characters.
_INLINE = 60


class PythonTests:
    """See `TestCode`."""

    fence = "python"
    comment = "#"

    def __init__(self, text: str, root: Node) -> None:
        self._text, self._root = text, root

    @cached_property
    def assertions(self) -> list[Assertion]:
        return [each.assertion for each in self._located.values()]

    @cached_property
    def mocks(self) -> list[Mock]:
        calls = (node for node in walk(self._root, is_inert) if _MOCKS.fullmatch(callee(node)))
        return [
            Mock(name, call.start_point.row + 1)
            for call in calls
            if not _INPUTS.fullmatch(path := _patched(call))
            for name in re.findall(r"(\w+)\W*$", path)
        ]

    def reach(self, name: str) -> set[int]:
        *owners, function = TestId(f"::{name}").parts
        scope = ".".join(owners)
        visible = self._visible(scope)
        waiting = [node for key, node in visible.items() if key == f"self.{function}" or key == function]
        waiting += [
            node for node in visible.values() if _RUNS_FIRST.search(text_of(node).partition(":\n")[0])
        ]
        lines = {
            line
            for node in waiting
            for above in ancestors(node)
            for each in above.children
            if each.type == "decorator"
            for line in lines_of(each)
        }
        seen: set[Node] = set()
        while waiting:
            if (node := waiting.pop()) not in seen:
                seen.add(node)
                used = {spelling for each in names(node) for spelling in (each, f"self.{each}")}
                waiting += [visible[each] for each in used & visible.keys()]
        return lines.union(*map(lines_of, seen))

    def instrumented(self) -> str:
        located = self._located.values()
        statements = {each.statement for each in located}
        splices = [splice for each in located for splice in _probes(each, statements)]
        splices += [
            splice for test in {each.function for each in located} for splice in _watches(test, statements)
        ]
        return spliced(self._text, splices)

    def is_code(self, value: str) -> bool:
        return expression(value) is not None

    def filled(self, code: str, values: Values) -> str:
        return filled(code, values)

    def example(
        self,
        notes: Mapping[Assertion, Sequence[str]],
        values: Values,
        new_lines: Collection[int],
        others: Sequence[tuple[TestCode, Collection[int]]] = (),
        acting: Collection[int] = (),
    ) -> Example:
        shown = {self._located[assertion.key]: lines for assertion, lines in notes.items()}
        function = next(iter(shown)).function
        hidden = [each for each in self._located.values() if each.function == function and each not in shown]
        steps, free = examples.sliced(shown, hidden, values, new_lines, acting)
        helpers = {
            name: (node, lines)
            for file, lines in others
            if isinstance(file, PythonTests)
            for name, node in file._visible("").items()
        } | {name: (node, new_lines) for name, node in self._visible(scope_of(function)).items()}
        supplied = set(parameters(function)) - _PYTEST_FIXTURES
        silent = _silent_fixtures(function, helpers) - values.keys()
        definitions, borrowed = _definitions((free | silent) - values.keys(), helpers, supplied)
        definitions = [*self._aliases(free), *definitions]
        definitions += [f"# With the fixture {name}" for name in sorted(silent)]
        body = examples.written(steps)
        counts = {name: len(re.findall(rf"(?<![\w.]){name}\b", body)) for name in values if name in free}
        # A value that the test changes in place must stay one object.
        inline = {
            name: values[name]
            for name, count in counts.items()
            if count == 1 or (len(values[name]) * count <= _INLINE and values[name][0] not in "[{")
        }
        body = filled(body, inline)
        left = [name for name in counts if re.search(rf"(?<![\w.'\"]){name}\b(?!=[^=])", _code_of(body))]
        # A parameter may be a function of the same name.
        given = (f"{name} = {value}" for name in left if (value := filled(name, values)) != name)
        code = "\n".join([*definitions, *given, body])
        own = {name for name in re.findall(r"\bself\.\w+", code) if name in helpers or name not in free}
        for name in sorted(own & (free | {name for step in steps for name in step.defines}) - borrowed):
            code = re.sub(rf"\b{re.escape(name)}\b", name.removeprefix("self."), code)
        # A class in the example has a `self` of its own.
        borrowed -= set(re.findall(r"(?m)^ +(self\.\w+) = ", code))
        shared = (each for each in definitions if "\n" in each or re.match(r"[A-Z_]+ = |from ", each))
        return Example(code, tuple(sorted(borrowed)), tuple(shared))

    def _aliases(self, wanted: Collection[str]) -> Iterator[str]:
        for node in parts_of(self._root):
            for each in parts_of(node) if node.type == "import_from_statement" else ():
                if each.type == "aliased_import" and text_of(field(each, "alias")) in wanted:
                    yield f"from {text_of(field(node, 'module_name'))} import {text_of(each)}"

    @cached_property
    def _definitions(self) -> list[Node]:
        """The statements of the module and of its classes."""

        def children(node: Node) -> list[Node]:
            return [] if node.type == "function_definition" else node.named_children

        nodes = walk(self._root, is_inert, children)
        kinds = (*DEFINITIONS, "decorated_definition", "expression_statement")
        return [n for n in nodes if n.type in kinds and n.parent and n.parent.type in ("module", "block")]

    @cached_property
    def _located(self) -> dict[int, Located]:
        functions = [field(node, "definition") or node for node in self._definitions]
        named = [
            (text_of(field(node, "name")), node) for node in functions if node.type == "function_definition"
        ]
        helpers = {name: node for name, node in named if not name.startswith("test")}
        tests = (node for name, node in named if name not in helpers)
        return {each.assertion.key: each for test in tests for each in assertions_of(test, helpers)}

    @cached_property
    def _by_scope(self) -> dict[str, dict[str, Node]]:
        found: dict[str, dict[str, Node]] = {"": {}}
        for node in self._definitions:
            found.setdefault(scope_of(node), {}).update(dict.fromkeys(bound(node), node))
        return found

    def _visible(self, scope: str) -> dict[str, Node]:
        """What a test in this class can name: the module's definitions, and the class's as `self.name`."""
        own = self._by_scope.get(scope, {}) if scope else {}
        fixtures = {name: node for name, node in own.items() if _is_fixture(node)}
        return self._by_scope[""] | fixtures | {f"self.{name}": node for name, node in own.items()}


def _code_of(example: str) -> str:
    return re.sub(r"(?m)^\s*# Now.*", "", example)


def _is_fixture(node: Node) -> bool:
    return any(child.type == "decorator" and "fixture" in text_of(child) for child in node.children)


def _silent_fixtures(function: Node, helpers: Mapping[str, tuple[Node, Collection[int]]]) -> set[str]:
    """Those that a test has only for their effect. One that all tests have counts if an agent cannot see it."""
    marks = re.findall(r"usefixtures\((.*)\)", "\n".join(map(text_of, examples.decorators(function))))
    found = set(re.findall(r"\w+", " ".join(marks)))
    unnamed = (set(parameters(function)) - names(field(function, "body") or function)) & helpers.keys()
    # One that returns something is there for that, and the test has only forgotten to use it.
    found |= {name for name in unnamed if not re.search(r"\breturn \w+\s*\Z", text_of(helpers[name][0]))}
    for name, (node, new) in helpers.items():
        is_automatic = _is_fixture(node) and "autouse=True" in text_of(node).partition("def ")[0]
        if is_automatic and not scope_of(node) and any(line in new for line in lines_of(node)):
            found.add(name)
    return found


def _definitions(
    wanted: set[str], helpers: Mapping[str, tuple[Node, Collection[int]]], supplied: set[str]
) -> tuple[list[str], set[str]]:
    """The code of the helpers that are new or one line long, and the names of the others."""
    shown: dict[Node, str] = {}
    borrowed: set[str] = set()

    def add(name: str) -> None:
        node, new = helpers.get(name, (None, ()))
        if node is None:
            borrowed.update({name} if name in supplied or name.startswith("self.") else ())
        elif node not in shown:
            code = _short_form(node)
            if "\n" in code and not any(line in new for line in lines_of(node)):
                borrowed.add(name)
                return
            shown[node] = ""
            for used in sorted(names(node) - bound(node)):
                if used in helpers:
                    add(used)
            # After all that it uses.
            shown[node] = shown.pop(node) + code

    for name in sorted(wanted):
        add(name)
    return list(shown.values()), borrowed


def _short_form(node: Node) -> str:
    """A definition's code. A fixture that only returns a value becomes an assignment."""
    function = field(node, "definition")
    body = parts_of(field(function, "body") or node)
    is_plain = _is_fixture(node) and "request" not in names(node)
    if is_plain and len(body) == 1 and body[0].type == "return_statement" and parts_of(body[0]):
        return f"{text_of(field(function, 'name'))} = {source(parts_of(body[0])[0])}"
    code = source(node)
    return (
        code if (function or node).type == "class_definition" else re.sub(r"\(self(, )?", "(", code, count=1)
    )


def _probes(each: Located, assertions: Collection[Node]) -> Iterator[Splice]:
    """See `languages/_python/inside/probe.py`."""
    wanted = sorted({*parameters(each.function), *case_variables(each.statement, each.function, assertions)})
    assertion, examined = each.assertion, each.examined
    catches = (
        f", {' '.join(assertion.expected.split())}" if assertion.kind == "raises" and not examined else ""
    )
    check = f"_fixmine.check({assertion.key}, {wanted}, {sorted(names(each.statement))}{catches})"
    if examined and examined.type == "with_item":
        yield _insert(examined.start_byte, f"{check}, ")
        yield _insert(examined.end_byte, ", _fixmine.body()")
        return
    yield _insert(each.statement.start_byte, f"with {check}: ")
    if examined:
        yield _insert(examined.start_byte, " _fixmine.saw(")
        yield _insert(examined.end_byte, ")")


def _watches(test: Node, assertions: Collection[Node]) -> Iterator[Splice]:
    """Around each statement that an example leaves out unless it is seen to act."""
    for node in walk(
        field(test, "body") or test, lambda each: each in assertions or each.type in DEFINITIONS
    ):
        if node.type != "expression_statement":
            continue
        value = field(node.children[0], "right")
        if examples.is_seed(node):
            yield _insert(node.start_byte, f"_fixmine.seeded({node.start_byte}, ")
            yield _insert(node.end_byte, ")")
        elif value and bound(node) and value.type != "assignment":
            yield _insert(value.start_byte, f"_fixmine.step({node.start_byte}, {sorted(names(value))})((")
            yield _insert(value.end_byte, "))")


def _insert(at: int, text: str) -> Splice:
    return Splice(at, at, text)


def _patched(call: Node) -> str:
    """`a.b` for both `patch("a.b")` and `patch.object(a, "b")`, and nothing if no string names it."""
    parts = []
    for node in arguments(call)[0][:2]:
        parts.append(text_of(node).strip("'\""))
        if node.type == "string":
            return ".".join(parts)
    return ""
