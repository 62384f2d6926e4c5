"""What mining asks about a file's content. Neighbouring changes share files, so answers are kept."""

import functools

from fixmine.mining.files import Side
from fixmine.mining.objects import Objects


class Blobs:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._utf8: set[str] = set()
        self._read = functools.lru_cache(16)(objects.read)

    def read(self, side: Side) -> bytes:
        return self._read(side.id) if side.is_blob else b""

    def size(self, side: Side) -> int:
        return self._objects.size(side.id) if side.is_blob else 0

    def are_utf8(self, old: Side, new: Side) -> bool:
        """Whether both sides are UTF-8, given that their diff is. Then one side settles it for the other."""
        if old.id not in self._utf8 and new.id not in self._utf8:
            try:
                self.read(new).decode()
            except UnicodeDecodeError:
                return False
        self._utf8 |= {old.id, new.id}
        return True
