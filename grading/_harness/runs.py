"""Run a selection through an ecosystem's driver, and gather the events that it reports.

A driver writes one JSON object a line to the descriptor that the selection names. By `event`:
`prepared` (files: each test file that it edited, with its ctime in nanoseconds; only as the first event),
`collected` (tests, planted), `load-error` (file, message), `start` (test), `lines` (test, lines),
`untraced` (it cannot tell which lines ran), `result` (test, status, seconds, message, output, no_memory),
`observed` (test, and the fields of an `Observation`), `stays` (session: that of a warm runner's processes, if the
selection is `warm`) and `done`. Console text is never read.
"""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from fixmine._text.testid import TestId, file_of
from fixmine.grading._harness import processes, steps
from fixmine.grading._harness.clock import Clock
from fixmine.grading._harness.file_watch import TestFiles
from fixmine.grading._harness.job import Bounds, Job, Observation, Run, Selection, Stop
from fixmine.grading._harness.supervisor import Listener, supervise

_MAX_RESTARTS = 5
_MAX_REPORT_BYTES = 128 << 20
_LINES = Path("/tmp/.lines")


def run_tests(job: Job, selection: Selection, files: TestFiles | None = None) -> Run:
    """Run a selection, restarting within the same time limit if need be. Raises as `steps.ready` does."""
    run, files = Run(), files or TestFiles(())
    proved: set[str] = set()
    clock = Clock(job.bounds.ignores_load)
    deadline = clock.now() + job.bounds.seconds
    _ask_for_lines(selection)
    pending = [selection]
    while pending and not run.stop:
        current = pending.pop()
        files.written()
        events = _Events(run, job.bounds, files, clock, may_stay=bool(selection.warm))
        left = deadline - clock.now()
        with steps.ready(job):
            # The services and the steps have time limits of their own.
            deadline = clock.now() + left
            _start(job, current, replace(job.bounds, seconds=left), events)
        proved |= events.proved
        if events.test and run.stop:
            run.stopped[events.test], run.results[events.test] = run.stop, "failed"
            if job.resume and len(run.stopped) <= _MAX_RESTARTS and clock.now() < deadline:
                run.stop = None
                pending.append(replace(current, skip=(*current.skip, *run.results)))
        elif not events.collected and not run.stop and job.programs.selects:
            pending += _by_folder(current)
    if job.programs.plants and selection.tests is not None:
        run.unproved = sorted(test for test in run.passed if proved.isdisjoint((test, file_of(test))))
    run.written = files.written()
    run.busy, run.idle = clock.busy, clock.idle
    return run


def _by_folder(selection: Selection) -> list[Selection]:
    """Split a selection by folder: one folder's broken set-up can keep the runner from starting at all."""
    folders: dict[str, list[str]] = {}
    for file in selection.files or ():
        folders.setdefault(file.rpartition("/")[0], []).append(file)
    return [replace(selection, files=tuple(files)) for files in folders.values()] if len(folders) > 1 else []


def _ask_for_lines(selection: Selection) -> None:
    shutil.rmtree(_LINES, ignore_errors=True)
    if selection.trace:
        _LINES.mkdir()
        (_LINES / "wanted").write_text(
            json.dumps({os.path.abspath(k): v for k, v in selection.trace.items()})
        )


def _start(job: Job, selection: Selection, bounds: Bounds, events: "_Events") -> None:
    read_end, write_end = os.pipe()
    canary = events.canary if selection.tests is not None else None
    path = Path("/tmp", f".{os.urandom(8).hex()}")
    path.write_text(json.dumps({**vars(selection), "events": write_end, "canary": canary}))
    listener = Listener(read_end, write_end, events.on_data, events.exceeded_limit)
    argv, clock = [*job.programs.test, str(path)], events.clock
    ended = supervise(argv, job.programs.variables, bounds, listener, clock=clock)
    os.close(read_end)
    os.close(write_end)
    run = events.run
    run.processes += 1
    run.elapsed += clock.now() - events.first_start if events.first_start else 0
    run.log = (run.log + ended.log)[-6000:]
    run.stop = ended.stop or ("crash" if events.test else None)


