"""Ways to make a regular expression, a number or a comparison wrong, in any language."""

import re
from collections.abc import Iterator

BOUNDARIES = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_PIECE = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?.|[*+?]\??|.", re.DOTALL)


def wrong_numbers(number: str) -> Iterator[str]:
    """Wrong values for a number that is written in plain decimals."""
    if number.isdigit():
        yield str(int(number) + 1)
    elif re.fullmatch(r"[\d.]+", number):
        yield repr(float(number) * 2 + 1)


def wrong_patterns(pattern: str) -> Iterator[str]:
    """The pattern with one repetition removed, or one character class negated."""
    for piece in _PIECE.finditer(pattern):
        before, text, after = pattern[: piece.start()], piece[0], pattern[piece.end() :]
        if text[0] in "*+?":
            yield before + after
        elif text[0] == "[" and len(text) > 2:
            yield before + (f"[{text[2:]}" if text[1] == "^" else f"[^{text[1:]}") + after
