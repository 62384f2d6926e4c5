"""Ask the outside world about repositories: which there are, and where their heads stand."""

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
_ASKERS = 16


@dataclass(frozen=True)
class _Found:
    """A repository that the config's forge of this number listed."""

    forge: int
    name: str
    url: str

    def among(self, settings: Settings) -> Repository:
        return Repository(url=self.url, name=self.name).on(
            settings.forges[self.forge], self.name, listed=True
        )


@dataclass(frozen=True)
class _Discovered:
    at: float
    found: tuple[_Found, ...]


@dataclass(frozen=True)
class Answer:
    """A repository's head, or why there is none."""

    head: str | None = None
    fault: str = ""


def with_known(settings: Settings, cache: Cache, now: float) -> Settings:
    """With each organisation's repositories. Every step and tick needs them, so the list is kept for a while."""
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
            _Found(settings.forges.index(each.hosted.forge), each.name, each.url)
            for each in discover_repositories(settings, cache).repositories
            if each.hosted and each.name not in listed
        )
        known = _Discovered(now, tuple(found))
        cache.put("discovered", key, known)
    discovered = (each.among(settings) for each in known.found)
    return settings.model_copy(update={"repositories": (*settings.repositories, *discovered)})


def heads_of(repositories: Sequence[Repository], seconds: float) -> dict[str, Answer]:
    """The answers that come in this time. A repository that has not had its fair turn is left out."""
    started: dict[str, float] = {}

    def ask(repository: Repository) -> Answer:
        started[repository.name] = time.monotonic()
        try:
            return Answer(remote_head(repository))
        except (FixmineError, OSError) as error:
            return Answer(fault=without_credentials(str(error)))

    pool, halfway = ThreadPoolExecutor(_ASKERS), time.monotonic() + seconds / 2
    asked = {repository.name: pool.submit(ask, repository) for repository in repositories}
    done, _ = wait(asked.values(), seconds)
    pool.shutdown(wait=False, cancel_futures=True)
    silent = Answer(fault=f"it gave no answer in {seconds / 2:g} seconds")
    return {
        name: future.result() if future in done else silent
        for name, future in asked.items()
        if future in done or started.get(name, halfway) < halfway
    }
