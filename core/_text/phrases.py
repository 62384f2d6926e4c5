"""Format counts and lists for messages."""

from collections.abc import Collection


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def some(names: Collection[str], most: int) -> str:
    """The first few in order, and how many more there are."""
    return ", ".join(sorted(names)[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
