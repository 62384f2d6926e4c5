"""What validation reads from source code, through tree-sitter. A language is one module and one line here."""

import functools
import posixpath
from collections.abc import Callable

from fixmine.validation.syntax.outline import Outline
from fixmine.validation.syntax.python import PythonOutline

LANGUAGES: dict[str, Callable[[str], Outline]] = {".py": PythonOutline}


@functools.lru_cache(maxsize=64)
def outline(path: str, text: str) -> Outline | None:
    """None for a file in another language."""
    language = LANGUAGES.get(posixpath.splitext(path)[1])
    return language(text) if language else None
