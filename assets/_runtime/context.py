"""The resource that every asset is given: one build's settings, store, cache and runtime."""

import operator
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol, TypeVar

from fixmine.assets._runtime import staleness
from fixmine.assets._runtime.journal import Journal
from fixmine.assets._runtime.staleness import VersionedRepoResult
from fixmine.cache import Cache, digest
from fixmine.corpus.store import Store
from fixmine.corpus.version import PublishedTask
from fixmine.environments.installer import Installer
from fixmine.environments.runtimes._base import Runtime
from fixmine.errors import InputError
from fixmine.grading import _pool
from fixmine.grading._stats import BuildStats
from fixmine.records import Window
from fixmine.settings import Repository, Settings
from fixmine.validation._stages.runner import StageResult, StageRunner

# Takes the cache key of a candidate or a task.
StageFunction = Callable[[str], StageResult]
Result = TypeVar("Result")

_READERS = 16


def _silent(stage: str, done: int, total: int) -> None:
    pass


class Caller(Protocol):
    def __call__(self, work: Callable[[], Result], /) -> Result: ...


class _RepositoryRunner(StageRunner):
    """Has stats of its own, and the runtime and review file of the build's runner."""

    def __init__(self, shared: StageRunner, retry_errors: bool) -> None:
        super().__init__(shared.settings, shared.cache, retry_errors=retry_errors)
        self._shared, self.reviews = shared, shared.reviews

    @property
    def installer(self) -> Installer:
        return self._shared.installer


@dataclass
class BuildContext:
    """`batch_size` is how many candidates one Dagster step takes; with none, it takes them all.

    A step that meets a transient error runs up to `retries` more times, after `retry_seconds`, doubled each time.
    """

    settings: Settings
    window: Window = field(default_factory=Window)
    runtime: str = "auto"
    jobs: int = field(default_factory=_pool.default_jobs)
    batch_size: int | None = None
    retry_errors: bool = False
    progress: _pool.Progress = _silent
    retries: int = 0
    retry_seconds: float = 30
    # Only `fixmine build` writes one. The UI shows the progress of its own runs.
    journal: Journal | None = field(default=None, init=False, repr=False)
    # Calls a function where Ctrl-C can stop it: for slow work outside the runtime.
    interruptibly: Caller = field(default=operator.call, init=False, repr=False)
    # None until a stage has had work to do.
    opened_runtime: Runtime | None = field(default=None, init=False, repr=False)
    _runners: dict[str, _RepositoryRunner] = field(default_factory=dict, init=False, repr=False)
    _reported_runs: dict[str | None, int] = field(default_factory=dict, init=False, repr=False)
    _reporting: threading.Lock = field(default_factory=threading.Lock, init=False, repr=False)

    @cached_property
    def store(self) -> Store:
        return Store(self.settings.store)

    @cached_property
    def cache(self) -> Cache:
        return Cache(self.settings.cache)

    @cached_property
    def stage_runner(self) -> StageRunner:
        return StageRunner(self.settings, self.cache, self.runtime, self.retry_errors)

    @cached_property
    def pool(self) -> _pool.Pool:
        """All repositories share it."""
        most = _pool.most_tasks(self.jobs, self.settings.limits.memory_mb, _pool.free_memory_mb())
        return _pool.Pool(self.jobs, most)

    def runner_of(self, repo: str) -> StageRunner:
        """The one to run this repository's stages, so that its test runs are counted and timed apart."""
        return self._runners.setdefault(repo, _RepositoryRunner(self.stage_runner, self.retry_errors))

    @property
    def stats(self) -> list[BuildStats]:
        return [runner.stats for runner in (self.stage_runner, *self._runners.values())]

    @property
    def names(self) -> list[str]:
        return [repository.name for repository in self.settings.repositories]

    def repository(self, name: str) -> Repository:
        for repository in self.settings.repositories:
            if repository.name == name:
                return repository
        raise InputError(f"the config has no repository called {name!r}; add it, or delete this partition")

    def published_tasks(self, name: str) -> list[PublishedTask]:
        """A repository's tasks in the latest version."""
        latest = self.store.latest()
        tasks = staleness.published_tasks_in(latest, self.cache) if latest else []
        return [task for task in tasks if task.repo == name]

    def output_key(self, *identifier: str) -> str:
        """The cache key of an asset's value for this store."""
        return digest(self.store.url, identifier)

    def last_repo_results(self, names: Iterable[str]) -> list[VersionedRepoResult]:
        """The last value of `validated_tasks` for each of these repositories that has one."""
        cache, keys = self.cache, [self.output_key("validated_tasks", name) for name in names]
        with ThreadPoolExecutor(_READERS) as pool:
            return list(
                filter(None, pool.map(lambda key: cache.get("output", key, VersionedRepoResult), keys))
            )

    def repo_results(self) -> list[VersionedRepoResult]:
        """The results that may go into the next version: each repository's last, unless it is stale."""
        repo_results = self.last_repo_results(self.names)
        stale = set(staleness.stale_repositories(self.store, self.cache, repo_results))
        return [repo_result for repo_result in repo_results if repo_result.repo not in stale]

    def run_stage(
        self, stage: str, keys: Sequence[str], work: StageFunction, usage: BuildStats | None = None
    ) -> list[StageResult]:
        """Call `work` on each key, in the pool, and report progress under the label `stage`.

        The more of its time `usage` shows to be idle, the more keys are taken at once.
        """
        if not keys:
            return []
        # On a machine with no runtime this fails once, and not for each key.
        runtime = self.opened_runtime or self.interruptibly(self._open_runtime)

        def report(done: int) -> None:
            with self._reporting:
                self.progress(stage, done, len(keys))

        return self.pool.each(keys, work, runtime, report, usage)

    def new_test_runs(self, repo: str | None = None) -> int:
        """How many test processes have started, for this repository or for none, since this was last asked."""
        stats = (self.runner_of(repo) if repo else self.stage_runner).stats
        before, self._reported_runs[repo] = self._reported_runs.get(repo, 0), stats.test_runs
        return self._reported_runs[repo] - before

    def _open_runtime(self) -> Runtime:
        self.opened_runtime = self.stage_runner.installer.runtime
        return self.opened_runtime
