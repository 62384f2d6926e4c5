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
from fixmine.corpus.version import Standing
from fixmine.records import Harvest


@dataclass(frozen=True)
class Basis:
    """A store at one moment: its latest version's pin, and how many it had, with any that were withdrawn."""

    pin: str | None = None
    versions: int = 0


@dataclass(frozen=True)
class DatedHarvest(Harvest):
    """A harvest, and the store as it was before the repository was fetched."""

    basis: Basis = field(default_factory=Basis)
    # The cache keys of the candidates that it began with.
    shortlist: tuple[str, ...] = ()

    def followed_by(self, harvest: Harvest) -> "DatedHarvest":
        """What the next stage made of this one."""
        return DatedHarvest(**{**vars(harvest), "basis": self.basis, "shortlist": self.shortlist})


def basis_now(store: Store) -> Basis:
    # Counted first, so that a version published in between is taken for a later one.
    versions = int(store.next_name()[1:]) - 1
    latest = store.latest()
    return Basis(latest.pin if latest else None, versions)


def standing_in(version: Version, cache: Cache) -> list[Standing]:
    """Kept, since every repository asks, and reading it means fetching the whole of both tables."""
    return cache.remember("standing", version.hash, list[Standing], version.standing)


def overtaken(store: Store, cache: Cache, harvests: Sequence[DatedHarvest]) -> list[str]:
    """The repositories about which some version since their harvest's basis has said something new."""
    names = store.names()

    @memoized
    def opened(name: str) -> Version:
        return store.version(name, withdrawn=True)

    @memoized
    def marks(name: str) -> dict[str, str]:
        version = opened(name)
        return cache.remember("marks", version.hash, dict[str, str], lambda: _marks(version, cache))

    def holds(harvest: DatedHarvest) -> bool:
        pin, then = harvest.basis.pin, None
        if pin:
            name = pin.partition("@")[0]
            if name not in names or opened(name).pin != pin or opened(name).withdrawal:
                return False
            then = name
        return all(
            not opened(later).withdrawal
            and marks(later).get(harvest.repo) == (then and marks(then).get(harvest.repo))
            for later in names
            if int(later[1:]) > harvest.basis.versions
        )

    return [harvest.repo for harvest in harvests if harvest.failure is None and not holds(harvest)]


def _marks(version: Version, cache: Cache) -> dict[str, str]:
    """For each repository, a hash of what the version says about it."""
    said: dict[str, list[object]] = defaultdict(list)
    for repo, head in version.manifest.heads.items():
        said[repo].append(head)
    for task in sorted(standing_in(version, cache), key=lambda task: task.instance_id):
        said[task.repo].append((task.instance_id, task.recipe))
    for row in version.ledger():
        said[row.repo].append((row.fix_commit, row.outcome, row.reason))
    return {repo: digest(facts) for repo, facts in said.items()}
