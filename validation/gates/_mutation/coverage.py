"""Which graded tests run which lines of the fix."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fixmine.grading._harness.job import Lines, Run
from fixmine.records import Task
from fixmine.validation.gates._mutation.scope import OutOfScope, is_asked
from fixmine.validation.gates.change import ParsedFix

# The test id for code that runs at import time, which every test depends on.
IMPORTS = ""


def wanted_lines(change: ParsedFix) -> Lines:
    """The lines to trace: all lines of each changed statement, as a tracer may report any of them."""
    return {
        path: tuple(sorted({line for statement in statements for line in statement.lines}))
        for path, statements in change.statements.items()
    }


@dataclass(frozen=True)
class Coverage:
    """For each changed statement, by its file and lines, the graded tests that run it."""

    tests: dict[tuple[str, Sequence[int]], set[str]]

    @staticmethod
    def of(change: ParsedFix, run: Run, task: Task, out_of_scope: OutOfScope = ()) -> "Coverage":
        # If a code-only fix makes a test pass and none of its lines was seen to run, the tracer failed.
        if run.untraced or (not run.lines and len(change.statements) == len(change.sources)):
            return Coverage({})
        graded = {IMPORTS, *task.listed_tests}
        by_line: dict[tuple[str, int], set[str]] = defaultdict(set)
        for test in graded.intersection(run.lines):
            for place in run.lines[test]:
                by_line[place].add(test)
        tests = {
            (path, statement.lines): {test for line in statement.lines for test in by_line[path, line]}
            for path, statements in change.statements.items()
            for statement in statements
            if is_asked(path, statement.scope, out_of_scope)
        }
        # A test that tracing cut short or made fail might have gone on to run a line that looks missed.
        is_cut_short = run.stop is not None or not run.passed.issuperset(graded.intersection(run.collected))
        return Coverage({} if is_cut_short and not all(tests.values()) else tests)

    @property
    def share(self) -> float | None:
        """None where the fix has no line that we can trace."""
        return round(1 - len(self.missed) / len(self.tests), 4) if self.tests else None

    @property
    def missed(self) -> list[str]:
        return [f"{path}:{lines[0]}" for (path, lines), tests in self.tests.items() if not tests]

    def running(self, path: str, lines: Iterable[int]) -> set[str] | None:
        """The tests that run any of these lines; None if none of them was traced."""
        asked = set(lines)
        found = [
            tests for (file, own), tests in self.tests.items() if file == path and not asked.isdisjoint(own)
        ]
        return set().union(*found) if found else None
