"""Run job after job in one runtime, so that the driver can keep a warm runner. Only validation does this.

Jobs come as lines of JSON, and reports go back likewise. An empty line ends it.
"""

import json
import os
import shutil
import stat
import sys
from pathlib import Path

from fixmine.grading._harness import processes
from fixmine.grading._harness.job import Job
from fixmine.grading._harness.program import run_job, write_report
from fixmine.grading._harness.supervisor import guard_self

# A copy of what is at /task, to restore files from.
ORIGINAL = "/opt/fixmine/original"
# The only folder that keeps its files between jobs. It holds the last build, and whatever the driver keeps.
KEPT = "/tmp/.warm"

_Stamps = dict[str, tuple[int, int]]


def serve() -> None:
    """Ends early if a job leaves anything behind that the next one could notice."""
    guard_self()
    os.mkdir(KEPT)
    task = os.path.dirname(os.getcwd())
    folders = (task, "/tmp", "/dev/shm", os.environ["HOME"])
    stamps = _stamps(folders)
    while line := sys.stdin.buffer.readline().strip():
        write_report(run_job(Job.from_json(json.loads(line))))
        try:
            _restore(stamps, _stamps(folders), task)
        except OSError:
            break
        # A port stays taken for a minute after its connection has closed.
        if any(table.read_text().count("\n") > 1 for table in Path("/proc/net").glob("tcp*")):
            break
    processes.staying.clear()
    processes.kill_descendants()


def _restore(stamps: _Stamps, found: _Stamps, task: str) -> None:
    for path in sorted((path for path in found if found[path] != stamps.get(path)), reverse=True):
        os.rmdir(path) if stat.S_ISDIR(found[path][0]) else os.unlink(path)
    for path in sorted(path for path in stamps if found.get(path) != stamps[path]):
        if stat.S_ISDIR(mode := stamps[path][0]):
            os.mkdir(path)
            os.chmod(path, stat.S_IMODE(mode))
        else:
            shutil.copy2(ORIGINAL + path.removeprefix(task), path, follow_symlinks=False)
        stamps[path] = _stamp(os.lstat(path))


def _stamps(folders: tuple[str, ...]) -> _Stamps:
    """Installed packages that are mounted in the tree are too many to look through."""
    skipped = {KEPT, *(line.split()[1] for line in Path("/proc/self/mounts").read_text().splitlines())}
    found: _Stamps = {}
    waiting = list(filter(os.path.isdir, folders))
    while waiting:
        for entry in os.scandir(waiting.pop()):
            if entry.path not in skipped:
                found[entry.path] = _stamp(entry.stat(follow_symlinks=False))
                waiting += [entry.path] if entry.is_dir(follow_symlinks=False) else []
    return found


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_mode, 0 if stat.S_ISDIR(status.st_mode) else status.st_ctime_ns
