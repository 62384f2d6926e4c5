"""Detect changes that only reformat code or raise a version number, which no test of behaviour can notice."""

import re
from collections.abc import Sequence

from fixmine.languages._registry import comments_of
from fixmine.mining._filtering.split_patch import Part
from fixmine.mining._git.blobs import Blobs

_LAYOUT = str.maketrans("", "", " \t\r\n(),'\"\\")
_VERSION = re.compile(r"""[-+](__version__|VERSION)(: *str)? *= *["'][\w.+!-]+["']""")


def cosmetic(source: Sequence[Part], code: Sequence[Sequence[str]], blobs: Blobs) -> str | None:
    """Say what these parts change, if it is only layout or a version. `code` has each one's lines, with + or -."""
    if not all(code):
        # A part with no lines may be binary, or a move.
        return None
    if all(map(_is_new_version, code)):
        return "a version number"
    # Parsing is slow, so it only confirms.
    if all(map(_has_same_letters, code)) and all(_has_same_tree(part, blobs) for part in source):
        return "the layout of the code"
    return None


def _is_new_version(lines: Sequence[str]) -> bool:
    return [line[0] for line in lines[:3]] == ["-", "+"] and all(map(_VERSION.fullmatch, lines))


def _has_same_letters(lines: Sequence[str]) -> bool:
    removed, added = ("".join(line[1:] for line in lines if line[0] == sign) for sign in "-+")
    return removed.translate(_LAYOUT) == added.translate(_LAYOUT)


def _has_same_tree(part: Part, blobs: Blobs) -> bool:
    old, new = part.file
    if not (old and new and (old.path, old.mode) == (new.path, new.mode)):
        return False
    reader = comments_of(new.path)
    return bool(reader and reader.same_tree and reader.same_tree(blobs.read(old), blobs.read(new)))
