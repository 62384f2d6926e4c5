"""The grader's program's input (`Job`) and output (`Report`)."""

from dataclasses import dataclass, field
from typing import Any, Literal

from fixmine._file_kinds.conventions import Conventions, known
from fixmine._text.testid import files_of

Lines = dict[str, tuple[int, ...]]
Status = Literal["passed", "failed", "error", "skipped"]
Stop = Literal["timeout", "out-of-memory", "too-much-output", "too-many-processes", "crash"]
VerdictName = Literal["resolved", "failed", "policy", "uncertain", "missing", "infra"]


@dataclass(frozen=True)
class Selection:
    """Which tests to run. With no `files` it is the whole suite; with no `tests`, all in those files."""

    files: tuple[str, ...] | None = None
    tests: tuple[str, ...] | None = None
    # Ids and files to leave out.
    skip: tuple[str, ...] = ()
    in_order: bool = False
    stop_at_failure: bool = False
    # The lines, by file, for which to report the tests that run them.
    trace: Lines = field(default_factory=dict)
    # Only collect the tests, with the clock set this far ahead.
    days_ahead: int = 0
    # A folder of compiled modules. The one that validation shares holds real fixes, so grading has its own.
    bytecode: str | None = None
    # Only the results matter, so a test may end at its first failure, and need not explain it.
    brief: bool = False
    # The test files are instrumented, so the driver must offer its probe.
    observes: bool = False
    # A folder that outlives the run, as may the processes that the driver says are to stay.
    warm: str | None = None


def listed(tests: tuple[str, ...], **options: Any) -> Selection:
    """Select exactly these tests."""
    return Selection(files_of(tests), tests, **options)


@dataclass(frozen=True)
class Server:
    """A database to start from the programs in `prefix`; see `fixmine.environments.lock.Server`."""

    kind: str
    prefix: str
    ports: tuple[int, ...]
    hosts: tuple[str, ...] = ()
    users: tuple[str, ...] = ()
    databases: tuple[str, ...] = ()


@dataclass(frozen=True)
class Step:
    """A shell command that runs before the tests; see `fixmine.environments.lock.Step`."""

    command: str
    directory: str = ""
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Programs:
    """An ecosystem's driver; see `fixmine.languages._contract.ecosystem.Driver`."""

    setup: tuple[str, ...]
    test: tuple[str, ...]
    variables: dict[str, str]
    setup_variables: dict[str, str]
    build_inputs: tuple[str, ...]
    runner_files: tuple[str, ...]
    runner_sections: dict[str, tuple[str, ...]]
    selects: bool = True
    # The `start` and `ready` commands of each service, and how long one may take to get ready.
    services: tuple[tuple[str, str | None], ...] = ()
    service_seconds: float = 120
    # Whether the driver adds a planted test: one that must fail, which exposes forged results.
    plants: bool = False
    servers: tuple[Server, ...] = ()
    steps: tuple[Step, ...] = ()
    # The folder of the data that the servers start from. Without it, they are initialised first.
    data: str | None = None

    @staticmethod
    def from_json(**fields: Any) -> "Programs":
        fields["servers"] = tuple(Server(**each) for each in fields.get("servers", ()))
        fields["steps"] = tuple(Step(**each) for each in fields.get("steps", ()))
        return Programs(**fields)


@dataclass(frozen=True)
class Bounds:
    """The limits of one run. A test that takes longer than `patience` is stopped."""

    memory_mb: int
    seconds: float
    processes: int
    output_mb: int
    patience: float | None = None
    # Whether the time spent waiting for a core is left out, of these limits and of the times that are reported.
    ignores_load: bool = False
    # Once the tests have taken these seconds, the run ends with the file that it is in, as a `timeout`.
    budget: float | None = None


