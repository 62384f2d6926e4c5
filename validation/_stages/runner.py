"""Run the stages that turn a candidate into a task (prepare, derive, validate), and cache each result."""

import errno
import threading
import traceback
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from fixmine._text.redact import for_the_store
from fixmine.cache import Cache, digest
from fixmine.corpus._audits.findings import Repair
from fixmine.environments.installer import Installer
from fixmine.environments.runtimes import open_runtime
from fixmine.environments.toolchains import this_platform
from fixmine.errors import Dropped, FixmineError
from fixmine.grading._cached_workspace import CachedWorkspace
from fixmine.grading._grader import Grader
from fixmine.grading._harness.job import Run
from fixmine.grading._stats import BuildStats
from fixmine.grading._workspace import RunCachePolicy
from fixmine.mining._git.mirror import Mirror
from fixmine.mining._git.submodules import lacks_submodule
from fixmine.records import TRANSIENT, Candidate, DroppedTest, LedgerRow, RepoResult, Task, outcome_of
from fixmine.review import Reviews
from fixmine.settings import Repository, Settings
from fixmine.validation._audit.repair import repaired
from fixmine.validation._review.notes import publishable_reviews
from fixmine.validation._stages.prepare import prepare, rules
from fixmine.validation._stages.trial import run_sample
from fixmine.validation._test_lists.derive import derive, first_run
from fixmine.validation._test_lists.flakiness import known_to_vary, without_known_flaky
from fixmine.validation.gates._secrets.check import redact_demands, without_secrets
from fixmine.validation.gates._table import plugin_fingerprints
from fixmine.validation.gates._untested import fit_to_keep
from fixmine.validation.validate import validate

# The version of the code behind each stage, and behind each test run. `.ci/cache_versions.py` raises them.
CACHE_VERSIONS = {"mined": 10, "run": 18, "prepared": 13, "derived": 16, "validated": 20}
# What looks like a bug of ours may be a library's way of reporting an outage, so it gets this many tries.
_TRIES = 3
# These come from a name or an argument that we chose. Any other OSError comes from the machine.
_OUR_ERRNOS = (errno.ENOENT, errno.EEXIST, errno.EISDIR, errno.ENOTDIR, errno.ENAMETOOLONG, errno.E2BIG)


@dataclass(frozen=True)
class CachedRejection:
    """A `Dropped`, as it is cached."""

    reason: str
    detail: str
    log: str
    evidence: tuple[str, ...]
    fail_to_pass: tuple[str, ...] | None


@dataclass(frozen=True)
class StageResult:
    """A stage's result for one change: the cache key of its task, or why there is none."""

    fix_commit: str
    task: str | None = None
    refusal: CachedRejection | None = None
    # How many tries have ended in a bug of ours.
    crashes: int = 0


