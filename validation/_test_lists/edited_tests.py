"""Which tests a change wrote or edited."""

import re
from collections.abc import Iterable, Sequence

from fixmine._text.testid import TestId
from fixmine.languages._contract.outline import Outline, provides
from fixmine.languages._file_versions import Revision
from fixmine.paths import is_code


def edited_tests(tests: Iterable[str], changed: Sequence[Revision], *, marks: bool = True) -> set[str]:
    """Those of these tests in whose own lines the test patch adds or removes something.

    In a language that we cannot parse, those whose name is new in the test patch. With `marks=False`, a change
    to only a test's decorators does not count.
    """
    files: dict[str, tuple[Outline, set[int]]] = {}
    for revision in changed:
        if (outline := revision.new) and provides(outline, "test_lines"):
            decorators = () if marks else (each for each in outline.statements if each.code.startswith("@"))
            lines = revision.added_lines | revision.lines_above_removals
            files[revision.path] = outline, lines.difference(*(each.lines for each in decorators))
    # A fixture that names an old test has not edited it.
    new_words = {
        file.path: _words(file.after) - _words(file.before) for file in changed if is_code(file.path)
    }
    anywhere = set[str]().union(*new_words.values())
    unread = set[str]().union(*(words for path, words in new_words.items() if path not in files))

    def is_edited(test: TestId) -> bool:
        if test.file not in files:
            # A JUnit report may give a test's folder in place of its file.
            return test.function in (unread if is_code(test.file) else anywhere)
        outline, edited_lines = files[test.file]
        return not edited_lines.isdisjoint(outline.test_lines(test.name) or ())

    return {test for test in tests if is_edited(TestId(test))}


def with_other_cases(tests: Iterable[str], others: Iterable[str], changed: Sequence[Revision]) -> set[str]:
    """Those of these tests that come from the same lines of a changed file as one of the `others`."""
    outlines = {revision.path: outline for revision in changed if (outline := revision.new)}

    def place(test: TestId) -> tuple[str, frozenset[int]] | None:
        lines = outlines[test.file].test_lines(test.name) if test.file in outlines else None
        return (test.file, frozenset(lines)) if lines else None

    places = {place(TestId(test)) for test in others} - {None}
    return {test for test in tests if place(TestId(test)) in places}


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))
