"""Turn a selection of ids into the patterns of a test program. A name here is an id without its file."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

# Linux takes 128 KiB in one argument.
_MOST_BYTES = 100_000


def top_of(name: str) -> str:
    return name.partition("/")[0]


def ancestors(name: str) -> list[str]:
    """Nearest first. A subtest's own name may hold a slash, so not all of these need exist."""
    return [name[: found.start()] for found in re.finditer("/", name)][::-1]


def pattern(names: Iterable[str]) -> str:
    """For `-test.run` or `-test.skip`: exactly these tests, with their subtests."""
    given = dict.fromkeys(names)
    families: dict[tuple[str, ...], list[str]] = {}
    for name in given:
        if given.keys().isdisjoint(ancestors(name)):
            *above, own = (re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", part) for part in name.split("/"))
            families.setdefault(tuple(above), []).append(own)
    return "|".join(
        "".join(f"^{part}$/" for part in above) + f"^({'|'.join(own)})$" for above, own in families.items()
    )


def _size(names: Iterable[str]) -> int:
    return sum(2 * len(name.encode()) + 6 for name in names)


class Chosen:
    """The tests of one package that a selection asks for. `tests` has the names in each of its files."""

    def __init__(
        self, tests: Mapping[str, Sequence[str]], listed: Iterable[str] | None, skip: Iterable[str]
    ) -> None:
        self._skip = dict.fromkeys(each for each in skip if each.partition("::")[0] in tests)
        self._listed = None if listed is None else dict.fromkeys(_among(listed, tests))
        # A package and its external tests may each have a test of one name.
        self._files: dict[str, list[str]] = {}
        for file, names in tests.items():
            for name in (each for each in names if f"{file}::{each}" not in self._skip):
                self._files.setdefault(name, []).append(file)
        self._names: dict[str, list[str]] = {}
        for name in self._files if self._listed is None else map(_name, self._listed):
            if self.ids(name):
                self._names.setdefault(top_of(name), []).append(name)
        self.skipped = [
            name for name in map(_name, self._skip) if "/" in name and top_of(name) in self._names
        ]

    @property
    def tops(self) -> list[str]:
        """The top-level tests that have to run, as the selection first names them."""
        return list(self._names)

    def ids(self, name: str) -> list[str]:
        """Empty for a test that is not to be reported."""
        found = (f"{file}::{name}" for file in self._files.get(top_of(name), ()))
        return [
            each
            for each in found
            if each not in self._skip and (self._listed is None or each in self._listed)
        ]

    def within(self, top: str) -> list[str]:
        return self._names.get(top, [])

    def batch(self, tops: Collection[str]) -> list[str]:
        """The names to run for as many of these top-level tests as one pattern can hold."""
        found: list[str] = []
        room = _MOST_BYTES
        for top in tops:
            names = self._names[top]
            names = [top] if top in names or _size(names) > _MOST_BYTES else names
            if (room := room - _size(names)) < 0:
                break
            found += names
        return found


def newest(names: Sequence[str]) -> Sequence[str]:
    """As many of the last names as one pattern can hold."""
    while _size(names) > _MOST_BYTES:
        names = names[len(names) // 2 + 1 :]
    return names


def _among(ids: Iterable[str], files: Collection[str]) -> Iterable[str]:
    return (each for each in ids if each.partition("::")[0] in files)


def _name(test: str) -> str:
    return test.partition("::")[2]
