"""The three steps that take one candidate to a validated task, each done once for the same inputs."""

import errno
import threading
import traceback
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from fixmine._text.redact import for_the_store
from fixmine.cache import Cache, digest
from fixmine.environments.installer import Installer
from fixmine.environments.runtimes import open_runtime
from fixmine.environments.toolchains import this_platform
from fixmine.errors import Dropped, FixmineError
from fixmine.grading._cached_workspace import CachedWorkspace
from fixmine.grading._grader import Grader
from fixmine.grading._stats import BuildStats
from fixmine.grading._workspace import RunCachePolicy
from fixmine.mining._git.mirror import Mirror
from fixmine.records import REASONS, TRANSIENT, Candidate, DroppedTest, LedgerRow, RepoResult, Task
from fixmine.review import Reviews, read_reviews
from fixmine.settings import Repository, Settings
from fixmine.validation._stages.prepare import prepare, rules
from fixmine.validation._test_lists import compare
from fixmine.validation._test_lists.derive import derive
from fixmine.validation._test_lists.flakiness import known_to_vary
from fixmine.validation.gates._secrets.check import without_secrets
from fixmine.validation.validate import validate

# A version for the cached results of each step, and of each test run. `.ci/cache_versions.py` raises them.
CACHE_VERSIONS = {"run": 5, "prepared": 5, "derived": 3, "validated": 2}
# What looks like a bug of ours may yet be a library's word for an outage, so it is kept only at this try.
_TRIES = 3
# These tell of a name or an argument that we chose. Any other OSError tells of the machine.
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
    """What a step made of one change: the cache key of its task, or why there is none."""

    fix_commit: str
    task: str | None = None
    refusal: CachedRejection | None = None
    # How many tries have ended in a bug of ours.
    crashes: int = 0


class StageRunner:
    """What the steps of one build share. Each takes a cache key, and is safe to call from several threads."""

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
        """How the limits were held, for the manifest."""
        runtime = self.installer.runtime
        return {"runtime": runtime.name, **runtime.enforced}

    @cached_property
    def reviews(self) -> Reviews:
        return read_reviews(Path(self.settings.review))

    def recipe(self, candidate: Candidate, repository: Repository) -> str:
        """A hash of all that a task's row is made from."""
        gating = self._gating(candidate.repo, candidate.fix_commit)
        return digest(
            CACHE_VERSIONS, candidate, repository.overrides, rules(repository), self.settings.limits, gating
        )

    def prepare(self, key: str, repository: Repository, mirror: Mirror) -> StageResult:
        candidate = self.cache.need("candidate", key, Candidate)
        review = self.reviews.of(candidate.repo, candidate.fix_commit)
        if review and review.decision == "reject":
            return StageResult(
                candidate.fix_commit, refusal=_refusal(Dropped("review", review.note or "no note says why"))
            )

        def work(afresh: bool) -> Task:
            with self.stats.timing("environments"):
                return prepare(candidate, repository, self.settings, mirror, self.installer)

        sizes = (self.settings.limits, self.settings.mining.max_snapshot_mb)
        return self._once(
            "prepared", candidate.fix_commit, (key, repository.overrides, rules(repository), sizes), work
        )

    def derive(self, key: str) -> StageResult:
        def work(grader: Grader) -> Task:
            with self.stats.timing("deriving"):
                return derive(grader, self.settings.validation, self.cache)

        return self._tested(
            "derived", self.cache.need("task", key, Task), (key, self.settings.validation), work
        )

    def validate(self, key: str) -> StageResult:
        task = self.cache.need("task", key, Task)
        review = self.reviews.of(task.repo, task.fix_commit)
        step = self._tested(
            "validated",
            task,
            (key, self._gating(task.repo, task.fix_commit)),
            lambda grader: validate(grader, self.settings, review, self.cache, self.stats),
        )
        if step.task:
            self.cache.put("validated-from", step.task, key)
        return step

    def finish(
        self,
        repo_result: RepoResult,
        earlier: Iterable[DroppedTest],
        validate_all: Callable[[Sequence[str]], Sequence[StageResult]] | None = None,
    ) -> RepoResult:
        """Mark the validated tasks as published. A test seen to vary in any task is pass-to-pass in none.

        A task that loses one is validated again, by `validate_all` if that is given, since the test may be what
        ran a line or rejected a wrong patch.
        """
        varying = known_to_vary(earlier)
        while True:
            tasks = [self.cache.need("task", key, Task) for key in repo_result.tasks]
            varying.update(*(known_to_vary(task.dropped_tests) for task in tasks))
            steps = {
                task.fix_commit: StageResult(task.fix_commit, key)
                for key, task in zip(repo_result.tasks, tasks, strict=True)
            }
            due = [
                self._derived_without(varying.difference(task.FAIL_TO_PASS), key)
                for key, task in zip(repo_result.tasks, tasks, strict=True)
                if not varying.isdisjoint(task.PASS_TO_PASS)
            ]
            if not due:
                break
            again = validate_all(due) if validate_all else map(self.validate, due)
            steps |= {step.fix_commit: step for step in again}
            repo_result = apply_results(repo_result, list(steps.values()))
        keys, rows = [], {row.fix_commit: row for row in repo_result.ledger}
        for task in tasks:
            keys.append(self.cache.add("task", replace(task, recipe=repo_result.recipes[task.fix_commit])))
            rows[task.fix_commit] = replace(
                rows[task.fix_commit],
                outcome="published",
                detail=f"{len(task.FAIL_TO_PASS)} fail-to-pass and {len(task.PASS_TO_PASS)} pass-to-pass tests",
                FAIL_TO_PASS=task.FAIL_TO_PASS,
            )
        return replace(repo_result, ledger=tuple(rows.values()), tasks=tuple(keys))

    def _derived_without(self, varying: set[str], validated: str) -> str:
        """The key of the task that this one was validated from, less these tests."""
        task = self.cache.need("task", self.cache.need("validated-from", validated, str), Task)
        return self.cache.add("task", compare.without(task, dict.fromkeys(varying, compare.VARIES)))

    def _gating(self, repo: str, fix_commit: str) -> tuple[object, ...]:
        settings = self.settings
        return (
            settings.validation,
            settings.gates,
            settings.strength,
            settings.secrets,
            self.reviews.of(repo, fix_commit),
        )

    def _tested(self, kind: str, task: Task, inputs: object, work: Callable[[Grader], Task]) -> StageResult:
        def in_workspace(afresh: bool) -> Task:
            lock, snapshot = self.cache.need_blob(task.environment_id), self.cache.need_blob(task.snapshot_id)
            validating = RunCachePolicy(f"{kind} {CACHE_VERSIONS['run']}", afresh)
            with CachedWorkspace(task, lock, snapshot, self.installer, self.stats, validating) as workspace:
                return work(Grader(task, workspace))

        return self._once(kind, task.fix_commit, (inputs, CACHE_VERSIONS["run"]), in_workspace)

    def _once(self, kind: str, fix_commit: str, inputs: object, work: Callable[[bool], Task]) -> StageResult:
        """`work` is told whether this is a second try at an error."""
        key = digest(CACHE_VERSIONS[kind], inputs, self.installer.runtime.identity, this_platform())
        last = self.cache.get(kind, key, StageResult)
        if last and self._stands(last):
            return last
        afresh = bool(last and last.refusal and last.refusal.reason not in TRANSIENT)
        try:
            step = StageResult(fix_commit, task=self.cache.add("task", work(afresh)))
        except Exception as error:
            # One change that we cannot handle must not cost the repository its others.
            why = _refusal(error if isinstance(error, Dropped) else _unexpected(error))
            if why.reason in TRANSIENT:
                return StageResult(fix_commit, refusal=why)
            crashes = (last.crashes if last else 0) + 1 if why.reason == "internal" else 0
            step = StageResult(
                fix_commit, None, replace(why, reason="runtime") if 0 < crashes < _TRIES else why, crashes
            )
        self.cache.put(kind, key, step)
        return step

    def _stands(self, step: StageResult) -> bool:
        if why := step.refusal:
            is_error = REASONS[why.reason].outcome == "error"
            return why.reason not in TRANSIENT and not (self._retry_errors and is_error)
        task = self.cache.get("task", step.task or "", Task)
        return task is not None and all(map(self.cache.has_blob, (task.environment_id, task.snapshot_id)))


