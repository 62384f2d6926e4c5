"""Measure a command's time, processor time and memory."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass

from fixmine.errors import FixmineError


@dataclass(frozen=True)
class Cost:
    """`cpu` is of a process and all that it waited for. `peak_mb` is of the largest of them."""

    wall: float = 0
    cpu: float = 0
    peak_mb: int = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.wall + other.wall, self.cpu + other.cpu, max(self.peak_mb, other.peak_mb))


@dataclass(frozen=True)
class Line:
    """One measure, beside what it is compared with. `notes` say how much work was done."""

    name: str
    ours: Cost
    plain: Cost
    compared_with: str
    target: float
    notes: tuple[str, ...] = ()


def measure(argv: Sequence[object]) -> tuple[Cost, bytes]:
    """Run a command that must succeed. Gives its cost and its output."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, argv)), stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise FixmineError(f"`{' '.join(map(str, argv))}` ended with status {process.returncode}")
        output.seek(0)
        return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10), output.read()


def fixmine(*arguments: object) -> tuple[Cost, bytes]:
    """A command of the product, in a process of its own, as a user would start it."""
    return measure([sys.executable, "-P", "-m", "fixmine.cli", *arguments, "--json"])