class StageRunner:
    """Runs one build's stages. Each takes a cache key, and is safe to call from several threads."""

    def __init__(
        self, settings: Settings, cache: Cache, runtime: str = "auto", retry_errors: bool = False
    ) -> None:
        self.settings = settings
        self.cache = cache
        self.stats = BuildStats()
        self._runtime = runtime
        self._retry_errors = retry_errors
        self._installer: Installer | None = None
        self._opening = threading.Lock()

    @property
    def installer(self) -> Installer:
        """Opens the runtime on first use, so that a build with nothing to run needs none."""
        with self._opening:
            if self._installer is None:
                self._installer = Installer(
                    open_runtime(self._runtime, self.cache, self.settings.docker), self.cache
                )
            return self._installer

    @property
    def enforced(self) -> dict[str, str]:
        """How the limits were enforced, for the manifest."""
        runtime = self.installer.runtime
        return {"runtime": runtime.name, **runtime.enforced}

    @cached_property
    def reviews(self) -> Reviews:
        return publishable_reviews(self.settings)

    def recipe(self, candidate: Candidate, repository: Repository, entry: object = None) -> str:
        """A hash of all that a task's row is made from, but for the review file. Older rows' had its `entry` too."""
        gates = self._gate_settings_with(entry)
        return digest(
            _task_versions(), candidate, repository.overrides, rules(repository), self.settings.limits, gates
        )

    @property
    def code_version(self) -> int:
        """For a task's row. The cache versions only ever rise, so their sum orders the releases."""
        return sum(_task_versions().values())

    def prepare(self, key: str, repository: Repository, mirror: Mirror) -> StageResult:
        candidate = self.cache.need("candidate", key, Candidate)
        review = self.reviews.of(candidate.repo, candidate.fix_commit)
        if review and review.decision == "reject":
            return StageResult(
                candidate.fix_commit,
                refusal=_to_rejection(Dropped("review", review.note or "no note says why")),
            )

        def work(afresh: bool) -> Task:
            def run_first(task: Task) -> Run:
                with self.grader_of(task, "derived", afresh) as grader:
                    return first_run(grader, self.settings.validation, self.cache)

            def run_files(task: Task, files: tuple[str, ...]) -> Run:
                with self.grader_of(task, "prepared", afresh) as grader:
                    return run_sample(grader, files, self.settings.validation.suite_seconds)

            with self.stats.timing("environments"):
                return prepare(
                    candidate, repository, self.settings, mirror, self.installer, run_first, run_files
                )

        sizes = (self.settings.limits, self.settings.mining.max_snapshot_mb, CACHE_VERSIONS["run"])
        result = self._cached(
            "prepared", candidate.fix_commit, (key, repository.overrides, rules(repository), sizes), work
        )
        if candidate.test_patch or not result.task:
            return result
        fix = self.cache.need("task", result.task, Task)
        review = self.reviews.for_gates(fix.repo, fix.fix_commit)
        return self._cached(
            "validated",
            fix.fix_commit,
            (result.task, self._gate_settings(fix.repo, fix.fix_commit)),
            lambda _: fit_to_keep(fix, self.settings, review, self.cache),
        )

    def derive(self, key: str, varying: Collection[str] = ()) -> StageResult:
        """`varying` tests are left out now, which spares `finish` the work. They are no part of the cache key."""

        def work(grader: Grader) -> Task:
            with self.stats.timing("deriving"):
                return derive(grader, self.settings.validation, self.cache, varying)

        return self._run_with_grader(
            "derived", self.cache.need("task", key, Task), (key, self.settings.validation), work
        )

    def validate(self, key: str, varying: Collection[str] = ()) -> StageResult:
        """`varying` is as for `derive`."""
        task = without_known_flaky(self.cache.need("task", key, Task), varying)
        review = self.reviews.for_gates(task.repo, task.fix_commit)
        result = self._run_with_grader(
            "validated",
            task,
            (key, self._gate_settings(task.repo, task.fix_commit)),
            lambda grader: validate(grader, self.settings, review, self.cache, self.stats),
        )
        if result.task:
            self.cache.put("validated-from", result.task, key)
        return result

    def mend(self, task: Task, repair: Repair) -> StageResult:
        """The task with an audit's repair, after every gate."""
        return self._run_with_grader(
            "validated",
            task,
            (task, repair, self._gate_settings(task.repo, task.fix_commit)),
            lambda grader: repaired(grader, repair, self.settings, self.cache, self.stats),
        )

    def finish(
        self,
        repo_result: RepoResult,
        earlier: Iterable[DroppedTest],
        validate_all: Callable[[Sequence[str]], Sequence[StageResult]] | None = None,
        replay_all: Callable[[Sequence[str], set[str]], Sequence[StageResult]] | None = None,
    ) -> RepoResult:
        """Mark the validated tasks as published. A test seen to vary in any task is pass-to-pass in none.

        A task that loses one is validated again, by `validate_all` if that is given, since the test may be what
        ran a line or rejected a wrong patch. Then `replay_all` gets the tasks' keys and the tests that vary, and
        returns a result for each task that has an audit on record.
        """
        varying = known_to_vary(earlier)
        while True:
            tasks = [self.cache.need("task", key, Task) for key in repo_result.tasks]
            varying.update(*(known_to_vary(task.dropped_tests) for task in tasks))
            results = {
                task.fix_commit: StageResult(task.fix_commit, key)
                for key, task in zip(repo_result.tasks, tasks, strict=True)
            }
            due = [
                self._derived_without(varying, key)
                for key, task in zip(repo_result.tasks, tasks, strict=True)
                if not varying.isdisjoint(task.PASS_TO_PASS)
            ]
            if not due:
                break
            again = validate_all(due) if validate_all else map(self.validate, due)
            results |= {result.fix_commit: result for result in again}
            repo_result = apply_results(repo_result, list(results.values()))
        if replay_all and (replayed := replay_all(repo_result.tasks, varying)):
            results |= {result.fix_commit: result for result in replayed}
            repo_result = apply_results(repo_result, list(results.values()))
            tasks = [self.cache.need("task", key, Task) for key in repo_result.tasks]
        keys, rows = [], {row.fix_commit: row for row in repo_result.ledger}
        for task in tasks:
            made = replace(task, recipe=repo_result.recipes[task.fix_commit], code_version=self.code_version)
            keys.append(self.cache.add("task", redact_demands(made)))
            rows[task.fix_commit] = published_row(rows[task.fix_commit], task)
        return replace(repo_result, ledger=tuple(rows.values()), tasks=tuple(keys))

    @contextmanager
    def grader_of(self, task: Task, stage: str, afresh: bool = False) -> Iterator[Grader]:
        """One whose runs are cached with those of this stage. `afresh` runs them again."""
        lock, snapshot = self.cache.need_blob(task.environment_id), self.cache.need_blob(task.snapshot_id)
        policy = RunCachePolicy(f"{stage} {CACHE_VERSIONS['run']}", afresh, f"graded {CACHE_VERSIONS['run']}")
        with CachedWorkspace(task, lock, snapshot, self.installer, self.stats, policy) as workspace:
            yield Grader(task, workspace)

    def _derived_without(self, varying: set[str], validated: str) -> str:
        """The key of the task that this one was validated from, less these tests."""
        task = self.cache.need("task", self.cache.need("validated-from", validated, str), Task)
        return self.cache.add("task", without_known_flaky(task, varying))

    def _gate_settings(self, repo: str, fix_commit: str) -> tuple[object, ...]:
        return self._gate_settings_with(self.reviews.for_gates(repo, fix_commit))

    def _gate_settings_with(self, entry: object) -> tuple[object, ...]:
        settings = self.settings
        return (
            settings.validation,
            settings.gates,
            settings.strength,
            settings.secrets,
            entry,
            *plugin_fingerprints(),
        )

    def _run_with_grader(
        self, kind: str, task: Task, inputs: object, work: Callable[[Grader], Task]
    ) -> StageResult:
        def in_workspace(afresh: bool) -> Task:
            with self.grader_of(task, kind, afresh) as grader:
                return work(grader)

        return self._cached(kind, task.fix_commit, (inputs, CACHE_VERSIONS["run"]), in_workspace)

    def _cached(
        self, kind: str, fix_commit: str, inputs: object, work: Callable[[bool], Task]
    ) -> StageResult:
        """The cached result, or else that of `work`, which is told whether it is retrying an error."""
        key = digest(CACHE_VERSIONS[kind], inputs, self.installer.runtime.identity, this_platform())
        last = self.cache.get(kind, key, StageResult)
        if last and self._is_reusable(kind, last):
            return last
        afresh = bool(last and last.refusal and last.refusal.reason not in TRANSIENT)
        try:
            result = StageResult(fix_commit, task=self.cache.add("task", work(afresh)))
        except Exception as error:
            # One change that we cannot handle must not cost the repository its others.
            why = _to_rejection(error if isinstance(error, Dropped) else _classify_error(error))
            if why.reason in TRANSIENT:
                return StageResult(fix_commit, refusal=why)
            crashes = (last.crashes if last else 0) + 1 if why.reason == "internal" else 0
            result = StageResult(
                fix_commit, None, replace(why, reason="runtime") if 0 < crashes < _TRIES else why, crashes
            )
        self.cache.put(kind, key, result)
        return result

    def _is_reusable(self, kind: str, result: StageResult) -> bool:
        if why := result.refusal:
            is_error = outcome_of(why.reason) == "error"
            return why.reason not in TRANSIENT and not (self._retry_errors and is_error)
        task = self.cache.get("task", result.task or "", Task)
        # The credential may since have been given access, which no key shows.
        if task and kind == "prepared" and self._retry_errors and lacks_submodule(task.evidence):
            return False
        return task is not None and all(map(self.cache.has_blob, (task.environment_id, task.snapshot_id)))


