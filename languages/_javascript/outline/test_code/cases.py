"""The loops and parameters that make several cases of one assertion, and code with one case's values in it."""

import json
import re
from collections.abc import Callable, Iterator

from tree_sitter import Node

from fixmine.languages._contract.assertions import Values
from fixmine.languages._contract.outline import Splice, ancestors, field, spliced, text_of, walk
from fixmine.languages._javascript.outline.nodes import (
    CASTS,
    DECLARATIONS,
    FUNCTIONS,
    arguments_of,
    bare,
    callee,
    holder,
    is_inert,
    parts_of,
)
from fixmine.languages._javascript.outline.test_code.forms import form_of
from fixmine.languages._javascript.outline.test_code.names import (
    bound,
    declaration_of,
    declared,
    free_names,
    is_within,
    links_of,
    method_of,
    module_of,
    nodes_in,
    parameters_of,
    value_named,
)
from fixmine.languages._javascript.outline.tests import sources_of

Parse = Callable[[str], Node]
_LOOPS = ("for_in_statement", "for_statement")
_LISTINGS = ("Object.keys", "Object.values", "Object.entries")
_MARKS = re.compile(r"\[(Function|Getter|Circular|Promise)\]|…")
_LONG_STRING = 80
_COMPUTED = (
    "call_expression",
    "new_expression",
    "member_expression",
    "identifier",
    "arrow_function",
    "function_expression",
)


def statements_of(body: Node | None) -> list[Node]:
    """Those of a block. Any other body is its own only statement."""
    return [] if body is None else parts_of(body) if body.type == "statement_block" else [body]


def case_loop(statement: Node) -> Node | None:
    """The loop, or its callback, if this goes through a table of cases, each of which stands alone."""
    loop = _table_loop(statement)
    return None if loop is None or _carries_state(loop) else loop


def _carries_state(loop: Node) -> bool:
    """Whether a turn works on a variable from before the loop, as `cart.add(n)` and `total += n` do."""
    for statement in statements_of(field(loop, "body")):
        action = parts_of(statement)[0] if statement.type == "expression_statement" else None
        if action is None or form_of(action):
            continue
        first, *rest = links_of(field(action, "left") or field(action, "argument") or action)
        origin = declaration_of(text_of(first), first) if first.type == "identifier" else None
        is_outer = origin is not None and origin.type in DECLARATIONS and not is_within(origin, loop)
        is_fresh = action.type == "assignment_expression" and not rest
        is_called = bool(rest) and rest[0].type == "call_expression"
        if is_outer and not (is_fresh or is_called or module_of(first) or "expect" in map(method_of, rest)):
            return True
    return False


def _table_loop(statement: Node) -> Node | None:
    if statement.type == "for_in_statement":
        return statement if _is_table(field(statement, "right")) else None
    if statement.type == "for_statement":
        # With any other statement, a turn may depend on the one before.
        body = statements_of(field(statement, "body"))
        is_plain = all(each.type in DECLARATIONS or any(map(form_of, parts_of(each))) for each in body)
        limit = field(field(statement, "condition"), "right")
        is_counted = limit is not None and limit.type == "number"
        return statement if _is_table(field(limit, "object")) or (is_counted and is_plain) else None
    call: Node | None = statement
    while call is not None and method_of(call) not in ("forEach", "map"):
        wraps = call.type in ("expression_statement", "await_expression", "return_statement")
        call = next(
            iter(parts_of(call) if wraps else arguments_of(call) if callee(call) == "Promise.all" else []),
            None,
        )
    if call is None or not _is_table(field(field(call, "function"), "object")):
        return None
    return next((each for each in arguments_of(call) if each.type in FUNCTIONS), None)


def _is_table(source: Node | None, depth: int = 0) -> bool:
    source = bare(source)
    if source is None or depth > 8:
        return False
    if source.type == "identifier":
        return bool(module_of(source)) or _is_table(value_named(text_of(source), source), depth + 1)
    if callee(source) in _LISTINGS:
        return any(_is_table(each, depth + 1) for each in arguments_of(source))
    if method_of(source) in ("entries", "concat", "filter", "slice", "split", "flat"):
        return _is_table(field(field(source, "function"), "object"), depth + 1)
    return source.type in ("array", "object", "string") and bool(parts_of(source))


