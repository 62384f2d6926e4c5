"""The one grader: a task row and a patch give a verdict."""

import functools
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from importlib import resources
from pathlib import Path

from fixmine import diffs, snapshots
from fixmine.cache import digest, from_json
from fixmine.environments.ecosystems import ECOSYSTEMS
from fixmine.environments.folders import made_once, scratch
from fixmine.environments.installer import Installer
from fixmine.environments.lock import Lock
from fixmine.environments.runtimes.contract import DRIVER, REPO, TASK, TOOLS, Command, Mount
from fixmine.environments.toolchains import this_platform
from fixmine.errors import Dropped
from fixmine.paths import matches
from fixmine.records import Task
from fixmine.validation.harness.job import Bounds, Job, Programs, Reference, Report, Selection, listed
from fixmine.validation.harness.policy import is_dependency_file

_PROGRAM = "/opt/fixmine/grader"
_BYTECODE = "/opt/fixmine/bytecode"
_START = f"import sys; sys.path.insert(0, {_PROGRAM!r}); from fixmine.validation.harness.program import main; main()"
# The program holds its own limits. This much later, the runtime takes it for dead.
_GRACE_SECONDS = 1000


class Tally:
    """Counts the test processes started, from any thread."""

    def __init__(self) -> None:
        self.test_runs = 0
        self._lock = threading.Lock()

    def add(self, count: int) -> None:
        with self._lock:
            self.test_runs += count


@dataclass(frozen=True)
class Grader:
    """A task's base tree, installed in its environment. Every run starts from a fresh copy of it."""

    task: Task
    snapshot: bytes
    _installer: Installer
    _programs: Programs
    _mounts: tuple[Mount, ...]
    _folder: Path
    _tally: Tally
    _bytecode: str | None
    _installed: bool = False

    def of(self, task: Task) -> "Grader":
        """The same tree, for a later form of the same task."""
        return replace(self, task=task)

    @property
    def bounds(self) -> Bounds:
        limits = self.task.limits
        return Bounds(limits.memory_mb, limits.seconds, limits.processes, limits.output_mb)

    def grade(self, patch: str, *, second_chance: bool = True) -> Report:
        """Run the listed tests and the repository's checks."""
        selection = listed(self.task.FAIL_TO_PASS + self.task.PASS_TO_PASS)
        job = self._job(patch, selection, self.bounds)
        return self._carry_out(replace(job, checks=self.task.rules.checks, second_chance=second_chance))

    def run(
        self, patch: str, selection: Selection, bounds: Bounds | None = None, *, resume: bool = False
    ) -> Report:
        """As `grade`, for other tests than the listed ones."""
        return self._carry_out(replace(self._job(patch, selection, bounds or self.bounds), resume=resume))

    def run_base(self, selection: Selection, bounds: Bounds) -> Report:
        """The tests as they stood at the base."""
        return self._carry_out(replace(self._job("", selection, bounds), reference=Reference(), resume=True))

    def with_project_installed(self) -> "Grader":
        """Install the base once for all runs. If that fails, each run tries again with its own patch."""
        report = self._carry_out(Job(self._programs, self.bounds), keep=True)
        return replace(self, _installed=report.failed_at is None)

    def _job(self, patch: str, selection: Selection, bounds: Bounds) -> Job:
        files = diffs.parse(self.task.patch)
        rules = self.task.rules
        reference = Reference(
            test_patch=self.task.test_patch,
            settings_patch="".join(file.text for file in files if self._is_settings(file.path)),
            paths=tuple(sorted(diffs.touched(self.task.patch))),
            mode_changes=tuple(file.path for file in files if _changes_mode(file, files)),
            tests=rules.tests,
            sources=rules.sources,
            protected=rules.protected,
        )
        selection = replace(selection, bytecode=self._bytecode)
        return Job(self._programs, bounds, reference, patch, selection, installed=self._installed)

    def _is_settings(self, path: str) -> bool:
        mixed = path.rpartition("/")[2] in self._programs.runner_sections
        return mixed or matches(path, self._programs.runner_files) or is_dependency_file(path)

    def _carry_out(self, job: Job, keep: bool = False) -> Report:
        limits = self.task.limits
        command = Command(
            argv=(f"{TOOLS}/bin/python", "-ISB", "-c", _START),
            mounts=(*self._mounts, Mount(self._folder, TASK, "write" if keep else "throwaway")),
            stdin=json.dumps(asdict(job)).encode(),
            directory=REPO,
            seconds=job.bounds.seconds * (2 + len(job.checks)) + _GRACE_SECONDS,
            cpus=None if keep else limits.cpus,
            memory_mb=None if keep else limits.memory_mb,
            supervises=True,
        )
        for _ in range(2):
            finished = self._installer.runtime.run(command)
            if finished.status == 0:
                report = from_json(Report, finished.stdout)
                self._tally.add(report.run.processes)
                return report
        said = finished.stderr.strip().rpartition("\n")[2] or f"status {finished.status}"
        raise Dropped("runtime", f"the runtime failed twice: {said}", finished.stderr[-4000:])


@contextmanager
def open_grader(
    task: Task, lock: bytes, snapshot: bytes, installer: Installer, tally: Tally, *, validating: bool = False
) -> Iterator[Grader]:
    """A grader made from a row and its two objects alone. `validating` is for patches of our own making."""
    locked = from_json(Lock, lock)
    if locked.platform != this_platform():
        raise Dropped(
            "runtime", f"the task is locked for {locked.platform}, and this machine is {this_platform()}"
        )
    ecosystem = ECOSYSTEMS[locked.ecosystem]
    driver = asdict(ecosystem.driver(locked, task.version))
    mounts = [
        *installer.mounts(locked.toolchain),
        *ecosystem.install(locked, installer),
        Mount(driver.pop("folder"), DRIVER),
        Mount(made_once("graders", digest(program_files()), _write_program), _PROGRAM),
    ]
    if validating:
        shared = made_once("bytecode", digest(task.repo, task.environment_id), lambda folder: None)
        mounts.append(Mount(shared, _BYTECODE, "write"))
    with scratch() as folder:
        snapshots.unpack(snapshot, folder / "repo")
        bytecode = _BYTECODE if validating else None
        grader = Grader(task, snapshot, installer, Programs(**driver), tuple(mounts), folder, tally, bytecode)
        yield grader.with_project_installed()


@functools.cache
def program_files() -> dict[str, str]:
    """The source of the program that runs inside the runtime, by path."""
    files = {"fixmine/__init__.py": "", "fixmine/validation/__init__.py": ""}
    for name in ("diffs.py", "paths.py"):
        files[f"fixmine/{name}"] = resources.files("fixmine").joinpath(name).read_text("utf-8")
    for module in sorted(Path(__file__).with_name("harness").glob("*.py")):
        files[f"fixmine/validation/harness/{module.name}"] = module.read_text("utf-8")
    return files


def _write_program(folder: Path) -> None:
    for name, text in program_files().items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")


def _changes_mode(file: diffs.FileDiff, files: list[diffs.FileDiff]) -> bool:
    # git writes a file that becomes a link as a deletion and an addition.
    return "\nold mode " in file.text or sum(other.path == file.path for other in files) > 1
