"""Which tests a change wrote or edited."""

from collections.abc import Iterable, Iterator

import tree_sitter_python
from tree_sitter import Language, Node, Parser

from fixmine.validation.revisions import Revision


def edited_tests(tests: Iterable[str], changed: Iterable[Revision]) -> set[str]:
    """The ids, among these, whose function or decorators have a line that the test patch changes."""
    functions: set[str] = set()
    for revision in changed:
        if revision.path.endswith(".py"):
            lines = revision.added_lines | {
                edit.new_start - 1 for edit in revision.diff.edits if not edit.added
            }
            root = Parser(Language(tree_sitter_python.language())).parse(revision.after.encode()).root_node
            functions.update(_touched(root, revision.path, lines))
    return {test for test in tests if test.partition("[")[0] in functions}


def _touched(block: Node, scope: str, lines: set[int]) -> Iterator[str]:
    for statement in block.named_children:
        if lines.isdisjoint(range(statement.start_point.row + 1, statement.end_point.row + 2)):
            continue
        definition = statement.child_by_field_name("definition") or statement
        name, body = definition.child_by_field_name("name"), definition.child_by_field_name("body")
        if name and name.text and body:
            inner = f"{scope}::{name.text.decode()}"
            yield from _touched(body, inner, lines) if definition.type == "class_definition" else [inner]
