"""The least that checking a task can cost: its language's plain test command, in a ready environment."""

import json
import posixpath
import shlex
from collections.abc import Callable

from benchmarks.costs import Cost
from fixmine._text.testid import files_of
from fixmine.cache import Cache
from fixmine.environments.installer import Installer
from fixmine.environments.lock import Lock
from fixmine.environments.runtimes._base import REPO, TASK, TOOLS, Command, Mount
from fixmine.errors import FixmineError
from fixmine.grading._grader import bounds_of
from fixmine.grading._workspace import Workspace
from fixmine.records import Task

# The clock is inside the runtime, so that starting it and applying patches cost the floor nothing.
_TIMED = """
import contextlib, json, os, pathlib, re, subprocess, sys, time
def used():
    # Of every process in the runtime, since a runner need not wait for its workers.
    ticks = 0
    for stat in pathlib.Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            ticks += sum(map(int, stat.read_bytes().rpartition(b")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")
costs, names = [], sys.argv[1:]
for patch, command, directory in json.load(sys.stdin):
    if patch:
        subprocess.run(["git", "apply"], input=patch.encode(errors="surrogateescape"), check=True)
    before, started = used(), time.perf_counter()
    process = subprocess.run(command, cwd=directory, stdout=subprocess.PIPE)
    wall, cpu = time.perf_counter() - started, used() - before
    output = process.stdout.decode(errors="replace")
    # Maven may fail at a module that needs a packaged jar, having run the fix's own test classes.
    tested = re.findall(r"\\w+", " ".join(re.findall("Tests run:.*", output)))
    broke = re.search(r"\\[(build|setup) failed\\]|BUILD FAIL", output) and not set(names) <= set(tested)
    # 1 says that some test failed, as one that is in a listed file and in no list may.
    ran = process.returncode in (0, 1) and not broke
    costs.append((wall, cpu, ran, output[-300:]))
print(json.dumps(costs))
"""


def plain_runs(task: Task, installer: Installer, cache: Cache, again: int = 0) -> list[Cost]:
    """Once before the fix and once after it; then `again` more times, with every module compiled already.

    Nothing, if the task's environment has no one plain command.
    """
    lock, snapshot = cache.need_blob(task.environment_id), cache.need_blob(task.snapshot_id)
    with Workspace(task, lock, snapshot, installer) as workspace:
        command_of = _COMMANDS.get(workspace.lock.ecosystem)
        if not (command := command_of and command_of(task, workspace.lock)):
            return []
        workspace.install(bounds_of(task))
        directory = f"{REPO}/{workspace.lock.directory}"
        steps = [(patch, command, directory) for patch in (task.test_patch, task.patch, *[""] * again)]
        finished = installer.runtime.run(
            Command(
                (f"{TOOLS}/bin/python", "-c", _TIMED, *_classes(task.FAIL_TO_PASS)),
                (Mount(workspace.tree, TASK, "throwaway"), *workspace.mounts),
                workspace.programs.variables,
                json.dumps(steps).encode(),
                REPO,
                seconds=task.limits.seconds * len(steps),
                cpus=task.limits.cpus,
            )
        )
    costs = json.loads(finished.stdout) if finished.status == 0 else []
    if not (costs and costs[1][2]):
        said = f"{costs[1][3] if costs else ''}{finished.stderr[-300:]}"
        raise FixmineError(f"`{shlex.join(command)}` does not run for {task.instance_id}: {said}")
    return [Cost(wall, cpu) for wall, cpu, *_ in costs]


def _pytest(task: Task, lock: Lock) -> list[str]:
    """By file: thousands of ids on its command line would slow pytest, and flatter us."""
    files = files_of(task.listed_tests)
    dropped = [f"--deselect={each.test}" for each in task.dropped_tests]
    options = ["-q", "--continue-on-collection-errors", *lock.test_args, *dropped]
    return ["python", "-m", "pytest", *options, *(f"{REPO}/{file}" for file in files)]


def _vitest(task: Task, lock: Lock) -> list[str]:
    """None for another runner, or for several suites."""
    suites = lock.details["plan"]["suites"]
    if [suite["runner"] for suite in suites] != ["vitest"]:
        return []
    options = ["--root", f"{REPO}/{suites[0]['directory']}", *suites[0]["arguments"], *lock.test_args]
    return ["vitest", "run", *options, *(f"{REPO}/{file}" for file in files_of(task.listed_tests))]


def _go_test(task: Task, lock: Lock) -> list[str]:
    packages = sorted({posixpath.dirname(f"{REPO}/{file}") for file in files_of(task.listed_tests)})
    return ["go", "test", "-count=1", *lock.test_args, *packages]


def _classes(tests: tuple[str, ...]) -> list[str]:
    return sorted({posixpath.basename(file).removesuffix(".java") for file in files_of(tests)})


def _java_test(task: Task, lock: Lock) -> list[str]:
    classes = _classes(task.listed_tests)
    if lock.details["builder"] == "gradle":
        return _gradle_test(classes, lock)
    only = [f"-Dtest={','.join(classes)}", "-Dsurefire.failIfNoSpecifiedTests=false", "-DfailIfNoTests=false"]
    return ["mvn", "-B", "--fail-at-end", "test", "-Dmaven.test.failure.ignore", *only, *lock.test_args]


def _gradle_test(classes: list[str], lock: Lock) -> list[str]:
    """Only a script can let a project have none of these classes, or a test fail."""
    script = (
        "allprojects { tasks.withType(Test) { ignoreFailures = true; filter.failOnNoMatchingTests = false } }"
    )
    start = 'echo "$0" > /tmp/floor.gradle && exec gradle -I /tmp/floor.gradle "$@"'
    return [
        "sh",
        "-c",
        start,
        script,
        *lock.test_args,
        "cleanTest",
        "test",
        *(f"--tests={each}" for each in classes),
    ]


_COMMANDS: dict[str, Callable[[Task, Lock], list[str]]] = {
    "python": _pytest,
    "node": _vitest,
    "go": _go_test,
    "java": _java_test,
}
