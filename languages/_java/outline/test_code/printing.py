"""Write nodes as the code of an example, with values in place of parameters."""

import re
from collections.abc import Iterable, Mapping

from tree_sitter import Node

from fixmine.languages._contract.assertions import Values
from fixmine.languages._contract.outline import Splice, field, spliced, text_of, walk
from fixmine.languages._java.outline.nodes import COMMENTS, parse, parts_of

# Marks the place of something that is left out, so that its line can go too.
GONE = "\0"
_TOKEN = re.compile(
    r'"""(?:[^\\]|\\.)*?"""|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])*\'|//[^\n]*'
    r"|(?<![\w$.])(?<!::)(?:this\.)?(?P<name>[A-Za-z_$][\w$]*+)(?!\s*\()(?P<items>(?:\[\d+\])*)",
    re.DOTALL,
)
_STRING = r'"(?:\\.|[^"\\\n])*"'
_NOISE = {*COMMENTS, "final", "private"}


def printed(node: Node, replaced: Mapping[Node, str] | None = None) -> str:
    """At the margin, and without comments. `replaced` has other code, also at the margin, for some nodes in it."""
    replaced = replaced or {}
    edits = []

    def is_edited(each: Node) -> bool:
        is_noise = each.type in _NOISE
        if is_noise or each in replaced:
            text = GONE if is_noise else replaced[each].replace("\n", "\n" + _margin(each))
            edits.append(Splice(each.start_byte - node.start_byte, each.end_byte - node.start_byte, text))
        return is_noise or each in replaced

    for _ in walk(node, is_edited):
        pass
    code = re.sub(
        rf"\n[ \t]{{0,{len(_margin(node))}}}", "\n", spliced(text_of(node), edits).replace("\r\n", "\n")
    )
    code = re.sub(rf"(?m)^[ \t{GONE}]*{GONE}[ \t]*\n|[ \t]*{GONE}$|{GONE} ?", "", code)
    return code if '"""' in code else re.sub(r"\n\s*\n", "\n", code)


def on_one_line(nodes: Iterable[Node]) -> str:
    """Arguments, joined. Only a text block keeps its lines."""
    codes = (_joined(printed(node)) for node in nodes)
    return ", ".join(
        code if '"""' in code else re.sub(r"\n\s*(?=[.)])|(?<=\()\n\s*|(\n\s*)", _gap, code) for code in codes
    )


def indented(code: str) -> str:
    return "    " + code.replace("\n", "\n    ")


def filled(code: str, values: Values, only_items: bool = False) -> str:
    """`row[1]` becomes that item of the row. With `only_items`, no other name is replaced."""

    def fill(token: re.Match[str]) -> str:
        if token["name"] not in values:
            return token[0]
        value, indexes = values[token["name"]], re.findall(r"\d+", token["items"])
        while indexes and int(indexes[0]) < len(items := _items(value)):
            value = items[int(indexes.pop(0))]
        if only_items and value == values[token["name"]]:
            return token[0]
        return value + "".join(f"[{each}]" for each in indexes)

    return _TOKEN.sub(fill, code) if values else code


def is_code(value: str) -> bool:
    return "…" not in value[-2:] and not parse(f"Object value = {value};").has_error


def _joined(code: str) -> str:
    """A sum of string literals as one literal."""
    is_text = re.fullmatch(rf"{_STRING}(\s*\+\s*{_STRING})+", code)
    return '"' + "".join(each[1:-1] for each in re.findall(_STRING, code)) + '"' if is_text else code


def _items(array: str) -> list[str]:
    value = field(field(parts_of(parse(f"Object value = {array};"))[0], "declarator"), "value")
    return [text_of(each) for each in parts_of(field(value, "value"))] if array.startswith("new ") else []


def _gap(found: re.Match[str]) -> str:
    return " " if found[1] else ""


def _margin(node: Node) -> str:
    """The indentation of the line on which it starts."""
    start = node.start_byte - node.start_point.column
    around = node
    while around.parent is not None and around.start_byte > start:
        around = around.parent
    before = (around.text or b"")[max(start - around.start_byte, 0) : node.start_byte - around.start_byte]
    return before[: len(before) - len(before.lstrip())].decode()
