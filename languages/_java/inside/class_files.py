"""Read what a class file offers to other classes, and tell which names a new version of it has changed."""

import re
import struct
from dataclasses import dataclass

_SYNTHETIC, _ANNOTATION, _ENUM, _ABSTRACT = 0x1000, 0x2000, 0x4000, 0x0400
# The bytes of each kind of constant, by its tag.
_SIZES = {
    3: 4,
    4: 4,
    5: 8,
    6: 8,
    7: 2,
    8: 2,
    9: 4,
    10: 4,
    11: 4,
    12: 4,
    15: 3,
    16: 2,
    17: 4,
    18: 4,
    19: 2,
    20: 2,
}
_ANONYMOUS = re.compile(r"\$\d")


@dataclass(frozen=True)
class Api:
    """A class without its code. Members are by their names in source."""

    name: str
    parents: tuple[str, ...]
    # What concerns every user of the class, even one that names none of its members.
    header: object
    members: dict[str, set[object]]

    @property
    def simple_name(self) -> str:
        return re.split(r"[/$]", self.name.rstrip("$"))[-1]


def api_of(data: bytes) -> Api:
    return _Reader(data).api()


def differences(old: Api | None, new: Api | None) -> tuple[set[str], bool]:
    """The members that differ between two versions, and whether the class has changed as a whole."""
    either = old or new
    if either is None or _ANONYMOUS.search(either.name):
        return set(), False
    if old is None or new is None:
        return set(), True
    names = {name for name in {*old.members, *new.members} if old.members.get(name) != new.members.get(name)}
    # A subclass may have relied on a method that is gone, without naming it.
    return names, old.header != new.header or not old.members.keys() <= new.members.keys()


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 8
        self._pool: list[tuple[int, bytes]] = [(0, b"")]
        count = self._number()
        while len(self._pool) < count:
            tag = self._take(1)[0]
            self._pool.append((tag, self._take(self._number() if tag == 1 else _SIZES[tag])))
            # A long or a double takes two places.
            self._pool += [(0, b"")] if tag in (5, 6) else []

    def api(self) -> Api:
        flags, name, parent = self._number(), self._text(), self._text()
        parents = (parent, *(self._text() for _ in range(self._number())))
        own = re.split(r"[/$]", name)[-1]
        members: dict[str, set[object]] = {}
        # Lambdas, subclasses and switches depend on these without naming them.
        implied = set()
        for _ in ("fields", "methods"):
            for _ in range(self._number()):
                access, member, descriptor = self._number(), self._text(), self._text()
                facts = (access, descriptor, self._attributes(name))
                if not access & _SYNTHETIC and member != "<clinit>":
                    members.setdefault(own if member == "<init>" else member, set()).add(facts)
                    if access & (_ABSTRACT | _ENUM):
                        implied.add((member, facts))
        header = (flags, parents, self._attributes(name), frozenset(implied))
        return Api(name, parents, self._data if flags & _ANNOTATION else header, members)

    def _attributes(self, owner: str) -> tuple[object, ...]:
        found: list[object] = []
        for _ in range(self._number()):
            kind, size = self._text(), struct.unpack(">I", self._take(4))[0]
            end = self._at + size
            if kind in ("Signature", "ConstantValue"):
                found.append(self._constant())
            elif kind in ("Exceptions", "PermittedSubclasses"):
                found += [self._constant() for _ in range(self._number())]
            elif kind in ("RuntimeVisibleAnnotations", "RuntimeInvisibleAnnotations"):
                found += [self._annotation() for _ in range(self._number())]
            elif kind == "InnerClasses":
                rows = [(self._text(), self._take(6)[4:]) for _ in range(self._number())]
                found += [access for inner, access in rows if inner == owner]
            self._at = end
        return tuple(found)

    def _annotation(self) -> object:
        return self._constant(), tuple((self._constant(), self._value()) for _ in range(self._number()))

    def _value(self) -> object:
        tag = self._take(1)
        if tag == b"@":
            return self._annotation()
        if tag == b"[":
            return tuple(self._value() for _ in range(self._number()))
        return self._constant(), self._constant() if tag == b"e" else b""

    def _constant(self) -> bytes:
        tag, content = self._pool[self._number()]
        # A class or a string points to its text.
        return self._pool[int.from_bytes(content)][1] if tag in (7, 8) else content

    def _text(self) -> str:
        return self._constant().decode(errors="replace")

    def _number(self) -> int:
        return int.from_bytes(self._take(2))

    def _take(self, count: int) -> bytes:
        self._at += count
        return self._data[self._at - count : self._at]
