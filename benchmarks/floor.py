"""The least that checking a task can cost: plain serial pytest on its listed tests, in a ready environment."""

import json
import shlex
from collections.abc import Sequence

from benchmarks.costs import Cost
from fixmine._text.testid import files_of
from fixmine.cache import Cache
from fixmine.environments.installer import Installer
from fixmine.environments.runtimes._base import REPO, TASK, TOOLS, Command, Mount
from fixmine.errors import FixmineError
from fixmine.grading._grader import bounds_of
from fixmine.grading._workspace import Workspace
from fixmine.records import Task

# The clock is inside the runtime, so that starting it and applying patches cost the floor nothing.
_TIMED = """
import json, os, subprocess, sys, time
costs = []
for patch, command, directory in json.load(sys.stdin):
    if patch:
        subprocess.run(["git", "apply"], input=patch.encode(errors="surrogateescape"), check=True)
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    costs.append((time.perf_counter() - started, usage.ru_utime + usage.ru_stime, os.WEXITSTATUS(status)))
print(json.dumps(costs))
"""


def plain_runs(task: Task, installer: Installer, cache: Cache, again: int = 0) -> list[Cost]:
    """Once before the fix and once after it; then `again` more times, with every module compiled already."""
    lock, snapshot = cache.need_blob(task.environment_id), cache.need_blob(task.snapshot_id)
    with Workspace(task, lock, snapshot, installer) as workspace:
        if workspace.lock.ecosystem != "python":
            raise FixmineError(f"the floor is plain pytest, and {task.instance_id} is in {task.language}")
        workspace.install(bounds_of(task))
        command, directory = _pytest(task, workspace.lock.test_args), f"{REPO}/{workspace.lock.directory}"
        steps = [(patch, command, directory) for patch in (task.test_patch, task.patch, *[""] * again)]
        finished = installer.runtime.run(
            Command(
                (f"{TOOLS}/bin/python", "-c", _TIMED),
                (Mount(workspace.tree, TASK, "throwaway"), *workspace.mounts),
                workspace.programs.variables,
                json.dumps(steps).encode(),
                REPO,
                seconds=task.limits.seconds * len(steps),
                cpus=task.limits.cpus,
            )
        )
    costs = json.loads(finished.stdout) if finished.status == 0 else []
    # 1 says that some test failed, as one that is in a listed file and in no list may.
    if not costs or costs[1][2] not in (0, 1):
        raise FixmineError(
            f"`{shlex.join(command)}` does not run for {task.instance_id}: {finished.stderr[-300:]}"
        )
    return [Cost(wall, cpu) for wall, cpu, _ in costs]


def _pytest(task: Task, arguments: Sequence[str]) -> list[str]:
    """By file: thousands of ids on its command line would slow pytest, and flatter us."""
    files = files_of(task.listed_tests)
    dropped = [f"--deselect={each.test}" for each in task.dropped_tests]
    options = ["-q", "--continue-on-collection-errors", *arguments, *dropped]
    return ["python", "-m", "pytest", *options, *(f"{REPO}/{file}" for file in files)]