def _task_versions() -> dict[str, int]:
    """A change to mining matters to a task only if it changes the candidate."""
    return {kind: version for kind, version in CACHE_VERSIONS.items() if kind != "mined"}


def code_version(*kinds: str) -> str:
    """These cache versions as a Dagster code version, so that the UI marks an asset that older code made."""
    return ".".join(str(CACHE_VERSIONS[kind]) for kind in kinds)


def apply_results(repo_result: RepoResult, results: Sequence[StageResult], test_runs: int = 0) -> RepoResult:
    """A repository's result after a stage: the tasks that remain, and the ledger with the others' reasons."""
    rejections = {result.fix_commit: result.refusal for result in results}
    return replace(
        repo_result,
        ledger=tuple(
            _rejected_row(row, why) if (why := rejections.get(row.fix_commit)) else row
            for row in repo_result.ledger
        ),
        tasks=tuple(result.task for result in results if result.task),
        test_runs=repo_result.test_runs + test_runs,
    )


def failed_result(fix_commit: str, error: Exception) -> StageResult:
    """For work that is not cached. No tries are counted, so what looks like a bug of ours is always tried again."""
    if isinstance(error, Dropped):
        return StageResult(fix_commit, refusal=_to_rejection(error))
    return StageResult(fix_commit, refusal=replace(_to_rejection(_classify_error(error)), reason="runtime"))


