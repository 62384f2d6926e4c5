"""The separate places where a fix changes old functions, and which of them get the same change."""

import re
import statistics
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from fixmine import diffs
from fixmine.languages._contract.outline import Outline, is_within, statements_at
from fixmine.languages._file_versions import Revision, edited
from fixmine.validation.gates._mutation.scope import (
    OutOfScope,
    asked_edits,
    new_lines,
    old_lines,
)
from fixmine.validation.gates.change import ParsedFix

# A call keeps its bracket and an attribute its dot, which tells both from variables. `f"` is a string's prefix.
_TOKEN = re.compile(
    r"""(?<!\S)(?P<comment>#|//)(?!\S)|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'"""
    r"""|\b[a-zA-Z]{1,2}(?=(?P<quote>["']))|\.?[\w$]+\(?|[<>]=?|[!=]==?"""
)
_CONSTANT = re.compile(r"None|null|undefined|[Tt]rue|[Ff]alse|\.?\d+|[<>!=]+")
_VARIABLE = re.compile(r"[_$]*[a-z][\w$]*")


@dataclass(frozen=True)
class Site:
    """Edits to one function that only work together, with the tokens that they bring and take away."""

    file: Revision
    scope: str
    edits: tuple[diffs.Edit, ...]
    gained: frozenset[str]
    lost: frozenset[str]

    @property
    def lines(self) -> tuple[int, ...]:
        return tuple(line for edit in self.edits for line in new_lines(edit))

    @property
    def name(self) -> str:
        return self.scope.rpartition(".")[2]

    def repeats(self, other: "Site", introduced: Collection[str]) -> bool:
        """Whether it makes the same change as the other, and so is a refactoring only if that one is.

        `introduced` has the calls and options that the fix brings: two uses of one are the same change.
        """
        gained, others = _marks(self.gained, introduced), _marks(other.gained, introduced)
        # Code that gives way to a helper, which the other place lacked, was already right.
        if self is other or not _marks(self.lost, ()) <= other.lost:
            return False
        if gained == others:
            return not all(map(_CONSTANT.fullmatch, gained))
        # A constant of its own may be the value that keeps things as they were.
        return any(each in introduced for each in gained & others) and not any(
            map(_CONSTANT.fullmatch, gained - others)
        )

    def is_refactoring(self, moved: Collection[str]) -> bool:
        """Whether it only names variables, or gives up code that the fix writes again as `moved`."""
        lost = _marks(self.lost, ())
        return not _marks(self.gained, ()) or (bool(lost) and all(each in moved for each in lost))


def sites(change: ParsedFix, out_of_scope: OutOfScope) -> list[Site]:
    return [
        site_of(file, group)
        for file, old, new in change.parsed
        for group in _linked(file, [e for e in asked_edits(file, out_of_scope) if _in_old_code(e, old, new)])
    ]


def site_of(file: Revision, edits: Iterable[diffs.Edit]) -> Site:
    ordered = tuple(sorted(edits, key=lambda edit: edit.old_start))
    removed = [line for edit in ordered for line in old_lines(edit)]
    added = [line for edit in ordered for line in new_lines(edit)]
    before, after = tokens(file.before, file.old, removed), tokens(file.after, file.new, added)
    touched = [*statements_at(file.new, added), *statements_at(file.old, removed)]
    scope = statistics.mode(each.scope for each in touched if not each.is_import)
    return Site(file, scope, ordered, after - before, before - after)


def without(site: Site) -> str:
    """The file as the fix leaves it, but for this site."""
    return edited(site.file.before, [edit for edit in site.file.diff.edits if edit not in site.edits])


def tokens(text: str, parsed: Outline | None, lines: Collection[int]) -> frozenset[str]:
    """Those of the code on these lines, without sentences."""
    written = diffs.split_lines(text)
    code = {line: each.code for each in statements_at(parsed, lines) for line in each.lines if line in lines}
    return frozenset(token for line in code for token in _tokens(written[line - 1], code[line]))


def _tokens(line: str, code: str) -> Iterator[str]:
    """`code` is that of the line's statement. What is not in it is a comment or a type."""
    running = set(re.findall(r"[\w$]+", code))
    for found in _TOKEN.finditer(line):
        token = found[0]
        if found["comment"] and f" {token} " not in code:
            return
        if found["quote"]:
            yield f'{token}"'
        elif " " not in token and token[0] in "'\"":
            yield from [f'"{token[1:-1]}"'] if token[1:-1] in code else []
        elif token.strip(".(") in running or f" {token} " in code:
            yield token


def _marks(found: Iterable[str], introduced: Collection[str]) -> set[str]:
    """Without variables and keywords, which differ between two places that do the same."""
    return {
        each
        for each in found
        if each in introduced or _CONSTANT.fullmatch(each) or not _VARIABLE.fullmatch(each)
    }


def _in_old_code(edit: diffs.Edit, old: Outline, new: Outline) -> bool:
    """Whether it changes functions that are there both before and after."""
    touched = [*statements_at(old, old_lines(edit)), *statements_at(new, new_lines(edit))]
    scopes = {each.scope for each in touched if not each.is_import}
    lasting = {each.scope for each in old.statements} & {each.scope for each in new.statements}
    return bool(scopes) and scopes <= lasting - {""}


def _linked(file: Revision, edits: Sequence[diffs.Edit]) -> list[list[diffs.Edit]]:
    """In groups, so that an edit goes with any that uses a variable which it adds or removes."""
    groups: list[tuple[list[diffs.Edit], set[tuple[str, str]]]] = []
    for edit in edits:
        site = site_of(file, [edit])
        came = site.gained - _in_scope(file.before, file.old, site.scope)
        went = site.lost - _in_scope(file.after, file.new, site.scope)
        variables = {(site.scope, each) for each in came | went if _is_variable(each, file)}
        joined = [group for group in groups if _share(group[1], variables)]
        groups = [group for group in groups if group not in joined]
        together = [*(each for group in joined for each in group[0]), edit]
        groups.append((together, variables.union(*(group[1] for group in joined))))
    return [group for group, _ in groups]


def _is_variable(token: str, file: Revision) -> bool:
    """Keywords look like variables, but are not among a file's words."""
    words = (word for parsed in (file.old, file.new) if parsed for word in parsed.words)
    return bool(_VARIABLE.fullmatch(token)) and any(word.name == token for word in words)


def _share(ones: set[tuple[str, str]], others: set[tuple[str, str]]) -> bool:
    return any(
        name == same and (is_within(scope, other) or is_within(other, scope))
        for scope, name in ones
        for other, same in others
    )


def _in_scope(text: str, parsed: Outline | None, scope: str) -> frozenset[str]:
    inside = (each for each in (parsed.statements if parsed else ()) if is_within(each.scope, scope))
    return tokens(text, parsed, {line for each in inside for line in each.lines})
