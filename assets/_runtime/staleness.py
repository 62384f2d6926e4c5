"""Whether a harvest still speaks for its repository, after all that has been published since it was begun.

A harvest is a list of edits to the version that it was mined against. Laid on a later version that says
something else about the repository, it could bring back a task that was dropped, or drop one that was added.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache as memoized

from fixmine.cache import Cache, digest
from fixmine.corpus.store import Store, Version
from fixmine.corpus.version import PublishedTask
from fixmine.records import RepoResult


@dataclass(frozen=True)
class StoreRevision:
    """A store at one moment: its latest version's pin, and how many it had, with any that were withdrawn."""

    pin: str | None = None
    versions: int = 0


@dataclass(frozen=True)
class VersionedRepoResult(RepoResult):
    """A harvest, and the store as it was before the repository was fetched."""

    basis: StoreRevision = field(default_factory=StoreRevision)
    # The cache keys of the candidates that it began with.
    shortlist: tuple[str, ...] = ()

    def followed_by(self, repo_result: RepoResult) -> "VersionedRepoResult":
        """What the next stage made of this one."""
        return VersionedRepoResult(**{**vars(repo_result), "basis": self.basis, "shortlist": self.shortlist})


def current_revision(store: Store) -> StoreRevision:
    # Counted first, so that a version published in between is taken for a later one.
    versions = int(store.next_name()[1:]) - 1
    latest = store.latest()
    return StoreRevision(latest.pin if latest else None, versions)


def published_tasks_in(version: Version, cache: Cache) -> list[PublishedTask]:
    """Kept, since every repository asks, and reading it means fetching the whole of both tables."""
    return cache.remember("standing", version.hash, list[PublishedTask], version.published_tasks)


def stale_repositories(store: Store, cache: Cache, repo_results: Sequence[VersionedRepoResult]) -> list[str]:
    """The repositories about which some version since their harvest's basis has said something new."""
    names = store.names()

    @memoized
    def opened(name: str) -> Version:
        return store.version(name, withdrawn=True)

    @memoized
    def marks(name: str) -> dict[str, str]:
        version = opened(name)
        return cache.remember("marks", version.hash, dict[str, str], lambda: _marks(version, cache))

    def holds(repo_result: VersionedRepoResult) -> bool:
        pin, then = repo_result.basis.pin, None
        if pin:
            name = pin.partition("@")[0]
            if name not in names or opened(name).pin != pin or opened(name).withdrawal:
                return False
            then = name
        return all(
            not opened(later).withdrawal
            and marks(later).get(repo_result.repo) == (then and marks(then).get(repo_result.repo))
            for later in names
            if int(later[1:]) > repo_result.basis.versions
        )

    return [
        repo_result.repo
        for repo_result in repo_results
        if repo_result.failure is None and not holds(repo_result)
    ]


def _marks(version: Version, cache: Cache) -> dict[str, str]:
    """For each repository, a hash of what the version says about it."""
    said: dict[str, list[object]] = defaultdict(list)
    for repo, head in version.manifest.heads.items():
        said[repo].append(head)
    for task in sorted(published_tasks_in(version, cache), key=lambda task: task.instance_id):
        said[task.repo].append((task.instance_id, task.recipe))
    for row in version.ledger():
        said[row.repo].append((row.fix_commit, row.outcome, row.reason))
    return {repo: digest(facts) for repo, facts in said.items()}
