"""Tell code from comments, in any language that has a reader for them."""

from fixmine.languages._registry import comments_of


def code_of(line: str, path: str) -> str:
    """One line without its comment and its ending, as far as the line alone can tell."""
    reader = comments_of(path)
    return (reader.code_of(line) if reader else line).rstrip()


def same_code(path: str, old: bytes, new: bytes) -> bool:
    """Whether two versions of a file differ in comments and docstrings alone. False where it cannot tell."""
    reader = comments_of(path)
    return reader is not None and reader.same_code(old, new)
