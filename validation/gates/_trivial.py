"""The `trivial` flag: does the statement leave anything to work out?"""

import posixpath
import re
from collections.abc import Iterator

from fixmine.languages._contract.outline import CONSTRUCTORS, Outline, statements_at
from fixmine.languages._file_versions import Revision
from fixmine.records import Task
from fixmine.validation.gates.change import ParsedFix, mentions
from fixmine.validation.gates.finding import Checked, Finding

_MAX_STATEMENTS = 3
_LITERAL = re.compile(r"(?<![\w.])\d[\d.]*\b|\b(?:None|True|False|null|undefined|true|false)\b")
_EMPTY = re.compile(r"""(?i)""|''|\bempty string\b""")


def check_trivial(task: Task, fix: ParsedFix) -> Checked:
    """Flag a tiny fix if the statement says where it goes, and has every name and value that it brings there."""
    statement = task.problem_statement
    written = [(path, each) for path, found in fix.statements.items() for each in found if not each.is_import]
    if not 0 < len(written) <= _MAX_STATEMENTS:
        return Checked(task)
    needed: set[str] = set()
    for file, old, new in fix.parsed:
        here = [each for path, each in written if path == file.path]
        if not all(_says_where(statement, file.path, each.scope) for each in here):
            return Checked(task)
        needed.update(_brought(file, old, new, {line for each in here for line in each.lines}))
    # One operator for another still has to be found, and logic around the figures still has to be written.
    if not needed or (len(written) > 1 and all(each[:1].isdigit() for each in needed)):
        return Checked(task)
    if not all(mentions(statement, each) if each else _EMPTY.search(statement) for each in needed):
        return Checked(task)
    detail = "its statement says where the fix goes, and has every name and value that the fix adds"
    return Checked(task, (Finding("trivial", detail, grave=False),))


def _says_where(statement: str, path: str, scope: str) -> bool:
    """A function is known by its name, a constructor by its class, and the top of a file by the file."""
    names = [name for name in scope.split(".") if name not in ("", *CONSTRUCTORS)]
    return mentions(statement, names[-1] if names else posixpath.basename(path))


def _brought(file: Revision, old: Outline, new: Outline, lines: set[int]) -> Iterator[str]:
    """The names and literals on these lines, but for those that the same functions already had."""
    words = [word for word in new.words if word.line in lines]
    scopes = {word.scope for word in words}
    at_hand = {word.name for word in old.words if word.scope in scopes} | {
        name for scope in scopes if (found := old.definitions.get(scope)) for name in found.parameters
    }
    yield from {word.name for word in words} - at_hand
    replaced = {text.value for text in old.texts if not file.removed_lines.isdisjoint(text.lines)}
    yield from {text.value for text in new.texts if not lines.isdisjoint(text.lines)} - replaced
    yield from _literals(new, lines) - _literals(old, file.removed_lines)


def _literals(outline: Outline, lines: set[int]) -> set[str]:
    code = (each.code for each in statements_at(outline, lines))
    return set(_LITERAL.findall(" ".join(code)))
