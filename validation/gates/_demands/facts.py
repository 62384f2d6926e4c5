"""Work out what a solver has to be told in order to meet one case."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from fixmine.languages._contract.assertions import Example
from fixmine.languages._outlines import outline
from fixmine.validation.gates._demands.cases import LITERAL, Case
from fixmine.validation.gates._demands.data import DataFile, named_in
from fixmine.validation.gates.change import QUOTED, ParsedFix, mentions

# Code is full of 0, 1 and 2, whatever it is about.
_NUMBER = re.compile(r"(?<![\w.])(?![012](?![\d_.]))\d[\d_]*(?:\.\d+)?(?![\w.])")
_PLACEHOLDER = re.compile(r"\$?\{[^{}]*\}|%\(?\w*\)?[sdrf]\b|\\[a-zA-Z]")
_WORD = re.compile(r"[^\W\d]{2,}")
_DECLARES = re.compile(r"@|__all__ |(?:export )?(?:async )?(?:def|function) ")
# How the base fails for want of a new name or module.
LACKS = re.compile(
    r"ImportError|ModuleNotFoundError|Cannot find module|has no attribute|does not provide"
    r"|is not (?:a function|a constructor|defined)|^does not compile$"
)
_FRAGMENTS = ("contains", "matches", "starts with", "ends with")


class Fact(NamedTuple):
    """One thing to know.

    An `aspect` is what is looked at after calling an entry point, and the sort of result. A `part` is a statement of
    the fix that has to run. The fix spells out each `text`, which is in a result, and each `input`. A `change` is
    the words that a result gains and loses, other than its input's. A `near miss` is a simpler fix that will not do.
    """

    kind: Literal["aspect", "part", "text", "input", "change", "near miss"]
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
    # The code that would show it, and the hidden files that this names.
    code: str
    files: tuple[DataFile, ...]
    # What the example calls, and the options that it passes or sets. Cases that share this differ only in data.
    usage: frozenset[str]
    # Whether the fix brings in its entry point.
    is_new: bool
    # Whether its example uses a private name that the fix makes up, which another right fix would not have.
    is_private: bool

    @property
    def size(self) -> int:
        return len(self.code) + sum(len(file.text) for file in self.files)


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
        example = case.example({case.assertion: [note]})
        code = example.code
        entry = self._entry(case, without_notes(code))
        ran = {(path, *self._statements[path, line]) for path, line in case.lines & self._statements.keys()}
        aspect = Fact("aspect", f"{entry} {_shape(case, entry)}")
        facts = {aspect, *(Fact("part", f"{path}:{line}") for path, line, _ in ran)}
        facts |= {*self._texts(case), *self._inputs(case, code), *_change(case, without_notes(code))}
        functions = frozenset((path, scope) for path, _, scope in ran)
        files, usage = tuple(named_in(code, self._fix)), self._usage(example)
        is_new = entry in self._new_names
        is_private = any(mentions(code, name) for name in self._new_names & self._private_names)
        return Need(case, entry, aspect, frozenset(facts), functions, code, files, usage, is_new, is_private)

    def bystanders(self, needs: Sequence[Need]) -> set[Case]:
        """The cases that fail at the base only because their file imports a new name, which they do not use.

        Such a case runs none of the fix, or only prepares for another assertion of its test.
        """
        using = [need for need in needs if any(mentions(need.code, name) for name in self._new_names)]
        tests = {need.case.test for need in using}
        unloaded = {
            need.case.test for need in needs if not need.case.is_reached and LACKS.search(need.case.now)
        }
        is_traced = self._only_functions_change and any(need.case.lines for need in needs)
        return {
            need.case
            for need in needs
            if need.case.test in unloaded and not need.case.is_reached and need not in using
            if need.case.test in tests or (is_traced and not need.case.lines)
        }

    @cached_property
    def _only_functions_change(self) -> bool:
        """Other code runs on import, so a trace cannot tell which case needs it."""
        loaded = (each for found in self._fix.statements.values() for each in found if not each.scope)
        is_inert = all(each.is_import or _DECLARES.match(each.code) for each in loaded)
        scopes = {scope for _, scope in self._statements.values()}
        classes = (d for _, _, new in self._fix.parsed for d in new.definitions.values() if d.kind == "class")
        is_parsed = len(self._fix.parsed) == len(self._fix.sources)
        return is_inert and is_parsed and scopes.isdisjoint(each.qualified for each in classes)

    def _usage(self, example: Example) -> frozenset[str]:
        code = without_notes(example.code)
        for helper in example.helpers:
            code = code.replace(helper, "")
        code = QUOTED.sub("", code)
        own = set(re.findall(r"\w+", " ".join([*example.borrowed, *example.helpers])))
        calls = {name for name in re.findall(r"([\w$]+)\(", code) if self._fix.defines(name) or name in own}
        options = re.findall(r"(?<=[(,{.])\s*([A-Za-z_$][\w$]*) ?[=:](?![=>])", code)
        return frozenset(calls.union(filter(self._source_words.__contains__, options)))

    @cached_property
    def _source_words(self) -> set[str]:
        return {word.name for _, _, new in self._fix.parsed for word in new.words}

    def _entry(self, case: Case, code: str) -> str:
        """The last of the project's own names that the example calls, or else that it reads."""
        subject, code = (QUOTED.sub("", text) for text in (case.subject, code))
        calls = [*re.findall(r"([\w$]+)\(", subject), *re.findall(r"([\w$]+)\(", code)[::-1]]
        words = re.findall(r"[A-Za-z_$][\w$]*", subject)[::-1]
        # What the fix changes is a likelier entry point than what the test uses to look at the result.
        changed = (name for name in calls if name in self._changed_names)
        # A test may call a class under another name.
        classes = re.findall(r"= ([A-Z][\w$]*);?$", code, re.M)
        return next(changed, "") or next(
            filter(self._fix.defines, [*calls, *words, *classes]), "".join((calls + words)[:1])
        )

    @cached_property
    def _private_names(self) -> set[str]:
        defined = (found for _, found in self._fix.new_definitions)
        return {found.name for found in defined if found.private and found.name.startswith("_")}

    @cached_property
    def _changed_names(self) -> set[str]:
        return {scope.rpartition(".")[2] for _, scope in self._statements.values()}

    @cached_property
    def _literals(self) -> set[str]:
        """The strings that the fix writes or takes away."""
        gone = {text.value for _, old, _ in self._fix.parsed for text in old.texts}
        gone -= {text.value for _, _, new in self._fix.parsed for text in new.texts}
        return gone.union(text.value for _, text in self._fix.new_texts)

    @cached_property
    def _marks(self) -> set[str]:
        """The single signs and control characters that the fix brings into a function."""
        had = {(text.scope, text.value) for _, old, _ in self._fix.parsed for text in old.texts}
        new = {
            _unescaped(text.value) for _, text in self._fix.new_texts if (text.scope, text.value) not in had
        }
        return {each for each in new if len(each) == 1 and not each.isalnum() and each != " "}

    @cached_property
    def _numbers(self) -> set[str]:
        """Those that the fix brings into a function."""
        found = set()
        for file, old, _ in self._fix.parsed:
            for each in self._fix.statements.get(file.path, ()):
                had = (other.code for other in old.statements if other.scope == each.scope)
                found |= _numbers_in(each.code) - _numbers_in("\n".join(had))
        return found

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
        yield from (Fact("text", number) for number in _numbers_in(case.expected) & self._numbers)
        for code in (case.expected, case.pattern, case.subject if case.assertion.kind == "runs" else ""):
            for literal in [found[2] for found in QUOTED.finditer(code)] or re.findall(r"^/(.*)/\w*$", code):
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
            yield from (Fact("input", repr(mark)) for mark in self._marks if mark in _unescaped(value))


