"""Find the ways to do less than a fix does, in any language whose syntax tree is described by a `Grammar`."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from tree_sitter import Node

from fixmine.languages._contract.outline import (
    Shortcut,
    Splice,
    ancestors,
    field,
    lines_of,
    replacing,
    text_of,
    walk,
)

# A longer collection is a table, of which nobody expects a test for every row.
_MOST_ITEMS = 12
_ITEM = re.compile(r"""(["'])(?P<text>[^\s"']+)\1|([\w$]+\.)*(?P<name>[A-Z][\w$]*)""")
_NOTHING = re.compile(r"None|null|undefined|self|this|NotImplemented")
_DOES_NOTHING = re.compile(
    r"pass|\.\.\.|return( None| null| undefined)?;?|(raise|throw) .*(?i:not ?implemented).*"
)
_NO_EFFECT = re.compile(r"[\w$, ]+(:[^=]+)?[-+*|]?= |[\w$.]*(?i:warn|deprecat|log)")
_BOOLEAN = re.compile(r"[Tt]rue|[Ff]alse")


@dataclass(frozen=True)
class Grammar:
    """The types of a language's nodes, and how it writes the little that a shortcut needs."""

    functions: Collection[str]
    branches: Collection[str]
    collections: Collection[str]
    # What a loop goes through, or None for any other node.
    looped: Callable[[Node], Node | None]
    # Whether an expression can only be true or false.
    is_test: Callable[[Node], bool]
    is_inert: Callable[[Node], bool]
    scope_of: Callable[[Node], str]
    nothing: str
    true: str
    false: str
    empty_body: str
    # Templates: of two conditions, and of a collection.
    either: str
    first_of: str
    # Where code has to compile: the form of a text that suits the node which it replaces, or None if none does.
    typed: Callable[[Node, str], str | None] = lambda node, text: text


def shortcuts(root: Node, grammar: Grammar, lines: set[int], known: Collection[str]) -> list[Shortcut]:
    """See `Outline.shortcuts`."""
    reader = _Reader(grammar)
    found: list[Shortcut] = []
    for node in walk(root, lambda node: lines.isdisjoint(lines_of(node)) or grammar.is_inert(node)):
        if node.type in grammar.collections:
            found += reader.of_collection(node, lines, known)
        elif node.is_named and lines_of(node)[0] in lines:
            if node.type in grammar.functions:
                found += reader.of_function(node)
            elif node.type in grammar.branches:
                found += reader.of_branch(node)
            elif items := grammar.looped(node):
                cut = reader.put([items], grammar.first_of.format(text_of(items)))
                says = f"the loop over `{short(items)}` stops after one item"
                found.append(Shortcut("loop", grammar.scope_of(node), cut, says))
    return [each for each in found if each.splices]


@dataclass(frozen=True)
class _Reader:
    grammar: Grammar

    def put(self, nodes: Collection[Node], text: str) -> tuple[Splice, ...]:
        """The text in place of each node. Nothing, if it would not compile for one of them."""
        splices = tuple(replacing(node, self.grammar.typed(node, text) or "") for node in nodes)
        return splices if all(each.text for each in splices) else ()

    def of_function(self, function: Node) -> Iterator[Shortcut]:
        grammar, body = self.grammar, field(function, "body")
        # A callback has no name of its own, and is only a part of the function around it.
        if body is None or (scope := grammar.scope_of(body)) == self._scope_around(function):
            return
        name = scope.rpartition(".")[2]
        inside = list(walk(body, lambda node: node.type in grammar.functions or grammar.is_inert(node)))
        returned = [part for node in inside if node.type == "return_statement" for part in self._parts(node)]
        results = returned if body.type.endswith("block") else [body]
        results = [each for each in results if not _NOTHING.fullmatch(text_of(each))]
        is_predicate = any(grammar.is_test(each) or _BOOLEAN.fullmatch(text_of(each)) for each in results)
        is_predicate = is_predicate or text_of(field(function, "return_type")).lstrip(": ") in (
            "bool",
            "boolean",
        )
        # Nobody may care what a function returns if it is called for its effects.
        acts = any(
            node.type == "expression_statement" and not _NO_EFFECT.match(text_of(node)) for node in inside
        )
        is_stub = all(_DOES_NOTHING.fullmatch(text_of(each)) for each in self._parts(body))
        if (acts or not results) and not is_stub and body.type.endswith("block"):
            emptied = self.put([body], grammar.empty_body)
            yield Shortcut("function", scope, emptied, f"`{name}` does nothing", (name,))
        elif results:
            for value in (grammar.true, grammar.false) if is_predicate else (grammar.nothing,):
                if splices := self.put(results, value):
                    says = f"`{name}` always returns {splices[0].text.split()[0]}"
                    yield Shortcut("function", scope, splices, says, (name,))
        for result in results if len(results) > 1 and not is_predicate else ():
            if splices := self.put([result], grammar.nothing):
                says = f"`{name}` returns {splices[0].text.split()[0]} in place of `{short(result)}`"
                yield Shortcut("result", scope, splices, says, self._cases(result, function))

    def of_branch(self, branch: Node) -> Iterator[Shortcut]:
        grammar = self.grammar
        condition, body = self._sides(branch)
        if condition is None or body is None:
            return
        # It protects what follows, as in `if key not in cache: cache[key] = ...`, and may never be false.
        if self._subjects(condition) & self._subjects(body, within=True):
            return
        scope, says = grammar.scope_of(branch), f"`{short(condition)}` is taken to be true"
        names = tuple(re.findall(r"[\w$]+", text_of(condition)))
        yield Shortcut("condition", scope, self.put([condition], grammar.true), says, names)
        # Forcing the outer of two conditions also loses its `else`, which old tests notice. This loses only it.
        first = next(iter(self._parts(body)), body)
        inner = self._sides(first)[0] if first.type in grammar.branches else None
        if inner and field(branch, "alternative") and field(first, "alternative"):
            either = self.put([condition], grammar.either.format(text_of(condition), text_of(inner)))
            yield Shortcut("condition", scope, either, f"{says} whenever `{short(inner)}` is", names)

    def of_collection(self, node: Node, lines: set[int], known: Collection[str]) -> Iterator[Shortcut]:
        labels = {item: _label(item) for item in self._parts(node)}
        new = [item for item, label in labels.items() if label not in known and lines_of(item)[0] in lines]
        # Anything but strings and constants is more likely a record than a list of like things.
        if not all(labels.values()) or not 2 <= len(new) <= _MOST_ITEMS:
            return
        whole = text_of(node)
        for kept in new:
            rest = ", ".join(text_of(item) for item in labels if item == kept or item not in new)
            dropped = [labels[item] for item in new if item != kept]
            says = f"a collection has `{labels[kept]}` but not {', '.join(f'`{each}`' for each in dropped)}"
            cut = self.put([node], f"{whole[0]}{rest},{whole[-1]}")
            yield Shortcut("collection", self.grammar.scope_of(node), cut, says, (labels[kept], *dropped))

    def _parts(self, node: Node) -> list[Node]:
        return [child for child in node.named_children if not self.grammar.is_inert(child)]

    def _scope_around(self, function: Node) -> str:
        outer = next((above for above in ancestors(function) if above.type in self.grammar.functions), None)
        return self.grammar.scope_of(field(outer, "body") or outer) if outer else ""

    def _sides(self, branch: Node) -> tuple[Node | None, Node | None]:
        """Its condition, and what it does if that holds."""
        if (condition := field(branch, "condition")) is None:
            body, condition = self._parts(branch)[:2]
            return condition, body
        if condition.type == "parenthesized_expression":
            condition = next(iter(self._parts(condition)), None)
        return condition, field(branch, "consequence")

    def _cases(self, result: Node, function: Node) -> tuple[str, ...]:
        """The strings in the nearest condition that leads to a result."""
        for above in ancestors(result):
            if above == function:
                break
            if test := field(above, "condition") or field(above, "value"):
                return tuple(
                    _label(node)
                    for node in walk(test, self.grammar.is_inert)
                    if node.type in ("string", "string_literal")
                )
        return ()

    def _subjects(self, code: Node, within: bool = False) -> set[str]:
        """The variables and attributes that it names; `within`, also those that these are attributes of."""

        def is_subject(node: Node) -> bool:
            is_path = node.type in ("identifier", "attribute", "member_expression", "selector_expression")
            is_member = node in (field(node.parent, "attribute"), field(node.parent, "name"))
            return is_path and not is_member and field(node.parent, "function") != node

        def skip(node: Node) -> bool:
            is_inner = not within and node != code and node.parent is not None and is_subject(node.parent)
            return is_inner or self.grammar.is_inert(node)

        found = {text_of(node).replace("?.", ".") for node in walk(code, skip) if is_subject(node)}
        return {each.removesuffix(".length") for each in found} - {"self", "cls"}


def _label(item: Node) -> str:
    """What a statement would call an item of a collection. Empty unless it is a string or a constant."""
    found = _ITEM.fullmatch(text_of(field(item, "key") or item))
    return found["text"] or found["name"] if found else ""


def short(node: Node) -> str:
    text = " ".join(text_of(node).split())
    return text if len(text) <= 60 else f"{text[:57]}..."
