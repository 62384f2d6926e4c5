"""What a fix changes that a statement could name, and whether the fail-to-pass tests exercise each."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from fixmine.grading._harness.job import Lines
from fixmine.languages._contract.outline import Outline, Statement
from fixmine.languages._file_versions import Revision
from fixmine.validation.gates.change import QUOTED, ParsedFix, mentions

# Python runs these as it loads a module, so they do not show that anything was called.
_HEAD = re.compile(r"(?:async )?(?:def|class) ")
_BRANCH = re.compile(r"(?:if|elif|case|while)\b")
_OPTION = re.compile(r"--[A-Za-z][\w-]+|[A-Za-z][\w-]{1,39}")


class Use(IntEnum):
    """How far the fail-to-pass tests go into something."""

    NONE = 0
    # They call the function, and never get to what the fix changes in it.
    ENTERED = 1
    EXERCISED = 2


@dataclass(frozen=True)
class Subject:
    """A function or a class by its dotted name, or an option: a parameter, a flag, a format or a mode."""

    name: str
    use: Use
    is_option: bool = False
    # The functions that make it up, as (path, scope).
    scopes: frozenset[tuple[str, str]] = frozenset()


def lines_to_trace(fix: ParsedFix) -> Lines:
    """All lines of the functions that the fix changes."""
    found = {each.path: each.traced for each in _changed_files(fix)}
    return {path: lines for path, lines in found.items() if lines}


def subjects_of(fix: ParsedFix, ran: Collection[tuple[str, int]], test_code: str) -> list[Subject]:
    """`ran` holds the lines that the fail-to-pass tests run, and `test_code` is their source."""
    files = _changed_files(fix)
    evidence = _Evidence(files, ran, test_code)
    return [
        *(subject for file in files for subject in _definitions(file, evidence)),
        *(subject for file in files for subject in _options(file, fix, evidence)),
    ]


def spells(code: str, name: str) -> bool:
    """Whether the code has a name, even in another case or as a flag for the option of that name."""
    pattern = "[-_]?".join(map(re.escape, re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+", name) or [name]))
    return bool(re.search(rf"(?i)(?<![^\W_]){pattern}(?![^\W_])", code))


@dataclass
class _File:
    revision: Revision
    old: Outline
    new: Outline
    written: Sequence[Statement]

    @property
    def path(self) -> str:
        return self.revision.path

    @cached_property
    def bodies(self) -> dict[str, list[Statement]]:
        """By scope, the statements that run only when a function is called."""
        found = defaultdict(list)
        for each in self.new.statements:
            holder = self.new.definitions.get(each.scope)
            is_called = each.scope and (holder is None or holder.kind != "class")
            if is_called and each.lines and not _HEAD.match(each.code):
                found[each.scope].append(each)
        return found

    @cached_property
    def changed(self) -> dict[str, list[Statement]]:
        """By function, what the fix writes in its body. Nothing, if it only removes code or edits the head."""
        before, after = _code_by_scope(self.old), _code_by_scope(self.new)
        written = set(self.written)
        return {
            scope: [each for each in body if each in written]
            for scope, body in self.bodies.items()
            if before[scope] != after[scope]
        }

    @property
    def traced(self) -> tuple[int, ...]:
        statements = [*self.written, *(each for scope in self.changed for each in self.bodies[scope])]
        return tuple(sorted({line for each in statements for line in each.lines}))

    def governed_by(self, head: Statement) -> Sequence[Statement]:
        """What must run for an option in this statement to have an effect: a branch's body, or else itself."""
        if not _BRANCH.match(head.code):
            return [head]
        statements = self.new.statements
        start = statements.index(head) + 1
        ends = (at for at in range(start, len(statements)) if statements[at].depth <= head.depth)
        # Python's `elif` and `else` are below their `if`.
        body = statements[start : next(ends, len(statements))]
        others = (at for at, each in enumerate(body) if re.match(r"el(?:if|se)\b", each.code))
        return body[: next((at for at in others if body[at].depth == head.depth + 1), len(body))]


def _changed_files(fix: ParsedFix) -> list[_File]:
    return [_File(file, old, new, fix.statements.get(file.path, ())) for file, old, new in fix.parsed]


def _code_by_scope(outline: Outline) -> dict[str, list[str]]:
    found = defaultdict(list)
    for each in outline.statements:
        found[each.scope].append(each.code)
    return found


@dataclass
class _Evidence:
    files: Sequence[_File]
    ran: Collection[tuple[str, int]]
    test_code: str

    def runs(self, file: _File, statements: Sequence[Statement]) -> bool:
        return any((file.path, line) in self.ran for each in statements for line in each.lines)

    @cached_property
    def code_run(self) -> str:
        bodies = ((file, each) for file in self.files for body in file.bodies.values() for each in body)
        return "\n".join(each.code for file, each in bodies if self.runs(file, [each]))