def without_notes(code: str) -> str:
    """An example without the comments that give its outcome."""
    return re.sub(r"\n[ \t]*(?:#|//) .*", "", code)


def _change(case: Case, code: str) -> Iterator[Fact]:
    now, wanted = case.now, case.seen.value
    if wanted and LITERAL.match(now) and not case.assertion.relation and "…" not in now + wanted:
        had, has = (set(_WORD.findall(_unescaped(text).lower())) for text in (now, wanted))
        # A result may cut its input short, or join its words.
        given = "".join(_WORD.findall(_unescaped(code).lower()))
        if changed := sorted(
            f"{'+' if word in has else '-'}{word}" for word in had ^ has if word not in given
        ):
            yield Fact("change", " ".join(changed))


def _unescaped(literal: str) -> str:
    """Only the escapes that Python and JavaScript share."""
    found = re.compile(r"\\(?:[0bfnrtv]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4})")
    return found.sub(lambda escape: escape[0].encode().decode("unicode_escape"), literal)


def _numbers_in(code: str) -> set[str]:
    return {number.replace("_", "") for number in _NUMBER.findall(QUOTED.sub("", code))}


def _words(literal: str) -> list[str]:
    return _WORD.findall(_PLACEHOLDER.sub(" ", literal))


def _shape(case: Case, entry: str) -> str:
    """What a case looks at and expects, without its data."""
    assertion = case.assertion
    if assertion.kind in ("raises", "warns"):
        return f"{assertion.kind} {case.expected}"
    subject = re.sub(rf"(?<!\[){QUOTED.pattern}", "", case.subject)
    while subject != (flat := re.sub(rf"\((?![^()]*\b{re.escape(entry)}\b)[^()]*\)", "", subject)):
        subject = flat
    # The name of a variable is the test's choice.
    looks_at = re.findall(r"""(?<=\.)[\w$]+|(?<=\[["'])[^"']+|^len\b""", subject)
    value = case.seen.value or ""
    sort = re.sub(r"""(?s)^-?\d.*|^(["'\[{(]).{2,}|^(\w+)\(.*|^<.*""", r"\1\2", value).replace("'", '"')
    # A list of several items has an order.
    sort += "," * (value[:1] in ("[", "(") and "," in QUOTED.sub("", value).strip(",)"))
    relation = "contains" if assertion.relation in _FRAGMENTS else assertion.relation
    return " ".join([*(name for name in looks_at if name != entry), assertion.kind, relation, sort])