@dataclass(frozen=True)
class Reference:
    """What grading takes from the real fix: the hidden tests and settings, but none of its code."""

    test_patch: str = ""
    # Its changes to the runner's settings and to the lists of dependencies.
    settings_patch: str = ""
    paths: tuple[str, ...] = ()
    mode_changes: tuple[str, ...] = ()
    # The repository's own globs.
    tests: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()
    # Where in the base's files the real fix is, by line.
    lines: Lines = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    """Apply a patch, restore the tests, rebuild, run. With no selection, only install the checkout."""

    programs: Programs
    bounds: Bounds
    reference: Reference = Reference()
    patch: str = ""
    selection: Selection | None = None
    checks: tuple[str, ...] = ()
    installed: bool = False
    # Go on with the other tests after one has been stopped.
    resume: bool = False
    # Run failed tests once more, to tell `uncertain` from `failed`.
    second_chance: bool = False
    # Start the services, and run no test.
    services_only: bool = False
    # Look for signs that the patch is aimed at the tests, and watch their files during the run.
    inspects: bool = False
    # Folders with what the steps made in earlier jobs, and an empty one to keep what they make in this one.
    prepared: tuple[str, ...] = ()
    keep_in: str | None = None
    # It is one of many that differ in their patch, and need not start in a runtime of its own.
    may_run_warm: bool = False
    # A runtime has no language packages, so this is all that the program knows of them.
    languages: tuple[Conventions, ...] = field(default_factory=known)

    @staticmethod
    def from_json(fields: dict[str, Any]) -> "Job":
        parts: dict[str, Any] = {"bounds": Bounds, "reference": Reference, "selection": Selection}
        parts["programs"] = Programs.from_json
        if "languages" in fields:
            fields = {**fields, "languages": tuple(map(Conventions.from_json, fields["languages"]))}
        return Job(**{k: parts[k](**v) if k in parts and v is not None else v for k, v in fields.items()})


@dataclass(frozen=True)
class Observation:
    """One evaluation of an assertion in an instrumented test file. Values are in the language's own notation."""

    # The assertion's `key` in the test's file, and how often the test had evaluated it before.
    key: int
    number: int
    held: bool
    # The subject's value, if it has one, or else what it raised, as `Type: message`.
    value: str | None = None
    error: str = ""
    # The whole message of what it raised, as a string literal, where an assertion can ask for that.
    message: str = ""
    # The assertion's own message, if it did not hold.
    failure: str = ""
    # The test's parameters and loop variables.
    variables: dict[str, str] = field(default_factory=dict)
    # What the variables that the test has changed in place were at its start.
    initial: dict[str, str] = field(default_factory=dict)
    # The parameters of its fixtures and hooks.
    parameters: dict[str, str] = field(default_factory=dict)
    # The offsets of the test's statements so far that were seen to change an object that they name.
    acting: tuple[int, ...] = ()
    # The traced lines that ran since the test's last assertion, or its start.
    lines: tuple[tuple[str, int], ...] = ()


@dataclass
class Run:
    """What the test runner reported. A test that is not in `results` did not run."""

    started: bool = False
    collected: list[str] = field(default_factory=list)
    results: dict[str, Status] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    messages: dict[str, str] = field(default_factory=dict)
    load_errors: dict[str, str] = field(default_factory=dict)
    # The lines that each test ran. The empty id is for lines that ran at import time.
    lines: dict[str, list[tuple[str, int]]] = field(default_factory=dict)
    # Lines were asked for, and the driver cannot tell which ran.
    untraced: bool = False
    planted: dict[str, Status | None] = field(default_factory=dict)
    # Tests that were stopped, and why the run as a whole was cut short, if it was.
    stopped: dict[str, Stop] = field(default_factory=dict)
    stop: Stop | None = None
    log: str = ""
    processes: int = 0
    # Tests that were reported as passed, but with no planted test to check the report.
    unproved: list[str] = field(default_factory=list)
    # The tests' own files that were written while they ran.
    written: list[str] = field(default_factory=list)
    observations: dict[str, list[Observation]] = field(default_factory=dict)
    # The seconds from the start of the first test to the end of the run.
    elapsed: float = 0
    # Where load is ignored: the processor time of the whole run, and the time in which all of it slept.
    busy: float = 0
    idle: float = 0

    @property
    def passed(self) -> set[str]:
        return {test for test, status in self.results.items() if status == "passed"}

    @property
    def failed(self) -> set[str]:
        return {test for test, status in self.results.items() if status in ("failed", "error")}


@dataclass
class Report:
    """A job's outcome. The verdict means something only for a selection that lists its tests."""

    verdict: VerdictName
    detail: str
    run: Run = field(default_factory=Run)
    # Where it ended, if not with the tests.
    failed_at: Literal["patch", "policy", "setup", "services", "checks"] | None = None
    # What may earn a warning: its code, the file, and what the file does.
    signs: list[tuple[str, str, str]] = field(default_factory=list)