def apply_results(repo_result: RepoResult, steps: Sequence[StageResult], test_runs: int = 0) -> RepoResult:
    """The harvest after a step: the tasks that go on, and the ledger with the others' reasons."""
    refusals = {step.fix_commit: step.refusal for step in steps}
    return replace(
        repo_result,
        ledger=tuple(
            _refused(row, why) if (why := refusals.get(row.fix_commit)) else row for row in repo_result.ledger
        ),
        tasks=tuple(step.task for step in steps if step.task),
        test_runs=repo_result.test_runs + test_runs,
    )


def _unexpected(error: Exception) -> Dropped:
    """A fault of the machine, which may pass, or else a bug of ours."""
    if isinstance(error, OSError):
        is_ours = error.errno in _OUR_ERRNOS
    else:
        is_ours = not isinstance(error, MemoryError | FixmineError)
    said = f"{type(error).__name__}: {getattr(error, 'strerror', None) or error}"
    return Dropped("internal" if is_ours else "runtime", f"fixmine failed on it: {said}", _trace(error))


def _trace(error: Exception) -> str:
    """With no folders in it, as it goes into the store."""
    frames = traceback.extract_tb(error.__traceback__)
    return "\n".join(f"{Path(frame.filename).name}:{frame.lineno} in {frame.name}" for frame in frames)


def _refusal(why: Dropped) -> CachedRejection:
    detail, log = (for_the_store(without_secrets(text)) for text in (why.detail, why.log[-4000:]))
    return CachedRejection(
        why.reason, detail, log, tuple(map(without_secrets, why.evidence)), why.fail_to_pass
    )


def _refused(row: LedgerRow, why: CachedRejection) -> LedgerRow:
    return replace(
        row,
        outcome=REASONS[why.reason].outcome,
        reason=why.reason,
        detail=why.detail,
        FAIL_TO_PASS=why.fail_to_pass,
        evidence=why.evidence,
        log=why.log,
    )
