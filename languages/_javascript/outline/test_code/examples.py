"""Put before an example's steps what they need from outside their test, or name it as borrowed."""

import re
from collections.abc import Collection, Iterator, Sequence

from tree_sitter import Node

from fixmine.languages._contract.assertions import Example, needed_steps
from fixmine.languages._contract.outline import field, lines_of, text_of
from fixmine.languages._javascript.outline.nodes import FUNCTIONS, parts_of
from fixmine.languages._javascript.outline.test_code.body import Body, MakeStep, Step, assigned
from fixmine.languages._javascript.outline.test_code.names import (
    declared,
    imports_in,
    is_name,
    links_of,
)
from fixmine.languages._javascript.outline.test_code.printing import finished, printed
from fixmine.languages._javascript.outline.test_code.sites import expression_of

# The top of another file of tests, and its new lines.
Other = tuple[Node, Collection[int]]
_SHORT_LINE = 100
# A reader cannot tell from a name which suite's set-up is meant, so more of that is shown.
_SHORT_SET_UP = 16
_HOUSEKEEPING = re.compile(
    r"(\w+AllMocks|mock(Clear|Reset|Restore)|resetModules|setTimeout|timeout|done)\(\w*\);?$"
)
_SUPPORT = re.compile(r"(?!.*\b(src|lib|dist)/)\..*\b(utils?|helpers?|support|fixtures?|common|shared)\b.*")
_FIXED = re.compile(r"(async )?function\b|class |const [\w$]+(: [^=]+)? = (async )?[({\[]")
_OBVIOUS = re.compile(r"supertest|(.*/)?(\.{0,2}|src|lib|dist|index(\.\w+)?)/?")


def example(
    body: Body,
    set_up: Sequence[Node],
    make_step: MakeStep,
    new_lines: Collection[int],
    others: Sequence[Other],
) -> Example:
    own, wanted = needed_steps(body.steps(), ())
    imports = {name: found for each in set_up for name, found in imports_in(each).items()}
    local = [each for each in set_up if not _only_imports(each)]
    before, wanted, borrowed = _needed(local, wanted, body, make_step, new_lines)
    code = "\n".join(step.code for step in (*before, *own))
    head: list[str] = []
    for name, (module, place) in imports.items():
        names = {name, *re.findall(rf"\b{re.escape(name)}\.(\w+)", code)}
        if name not in wanted:
            continue
        if module.startswith(".") and (helpers := list(_helpers(names, others, body, make_step))):
            head += helpers
        elif _SUPPORT.fullmatch(module) and not any(line in new_lines for line in lines_of(place)):
            borrowed.add(name)
        elif _SUPPORT.fullmatch(module) or _is_riddle(name, module, place):
            head.append(printed(place) if place.type == "import_statement" else f"const {printed(place)}")
    shared = [*head, *(step.code for step in before if "\n" in step.code and _FIXED.match(step.code))]
    # Every test of the suite has these.
    shared += [step.code for step in before if re.match(r"(vi|jest)\.(mock|spyOn)\(", step.code)]
    return Example(
        finished("\n".join([*dict.fromkeys(head), code])),
        tuple(sorted(borrowed)),
        tuple(map(finished, shared)),
    )


def _needed(
    statements: Sequence[Node], wanted: set[str], body: Body, make_step: MakeStep, new_lines: Collection[int]
) -> tuple[list[Step], set[str], set[str]]:
    """The steps to show, the names that are still not defined, and those among them that are borrowed."""
    variables = {name for each in statements for name in assigned(each)}
    about = {
        each: assigned(each) or [name for name in _changed(each) if name in variables] for each in statements
    }
    old = [each for each in statements if not any(line in new_lines for line in lines_of(each))]
    long = [each for each in old if not _is_short(each)]
    lent = {name for each in long for name in about[each]}
    # Part of an object's set-up would pass for all of it.
    left_out = {*long, *(each for each in old if not lent.isdisjoint(about[each]))}
    steps = []
    for each in statements:
        if each not in left_out and not _HOUSEKEEPING.search(text_of(each)):
            step = make_step(body.code(field(each, "declaration") or each), about[each], not about[each])
            steps.append((each, step))
    kept, missing = needed_steps([step for _, step in steps], wanted)
    # A function may use what is declared after it.
    while late := [step for _, step in steps if step not in kept and not missing.isdisjoint(step.defines)]:
        kept = [step for _, step in steps if step in kept or step in late]
        missing = missing.union(*(step.uses for step in late)).difference(*(step.defines for step in late))
    return kept, missing, missing & lent


def _changed(statement: Node) -> list[str]:
    """The object whose method it calls, or whose property it sets."""
    expression = expression_of(statement)
    links = links_of(field(expression, "left") or expression)
    is_function = links[1:] and links[1].type == "call_expression"
    return [] if is_function else [text_of(link) for link in links[:2] if is_name(link)]


def _is_short(statement: Node) -> bool:
    is_top = statement.parent is not None and statement.parent.type == "program"
    if is_top or statement.type in FUNCTIONS:
        return len(lines_of(statement)) == 1 and len(text_of(statement)) <= _SHORT_LINE
    return len(lines_of(statement)) <= _SHORT_SET_UP


def _helpers(names: set[str], others: Sequence[Other], body: Body, make_step: MakeStep) -> Iterator[str]:
    """The code of those that another file defines anew."""
    for root, new_lines in others:
        statements = [each for each in parts_of(root) if declared(each) and not _only_imports(each)]
        new = (each for each in statements if any(line in new_lines for line in lines_of(each)))
        if wanted := names.intersection(name for each in new for name in declared(each)):
            yield from (step.code for step in _needed(statements, wanted, body, make_step, new_lines)[0])


def _only_imports(statement: Node) -> bool:
    return statement.type == "import_statement" or 0 < len(declared(statement)) == len(imports_in(statement))


def _is_riddle(name: str, module: str, place: Node) -> bool:
    """Whether an import gives this name to something that is called otherwise."""
    if re.search(rf"(\w\s+as|:)\s+{re.escape(name)}\b", text_of(place)):
        return True
    is_member = re.search(rf"\{{[^}}]*\b{re.escape(name)}\b|\.{re.escape(name)}$", text_of(place))
    return not (
        is_member or _OBVIOUS.fullmatch(module) or name.lower() in re.sub(r"\W|_", "", module.lower())
    )
