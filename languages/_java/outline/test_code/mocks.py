"""Find what a test stubs, verifies or reaches by reflection."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from fixmine.languages._contract.assertions import Mock
from fixmine.languages._contract.outline import field, text_of
from fixmine.languages._java.outline.nodes import arguments_of, name_of, nodes_in

# The next call in the chain is the one that is mocked, as in `verify(cart).add(1)`.
_LEADS = ("verify", "when", "given", "should")
_REFLECTS = re.compile(r"getDeclared(Method|Field)|(read|write)(Declared)?Field|[gs]etField|invokeMethod")


def mocks(root: Node) -> Iterator[Mock]:
    for call in (node for node in nodes_in(root) if node.type == "method_invocation"):
        yield from (Mock(name, call.start_point.row + 1) for name in _mocked(call) if name)


def _mocked(call: Node) -> Iterator[str]:
    name, given, receiver = name_of(call), arguments_of(call), field(call, "object")
    if name in ("when", "given", "verify") and given and (stubbed := _call_in(given[0], name)):
        yield stubbed
    elif name_of(receiver) in _LEADS and not re.match(r"then|will|no[A-Z]", name):
        yield name if receiver and (arguments_of(receiver) or name_of(receiver) == "should") else ""
    elif name in ("mockStatic", "mockConstruction") and given:
        yield text_of(given[0]).removesuffix(".class").rpartition(".")[2]
    elif _REFLECTS.fullmatch(name):
        yield next((text_of(each)[1:-1] for each in given if each.type == "string_literal"), "")


def _call_in(argument: Node, taker: str) -> str:
    """The method in `when(cart.total())`, `when(() -> Clock.now())` or `when(Clock::now)`."""
    if argument.type == "method_reference":
        return text_of(argument).rpartition("::")[2]
    call = field(argument, "body") if argument.type == "lambda_expression" else argument
    is_mock_itself = taker == "verify" and call == argument
    return name_of(call) if call and call.type == "method_invocation" and not is_mock_itself else ""
