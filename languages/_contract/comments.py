"""How mining tells a language's code from its comments."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Comments:
    """A reader for the files with these suffixes. Both comparisons are false where they cannot tell."""

    suffixes: Sequence[str]
    # One line without its comment, as far as the line alone can tell.
    code_of: Callable[[str], str]
    # Whether two versions of a file differ only in comments.
    same_code: Callable[[bytes, bytes], bool]
    # Whether they differ only as a formatter would make them.
    same_tree: Callable[[bytes, bytes], bool] | None = None
    # The dotted name and the documentation of each public definition in a file.
    documentation: Callable[[bytes], Iterable[tuple[str, str]]] | None = None


def by_patterns(suffixes: Sequence[str], comments: str, strings: str, comment_line: str = "") -> Comments:
    """A reader made of regular expressions. `comment_line` matches a line with no code, from its first character."""
    line_pattern = re.compile(rf"\s*(?:{comment_line})" if comment_line else rf"(?s)\s*(?:{comments})\s*$")
    tokens = re.compile(f"({strings})|{comments}".encode(), re.S)

    def code_lines(source: bytes) -> list[bytes]:
        lines = tokens.sub(lambda token: token[1] or b"", source).split(b"\n")
        return [line.rstrip() for line in lines if line.strip()]

    return Comments(
        suffixes,
        code_of=lambda line: "" if line_pattern.match(line) else line,
        same_code=lambda old, new: code_lines(old) == code_lines(new),
    )


def c_style(suffixes: Sequence[str]) -> Comments:
    """A reader for `//` and `/* */`. Go's directives look like comments, and are code."""
    return by_patterns(
        suffixes,
        comments=r"//[^\n]*|/\*.*?\*/",
        strings=r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`(?:[^`\\]|\\.)*`|\\.|//go:[^\n]*""",
        comment_line=r"//|/\*(?!.*\*/\s*\S)|\*(/?\s*$| )",
    )
