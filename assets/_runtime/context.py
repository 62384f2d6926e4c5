"""The resource that every asset is given: one build's settings, store, cache and runtime."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property

from fixmine.assets._runtime import staleness
from fixmine.assets._runtime.journal import Journal
from fixmine.assets._runtime.staleness import VersionedRepoResult
from fixmine.cache import Cache, digest
from fixmine.corpus.store import Store
from fixmine.corpus.version import PublishedTask
from fixmine.errors import InputError
from fixmine.grading import _pool
from fixmine.records import Window
from fixmine.settings import Repository, Settings
from fixmine.validation._stages.runner import StageResult, StageRunner

# Takes the cache key of a candidate or a task.
StageFunction = Callable[[str], StageResult]

_READERS = 16


def _silent(stage: str, done: int, total: int) -> None:
    pass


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
    _test_runs: int = field(default=0, init=False, repr=False)

    @cached_property
    def store(self) -> Store:
        return Store(self.settings.store)

    @cached_property
    def cache(self) -> Cache:
        return Cache(self.settings.cache)

    @cached_property
    def stage_runner(self) -> StageRunner:
        return StageRunner(self.settings, self.cache, self.runtime, self.retry_errors)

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

    def run_stage(self, stage: str, keys: Sequence[str], work: StageFunction) -> list[StageResult]:
        """Call `work` on each key, `jobs` at a time, and report progress under the label `stage`."""
        if not keys:
            return []
        # On a machine with no runtime this fails once, and not for each key.
        runtime = self.stage_runner.installer.runtime
        return _pool.each(keys, work, self.jobs, runtime, lambda done: self.progress(stage, done, len(keys)))

    def new_test_runs(self) -> int:
        """How many test processes have been started since this was last asked."""
        before, self._test_runs = self._test_runs, self.stage_runner.stats.test_runs
        return self._test_runs - before
