"""Find what a test file replaces or spies on."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from tree_sitter import Node

from fixmine.languages._contract.assertions import Mock
from fixmine.languages._contract.outline import field, text_of
from fixmine.languages._javascript.outline.nodes import STRINGS, arguments_of, callee, kind_of, name_of
from fixmine.languages._javascript.outline.test_code.names import links_of, nodes_in

MAKES_MOCK = re.compile(r"(jest|vi|(t\.)?mock)\.fn|(sinon|\w*[sS]andbox)\.(stub|spy|fake)")
_MODULES = re.compile(r"(jest|vi)\.(mock|doMock|setMock|unstable_mockModule)|(t\.)?mock\.module")
_MEMBERS = re.compile(
    r"((jest|vi)\.)?spyOn|jest\.replaceProperty|(t\.)?mock\.(method|getter|setter|property)"
    r"|(sinon|(this\.)?\w*[sS]andbox)\.(stub|spy|replace\w*)"
)
_INPUTS = re.compile(
    r"(.*\.)?(Date|performance|process\.(argv|env|hrtime)|(set|clear)(Timeout|Interval))(\..*)?"
)


def mocks(root: Node) -> Iterator[Mock]:
    for node in nodes_in(root):
        path, name = _mocked(node)
        if name and not _INPUTS.fullmatch(f"{path}.{name}"):
            yield Mock(name, node.start_point.row + 1)


def _mocked(node: Node) -> tuple[str, str]:
    """The code of what holds it, and its name."""
    if node.type == "assignment_expression" and kind_of(field(node, "left")) == "member_expression":
        owner = text_of(field(field(node, "left"), "object"))
        is_mock = any(MAKES_MOCK.fullmatch(callee(link)) for link in links_of(field(node, "right")))
        return owner, name_of(node) if is_mock and owner != "this" else ""
    called, given = callee(node), arguments_of(node)
    if given and _MODULES.fullmatch(called):
        module = _string(next(iter(arguments_of(given[0])), given[0])).removeprefix("node:")
        return "", PurePosixPath(module).stem if module.startswith((".", "@/", "~/")) else module
    if given and called == "vi.stubGlobal":
        return "", _string(given[0])
    return (text_of(given[0]), _string(given[1])) if given[1:] and _MEMBERS.fullmatch(called) else ("", "")


def _string(node: Node) -> str:
    return text_of(node)[1:-1] if node.type in STRINGS else ""
