"""Lazy patches, which leave a part of the fix undone, and the evidence that the task asks for that part."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import PurePosixPath

from fixmine.languages._contract.outline import (
    CONSTRUCTORS,
    Definition,
    Outline,
    Shortcut,
    is_within,
    spliced,
    statements_at,
)
from fixmine.languages._file_versions import Revision
from fixmine.languages._outlines import outline
from fixmine.records import Task
from fixmine.validation.gates._mutation.coverage import IMPORTS, Coverage
from fixmine.validation.gates._mutation.effects import is_empty
from fixmine.validation.gates._mutation.mutants import WrongPatch, interleave, is_wrong, written_lines
from fixmine.validation.gates._mutation.scope import OutOfScope, is_asked
from fixmine.validation.gates._mutation.sites import Site, site_of, sites, tokens, without
from fixmine.validation.gates.change import ParsedFix, mentions

# The most lazy patches that are tried before the other wrong patches.
MOST_TRIED_FIRST = 8
_IS_SET = ("not", "is", "None", "True", "False", "typeof", "undefined", "null", "true", "false")
_PLURAL = re.compile(r"(?i)\b(multiple|several|more than one|all|each|every)\b")
# A condition on one of these is often true wherever the tests run, or only saves time.
_INCIDENTAL = re.compile(
    r"(?i)platform|version|win32|windows|^(sys|os|process|window)$|cache|memo|fast|debug"
)


class LazyPatches:
    """`first` has those that may be plainly wrong, and `doubtful` the rest, which are like any wrong patch."""

    def __init__(
        self, change: ParsedFix, task: Task, coverage: Coverage, out_of_scope: OutOfScope = ()
    ) -> None:
        self._change, self._coverage, self._out_of_scope = change, coverage, out_of_scope
        self._statement = task.problem_statement
        self._title = task.problem_statement.partition("\n")[0]
        self._fail_to_pass = set(task.FAIL_TO_PASS)
        self._sites = sites(change, out_of_scope)

        made = [*self._functions_left(), *self._shortcuts()]
        self._asked = [patch for patch, is_asked_for in made if is_asked_for]
        self._repeated = dict(itertools.islice(self._sites_left(), MOST_TRIED_FIRST))
        asked = itertools.islice(
            (patch for patch in self._asked if is_wrong(change, patch)), MOST_TRIED_FIRST
        )
        self.first = [*dict.fromkeys(interleave([asked, self._repeated]))][:MOST_TRIED_FIRST]
        self.doubtful = [patch for patch, _ in made if patch not in self.first]

    def plainly_wrong(
        self, rejected: Mapping[WrongPatch, bool], breaks_old_tests: Callable[[WrongPatch], bool]
    ) -> dict[WrongPatch, str]:
        """The survivors that leave out something which the task asks for, each with what that is."""
        found = {patch: patch.says for patch in self._asked if rejected.get(patch) is False}
        for patch, site in self._repeated.items():
            if rejected.get(patch) is not False or patch in found:
                continue
            same = [other for other, model in self._repeated.items() if self._follows(site, model)]
            needed = [other for other in same if rejected.get(other)]
            unchecked = 1 + sum(rejected.get(other) is False for other in same)
            # One place among many that are checked is not a main part. And if old tests fail without the
            # change, then it only keeps up with a new name or signature.
            if 0 < len(needed) <= 2 * unchecked and not breaks_old_tests(model := needed[0]):
                found[patch] = (
                    f"{patch.says}, though they need the same change at {_at(self._repeated[model])}"
                )
        return found

    def _sites_left(self) -> Iterator[tuple[WrongPatch, Site]]:
        """Places that get the same change. If the tests need it in one, it is no refactoring in another."""
        pairs = ((one, other) for one in self._sites for other in self._sites if self._follows(one, other))
        for site in dict.fromkeys(itertools.chain.from_iterable(pairs)):
            says = f"`{site.name}` is left as it was at {_at(site)}"
            patch = WrongPatch(site.file, without(site), site.lines, is_mutant=False, says=says)
            parsed = outline(site.file.path, patch.text)
            if parsed and parsed.parses and not is_empty(self._change, site.file, patch.text):
                yield patch, site

    def _follows(self, site: Site, model: Site) -> bool:
        """Whether a task that needs the change at `model` also asks for it at `site`."""
        # Without its part of a constructor, any fix crashes.
        if model.name in CONSTRUCTORS or not site.repeats(model, self._introduced):
            return False
        running = self._coverage.running(site.file.path, site.lines)
        own, others = _place(site) - _place(model), _place(model) - _place(site)
        if any(mentions(self._title, name) or self._names(name) for name in own):
            return running != {IMPORTS}
        # Code that no test runs may be for another platform, or only follow a private signature.
        return bool((running or set()) - {IMPORTS}) and not any(
            mentions(self._title, name) for name in others
        )

    def _functions_left(self) -> Iterator[tuple[WrongPatch, bool]]:
        """Each changed function as it was. That is plainly wrong if the title lists it among several."""
        grouped: dict[tuple[Revision, str], list[Site]] = defaultdict(list)
        for site in self._sites:
            grouped[site.file, site.scope].append(site)
        whole = [site_of(file, (e for site in own for e in site.edits)) for (file, _), own in grouped.items()]
        changed = [site for site in whole if not site.is_refactoring(self._moved)]
        listed = {
            site.name for site in changed if mentions(self._title, site.name) and not site.name[0].isupper()
        }
        for site in changed:
            says = f"`{site.name}` is left as it was"
            is_alone = sum(other.name == site.name for other in changed) == 1
            patch = WrongPatch(site.file, without(site), site.lines, is_mutant=False, says=says)
            yield patch, site.name in listed and len(listed) > 1 and is_alone

    def _shortcuts(self) -> Iterator[tuple[WrongPatch, bool]]:
        found = []
        for file, old, new in self._change.parsed:
            known = {word.name for word in old.words if word.line in file.removed_lines}
            known |= {text.value for text in old.texts if not file.removed_lines.isdisjoint(text.lines)}
            written = written_lines(self._change, file, new, self._out_of_scope)
            for each in new.shortcuts(file.added_lines, known):
                if not written.isdisjoint(_lines(file, each)) and self._is_new(file, old, new, each):
                    found.append((file, new, each))
        loops = sum(each.kind == "loop" for _, _, each in found)
        for file, new, each in found:
            where = f", in `{each.scope}`" if each.scope and each.kind not in ("function", "result") else ""
            patch = WrongPatch(
                file, spliced(file.after, each.splices), _lines(file, each), True, each.says + where
            )
            yield patch, self._is_asked_for(patch, new, each) and (each.kind != "loop" or loops == 1)

    def _is_new(self, file: Revision, old: Outline, new: Outline, shortcut: Shortcut) -> bool:
        """Whether it cuts down what the fix brings, and not what the fix only moves."""
        if not is_asked(file.path, shortcut.scope, self._out_of_scope):
            return False
        if shortcut.kind in ("function", "result") and any(
            is_within(e.scope, shortcut.scope) for e in old.statements
        ):
            return False
        if shortcut.kind == "collection":
            # Such as `__slots__`, which lists names for Python's sake.
            is_special = any(
                each.code.startswith("__") for each in statements_at(new, _lines(file, shortcut))
            )
            return not is_special and self._is_as_tested(shortcut.names)
        if shortcut.kind == "condition" and any(map(_INCIDENTAL.search, shortcut.names)):
            return False
        return any(each.code not in self._removed for each in statements_at(new, _lines(file, shortcut)))

    def _is_as_tested(self, items: tuple[str, ...]) -> bool:
        """Whether it keeps the one item that has the best chance: the first that the tests spell."""
        spelled = self._change.test_words | self._change.test_texts
        return items[0] == min(items, key=lambda item: (item not in spelled, item))

    def _is_asked_for(self, patch: WrongPatch, new: Outline, shortcut: Shortcut) -> bool:
        names, function = shortcut.names, new.definitions.get(shortcut.scope)
        is_run = not self._fail_to_pass.isdisjoint(self._coverage.running(patch.file.path, patch.lines) or ())
        match shortcut.kind:
            case "function":
                is_in_title = mentions(self._title, names[0]) and self._is_new_word(names[0])
                # A solution need not have the fix's helpers.
                is_private = function.private if function else names[0].startswith(("_", "#"))
                return not is_private and (is_in_title or self._names(names[0]))
            case "result":
                return is_run and any(map(self._names, names))
            case "condition":
                said = (name for name in names if mentions(self._statement, name))
                # Forcing a condition that looks into an argument, as `"\t" in text` does, may change nothing.
                rest = [name for name in names if name not in _IS_SET and not name.lstrip("_").isupper()]
                options = _parameters(function) if function and len(rest) == 1 else set()
                return is_run and any(name in options or self._is_new_word(name) for name in said)
            case "collection":
                return 2 * sum(map(self._names, names[1:])) >= len(names)
            case "loop":
                return is_run and bool(_PLURAL.search(self._title))

    def _is_new_word(self, name: str) -> bool:
        return len(name) > 3 and not self._change.had(name)

    def _names(self, name: str) -> bool:
        """Whether the statement has it as code, and not as what may be an ordinary word."""
        if not name or not mentions(self._statement, name):
            return False
        word = re.escape(name)
        marked = rf"""[`'"]([\w$]*\.)*{word}[`'"(]|(?<![\w-]){word}\(\)|\w\.{word}(?![\w-])"""
        return bool(re.search(r"_|[a-z][A-Z]|[A-Za-z]\d|^--", name) or re.search(marked, self._statement))

    @cached_property
    def _introduced(self) -> set[str]:
        """The calls of the fix's new functions, and the new parameters that the statement names, as tokens."""
        names = [each.name for _, each in self._change.new_definitions if each.kind == "function"]
        parameters = {
            parameter
            for _, old, new in self._change.parsed
            for name, each in new.definitions.items()
            if name in old.definitions
            for parameter in _parameters(each) - _parameters(old.definitions[name])
            if self._names(parameter)
        }
        return {f"{dot}{name}(" for name in names for dot in ("", ".")} | parameters

    @cached_property
    def _moved(self) -> set[str]:
        """The tokens of all the code that the fix writes."""
        files = self._change.parsed
        return {token for file, _, new in files for token in tokens(file.after, new, file.added_lines)}

    @cached_property
    def _removed(self) -> set[str]:
        files = self._change.parsed
        return {each.code for file, old, _ in files for each in statements_at(old, file.removed_lines)}


def _parameters(function: Definition) -> set[str]:
    """By name, which `Definition.parameters` does not give where callers pass them by place."""
    return set(re.findall(r"[(,{]\s*\**([a-z_$][\w$]*)", function.signature)) - {"self", "cls"}


def _at(site: Site) -> str:
    return f"{site.file.path}:{site.lines[0]}"


def _place(site: Site) -> set[str]:
    """What a statement may call it: its function, its class and its module."""
    path = PurePosixPath(site.file.path)
    return {*site.scope.split("."), path.parent.name if path.stem in ("index", "__init__") else path.stem} - {
        ""
    }


def _lines(file: Revision, shortcut: Shortcut) -> tuple[int, ...]:
    data = file.after.encode()
    return tuple(
        line
        for each in shortcut.splices
        for line in range(each.line, each.line + data.count(b"\n", each.start, each.end) + 1)
    )
