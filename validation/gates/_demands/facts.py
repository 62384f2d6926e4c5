"""Work out what a solver has to be told in order to meet one case."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from fixmine.languages._outlines import outline
from fixmine.validation.gates._demands.cases import Case
from fixmine.validation.gates.change import ParsedFix

_STRING = re.compile(r"""(["'`])((?:\\.|(?!\1).)*)\1""")
_PLACEHOLDER = re.compile(r"\$?\{[^{}]*\}|%\(?\w*\)?[sdrf]\b|\\[a-zA-Z]")
_FRAGMENTS = ("contains", "matches", "starts with", "ends with")


class Fact(NamedTuple):
    """One thing to know.

    An `aspect` is what is looked at after calling an entry point, and the sort of result. A `part` is a statement of
    the fix that has to run. A `text` is words of a result, and an `input` is a value, that the fix spells out.
    """

    kind: Literal["aspect", "part", "text", "input"]
    value: str


@dataclass(frozen=True, eq=False)
class Need:
    """A case that the base does not meet, with the public name that it calls and the facts behind it."""

    case: Case
    entry: str
    aspect: Fact
    facts: frozenset[Fact]
    # The changed functions that it runs, as (path, scope).
    functions: frozenset[tuple[str, str]]
    # The code that would show it.
    code: str


class FactFinder:
    def __init__(self, fix: ParsedFix) -> None:
        self._fix = fix
        self._statements = {
            (path, line): (statement.lines[0], statement.scope)
            for path, statements in fix.statements.items()
            for statement in statements
            for line in statement.lines
        }

    def need(self, case: Case) -> Need:
        note = f"{case.expected} {case.pattern}"
        code = case.file.example({case.assertion: [note]}, case.seen.variables).code
        entry = self._entry(case, code.replace(note, ""))
        ran = {(path, *self._statements[path, line]) for path, line in case.lines & self._statements.keys()}
        aspect = Fact("aspect", f"{entry} {_shape(case, entry)}")
        facts = {aspect, *(Fact("part", f"{path}:{line}") for path, line, _ in ran)}
        facts |= {*self._texts(case), *self._inputs(case, code)}
        return Need(case, entry, aspect, frozenset(facts), frozenset((p, scope) for p, _, scope in ran), code)

    def _entry(self, case: Case, code: str) -> str:
        """The last of the project's own names that the example calls, or else that it reads."""
        subject, code = (_STRING.sub("", text) for text in (case.subject, code))
        calls = [*re.findall(r"([\w$]+)\(", subject), *re.findall(r"([\w$]+)\(", code)[::-1]]
        words = re.findall(r"[A-Za-z_$][\w$]*", subject)[::-1]
        # What the fix changes is a likelier entry point than what the test uses to look at the result.
        changed = (name for name in calls if name in self._changed_names)
        return next(changed, "") or next(
            filter(self._fix.defines, [*calls, *words]), "".join((calls + words)[:1])
        )

    @cached_property
    def _changed_names(self) -> set[str]:
        return {scope.rpartition(".")[2] for _, scope in self._statements.values()}

    @cached_property
    def _literals(self) -> set[str]:
        return {text.value for _, text in self._fix.new_texts}

    @cached_property
    def _new_names(self) -> set[str]:
        """The options and other names that the fix brings into the project, and the tests use."""
        fix = self._fix
        names = {word.name for _, word in fix.new_properties} | {
            found.name for _, found in fix.new_definitions
        }
        names |= {
            name for _, _, new in fix.parsed for each in new.definitions.values() for name in each.parameters
        }
        return {name for name in names & fix.test_words if not fix.had(name)}

    @cached_property
    def _words(self) -> set[str]:
        return {word for literal in self._literals for word in _words(literal)}

    def _texts(self, case: Case) -> Iterator[Fact]:
        for code in (case.expected, case.pattern, case.subject if case.assertion.kind == "runs" else ""):
            for literal in [found[2] for found in _STRING.finditer(code)] or re.findall(r"^/(.*)/\w*$", code):
                if words := [word for word in _words(literal) if word in self._words]:
                    yield Fact("text", " ".join(words))
                elif code == case.pattern:
                    yield Fact("text", literal)

    def _inputs(self, case: Case, code: str) -> Iterator[Fact]:
        parsed = outline(case.file.path, code)
        folded = {literal.casefold() for literal in self._literals}
        for name in {word.name for word in parsed.words} & self._new_names if parsed else ():
            yield Fact("input", name)
        for value in {text.value for text in parsed.texts} if parsed else ():
            if value in self._literals and value.strip():
                yield Fact("input", value)
            elif value.strip().casefold() in folded and value.strip():
                yield Fact("input", "another spelling")


def _words(literal: str) -> list[str]:
    return re.findall(r"[^\W\d]{2,}", _PLACEHOLDER.sub(" ", literal))


def _shape(case: Case, entry: str) -> str:
    """What a case looks at and expects, without its data."""
    assertion = case.assertion
    if assertion.kind in ("raises", "warns"):
        return f"{assertion.kind} {case.expected}"
    subject = re.sub(r"""(?<!\[)(["'`])(?:\\.|(?!\1).)*\1""", "", case.subject)
    while subject != (flat := re.sub(rf"\((?![^()]*\b{re.escape(entry)}\b)[^()]*\)", "", subject)):
        subject = flat
    # The name of a variable is the test's choice.
    looks_at = re.findall(r"""(?<=\.)[\w$]+|(?<=\[["'])[^"']+|^len\b""", subject)
    value = case.seen.value or ""
    sort = re.sub(r"""(?s)^-?\d.*|^(["'\[{(]).{2,}|^(\w+)\(.*|^<.*""", r"\1\2", value).replace("'", '"')
    relation = "contains" if assertion.relation in _FRAGMENTS else assertion.relation
    return " ".join([*(name for name in looks_at if name != entry), assertion.kind, relation, sort])
