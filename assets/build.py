"""What every asset is given: one build's settings, store, cache and runtime."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from fixmine.cache import Cache, digest
from fixmine.corpus.store import Store
from fixmine.corpus.version import Standing
from fixmine.errors import InputError
from fixmine.records import Harvest, Window
from fixmine.settings import Repository, Settings
from fixmine.validation import parallel
from fixmine.validation.steps import Step, Workshop


def _silent(stage: str, done: int, total: int) -> None:
    pass


@dataclass
class Build:
    """`batch_size` is how many candidates one Dagster step takes; with none, it takes them all."""

    settings: Settings
    window: Window = field(default_factory=Window)
    runtime: str = "auto"
    jobs: int = field(default_factory=parallel.default_jobs)
    batch_size: int | None = None
    retry_errors: bool = False
    progress: parallel.Progress = _silent

    @cached_property
    def store(self) -> Store:
        return Store(self.settings.store)

    @cached_property
    def cache(self) -> Cache:
        return Cache(self.settings.cache)

    @cached_property
    def workshop(self) -> Workshop:
        return Workshop(self.settings, self.cache, self.runtime, self.retry_errors)

    def repository(self, name: str) -> Repository:
        for repository in self.settings.repositories:
            if repository.name == name:
                return repository
        raise InputError(f"the config has no repository called {name!r}; add it, or delete this partition")

    def standing(self, name: str) -> list[Standing]:
        """A repository's tasks in the latest version."""
        latest = self.store.latest()
        return [task for task in latest.standing() if task.repo == name] if latest else []

    def output_key(self, *identifier: str) -> str:
        """Where in the cache an asset's value for this store is."""
        return digest(self.store.url, identifier)

    def harvests(self) -> list[Harvest]:
        """What was last found in each repository that has been mined for this store."""
        keys = (self.output_key("validated_tasks", each.name) for each in self.settings.repositories)
        return [harvest for key in keys if (harvest := self.cache.get("output", key, Harvest))]

    def each(self, stage: str, keys: Sequence[str], step: Callable[[str], Step]) -> list[Step]:
        """Take a step for each of these cached records, several at a time."""
        if not keys:
            return []
        runtime = self.workshop.installer.runtime
        return parallel.each(
            keys, step, self.jobs, runtime, lambda done: self.progress(stage, done, len(keys))
        )