def variables(
    assertion: Node, call: Node, function: Node, is_test: Callable[[Node], bool]
) -> dict[str, bool]:
    """The code for each value that differs by case, and whether the set-up around the test uses it.

    It is `row.input`, not `row`, if only that is used. `call` defines the test, and `function` is its body.
    """
    found: dict[str, bool] = {}
    # A title is not part of an example, and nor is another test.
    titles = {arguments_of(above)[0] for above in ancestors(assertion) if is_test(above)}

    def is_apart(node: Node) -> bool:
        return node in titles or is_inert(node) or (is_test(node) and not is_within(assertion, node))

    for scope, names in _binders(assertion, call, function, is_test):
        for node in walk(field(scope, "body") or scope, is_apart) if names else ():
            name = text_of(node) if node.type in ("identifier", "shorthand_property_identifier") else ""
            if name in names and declaration_of(name, node) == scope == declaration_of(name, assertion):
                code = text_of(_widest(node))
                found[code] = found.get(code, False) or (
                    not is_within(node, function) and _is_set_up(node, scope, assertion)
                )
    used = free_names(function)
    derived = [name for name in _derived(function, set(found)) if name in used]
    found = found | {name: False for name in derived if name not in found}
    return {code: is_set_up for code, is_set_up in found.items() if "\n" not in code}


def _is_set_up(use: Node, scope: Node, assertion: Node) -> bool:
    """Whether a value goes into a call, as opposed to being taken apart or being the table of the cases."""
    if callee(call := holder(holder(use))) in (*_LISTINGS, "Array.isArray"):
        use = call
    if use in map(bare, sources_of(assertion)):
        return False
    above = (each for each in ancestors(use) if each != scope and is_within(each, scope))
    return any(each.type in ("arguments", *FUNCTIONS) for each in above)


def _derived(test: Node, known: set[str]) -> Iterator[str]:
    """The constants that the code around a test makes from a case's values alone, as in `const [a, b] = row`."""
    roots = {re.split(r"\W", code)[0] for code in known}
    for block in reversed([above for above in ancestors(test) if above.type == "statement_block"]):
        for statement in (each for each in parts_of(block) if each.end_byte < test.start_byte):
            names = free_names(statement) if statement.type == "lexical_declaration" else set()
            tables = {name for name in names if _is_table(value_named(name, statement))}
            if names & roots and names <= roots | tables:
                roots.update(declared(statement))
                yield from declared(statement)


def cells(assertion: Node) -> Iterator[Node]:
    """What the tables of its cases compute or define. The code for such a value says more than its fields do."""
    waiting, seen = list(sources_of(assertion)), set()
    while waiting:
        node = bare(waiting.pop())
        if node is None or node in seen:
            continue
        seen.add(node)
        is_cell = holder(node).type in ("array", "pair")
        if node.type in ("array", "object", "arguments", "spread_element"):
            waiting += parts_of(node)
        elif node.type == "pair":
            waiting += parts_of(node)[-1:]
        elif is_cell and node.type in _COMPUTED:
            yield node
        elif node.type == "identifier":
            waiting += filter(None, [value_named(text_of(node), node)])
        elif callee(node).startswith("Object."):
            waiting += arguments_of(node)


def _binders(
    assertion: Node, test: Node, function: Node, is_test: Callable[[Node], bool]
) -> Iterator[tuple[Node, list[str]]]:
    for scope in ancestors(assertion):
        call = test if scope == function else holder(holder(scope))
        is_inside = scope != function and is_within(scope, function)
        if scope.type in _LOOPS and (not is_inside or case_loop(scope)):
            first = field(scope, "initializer")
            names = [field(one, "name") for one in parts_of(first)] if first else [field(scope, "left")]
            yield scope, [name for pattern in names for name in bound(pattern)]
        elif scope.type in FUNCTIONS and (not is_inside or case_loop(call) == scope):
            # What else a runner passes is its own: `done`, or a context.
            count = (
                {"each": None, "for": 1}.get(method_of(field(call, "function")), 0) if is_test(call) else None
            )
            yield scope, [name for parameter in parameters_of(scope)[:count] for name in bound(parameter)]


