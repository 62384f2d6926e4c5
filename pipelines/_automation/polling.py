"""Poll forges for an organisation's repositories, and git hosts for each repository's head."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass

from fixmine._text.redact import without_credentials
from fixmine.cache import Cache, digest
from fixmine.errors import FixmineError
from fixmine.mining._git.mirror import remote_head
from fixmine.mining.forges.discovery import discover_repositories
from fixmine.settings import Repository, Settings

_DISCOVERY_SECONDS = 600
_THREADS = 16


@dataclass(frozen=True)
class _ListedRepository:
    """A repository that a forge listed. `forge` is an index into the config's forges."""

    forge: int
    name: str
    url: str

    def to_repository(self, settings: Settings) -> Repository:
        return Repository(url=self.url, name=self.name).on(
            settings.forges[self.forge], self.name, listed=True
        )


@dataclass(frozen=True)
class _Discovered:
    at: float
    found: tuple[_ListedRepository, ...]


@dataclass(frozen=True)
class PolledHead:
    """A repository's head, or why there is none."""

    head: str | None = None
    error: str = ""


def with_cached_discovery(settings: Settings, cache: Cache, now: float) -> Settings:
    """Add each organisation's repositories. Every step and tick needs them, so the list is cached a while."""
    if not any(forge.organisation for forge in settings.forges):
        return settings
    key = digest(settings.forges, settings.repositories, settings.corpus)
    known = cache.get("discovered", key, _Discovered)
    if known is None or abs(now - known.at) >= _DISCOVERY_SECONDS:
        if known:
            # Others go on with the old list, however long the forge takes.
            cache.put("discovered", key, _Discovered(now, known.found))
        listed = {repository.name for repository in settings.repositories}
        found = (
            _ListedRepository(settings.forges.index(each.hosted.forge), each.name, each.url)
            for each in discover_repositories(settings, cache).repositories
            if each.hosted and each.name not in listed
        )
        known = _Discovered(now, tuple(found))
        cache.put("discovered", key, known)
    discovered = (each.to_repository(settings) for each in known.found)
    return settings.model_copy(update={"repositories": (*settings.repositories, *discovered)})


def poll_heads(repositories: Sequence[Repository], seconds: float) -> dict[str, PolledHead]:
    """The heads that can be read in this time. An unfinished repository that got under half of it is left out."""
    started: dict[str, float] = {}

    def ask(repository: Repository) -> PolledHead:
        started[repository.name] = time.monotonic()
        try:
            return PolledHead(remote_head(repository))
        except (FixmineError, OSError) as error:
            return PolledHead(error=without_credentials(str(error)))

    pool, halfway = ThreadPoolExecutor(_THREADS), time.monotonic() + seconds / 2
    asked = {repository.name: pool.submit(ask, repository) for repository in repositories}
    done, _ = wait(asked.values(), seconds)
    pool.shutdown(wait=False, cancel_futures=True)
    silent = PolledHead(error=f"it gave no answer in {seconds / 2:g} seconds")
    return {
        name: future.result() if future in done else silent
        for name, future in asked.items()
        if future in done or started.get(name, halfway) < halfway
    }
