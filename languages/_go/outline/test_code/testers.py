"""Tell what a call does with a test's `t`: fail it, assert something, start a subtest, or only log."""

import re

from tree_sitter import Node

from fixmine.languages._contract.outline import ancestors, field, text_of
from fixmine.languages._go.outline.names import Names
from fixmine.languages._go.outline.nodes import (
    FUNCTIONS,
    arguments_of,
    bare,
    callee,
    holder,
    nodes_in,
    parameters_in,
    parts_of,
)

_TYPE = re.compile(r"\*?(\w+\.)?(T|TB|F)")
_FAILS = re.compile(r"(Error|Fatal)f?|Fail(Now)?")
_MAKES_ASSERTER = re.compile(r"(assert|require|is|qt|quicktest)\.New|(gomega\.)?New(Gomega)?WithT")
_LIBRARY = re.compile(r"(assert|require)\.\w+")
_ASIDE = re.compile(r"Logf?|Helper|Parallel|Cleanup|Skip(f|Now)?|Add")
_ASSERTS = re.compile(
    r"(?i)assert|require|check|verify|expect|ensure|compare|equal|match|test(?!util|ing)|valid"
)


class Testers:
    """A tester is a `*testing.T`. An asserter holds one, as a suite or `assert.New(t)` does."""

    def __init__(self, names: Names) -> None:
        self._names = names

    def is_tester(self, node: Node | None) -> bool:
        if node is None:
            return False
        if node.type == "call_expression":
            return callee(node).endswith(".T") and self._is_asserter(receiver_of(node))
        local = self._names.local(node)
        if local and local.value and not local.is_parameter:
            return self.is_tester(local.value)
        return bool(local and local.is_parameter and _TYPE.fullmatch(text_of(local.type)))

    def of_function(self, function: Node) -> Node | None:
        """Where a test or a subtest names its tester or its suite, if only as `_`."""
        listed = [*parameters_in(field(function, "receiver")), *parameters_in(field(function, "parameters"))]
        return listed[0][0] if listed else None

    def given_to(self, call: Node) -> Node | None:
        return next(filter(self.is_tester, arguments_of(call)), None)

    def fails(self, call: Node) -> bool:
        """Whether it fails the test, whatever it is given."""
        name = method_of(call)
        if self.is_tester(receiver_of(call)):
            return bool(_FAILS.fullmatch(name))
        return bool(re.fullmatch("Fail(Now)?f?", name)) and self.is_library(call)

    def is_aside(self, call: Node) -> bool:
        """Whether it has no part in what a test asks."""
        return self.is_tester(receiver_of(call)) and bool(_ASIDE.fullmatch(method_of(call)))

    def is_library(self, call: Node) -> bool:
        """Whether it is one of an assertion library, or a method of a suite."""
        receiver = receiver_of(call)
        while receiver is not None and receiver.type == "call_expression" and not self.is_tester(receiver):
            receiver = receiver_of(receiver)
        return self._is_asserter(receiver) or bool(_LIBRARY.fullmatch(callee(call)) and self.given_to(call))

    def may_fail(self, call: Node) -> bool:
        """Whether it is given a tester or has one, and so can assert."""
        if call.type != "call_expression" or self.is_subtest(call) or callee(call) == "suite.Run":
            return False
        helper = self._names.value(bare(field(call, "function") or call))
        has_own = (
            helper is not None and helper.type == "func_literal" and any(map(self.fails_in, nodes_in(helper)))
        )
        return has_own or self.is_library(call) or self.given_to(call) is not None

    def fails_in(self, node: Node) -> bool:
        return node.type == "call_expression" and bool(
            self.fails(node) or self.is_library(node) or self.given_to(node)
        )

    def only_asserts(self, call: Node) -> bool:
        """Whether such a call looks like a check, and not like a helper that prepares something."""
        is_closure = self._names.local(field(call, "function") or call) is not None
        return is_closure or bool(_ASSERTS.search(callee(call))) or callee(call).startswith(".")

    def is_subtest(self, call: Node) -> bool:
        receiver = receiver_of(call)
        return method_of(call) in ("Run", "Fuzz") and (
            self.is_tester(receiver) or self._is_asserter(receiver)
        )

    def is_named_body(self, node: Node) -> bool:
        """Whether it is the body of a subtest that is written elsewhere, as in `t.Run(name, tt.check)`."""
        call = holder(node)
        is_last = self.is_subtest(call) and arguments_of(call)[1:] == [node]
        return is_last and node.type != "func_literal" and self.is_tester(receiver_of(call))

    def is_body(self, function: Node) -> bool:
        """Whether a function is a top-level one, or is written as the body of a subtest."""
        return function.type != "func_literal" or self.is_subtest(holder(function))

    def body_around(self, node: Node) -> Node:
        """The nearest test or subtest."""
        return next(each for each in ancestors(node) if each.type in FUNCTIONS and self.is_body(each))

    def is_in_callback(self, node: Node) -> bool:
        """Whether it is in a function that runs at another time than the statements around it."""
        return not self.is_body(next(each for each in ancestors(node) if each.type in FUNCTIONS))

    def _is_asserter(self, node: Node | None) -> bool:
        if node is None or (local := self._names.local(node)) is None:
            return False
        if local.declaration.type == "method_declaration":
            return local.name.parent in parts_of(field(local.declaration, "receiver"))
        made = callee(local.value)
        return bool(_MAKES_ASSERTER.fullmatch(made)) or made.endswith((".Require", ".Assert"))


def receiver_of(call: Node) -> Node | None:
    return field(field(call, "function"), "operand") if call.type == "call_expression" else None


def method_of(call: Node) -> str:
    return callee(call).rpartition(".")[2]