def _widest(node: Node) -> Node:
    """From `i` to `rows[i].input`, but not to a method, nor to what is assigned."""
    while (above := node.parent) is not None and node not in (field(above.parent, "left"),):
        is_row = field(above, "index") == node and _is_data(field(above, "object"))
        is_part = field(above, "object") == node and text_of(field(above, "property")) != "length"
        if above.type == "subscript_expression" and is_part:
            is_part = not any(each.type == "identifier" for each in nodes_in(parts_of(above)[-1]))
        if not (is_row or is_part) or above in (field(above.parent, "function"), field(above.parent, "left")):
            break
        node = above
    return node


def _is_data(table: Node | None) -> bool:
    """A table that the file writes out. What it imports may be the code under test."""
    return table is not None and table.type == "identifier" and not module_of(table) and _is_table(table)


def is_code(value: str, parse: Parse) -> bool:
    """See `inside/values.cjs` for how a value is shown."""
    root = parse(f"[{value}\n]")
    marks = (each for each in nodes_in(root) if each.type in ("array", "identifier"))
    return not root.has_error and not any(_MARKS.fullmatch(text_of(each)) for each in marks)


def in_lines(value: str) -> str:
    """A long string of several lines as a template, unless that would hide something."""
    if len(value) <= _LONG_STRING or not re.fullmatch(r'"(?:[^"\\`$]|\\["n])*"', value) or " \\n" in value:
        return value
    return f"`{json.loads(value, strict=False)}`" if value.count("\\n") > 1 else value


def filled(code: str, values: Values, parse: Parse) -> str:
    if not any(name in code for name in values):
        return code
    # In brackets, an object is not taken for a block.
    text = f"[{code}\n]"
    if (root := parse(text)).has_error:
        root = parse(text := code)
    splices: list[Splice] = []
    for node in nodes_in(root):
        is_done = bool(splices) and node.start_byte < splices[-1].end
        if not is_done and _is_variable(node, values):
            place, value = _placed(node, values[text_of(node)])
            splices.append(Splice(place.start_byte, place.end_byte, value))
    return spliced(text, splices) if text == code else spliced(text, splices)[1:-2]


def _is_variable(node: Node, values: Values) -> bool:
    kinds = ("identifier", "shorthand_property_identifier", "member_expression", "subscript_expression")
    if node.type not in kinds or text_of(node) not in values:
        return False
    is_set = holder(node).type.endswith("assignment_expression") and field(holder(node), "left") == node
    names = (each for each in nodes_in(node) if each.type in kinds[:2])
    return not is_set and not any(declaration_of(text_of(each), each) for each in names)


def _placed(node: Node, value: str) -> tuple[Node, str]:
    """What to replace, and with what, for the code to read as if it were written with the value."""
    if node.type == "shorthand_property_identifier":
        return node, f"{text_of(node)}: {value}"
    while (above := node.parent) and (above.type in CASTS or _is_spare(above)):
        node = above
    around = holder(node)
    string = re.fullmatch(r'"((?:[^"\\`$]|\\[^"])*)"|(-?\d+)', value)
    if around.type == "template_substitution" and string:
        return around, string[2] or string[1]
    if around.type == "spread_element" and holder(around).type != "object" and re.fullmatch(r"\[.*\]", value):
        is_alone = len(parts_of(holder(around))) == 1
        return (around, value[1:-1]) if value != "[]" or is_alone else (node, value)
    if field(around, "index") == node and (name := re.fullmatch(r'"([A-Za-z_]\w*)"', value)):
        owner = field(around, "object")
        if owner and owner.type == "identifier":
            return around, f"{text_of(owner)}.{name[1]}"
    is_unclear = node in (field(around, "object"), field(around, "body")) and re.match(r"[-\d{]", value)
    return node, f"({value})" if is_unclear else value


def _is_spare(brackets: Node) -> bool:
    return brackets.type == "parenthesized_expression" and parts_of(brackets)[0].type in CASTS
