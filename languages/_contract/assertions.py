"""What the gates need to know of a test file: its assertions, and how to show one as an example."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar

# What an assertion asks of its subject: a `value`, an exception, a warning, the value in a `snapshot` file, or
# only that it `runs` without an error. That last also covers a helper that asserts, and any form that is not known.
AssertionKind = Literal["value", "raises", "warns", "snapshot", "runs"]
# The source text of each parameter's value, by name.
Values = Mapping[str, str]


@dataclass(frozen=True)
class Assertion:
    """One assertion in a test's body. `subject`, `expected` and `pattern` are code, as it is written.

    `assert "a" not in log` has the subject `log`, the relation `does not contain`, and expects `"a"`.
    """

    # The offsets at which it starts, and at which its test does.
    key: int
    test: int
    lines: range
    kind: AssertionKind
    subject: str
    # Words that go before `expected`, or stand alone, as in `a true value`. Empty for equality.
    # For one that `runs`, they may name the outcome.
    relation: str = ""
    # A value, or the type of an exception or a warning.
    expected: str = ""
    # What the message of an exception or a warning must match.
    pattern: str = ""
    # What the test's title or doc comment says of it, if anything. Never the name of a function.
    title: str = ""
    # Whether the whole message of an exception is compared. `pattern` may then be only a part of it.
    is_whole_message: bool = False
    # Whether it only checks that a step on the way has worked. It is a demand only if the base is seen to fail it.
    is_set_up: bool = False


@dataclass(frozen=True)
class Example:
    """Code that shows some assertions without their test. `borrowed` names what it uses from the base's tests."""

    code: str
    borrowed: tuple[str, ...] = ()
    # The definitions in `code` that hold no state, so that a later example need not repeat them.
    helpers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Mock:
    """Something that a test replaces or spies on. `name` is the last part of its path, or a whole module's name."""

    name: str
    line: int


class TestCode(Protocol):
    """One parsed file of tests, or of their helpers."""

    @property
    def fence(self) -> str:
        """The language's name on a Markdown code block."""

    @property
    def comment(self) -> str:
        """What starts a comment of one line."""

    @property
    def assertions(self) -> Sequence[Assertion]:
        """Those in the tests' own bodies, in order. A test's last call counts, as one that must not fail."""

    @property
    def mocks(self) -> Sequence[Mock]:
        """Setting a variable of the environment or faking the clock is an input, and not one of these."""

    def reach(self, name: str) -> Collection[int]:
        """The lines of a test, and of the set-up and the helpers in this file that it uses."""

    def instrumented(self) -> str:
        """The file, line for line, with each assertion reported to the driver's probe. A failed one ends no test."""

    def is_code(self, value: str) -> bool:
        """Whether a value, as the probe shows it, can be written as an expression."""

    def filled(self, code: str, values: Values) -> str:
        """A piece of code with values in place of the parameters."""

    def example(
        self,
        notes: Mapping[Assertion, Sequence[str]],
        values: Values,
        new_lines: Collection[int],
        others: "Sequence[tuple[TestCode, Collection[int]]]" = (),
        acting: Collection[int] = (),
    ) -> Example:
        """The subjects of some assertions of one test, each with its notes as comments, after the set-up they need.

        No other assertion, comment or name of a test is in it. A helper is included if it has `new_lines`, which an
        agent cannot see. `others` are the test patch's other files in this language, with their new lines.
        `acting` is from an `Observation` of the last assertion.
        """


class Step(Protocol):
    """A statement that runs before an assertion."""

    @property
    def defines(self) -> Collection[str]: ...

    @property
    def uses(self) -> Collection[str]: ...

    @property
    def has_effect(self) -> bool:
        """Whether it may matter though nothing reads a name that it defines."""

    @property
    def changes(self) -> Collection[str]:
        """The names whose objects it may change in place."""


S = TypeVar("S", bound=Step)


def needed_steps(
    steps: Sequence[S], names: Iterable[str], given: Iterable[str] = ()
) -> tuple[list[S], set[str]]:
    """The steps that code with these names depends on, in order, and the names that none of them defines.

    `given` names the objects that exist before the first step.
    """
    wanted, kept = set(names), []
    for step, reached in reversed(list(zip(steps, _reached(steps, given), strict=True))):
        if step.has_effect or not wanted.isdisjoint((*step.defines, *reached)):
            wanted = wanted.difference(step.defines).union(step.uses)
            kept.append(step)
    return kept[::-1], wanted


def _reached(steps: Sequence[Step], given: Iterable[str]) -> Iterator[set[str]]:
    """For each step, the names that may show its changes: objects that are made from the same one may share state."""
    changed = (name for step in steps for name in step.changes)
    origins: dict[str, set[object]] = {name: {name} for name in (*given, *changed)}
    for number, step in enumerate(steps):
        touched = set().union(*(origins[name] for name in step.changes))
        yield {name for name, own in origins.items() if own & touched}
        made_from = {number}.union(*(origins.get(name, ()) for name in step.uses))
        origins |= dict.fromkeys(step.defines, made_from)