def _definitions(file: _File, evidence: _Evidence) -> Iterator[Subject]:
    """Each changed function counts for itself, and for the classes and functions around it."""
    for scope, written in file.changed.items():
        body = file.bodies[scope]
        use = Use.ENTERED if evidence.runs(file, body) else Use.NONE
        use = Use.EXERCISED if evidence.runs(file, written or body) else use
        yield Subject(scope, use, scopes=frozenset({(file.path, scope)}))
        while scope_above := scope.rpartition(".")[0]:
            # A class that the tests use may be named for what it inherits or holds.
            is_used = spells(evidence.test_code, scope_above.rpartition(".")[2])
            inner = frozenset(
                (file.path, each) for each in file.changed if each.startswith(f"{scope_above}.")
            )
            yield Subject(scope_above, max(use, Use.ENTERED) if is_used else use, scopes=inner)
            scope = scope_above
    for key, found in file.new.definitions.items():
        if found.kind == "class" and key not in file.old.definitions:
            is_used = spells(evidence.test_code, found.name) or spells(evidence.code_run, found.name)
            yield Subject(key, Use.EXERCISED if is_used else Use.NONE, scopes=frozenset({(file.path, key)}))


def _options(file: _File, fix: ParsedFix, evidence: _Evidence) -> Iterator[Subject]:
    """New parameters, and the words that the fix adds to a function as strings or reads as properties."""
    positional = set()
    parameters = set()
    for key, now in file.new.definitions.items():
        was = file.old.definitions.get(key)
        given = [name for name in now.parameters if name not in ("self", "cls")]
        added = {name for name in given if name.isidentifier()} - set(was.parameters if was else ())
        parameters |= added
        if added:
            positional |= set(given[: _most_arguments(evidence.test_code, now.called_as)])
    had = {(text.scope, text.value) for text in file.old.texts}
    texts = (text for revision, text in fix.new_texts if revision is file.revision and not text.is_name)
    literals = {
        flag
        for text in texts
        if text.role in ("plain", "key") and (text.scope, text.value) not in had
        for flag in (re.findall(r"--[\w-]+", text.value) if text.value.startswith("-") else [text.value])
        if _OPTION.fullmatch(flag)
    }
    words = (word for revision, word in fix.new_properties if revision is file.revision)
    known = {word.name for word in file.old.words} | {
        each.name for each in file.new.definitions.values() if each.kind == "function"
    }
    properties = {word.name for word in words} - known
    # A flag whose handling the fix rewrites.
    replaced = (text for text in file.old.texts if not file.revision.removed_lines.isdisjoint(text.lines))
    for flag in {text.value for text in replaced if re.fullmatch(r"--[A-Za-z][\w-]+", text.value)} - literals:
        yield Subject(
            flag, Use.EXERCISED if mentions(evidence.test_code, flag) else Use.ENTERED, is_option=True
        )
    for name in parameters | literals | properties:
        is_used = name in positional or spells(evidence.test_code, name)
        is_used = is_used or _is_reached(name, name in parameters, literals, file, evidence)
        yield Subject(name, Use.EXERCISED if is_used else Use.NONE, is_option=True)


def _is_reached(name: str, is_parameter: bool, literals: set[str], file: _File, evidence: _Evidence) -> bool:
    """Whether the tests get to use an option that they do not spell."""
    for statement in file.written:
        words = set(re.findall(r"[\w$-]+", statement.code))
        if name not in words or name.startswith("--"):
            continue
        is_branch = bool(_BRANCH.match(statement.code))
        # A parameter is passed along whatever its value.
        if is_parameter and not is_branch:
            continue
        # Where the tests pick one of several words, they pass the others by.
        if name in literals and any(spells(evidence.test_code, other) for other in literals & words):
            continue
        is_loaded = statement not in file.bodies.get(statement.scope, ())
        if is_loaded or evidence.runs(file, file.governed_by(statement)):
            return True
    return False


def _most_arguments(code: str, function: str) -> int:
    """The most arguments that a call of the function passes by position."""
    most = 0
    for call in re.finditer(rf"\b{re.escape(function)}\(", code):
        text = QUOTED.sub("x", code[call.end() : call.end() + 2000])
        depth, arguments = 0, [""]
        for character in text:
            depth += (character in "([{") - (character in ")]}")
            if depth < 0:
                break
            if depth == 0 and character == ",":
                arguments.append("")
            else:
                arguments[-1] += character
        most = max(most, sum(bool(re.match(r"\s*(?!\w+=[^=])\S", each)) for each in arguments))
    return most
