"""What every asset is given: one build's settings, store, cache and runtime."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from fixmine.assets._runtime import staleness
from fixmine.assets._runtime.journal import Journal
from fixmine.assets._runtime.prefetch import StageFunction, StagePrefetcher
from fixmine.assets._runtime.staleness import VersionedRepoResult
from fixmine.cache import Cache, digest
from fixmine.corpus.store import Store
from fixmine.corpus.version import PublishedTask
from fixmine.errors import InputError
from fixmine.grading import _pool as parallel
from fixmine.records import Window
from fixmine.settings import Repository, Settings
from fixmine.validation._stages.runner import StageResult, StageRunner

_READERS = 16


def _silent(stage: str, done: int, total: int) -> None:
    pass


@dataclass
class BuildContext:
    """`batch_size` is how many candidates one Dagster step takes; with none, it takes them all.

    A step that meets a passing fault runs up to `retries` more times, after `retry_seconds`, doubled each time.
    """

    settings: Settings
    window: Window = field(default_factory=Window)
    runtime: str = "auto"
    jobs: int = field(default_factory=parallel.default_jobs)
    batch_size: int | None = None
    retry_errors: bool = False
    progress: parallel.Progress = _silent
    retries: int = 0
    retry_seconds: float = 30
    # Only `fixmine build` keeps one. The UI shows how far its own runs came.
    journal: Journal | None = field(default=None, init=False, repr=False)
    _prefetcher: StagePrefetcher | None = field(default=None, init=False, repr=False)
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
        return (
            [task for task in staleness.published_tasks_in(latest, self.cache) if task.repo == name]
            if latest
            else []
        )

    def output_key(self, *identifier: str) -> str:
        """Where in the cache an asset's value for this store is."""
        return digest(self.store.url, identifier)

    def last_repo_results(self, names: Iterable[str]) -> list[VersionedRepoResult]:
        """What was last found in each of these repositories that has been mined for this store."""
        cache, keys = self.cache, [self.output_key("validated_tasks", name) for name in names]
        with ThreadPoolExecutor(_READERS) as pool:
            return list(
                filter(None, pool.map(lambda key: cache.get("output", key, VersionedRepoResult), keys))
            )

    def overtaken(self) -> list[str]:
        """The repositories whose last harvest is behind what has been published of them."""
        return staleness.stale_repositories(self.store, self.cache, self.last_repo_results(self.names))

    def repo_results(self) -> list[VersionedRepoResult]:
        """The last harvests that may go into the next version."""
        repo_results = self.last_repo_results(self.names)
        behind = set(staleness.stale_repositories(self.store, self.cache, repo_results))
        return [repo_result for repo_result in repo_results if repo_result.repo not in behind]

    @contextmanager
    def by(self, prefetcher: StagePrefetcher) -> Iterator[None]:
        """For a run whose steps are all in this process: the crew's jobs may go on to the next stage."""
        self._prefetcher = prefetcher
        try:
            yield
        finally:
            self._prefetcher = None

    def each(
        self, stage: str, keys: Sequence[str], step: StageFunction, *later: StageFunction
    ) -> list[StageResult]:
        """Take a step for each of these cached records, several at a time. `later` are the steps after it."""
        if not keys:
            return []
        # A machine with no runtime fails here, once.
        _ = self.stage_runner.installer

        def report(done: int) -> None:
            self.progress(stage, done, len(keys))

        if self._prefetcher:
            return self._prefetcher.each(keys, [step, *later], report)
        with StagePrefetcher(self.stage_runner, self.jobs) as prefetcher:
            return prefetcher.each(keys, [step], report)

    def new_test_runs(self) -> int:
        """How many test processes have been started since this was last asked."""
        before, self._test_runs = self._test_runs, self.stage_runner.stats.test_runs
        return self._test_runs - before
