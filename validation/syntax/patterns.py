"""Ways to make a regular expression wrong, in any language."""

import re
from collections.abc import Iterator

_PIECE = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?.|[*+?]\??|.", re.DOTALL)


def wrong_patterns(pattern: str) -> Iterator[str]:
    """With one repetition taken away, or one set of characters turned inside out."""
    for piece in _PIECE.finditer(pattern):
        before, text, after = pattern[: piece.start()], piece[0], pattern[piece.end() :]
        if text[0] in "*+?":
            yield before + after
        elif text[0] == "[" and len(text) > 2:
            yield before + (f"[{text[2:]}" if text[1] == "^" else f"[^{text[1:]}") + after
