"""Put before an example's steps what they need from outside their test, or name it as borrowed."""

import functools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tree_sitter import Node

from fixmine.languages._contract.assertions import Example, Values, needed_steps
from fixmine.languages._contract.outline import ancestors, field, lines_of, text_of
from fixmine.languages._java.outline import tests
from fixmine.languages._java.outline.nodes import (
    CLASSES,
    FIELDS,
    annotations_of,
    members_of,
    name_of,
    parameters_of,
    parts_of,
)
from fixmine.languages._java.outline.test_code import cases
from fixmine.languages._java.outline.test_code.body import Body, Step
from fixmine.languages._java.outline.test_code.names import free_names, labels_of
from fixmine.languages._java.outline.test_code.printing import printed
from fixmine.languages._java.outline.test_code.sites import SiteFinder

# The top of a file of tests, and its new lines.
File = tuple[Node, Collection[int]]
# How much of the set-up that an agent can look up is shown all the same.
_SHORT_LINES, _SHORT_CHARACTERS = 5, 300
_LONGEST_CLASS = 25
_LIBRARIES = re.compile(
    r"static (junit|org\.(junit|assertj|hamcrest|mockito|springframework)|com\.google\.common\.truth)\."
)
_HOUSEKEEPING = re.compile(r"MockitoAnnotations\.|super\.")


class _Helper(NamedTuple):
    labels: set[str]
    node: Node
    is_new: bool


def hooks_of(test: Node) -> list[Node]:
    """What runs before it, in order."""
    members = [member for each in tests.classes_around(test) for member in members_of(each)]
    once = [
        m
        for m in members
        if m.type == "static_initializer" or annotations_of(m).keys() & {"BeforeAll", "BeforeClass"}
    ]
    each_time = [
        m for m in members if name_of(m) == "setUp" or annotations_of(m).keys() & {"BeforeEach", "Before"}
    ]
    made = [
        m for m in members if m.type in ("block", "constructor_declaration") and not cases.parameters(test)
    ]
    return list(dict.fromkeys([*once, *made, *each_time]))


def reached(test: Node) -> list[Node]:
    """The test, its set-up, and the members of its file that they use."""
    found = list(dict.fromkeys([test, *hooks_of(test), *tests.providers_of(test)]))
    members = [member for each in tests.classes_around(test) for member in members_of(each)]
    for node in found:
        names = free_names(text_of(node))
        found += [each for each in members if each not in found and not names.isdisjoint(labels_of(each))]
    return found


def example(
    test: Node, body: Body, values: Values, finder: SiteFinder, home: File, others: Sequence[File]
) -> Example:
    own, wanted = needed_steps([*body.inputs(test), *body.steps(field(test, "body") or test)], ())
    in_fields = cases.parameters(test).keys() - parameters_of(test).keys()
    set_up = _set_up(test, tuple(each for each in values.items() if each[0] in in_fields), finder)
    pool = list(_helpers(test, home, others))
    old = {step for step, node in set_up.items() if not _is_new(node, home)}
    needed, _, _ = _needed(set_up, pool, wanted, ())
    shown_old = [step for step in needed if step in old]
    code = "\n".join(step.code for step in shown_old)
    is_short = code.count("\n") < _SHORT_LINES and len(code) <= _SHORT_CHARACTERS and "@" not in code
    before, helpers, missing = _needed(set_up, pool, wanted, () if is_short else old)

    lent = {name for step in old for name in (*step.defines, *step.changes)} if not is_short else set()
    lent |= {
        label
        for each in pool
        if not each.is_new and each.node.parent and _is_in(each.node, home)
        for label in each.labels
    }
    named = missing.union(*(step.uses for step in (*before, *own))) if not is_short else missing
    borrowed = (named & lent) | set(
        _inherited(test, missing - {n for each in helpers for n in each.labels}, home)
    )
    hooks = (
        hook
        for step in shown_old
        if not (is_short or step.defines or step.changes)
        for hook in ancestors(set_up[step])
    )
    borrowed |= {name_of(hook) for hook in hooks if hook.type == "method_declaration"}

    known = lent.union(parameters_of(test), *(each.labels for each in pool))
    head = [*_imports(missing - known, home), *(printed(each.node) for each in helpers)]
    code = "\n".join([*head, *_with_types([*before, *_inlined(own)])])
    return Example(code, tuple(sorted(name.rstrip("(") for name in borrowed)), tuple(head))


@functools.lru_cache(maxsize=32)
def _set_up(test: Node, values: tuple[tuple[str, str], ...], finder: SiteFinder) -> dict[Step, Node]:
    """Each step of its fields and hooks, with where it is written."""
    return dict(_steps(test, dict(values), finder))


def _steps(test: Node, values: Values, finder: SiteFinder) -> Iterator[tuple[Step, Node]]:
    members = [member for each in tests.classes_around(test) for member in members_of(each)]
    fields = [
        each for each in members if each.type in FIELDS and labels_of(each).isdisjoint(cases.parameters(test))
    ]
    # A framework wires these to each other, so what is done to one may show in any.
    wired = frozenset(name for each in fields if _is_wired(each) for name in labels_of(each))
    for each in fields:
        for step in Body((), {}, values).steps(each):
            yield replace(step, uses=step.uses | wired if _is_wired(each) else step.uses), each
    names = {name for each in fields for name in labels_of(each)}
    for hook in hooks_of(test):
        block = field(hook, "body") or (hook if hook.type == "block" else parts_of(hook)[0])
        checks = [site for site in finder.sites(hook) if site.form.kind == "value"]
        for statement in (each for each in parts_of(block) if not _HOUSEKEEPING.match(text_of(each))):
            for step in Body(checks, {}, values).steps(statement):
                changes = step.changes | wired if step.changes & wired else step.changes
                yield (
                    replace(step, has_effect=step.has_effect and names.isdisjoint(changes), changes=changes),
                    statement,
                )


