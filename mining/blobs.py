"""What mining asks about a file's content. Neighbouring changes share files, so answers are kept."""

import functools

from fixmine.mining import comments
from fixmine.mining.files import Side
from fixmine.mining.objects import Objects


class Blobs:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._read = functools.lru_cache(4)(objects.read)
        self._docstrings = functools.lru_cache(1024)(lambda name: comments.docstrings(self._read(name)))

    def read(self, side: Side) -> bytes:
        return self._read(side.id) if side.is_blob else b""

    def size(self, side: Side) -> int:
        return self._objects.size(side.id) if side.is_blob else 0

    def is_utf8(self, side: Side) -> bool:
        data = self.read(side)
        try:
            return data.isascii() or bool(data.decode())
        except UnicodeDecodeError:
            return False

    def docstrings(self, side: Side | None) -> frozenset[int]:
        """The numbers of the lines that are docstrings, in a Python file."""
        if side and side.is_blob and comments.is_python(side.path):
            return self._docstrings(side.id)
        return frozenset()
