"""Parse a source file with its language's outline reader."""

import functools
from collections.abc import Callable

from fixmine.languages._contract.outline import Outline
from fixmine.languages._registry import languages


@functools.cache
def readers() -> dict[str, Callable[[str], Outline]]:
    """By suffix."""
    return {suffix: read for each in reversed(languages()) for suffix, read in each.outlines.items()}


def sibling_suffixes(path: str) -> list[str]:
    """The suffixes of the files in the same language as this one."""
    tables = (each.outlines for each in languages() if path.endswith(tuple(each.outlines)))
    return [*(suffix for table in tables for suffix in table), *filter(path.endswith, readers())]


@functools.lru_cache(maxsize=64)
def outline(path: str, text: str) -> Outline | None:
    """None for a file that no language has a reader for."""
    suffix = max(filter(path.endswith, readers()), key=len, default=None)
    return readers()[suffix](text) if suffix else None