def _is_wired(member: Node) -> bool:
    return any(re.search(r"Mock|Spy|Bean|Autowired|Inject", name) for name in annotations_of(member))


def _needed(
    set_up: Iterable[Step], pool: Sequence[_Helper], wanted: set[str], left_out: Collection[Step]
) -> tuple[list[Step], list[_Helper], set[str]]:
    """The steps and the new helpers that code with these names needs, and the names that no step defines."""
    steps = [step for step in set_up if step not in left_out]
    helpers: list[_Helper] = []
    while True:
        kept, missing = needed_steps(steps, wanted)
        # A field may use one that is wired in, and declared after it.
        late = {name for step in steps if step not in kept for name in step.defines} & missing - wanted
        more = [each for each in pool if each.is_new and each not in helpers and each.labels & missing]
        if not (more or late):
            return (
                kept,
                [each for each in pool if each in helpers],
                missing - {n for s in kept for n in s.defines},
            )
        helpers += more
        wanted = wanted.union(late, *(free_names(printed(each.node)) for each in more))


def _helpers(test: Node, home: File, others: Sequence[File]) -> Iterator[_Helper]:
    """The methods and classes of its file, and what is new in the files of tests that this one names."""
    owners = tests.classes_around(test)
    for member in (member for each in (home[0], *owners) for member in members_of(each) or parts_of(each)):
        if (member.type in CLASSES or member.type == "method_declaration") and member not in (*owners, test):
            yield _Helper(labels_of(member), member, _is_new(member, home))
    words = set(re.findall(r"[\w$]+", text_of(home[0])))
    for file in others:
        for owner in (each for each in parts_of(file[0]) if each.type in CLASSES and name_of(each) in words):
            name, members = name_of(owner), members_of(owner)
            is_whole = lines_of(owner)[0] in file[1] and not tests.tests_in(owner)
            is_made = (
                re.search(rf"\bnew {re.escape(name)}\b", text_of(home[0]))
                or owner.type != "class_declaration"
            )
            if is_whole and (is_made or len(lines_of(owner)) <= _LONGEST_CLASS):
                yield _Helper({name}.union(*map(labels_of, members)), owner, True)
                continue
            for member in members:
                labels = {each for own in labels_of(member) for each in (own, f"{name}.{own.rstrip('(')}")}
                yield _Helper(labels, member, _is_new(member, file))


def _inherited(test: Node, missing: Collection[str], home: File) -> Iterator[str]:
    """The variables and methods that must come from a superclass in another file."""
    if any(tests.superclass_of(each) not in ("", "TestCase") for each in tests.classes_around(test)):
        imports = " ".join(text_of(each) for each in parts_of(home[0]) if each.type == "import_declaration")
        own = set(re.findall(r"[\w$]+", f"{imports} {text_of(field(test, 'parameters'))} java org com"))
        for name in (each for each in missing if each[0].islower() and each.rstrip("(") not in own):
            if not name.endswith("(") or not re.search(r"static [\w.]+\*", imports):
                yield name


def _imports(names: Collection[str], home: File) -> Iterator[str]:
    """The static imports that these bare names may be from. Those of a library for tests are well known."""
    written = [text_of(each) for each in parts_of(home[0]) if text_of(each).startswith("import static ")]
    members = {text: text.rstrip(";").rpartition(".")[2] for text in written}
    bare = {name.rstrip("(") for name in names if "." not in name and not name.startswith("assert")}
    is_any_unknown = any(name[0].islower() or name.isupper() for name in bare.difference(members.values()))
    for text, member in members.items():
        if (member in bare or (member == "*" and is_any_unknown)) and not _LIBRARIES.search(text):
            yield text


def _inlined(steps: Sequence[Step]) -> list[Step]:
    """`int n = cart.total();` and then `n;` become `cart.total();`."""
    found = list(steps)
    for at in reversed(range(1, len(steps))):
        subject, _, notes = found[at].code.partition(";\n//")
        declared = re.fullmatch(
            rf"(?s)[\w$.<>, ?\[\]]+ {re.escape(subject)} =\s*([^{{].*)", found[at - 1].code
        )
        is_used = subject in re.findall(r"[\w$]+", notes) or any(
            subject in each.uses for each in found[at + 1 :]
        )
        if notes and declared and subject.isidentifier() and not is_used and "\n//" not in declared[1]:
            found[at - 1 : at + 1] = [
                replace(found[at - 1], code=f"{declared[1]}\n//{notes}", defines=frozenset())
            ]
    return found


def _with_types(steps: Sequence[Step]) -> Iterator[str]:
    """The first assignment to a variable becomes its declaration."""
    declared: set[str] = set()
    for step in steps:
        is_first = step.type and declared.isdisjoint(step.defines) and step.defines.isdisjoint(step.uses)
        yield f"{step.type} {step.code.removeprefix('this.')}" if is_first else step.code
        declared |= step.defines


def _is_new(node: Node, file: File) -> bool:
    return any(line in file[1] for line in lines_of(node))


def _is_in(node: Node, file: File) -> bool:
    return file[0] in ancestors(node)
