"""Show users' text in HTML exactly as it is, with nothing in it that can hide or reorder the rest."""

import re
import unicodedata

from markupsafe import Markup, escape

_NOT_PLAIN = re.compile(r"[^\t\n -~]")
# Controls, format characters (bidirectional and zero-width ones), surrogates, and line and paragraph separators.
_UNSEEN_CATEGORIES = {"Cc", "Cf", "Cs", "Zl", "Zp"}
# Marks and letters that draw nothing: the grapheme joiner, Hangul fillers and most variation selectors.
_BLANK = re.compile("[\u034f\u115f\u1160\u3164\uffa0\ufe00-\ufe0d\U000e0100-\U000e01ef]")


def visible(text: str) -> Markup:
    """Escape text, and spell out each character that cannot be seen, as in `U+202E`."""
    return Markup(_NOT_PLAIN.sub(_spell_out, escape(text.replace("\r\n", "\n"))))


def _spell_out(found: re.Match[str]) -> str:
    character = found[0]
    if unicodedata.category(character) not in _UNSEEN_CATEGORIES and not _BLANK.match(character):
        return character
    return f'<span class="control">U+{ord(character):04X}</span>'
