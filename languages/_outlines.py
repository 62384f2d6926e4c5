"""What validation reads from source code, through tree-sitter. A language is one module and one line here."""

import functools
import posixpath
import re
from collections.abc import Callable

from fixmine.languages._contract.outline import Outline
from fixmine.languages._javascript.outline import reader as javascript
from fixmine.languages._python.outline.reader import PythonOutline

SCRIPTS: dict[str, Callable[[str], Outline]] = {
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), javascript.javascript),
    **dict.fromkeys((".ts", ".mts", ".cts"), javascript.typescript),
    ".tsx": javascript.tsx,
}
LANGUAGES: dict[str, Callable[[str], Outline]] = {".py": PythonOutline, **SCRIPTS}


@functools.lru_cache(maxsize=64)
def outline(path: str, text: str) -> Outline | None:
    """None for a file in another language."""
    if re.search(r"\.d\.[cm]?ts$", path):
        return javascript.declarations(text)
    language = LANGUAGES.get(posixpath.splitext(path)[1])
    return language(text) if language else None
