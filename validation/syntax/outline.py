"""What the gates need to know of a source file, in any language. Offsets are in bytes; lines count from 1."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from tree_sitter import Node

Role = Literal["key", "message", "code", "plain"]


@dataclass(frozen=True, order=True)
class Splice:
    """Text to put in place of a span."""

    start: int
    end: int
    text: str
    line: int = 0


@dataclass(frozen=True)
class Statement:
    """A simple statement, or the head of a compound one. `code` has no comment, layout or type in it."""

    scope: str
    depth: int
    code: str
    lines: range
    is_import: bool = False


@dataclass(frozen=True)
class Definition:
    """Something with a name. `qualified` joins the names of its classes and its own with dots."""

    qualified: str
    kind: Literal["function", "class", "value", "attribute", "export"]
    private: bool
    lines: range
    signature: str = ""
    parameters: tuple[str, ...] = ()
    # What a stand-in for it must give back, as far as the text shows.
    returns: str = ""
    summary: str = ""

    @property
    def name(self) -> str:
        return self.qualified.rpartition(".")[2]


@dataclass(frozen=True)
class Text:
    """A string literal. `value` keeps its placeholders, and `parts` are the spans between them.

    It is a `key` of a mapping, a `message` of an error or a log, `code` such as a pattern, or `plain`.
    """

    value: str
    role: Role
    scope: str
    lines: range
    parts: tuple[Splice, ...]


@dataclass(frozen=True)
class Word:
    """A name where it is used."""

    name: str
    start: int
    end: int
    line: int
    scope: str = ""

    def becomes(self, name: str) -> Splice:
        return Splice(self.start, self.end, name, self.line)


class Outline(Protocol):
    """One parsed file. Comments, documentation and types are in none of its parts."""

    @property
    def parses(self) -> bool: ...

    @property
    def statements(self) -> Sequence[Statement]: ...

    @property
    def definitions(self) -> Mapping[str, Definition]: ...

    @property
    def texts(self) -> Sequence[Text]: ...

    @property
    def words(self) -> Sequence[Word]: ...

    @property
    def raised(self) -> Sequence[Word]:
        """The type in each statement that raises a new exception."""
        ...

    def another_exception(self, name: str) -> str:
        """A type that needs no import, and that a handler for `name` would not catch."""
        ...

    def mutations(self, lines: set[int]) -> list[Splice]:
        """Small changes to these lines, each meant to make the code wrong."""
        ...

    def test_lines(self, name: str) -> range | None:
        """Where a test is written. `name` is its id without the file."""
        ...


def spliced(text: str, splices: Iterable[Splice]) -> str:
    """The text with the splices made. Of two that overlap, the later one is."""
    data = text.encode()
    limit = len(data)
    for splice in sorted(set(splices), reverse=True):
        if splice.end <= limit:
            data, limit = data[: splice.start] + splice.text.encode() + data[splice.end :], splice.start
    return data.decode()


def text_of(node: Node | None) -> str:
    return node.text.decode() if node is not None and node.text is not None else ""


def lines_of(first: Node, last: Node | None = None) -> range:
    return range(first.start_point.row + 1, (last or first).end_point.row + 2)


def replacing(node: Node, text: str) -> Splice:
    return Splice(node.start_byte, node.end_byte, text, node.start_point.row + 1)


def walk(node: Node, skip: Callable[[Node], bool]) -> Iterator[Node]:
    """A node and all below it in the order written, less what is skipped."""
    waiting = [node]
    while waiting:
        if not skip(current := waiting.pop()):
            yield current
            waiting += reversed(current.children)


def ancestors(node: Node) -> Iterator[Node]:
    while node.parent is not None:
        node = node.parent
        yield node
