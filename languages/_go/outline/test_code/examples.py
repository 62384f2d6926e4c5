"""Write an example from a Go test's steps: those that it needs, with one row's values, and its new helpers."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from tree_sitter import Node

from fixmine.languages._contract.assertions import Example, Values, needed_steps
from fixmine.languages._contract.outline import lines_of
from fixmine.languages._go.outline.names import Names
from fixmine.languages._go.outline.test_code.printing import OPAQUE, commented, indented, plain, words_in
from fixmine.languages._go.outline.test_code.steps import Step, stand_in

# A value that is the same wherever it is written.
_CONSTANT = re.compile(rf"{OPAQUE}|-?[\w.]+")
# What may stand around an expression that needs no brackets, and that is not assigned to.
_BEFORE, _AFTER = re.compile(r"(^|[(\[{,:=\n]|range|return)\s*$"), re.compile(r"$|[)\]},\n]|\.\.\.| \{")
# A file's names, and the lines of it that an agent cannot see.
Source = tuple[Names, Collection[int]]


def example(
    steps: Sequence[Step], values: Values, expected: Collection[str], sources: Sequence[Source]
) -> Example:
    """`expected` has the names that the notes use."""
    inputs = [
        Step(value, frozenset({stand_in(at)}), words_in(value)) for at, value in enumerate(values.values())
    ]
    if _reads_package(steps, [*inputs, *steps]):
        steps = [replace(step, has_effect=step.has_effect or "(" in step.code) for step in steps]
    # A row's values may use the test's variables, so they come just before their first use.
    first = next(
        (at for at, step in enumerate(steps) if any(each.defines <= step.uses for each in inputs)), 0
    )
    kept, _ = needed_steps([*steps[:first], *inputs, *steps[first:]], expected)
    body = [step for step in kept if step not in inputs]
    at = next((at for at, step in enumerate(kept) if step in inputs), 0)
    read_later = frozenset(expected).union(*(step.uses for step in kept if step in inputs))
    lines = list(_lines(body, read_later))
    above, code = "\n".join(lines[:at]), "\n".join(lines[at:])
    for number, (name, value) in reversed(list(enumerate(values.items()))):
        code = _with_value(code, stand_in(number), name, value, words_in(above))
    code = indented(f"{above}\n{code}")
    declared = {name for step in body for name in step.defines}
    helpers, borrowed = _helpers((words_in(code) | frozenset(expected)) - declared, sources)
    stateless = tuple(each for each in helpers if not each.startswith("var "))
    return Example("\n".join([*helpers, code]), tuple(borrowed), stateless)


def filled(code: str, values: Values) -> str:
    """With values in place of inputs, where those are not the keys of a struct."""
    if code in values or not values:
        return values.get(code, code)
    names = "|".join(map(re.escape, sorted(values, key=len, reverse=True)))
    found = re.compile(rf"{OPAQUE}|(?<![\w.])({names})(?!\w|:[^=])")
    return found.sub(lambda each: values[each[1]] if each[1] else each[0], code)


def _reads_package(steps: Sequence[Step], known: Sequence[Step]) -> bool:
    """Whether the last subject comes from a package's state, as `os.Args` does, which any call may have changed."""
    subject = next((step for step in reversed(steps) if step.notes), None)
    if subject is None:
        return False
    before = [step for step in known if step is not subject and not step.notes]
    sources, _ = needed_steps([replace(step, has_effect=False) for step in before], subject.uses)
    code = re.sub(rf"{OPAQUE}|\b(len|string)\(", "", " ".join(step.code for step in (*sources, subject)))
    is_own = any(step.changes or step.code.startswith("var ") for step in sources)
    return not is_own and not re.search(r"\((?!\))|\)\.", code) and not (sources and "(" in code)


def _lines(steps: Sequence[Step], read_later: frozenset[str]) -> Iterator[str]:
    """One piece of code for each step. A result that is only looked at gives way to the call that makes it."""
    declared: set[str] = set()
    is_folded = False
    for at, step in enumerate(steps):
        if is_folded:
            is_folded = False
            yield commented(step.notes)
            continue
        later = list(steps[at + 1 :])
        if later and later[0].notes and later[0].code in step.targets:
            is_folded = later[0].is_error or len(step.targets) == 1
        subject = later.pop(0).code if is_folded else ""
        used = {name for name in step.targets if name in read_later or _is_read(name, later)}
        targets = (
            tuple(name if name in used or name == subject else "_" for name in step.targets) if used else ()
        )
        # Its declaration may have gone with an earlier value.
        sign = ":=" if not declared.issuperset(used) else step.sign
        declared |= set(targets) if step.targets else step.defines
        yield str(replace(step, targets=targets, sign=sign))


def _is_read(name: str, later: Sequence[Step]) -> bool:
    nearest = next((step for step in later if name in step.uses or name in step.targets), None)
    return nearest is not None and name in nearest.uses


def _with_value(code: str, placeholder: str, name: str, value: str, taken: Collection[str]) -> str:
    """The value in each place, or in a variable if it is an object that is used twice or is changed."""
    uses = list(re.finditer(rf"\b{placeholder}\b", code))
    is_changed = re.search(rf"&{placeholder}\b|\b{placeholder} \S?= ", code)
    is_alone = all(_BEFORE.search(code[: use.start()][-8:]) and _AFTER.match(code, use.end()) for use in uses)
    if not uses or (not is_changed and (_CONSTANT.fullmatch(value) or (len(uses) == 1 and is_alone))):
        return re.sub(rf"\b{placeholder}\b", lambda _: value, code)
    variable = re.split(r"\W+", name.rstrip("]"))[-1]
    while variable in taken or variable in words_in(code):
        variable += "_"
    return f"{variable} := {value}\n" + re.sub(rf"\b{placeholder}\b", variable, code)


def _helpers(used: Iterable[str], sources: Sequence[Source]) -> tuple[list[str], list[str]]:
    """The code of the declarations that are new, and the names of those that the test's own file had."""
    shown: dict[Node, str] = {}
    borrowed: dict[str, None] = {}
    waiting, seen = sorted(used, reverse=True), set(used)
    while waiting:
        name = waiting.pop()
        for source in sources:
            found = declarations(name, source[0])
            new = [node for node in found if any(line in source[1] for line in lines_of(node))]
            if found and found[0] not in new and source is sources[0]:
                borrowed[name] = None
            for node in new:
                keyword = node.type.partition("_")[0]
                shown[node] = plain(node) if node.type.endswith("declaration") else f"{keyword} {plain(node)}"
                waiting += sorted(words_in(shown[node]) - seen)
                seen |= words_in(shown[node])
            if found:
                break
    return [shown[node] for node in sorted(shown, key=lambda node: node.start_byte)], list(borrowed)


def declarations(name: str, names: Names) -> list[Node]:
    """That of a top-level name, and for a type those of its methods, other than a suite's tests."""
    own = names.declared.get(name)
    if own is not None and own.type != "type_spec":
        return [own]
    is_method = re.compile(rf"{re.escape(name)}\.(?!Test|Setup|TearDown)").match
    return [own, *(node for each, node in names.declared.items() if is_method(each))] if own else []
