"""npm's version ranges, as intervals. A prerelease counts as its release."""

import re
from itertools import takewhile

Version = tuple[int, int, int]
Interval = tuple[Version, Version]

_ANY: Interval = ((0, 0, 0), (1 << 30, 0, 0))
_PARTS = r"v?(\d+|[xX*])(?:\.(\d+|[xX*]))?(?:\.(\d+|[xX*]))?(?:[-+][\w.+-]+)?"
_CLAUSE = re.compile(rf"(>=|<=|~>?|[<>=^])?\s*{_PARTS}")


def version(text: str) -> Version:
    """The numbers that a version starts with; zeros for those that it lacks."""
    found = re.match(r"\s*v?(\d+)(?:\.(\d+))?(?:\.(\d+))?", text)
    return _padded([int(part or 0) for part in found.groups()] if found else [])


def intervals(text: str) -> list[Interval]:
    """Half-open intervals. Text that is not a range allows everything."""
    found = []
    for alternative in text.split("||"):
        low, high = _ANY
        for operator, *parts in _CLAUSE.findall(re.sub(r"(\S+)\s+-\s+(\S+)", r">=\1 <=\2", alternative)):
            start, end = _clause(operator, parts)
            low, high = max(low, start), min(high, end)
        if low < high:
            found.append((low, high))
    return found


def allows(text: str, release: str) -> bool:
    return any(low <= version(release) < high for low, high in intervals(text))


def shared(*texts: str) -> Interval | None:
    """The newest stretch of versions that all these ranges allow."""
    left = [_ANY]
    for text in texts:
        pairs = ((max(a, c), min(b, d)) for a, b in left for c, d in intervals(text))
        left = [(low, high) for low, high in pairs if low < high]
    return max(left, default=None)


def _clause(operator: str, parts: list[str]) -> Interval:
    numbers = [int(part) for part in takewhile(str.isdigit, parts)]
    if not numbers:
        return _ANY
    start, end = _padded(numbers), _after(numbers)
    significant = next((place for place, number in enumerate(numbers) if number), len(numbers) - 1)
    return {
        ">=": (start, _ANY[1]),
        ">": (end, _ANY[1]),
        "<": (_ANY[0], start),
        "<=": (_ANY[0], end),
        "~": (start, _after(numbers[:2])),
        "~>": (start, _after(numbers[:2])),
        "^": (start, _after(numbers[: significant + 1])),
    }.get(operator, (start, end))


def _after(numbers: list[int]) -> Version:
    return _padded([*numbers[:-1], numbers[-1] + 1])


def _padded(numbers: list[int]) -> Version:
    major, minor, patch = [*numbers, 0, 0, 0][:3]
    return major, minor, patch
