"""The part of a fix that the task asks for."""

from collections.abc import Collection

from fixmine import diffs
from fixmine.languages._contract.outline import is_within, statements_at
from fixmine.languages._file_versions import Revision

# Functions, as (path, scope), that earlier gates took out of the task.
OutOfScope = Collection[tuple[str, str]]


def is_asked(path: str, scope: str, out_of_scope: OutOfScope) -> bool:
    return not any(file == path and is_within(scope, outer) for file, outer in out_of_scope)


def asked_edits(file: Revision, out_of_scope: OutOfScope) -> list[diffs.Edit]:
    """All but those that lie wholly in functions which are out of scope."""

    def counts(edit: diffs.Edit) -> bool:
        touched = [*statements_at(file.old, old_lines(edit)), *statements_at(file.new, new_lines(edit))]
        return not touched or any(is_asked(file.path, each.scope, out_of_scope) for each in touched)

    return [edit for edit in file.diff.edits if not out_of_scope or counts(edit)]


def old_lines(edit: diffs.Edit) -> range:
    return range(edit.old_start, edit.old_start + len(edit.removed))


def new_lines(edit: diffs.Edit) -> range:
    return range(edit.new_start, edit.new_start + len(edit.added))
