"""Two parts of an outline. With no `statements`, coverage is not measured."""

import re

from fixmine.plugins import Outline, Splice


class Sums(Outline):
    def __init__(self, text):
        self._data = text.encode()

    def mutations(self, lines):
        pluses = (found.start() for found in re.finditer(rb"\+", self._data))
        splices = (Splice(at, at + 1, "-", self._data.count(b"\n", 0, at) + 1) for at in pluses)
        return [splice for splice in splices if splice.line in lines]


class Proofs(Outline):
    def __init__(self, text):
        self._lines = text.splitlines()

    def test_lines(self, name):
        start = 'claim "{}"'.format(name.removeprefix("claim <").removesuffix(">"))
        return [number for number, line in enumerate(self._lines, 1) if line.startswith(start)] or None
