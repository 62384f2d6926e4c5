"""What every asset is given: one build's settings, store, cache and runtime."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property

from fixmine.assets import basis
from fixmine.assets.basis import DatedHarvest
from fixmine.cache import Cache, digest
from fixmine.corpus.store import Store
from fixmine.corpus.version import Standing
from fixmine.errors import InputError
from fixmine.records import Window
from fixmine.settings import Repository, Settings
from fixmine.validation import parallel
from fixmine.validation.steps import Step, Workshop

_READERS = 16


def _silent(stage: str, done: int, total: int) -> None:
    pass


@dataclass
class Build:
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

    @cached_property
    def store(self) -> Store:
        return Store(self.settings.store)

    @cached_property
    def cache(self) -> Cache:
        return Cache(self.settings.cache)

    @cached_property
    def workshop(self) -> Workshop:
        return Workshop(self.settings, self.cache, self.runtime, self.retry_errors)

    @property
    def names(self) -> list[str]:
        return [repository.name for repository in self.settings.repositories]

    def repository(self, name: str) -> Repository:
        for repository in self.settings.repositories:
            if repository.name == name:
                return repository
        raise InputError(f"the config has no repository called {name!r}; add it, or delete this partition")

    def standing(self, name: str) -> list[Standing]:
        """A repository's tasks in the latest version."""
        latest = self.store.latest()
        return [task for task in basis.standing_in(latest, self.cache) if task.repo == name] if latest else []

    def output_key(self, *identifier: str) -> str:
        """Where in the cache an asset's value for this store is."""
        return digest(self.store.url, identifier)

    def last_harvests(self, names: Iterable[str]) -> list[DatedHarvest]:
        """What was last found in each of these repositories that has been mined for this store."""
        cache, keys = self.cache, [self.output_key("validated_tasks", name) for name in names]
        with ThreadPoolExecutor(_READERS) as pool:
            return list(filter(None, pool.map(lambda key: cache.get("output", key, DatedHarvest), keys)))

    def overtaken(self) -> list[str]:
        """The repositories whose last harvest is behind what has been published of them."""
        return basis.overtaken(self.store, self.cache, self.last_harvests(self.names))

    def harvests(self) -> list[DatedHarvest]:
        """The last harvests that may go into the next version."""
        harvests = self.last_harvests(self.names)
        behind = set(basis.overtaken(self.store, self.cache, harvests))
        return [harvest for harvest in harvests if harvest.repo not in behind]

    def each(self, stage: str, keys: Sequence[str], step: Callable[[str], Step]) -> list[Step]:
        """Take a step for each of these cached records, several at a time."""
        if not keys:
            return []
        runtime = self.workshop.installer.runtime
        return parallel.each(
            keys, step, self.jobs, runtime, lambda done: self.progress(stage, done, len(keys))
        )