class _Events:
    def __init__(self, run: Run, bounds: Bounds, files: TestFiles, clock: Clock, may_stay: bool) -> None:
        self.run = run
        self.clock = clock
        self.first_start = 0.0
        self._may_stay = may_stay
        self.canary = f"test_{os.urandom(5).hex()}"
        # The tests that were announced with a planted one, and the files that hold one.
        self.proved: set[str] = set()
        self._files: TestFiles | None = files
        self.test: str | None = None
        self.collected = False
        self._bounds = bounds
        self._started = 0.0
        self._file: str | None = None
        self._buffer = b""
        self._bytes_read = 0
        self._stop: Stop | None = None

    def on_data(self, data: bytes) -> bool:
        """Parse more of the driver's output. Returns whether the driver is done."""
        self._bytes_read += len(data)
        *lines, rest = data.split(b"\n")
        if lines:
            lines[0], self._buffer = self._buffer + lines[0], b""
        self._buffer += rest
        for line in lines:
            try:
                if self._stop or self._handle(json.loads(line)):
                    return True
            except (ValueError, KeyError, TypeError, AttributeError):
                self._stop = "crash"
        return False

    def exceeded_limit(self) -> Stop | None:
        patience = self._bounds.patience
        if self.test and patience and self.clock.now() - self._started > patience:
            return "timeout"
        return "too-much-output" if self._bytes_read > _MAX_REPORT_BYTES else self._stop

    def _handle(self, event: dict[str, Any]) -> bool:
        run = self.run
        files, self._files = self._files, None
        match event["event"]:
            case "prepared" if files:
                files.prepared({str(path): int(stamp) for path, stamp in event["files"].items()})
            case "collected":
                self.collected = run.started = True
                planted = [test for test in map(str, event["planted"]) if TestId(test).is_named(self.canary)]
                run.planted |= dict.fromkeys(planted)
                if planted:
                    self.proved |= {*map(str, event["tests"]), *map(file_of, planted)}
                found = [*run.collected, *map(str, event["tests"])]
                run.collected = [test for test in dict.fromkeys(found) if test not in run.planted]
            case "load-error":
                run.load_errors[str(event["file"])] = str(event["message"])
            case "start" if self._is_over_budget(file_of(str(event["test"]))):
                self._stop = "timeout"
            case "start":
                self.test, self._started = str(event["test"]), self.clock.now()
                self._file = file_of(self.test)
                self.first_start = self.first_start or self._started
            case "lines":
                run.lines.setdefault(str(event["test"]), []).extend(
                    (str(f), int(n)) for f, n in event["lines"]
                )
            case "observed":
                fields = {name: value for name, value in event.items() if name not in ("event", "test")}
                run.observations.setdefault(str(event["test"]), []).append(Observation(**fields))
            case "stays" if self._may_stay:
                processes.staying.add(int(event["session"]))
            case "untraced":
                run.untraced = True
            case "result":
                self._result(str(event["test"]), event)
        return bool(event["event"] == "done")

    def _is_over_budget(self, file: str) -> bool:
        budget = self._bounds.budget
        if budget is None or self.test or self._file in (None, file):
            return False
        return self.run.elapsed + self.clock.now() - self.first_start > budget

    def _result(self, test: str, event: dict[str, Any]) -> None:
        run, status = self.run, event["status"]
        if status not in ("passed", "failed", "error", "skipped"):
            raise ValueError(status)
        if event.get("no_memory") or event.get("output", 0) > self._bounds.output_mb << 20:
            self._stop = "out-of-memory" if event.get("no_memory") else "too-much-output"
            return
        self.test = None
        if test in run.planted:
            run.planted[test] = status
        # A test that is reported twice has passed only if it did so both times.
        elif run.results.get(test, "passed") == "passed":
            run.results[test] = status
            run.seconds[test] = round(self.clock.corrected(float(event["seconds"])), 4)
            if event["message"]:
                run.messages[test] = str(event["message"])
