"""Start a test program as `go test` would, and read its results through Go's test2json."""

import json
import os
import select
import signal
import subprocess
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from .plan import Plan

_TICK, _MOST_QUIET_TICKS = 0.1, 50


@dataclass(frozen=True)
class Program:
    path: Path
    folder: str
    plan: Plan

    def events(self, flags: Sequence[str]) -> Generator[dict[str, Any], None, None]:
        """Run it, until it ends or the generator is closed. The last event is `exit`, with its `Status`."""
        pipe = subprocess.PIPE
        with subprocess.Popen([self.plan.test2json, "-t"], stdin=pipe, stdout=pipe) as converter:
            assert converter.stdin and converter.stdout
            process = self._start(["-test.v=test2json", *flags], converter.stdin)
            converter.stdin.close()
            try:
                yield from _read(converter.stdout.fileno(), process)
                yield {"Action": "exit", "Status": process.wait()}
            finally:
                _end(process)
                converter.kill()

    def run(self, flags: Sequence[str], seconds: float) -> None:
        """Run it only for the files that it writes."""
        process = self._start(flags, subprocess.DEVNULL)
        timer = threading.Timer(seconds, _end, [process])
        timer.start()
        process.wait()
        timer.cancel()
        _end(process)

    def _start(self, flags: Sequence[str], output: int | IO[bytes]) -> "subprocess.Popen[bytes]":
        folder = os.path.abspath(self.folder)
        return subprocess.Popen(
            [self.path, "-test.paniconexit0", *flags, *self.plan.test_flags],
            cwd=folder,
            env={**os.environ, "PWD": folder},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
        )


def _end(process: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


def _read(pipe: int, process: "subprocess.Popen[bytes]") -> Iterator[dict[str, Any]]:
    """What a test has started and left running holds the converter's input open, so that is ended too."""
    rest, quiet = b"", 0
    while quiet < _MOST_QUIET_TICKS:
        if not select.select([pipe], [], [], _TICK)[0]:
            if process.poll() is not None:
                _end(process)
                quiet += 1
        elif data := os.read(pipe, 1 << 16):
            *lines, rest = (rest + data).split(b"\n")
            yield from map(json.loads, lines)
        else:
            return
