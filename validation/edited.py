"""Which tests a change wrote or edited."""

from collections.abc import Iterable

from fixmine.validation.revisions import Revision


def edited_tests(tests: Iterable[str], changed: Iterable[Revision]) -> set[str]:
    """The ids, among these, whose own text has a line that the test patch adds, or has lost one."""
    files = {
        revision.path: (outline, revision.added_lines | revision.lines_above_removals)
        for revision in changed
        if (outline := revision.new)
    }
    edited = set()
    for test in tests:
        path, _, name = test.partition("::")
        if path in files and not files[path][1].isdisjoint(files[path][0].test_lines(name) or ()):
            edited.add(test)
    return edited
