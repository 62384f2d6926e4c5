"""Parse the files in which the graded tests are written."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from fixmine import snapshots
from fixmine._text.testid import TestId, file_of, files_of
from fixmine.languages._contract.assertions import Assertion, Example, TestCode, Values
from fixmine.languages._contract.outline import Outline, provides
from fixmine.languages._outlines import outline
from fixmine.validation.gates.change import ParsedFix


@dataclass(frozen=True, eq=False)
class TestFile:
    """A file of graded tests. `new_lines` are those that an agent cannot see."""

    __test__ = False

    path: str
    text: str
    code: TestCode
    new_lines: Collection[int]
    is_new: bool
    # Its functions that are tests.
    names: frozenset[str]
    # The test patch's other files, which may hold its helpers.
    others: Sequence[tuple[TestCode, Collection[int]]]

    @cached_property
    def assertions(self) -> dict[int, Assertion]:
        return {assertion.key: assertion for assertion in self.code.assertions}

    def line_of_test(self, assertion: Assertion) -> int:
        """Where the assertion's test starts."""
        return self.text.encode().count(b"\n", 0, assertion.test) + 1

    def is_added(self, assertion: Assertion) -> bool:
        """Whether the change adds the assertion's test."""
        return self.line_of_test(assertion) in self.new_lines

    def example(
        self, notes: Mapping[Assertion, Sequence[str]], values: Values, acting: Collection[int] = ()
    ) -> Example:
        return self.code.example(notes, values, self.new_lines, self.others, acting)


def test_files(tests: Collection[str], fix: ParsedFix, snapshot: bytes) -> dict[str, TestFile]:
    """The files of these tests and those that they inherit one from, if their language can read them."""
    changed = {file.path: file for file in fix.tests}
    unchanged = snapshots.read(snapshot, (set(files_of(tests)) - changed.keys()).__contains__)
    texts = {path: data.decode(errors="replace") for path, data in unchanged.items()}
    texts |= {path: file.after for path, file in changed.items()}
    parsed = {path: outline(path, text) for path, text in texts.items()}
    code = {path: each.test_code for path, each in parsed.items() if each and provides(each, "test_code")}
    new = {path: changed[path].added_lines if path in changed else set() for path in code}
    names = {path: _test_names(each) for path, each in parsed.items() if each and path in code}
    homes = {_home(test, names) for test in tests}
    return {
        path: TestFile(
            path,
            texts[path],
            own,
            new[path],
            path in changed and not changed[path].before,
            names[path],
            [
                (other, new[name])
                for name, other in code.items()
                if other and name != path and name in changed
            ],
        )
        for path, own in code.items()
        if own and path in homes
    }


def home_of(test: str, files: Mapping[str, TestFile]) -> TestFile | None:
    """The file that has a test's body."""
    return files.get(_home(test, {path: file.names for path, file in files.items()}))


def _home(test: str, names: Mapping[str, Collection[str]]) -> str:
    own, function = file_of(test), TestId(test).function
    return next((path for path in (own, *sorted(names)) if function in names.get(path, ())), own)


def _test_names(parsed: Outline) -> frozenset[str]:
    starts = {assertion.lines[0] for assertion in parsed.test_code.assertions} if parsed.test_code else set()
    functions = (each for each in parsed.definitions.values() if each.kind == "function")
    asserting = (each for each in functions if not starts.isdisjoint(each.lines))
    return frozenset(f.name for f in asserting if f.name.startswith("test") or parsed.test_lines(f.name))