def _classify_error(error: Exception) -> Dropped:
    """`runtime` for a problem with the machine, which may be transient; `internal` for a bug of ours."""
    if isinstance(error, OSError):
        is_ours = error.errno in _OUR_ERRNOS
    else:
        is_ours = not isinstance(error, MemoryError | FixmineError)
    message = f"{type(error).__name__}: {getattr(error, 'strerror', None) or error}"
    return Dropped("internal" if is_ours else "runtime", f"fixmine failed on it: {message}", _trace(error))


def _trace(error: Exception) -> str:
    """The traceback without its folders, since it goes into the store."""
    frames = traceback.extract_tb(error.__traceback__)
    return "\n".join(f"{Path(frame.filename).name}:{frame.lineno} in {frame.name}" for frame in frames)


def _to_rejection(why: Dropped) -> CachedRejection:
    detail, log = (for_the_store(without_secrets(text)) for text in (why.detail, why.log[-4000:]))
    return CachedRejection(
        why.reason, detail, log, tuple(map(without_secrets, why.evidence)), why.fail_to_pass
    )


def published_row(row: LedgerRow, task: Task) -> LedgerRow:
    detail = f"{len(task.FAIL_TO_PASS)} fail-to-pass and {len(task.PASS_TO_PASS)} pass-to-pass tests"
    return replace(row, outcome="published", reason=None, detail=detail, FAIL_TO_PASS=task.FAIL_TO_PASS)


def _rejected_row(row: LedgerRow, why: CachedRejection) -> LedgerRow:
    return replace(
        row,
        outcome=outcome_of(why.reason),
        reason=why.reason,
        detail=why.detail,
        FAIL_TO_PASS=why.fail_to_pass,
        evidence=(*row.evidence, *why.evidence),
        log=why.log,
    )
