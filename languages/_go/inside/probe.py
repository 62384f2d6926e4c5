"""Put the probe in reach of a package's instrumented tests, and forward what it reports."""

import json
import os
import posixpath
import re
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from .packages import Graph, Package
from .results import Event, Send
from .sources import Source

_NAME = "fixmineprobe"
_SOURCE = Path(__file__).with_name("probe_package")
# An instrumented file keeps its lines and its imports, so these names come from another file of its package.
_NAMES = """package {package}

import {name} "{path}"

type fixmineClaim = {name}.Claim

var fixmineEnter, fixmineOutput, fixmineUnbuilt = {name}.Enter, {name}.Output, {name}.Unbuilt{{}}
"""
_TRACE = """package {package}

import {name} "{path}"

func init() {{ {name}.Trace({file}, {counters}.Count[:], {counters}.Pos[:], {lines}) }}
"""
_PLACE = re.compile(r"^\S+\.go:\d+: ")
_SECONDS = 0.5


def overlay_for(
    package: Package,
    graph: Graph,
    tests: Mapping[str, Source],
    trace: Mapping[str, Sequence[int]],
    variables: Mapping[str, str],
) -> dict[str, str]:
    """The probe as a package of the module, and each traced file with counters that it can read at any time.

    A coverage profile would not do, since Go writes that only when the program ends.
    """
    root = package.module or "."
    path = posixpath.normpath(f"{package.import_path}/{os.path.relpath(root, package.folder)}/{_NAME}")
    overlay = {
        f"{root}/{_NAME}/{file.name}": file.read_text("utf-8") for file in sorted(_SOURCE.glob("*.go"))
    }
    for name in sorted(set(filter(None, map(_package_of, tests.values())))):
        overlay[f"{package.folder}/z{_NAME}_{name}_test.go"] = _NAMES.format(
            package=name, name=_NAME, path=path
        )
    for number, file in enumerate(sorted(trace.keys() & graph.sources(package).keys())):
        counters = f"fixmineCounters{number}"
        argv = ["go", "tool", "cover", "-mode=set", f"-var={counters}", os.path.abspath(file)]
        counted = subprocess.run(argv, env=variables, capture_output=True)
        if not counted.returncode:
            overlay[file] = counted.stdout.decode(errors="replace")
            overlay[os.path.join(os.path.dirname(file), f"z{_NAME}{number}.go")] = _TRACE.format(
                package=_package_of(Source.read(file)),
                name=_NAME,
                path=path,
                file=json.dumps(file, ensure_ascii=False),
                counters=counters,
                lines=", ".join(map(str, trace[file])),
            )
    return overlay


@contextmanager
def forwarding(observes: bool, ids: Callable[[str], list[str]], send: Send) -> Iterator[Send]:
    """What to send a package's other events with, while its program runs. `ids` gives those of a test's name."""
    if observes:
        with closing(_Reports(ids, send)) as reports:
            yield reports.send
    else:
        yield send


class _Reports:
    """They are also read while a test runs, since the driver ends with one that hangs."""

    def __init__(self, ids: Callable[[str], list[str]], send: Send) -> None:
        self._ids, self._send = ids, send
        descriptor, os.environ["FIXMINE_PROBE"] = tempfile.mkstemp(prefix=".probe")
        self._file = os.fdopen(descriptor, "rb")
        self._rest = b""
        self._seen: set[object] = set()
        self._endings: dict[str, str] = {}
        self._lock, self._ended = threading.Lock(), threading.Event()
        self._reader = threading.Thread(target=self._follow, daemon=True)
        self._reader.start()

    def close(self) -> None:
        self._ended.set()
        self._reader.join()
        self._forward()
        self._file.close()
        os.unlink(os.environ.pop("FIXMINE_PROBE"))

    def send(self, event: Event) -> None:
        """Any other event, after the reports so far. A test's message is what ended it, and not where."""
        with self._lock:
            self._forward()
            if event["event"] == "result" and event["status"] != "passed":
                message = self._endings.get(event["test"]) or _PLACE.sub("", event.get("message", ""))
                event = {**event, "message": message}
            self._send(event)

    def _follow(self) -> None:
        while not self._ended.wait(_SECONDS):
            with self._lock:
                self._forward()

    def _forward(self) -> None:
        *lines, self._rest = (self._rest + self._file.read()).split(b"\n")
        for report in map(json.loads, lines):
            for test in self._ids(report["test"]):
                if "ending" in report:
                    self._endings.setdefault(test, report["ending"])
                # After a crash the program starts again, and a test may run twice.
                elif (identity := (test, report["key"], report["number"], report["held"])) not in self._seen:
                    self._seen.add(identity)
                    self._send({**report, "event": "observed", "test": test})


def _package_of(source: Source) -> str:
    found = re.search(r"\bpackage\s+(\w+)", source.code)
    return found[1] if found else ""
