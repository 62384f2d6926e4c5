"""Note which of a few wanted lines run. Every Python process in the runtime starts this, when asked to.

Each line is appended to a shared file the first time that it runs in a test, so that processes which a
test starts or kills count too.
"""

from __future__ import annotations

import json
import os
import sys
import threading
from types import CodeType, FrameType
from typing import Any

FOLDER = "/tmp/.lines"


def start() -> None:
    with open(f"{FOLDER}/wanted") as file:
        wanted = {path: set(lines) for path, lines in json.load(file).items()}
    seen: set[tuple[str, int]] = set()
    # Tests replace these with mocks.
    open_file, write, close, real_path = os.open, os.write, os.close, os.path.normpath
    known: dict[str, str] = {}
    system: Any = sys
    system.fixmine_lines_seen = seen

    def path_of(code: CodeType) -> str:
        name = code.co_filename
        if name not in known:
            known[name] = real_path(name if name.startswith("/") else f"{os.getcwd()}/{name}")
        return known[name]

    def note(code: CodeType, line: int) -> bool:
        path = path_of(code)
        if line not in wanted.get(path, ()):
            return False
        if (path, line) not in seen:
            seen.add((path, line))
            hits = open_file(f"{FOLDER}/hits", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
            write(hits, f"{line} {path}\n".encode())
            close(hits)
        return True

    if hasattr(sys, "monitoring"):
        monitoring, tool = system.monitoring, 4
        monitoring.use_tool_id(tool, "fixmine")
        monitoring.register_callback(
            tool, monitoring.events.LINE, lambda code, line: None if note(code, line) else monitoring.DISABLE
        )
        monitoring.set_events(tool, monitoring.events.LINE)
        return

    import dis

    # By identity, as code from two files can be equal. Holding it keeps its id from being used again.
    follows: dict[int, tuple[bool, CodeType]] = {}

    def on_line(frame: FrameType, event: str, argument: object) -> Any:
        if event == "line":
            note(frame.f_code, frame.f_lineno)
        return on_line

    def on_call(frame: FrameType, event: str, argument: object) -> Any:
        code = frame.f_code
        lines = wanted.get(path_of(code))
        if lines is None:
            return None
        # Following every line of a large file that a fix barely touches would slow its tests several times.
        if id(code) not in follows:
            follows[id(code)] = any(line in lines for _, line in dis.findlinestarts(code)), code
        return on_line if follows[id(code)][0] else None

    threading.settrace(on_call)
    sys.settrace(on_call)


if __name__ == "traced" and not hasattr(sys, "fixmine_lines_seen"):
    start()
