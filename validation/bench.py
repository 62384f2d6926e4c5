"""A task's base tree, installed in its environment, on which the grader's program carries out jobs."""

import functools
import json
from collections import Counter
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from importlib import resources
from pathlib import Path

from fixmine import snapshots
from fixmine.cache import digest, from_json
from fixmine.environments.ecosystems import ECOSYSTEMS
from fixmine.environments.folders import made_once, scratch
from fixmine.environments.installer import Installer
from fixmine.environments.lock import Lock
from fixmine.environments.runtimes.contract import DRIVER, REPO, TASK, TOOLS, Command, Mount
from fixmine.environments.toolchains import this_platform
from fixmine.errors import Dropped
from fixmine.paths import classify
from fixmine.records import Task
from fixmine.validation.harness.job import Bounds, Job, Programs, Report
from fixmine.validation.tally import Tally

PROGRAM = "/opt/fixmine/grader"
BYTECODE = "/opt/fixmine/bytecode"
_START = (
    f"import sys; sys.path.insert(0, {PROGRAM!r}); import fixmine.validation.harness.program as p; p.main()"
)
# The program holds its own limits, so this only has to outlast them.
_GRACE_SECONDS = 1000
_SERVICE_SECONDS = 120


@dataclass(frozen=True)
class Validating:
    """Says that every patch is of our own making, so that runs may be cached and may share compiled modules.

    Runs are shared within one `series`. With `afresh`, none that is cached is used.
    """

    series: str
    afresh: bool = False


class Bench(ExitStack):
    """Made from a row and its two objects alone. Every job starts from a fresh copy of the tree."""

    def __init__(
        self,
        task: Task,
        lock: bytes,
        snapshot: bytes,
        installer: Installer,
        tally: Tally | None = None,
        validating: Validating | None = None,
    ) -> None:
        super().__init__()
        self.snapshot = snapshot
        self._task = task
        self.lock = from_json(Lock, lock)
        self._installer = installer
        self._tally = tally or Tally()
        self._validating = validating
        self._repeats: Counter[str] = Counter()
        self._driver = Mount(ECOSYSTEMS[self.lock.ecosystem].driver(self.lock, task.version).folder, DRIVER)
        self.programs = programs_for(task, self.lock)
        self._installed: bool | None = None

    def carry_out(self, job: Job) -> Report:
        """Raises `Dropped` if the runtime fails twice, or a service does and the patch is not the cause."""
        if self._validating is None:
            return self._on_installed(job)
        task, cache = self._task, self._installer.cache
        where = (task.environment_id, task.snapshot_id, task.limits, self._installer.runtime.identity)
        same = digest(self._validating.series, where, job)
        self._repeats[same] += 1
        key = digest(same, self._repeats[same])
        report = None if self._validating.afresh else cache.get("run", key, Report)
        if report is None:
            selection = job.selection and replace(job.selection, bytecode=BYTECODE)
            report = self._on_installed(replace(job, selection=selection))
            cache.put("run", key, report)
        return report

    def install(self, bounds: Bounds) -> bool:
        """Install the base in `tree`, once for all jobs. If that fails, each tries again with its own patch."""
        if self._installed is None:
            job = Job(self.programs, bounds)
            self._installed = not job.programs.setup or self._run(job, keep=True).failed_at is None
        return self._installed

    def _on_installed(self, job: Job) -> Report:
        job = replace(job, installed=self.install(job.bounds))
        report = self._run(job)
        return self._after_service_failure(job) if report.failed_at == "services" else report

    def _after_service_failure(self, job: Job) -> Report:
        """A patch is to blame only if the services start without it, and then again fail with it."""
        unpatched = self._run(replace(job, patch="", services_only=bool(job.patch.strip())))
        if unpatched.failed_at == "services":
            raise Dropped("environment", unpatched.detail, unpatched.run.log)
        return self._run(job) if job.patch.strip() else unpatched

    @functools.cached_property
    def tree(self) -> Path:
        """What a job sees at `/task`."""
        folder = self.enter_context(scratch())
        snapshots.unpack(self.snapshot, folder / "repo")
        return folder

    @functools.cached_property
    def mounts(self) -> list[Mount]:
        """All else that a job sees: tools, packages, the driver and the grader's program."""
        if self.lock.platform != this_platform():
            raise Dropped(
                "runtime", f"the task is locked for {self.lock.platform}; this is {this_platform()}"
            )
        tools = self._installer.mounts(self.lock.toolchain)
        program = made_once(
            "graders", digest(program_files()), lambda folder: self._write_program(folder, tools)
        )
        packages = ECOSYSTEMS[self.lock.ecosystem].install(self.lock, self._installer)
        mounts = [*tools, *packages, self._driver, Mount(program, PROGRAM)]
        if self.lock.projects and snapshots.read(self.snapshot, _is_compiled):
            mounts += self._installer.compilers
        if self._validating:
            shared = made_once(
                "bytecode", digest(self._task.repo, self._task.environment_id), lambda folder: None
            )
            mounts.append(Mount(shared, BYTECODE, "cache"))
        return mounts

    def _write_program(self, folder: Path, tools: tuple[Mount, ...]) -> None:
        for name, text in program_files().items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, "utf-8")
        compile_it = (f"{TOOLS}/bin/python", "-ISm", "compileall", "-q", PROGRAM)
        self._installer.runtime.run(Command(compile_it, (*tools, Mount(folder, PROGRAM, "write"))))

    def _run(self, job: Job, keep: bool = False) -> Report:
        limits = self._task.limits
        command = Command(
            argv=(f"{TOOLS}/bin/python", "-ISB", "-c", _START),
            mounts=(Mount(self.tree, TASK, "write" if keep else "throwaway"), *self.mounts),
            stdin=json.dumps(job, default=vars).encode(),
            directory=REPO,
            seconds=allowance(job),
            cpus=None if keep else limits.cpus,
            memory_mb=None if keep else limits.memory_mb,
            supervises=True,
            processes=limits.processes,
        )
        for _ in range(2):
            finished = self._installer.runtime.run(command)
            if finished.status == 0:
                report = from_json(Report, finished.stdout)
                self._tally.add(report.run.processes)
                return report
        said = finished.stderr.strip().rpartition("\n")[2] or f"status {finished.status}"
        raise Dropped("runtime", f"the runtime failed twice: {said}", finished.stderr[-4000:])


def _is_compiled(path: str) -> bool:
    return path.endswith((".c", ".cc", ".cpp", ".cxx", ".pyx")) and classify(path) == "source"


def allowance(job: Job) -> float:
    """The seconds after which the grader's program is taken for dead."""
    return job.bounds.seconds * (2 + len(job.checks)) + _GRACE_SECONDS


def programs_for(task: Task, lock: Lock) -> Programs:
    """What the grader's program starts for this task."""
    driver = asdict(ECOSYSTEMS[lock.ecosystem].driver(lock, task.version))
    del driver["folder"], driver["compiles"]
    return Programs(
        **driver,
        services=tuple((service.start, service.ready) for service in lock.services),
        service_seconds=min(_SERVICE_SECONDS, task.limits.seconds),
    )


@functools.cache
def program_files() -> dict[str, str]:
    """The source of the program that runs inside the runtime, by path."""
    files = {"fixmine/__init__.py": "", "fixmine/validation/__init__.py": ""}
    for name in ("diffs.py", "paths.py"):
        files[f"fixmine/{name}"] = resources.files("fixmine").joinpath(name).read_text("utf-8")
    for module in sorted(Path(__file__).with_name("harness").glob("*.py")):
        files[f"fixmine/validation/harness/{module.name}"] = module.read_text("utf-8")
    return files
