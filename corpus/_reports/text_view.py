"""Show users' text in HTML exactly as it is, with nothing in it that can hide or reorder the rest."""

import re
import unicodedata

from markupsafe import Markup, escape

_NOT_PLAIN = re.compile(r"[^\t\n -~]")
# Controls, format characters (bidirectional and zero-width ones), surrogates, and line and paragraph separators.
_UNSEEN_CATEGORIES = {"Cc", "Cf", "Cs", "Zl", "Zp"}
# Marks and letters that draw nothing: the grapheme joiner, Hangul fillers and most variation selectors.
_BLANK = re.compile("[\u034f\u115f\u1160\u3164\uffa0\ufe00-\ufe0d\U000e0100-\U000e01ef]")
# Markdown's code: a fenced block, with the blank lines around it, or a span.
_CODE = re.compile(
    r"(?m)\n{0,2}^(?P<fence>`{3,}|~{3,})[\w+-]{0,20}\n(?P<block>(?s:.*?))\n(?P=fence)$\n{0,2}"
    r"|(?<!`)`(?P<span>[^`\n]+)`(?!`)"
)


def visible(text: str) -> Markup:
    """Escape text, and spell out each character that cannot be seen, as in `U+202E`."""
    return Markup(_NOT_PLAIN.sub(_spell_out, escape(text.replace("\r\n", "\n"))))


def prose(text: str) -> Markup:
    """As `visible`, with code set as code. All other Markdown stays as it was written, so it can hide nothing."""

    def as_code(found: re.Match[str]) -> str:
        return f"<pre>{found['block']}</pre>" if found["fence"] else f"<code>{found['span']}</code>"

    return Markup(_CODE.sub(as_code, visible(text)))


def _spell_out(found: re.Match[str]) -> str:
    character = found[0]
    if unicodedata.category(character) not in _UNSEEN_CATEGORIES and not _BLANK.match(character):
        return character
    return f'<span class="control">U+{ord(character):04X}</span>'
