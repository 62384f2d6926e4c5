"""A repository's shortlist, kept so that a history which has not moved is not mined again."""

import functools
import importlib
import sys
from dataclasses import dataclass
from pathlib import Path

from fixmine.assets.basis import DatedHarvest
from fixmine.assets.build import Build
from fixmine.cache import digest
from fixmine.mining import git
from fixmine.mining.mirror import Mirror
from fixmine.records import Candidate, Harvest
from fixmine.settings import Repository
from fixmine.validation.shortlist import shortlist
from fixmine.waits import waiting_for

_PACKAGES = ("fixmine", "fixmine.environments", "fixmine.mining", "fixmine.validation")


@dataclass(frozen=True)
class _Kept:
    inputs: str
    harvest: Harvest


def shortlisted(build: Build, history: DatedHarvest) -> DatedHarvest:
    """A ledger row for every change up to this head, and the candidates that are not published as they are."""
    repository = build.repository(history.repo)
    with (
        Mirror.open(repository, history.head) as mirror,
        waiting_for(f"{history.repo}'s history to be mined"),
    ):
        found = _shortlist(build, repository, mirror)
    return DatedHarvest(**vars(found), basis=history.basis, shortlist=found.tasks)


@functools.cache
def tooling() -> str:
    """A hash of the code that mines: our own as it is on disk, the packages beside it, Python and git."""
    folders = (Path(folder) for name in _PACKAGES for folder in importlib.import_module(name).__path__)
    sources = [path.read_text("utf-8") for folder in folders for path in sorted(folder.rglob("*.py"))]
    packages = sorted({path.name for folder in sys.path for path in Path(folder).glob("*.dist-info")})
    return digest(sources, packages, sys.version, git.attempt(["--version"]).output.hex())


def _shortlist(build: Build, repository: Repository, mirror: Mirror) -> Harvest:
    standing = build.standing(repository.name)

    def mined() -> Harvest:
        return shortlist(mirror, repository, build.window, standing, build.workshop)

    # A forge can have news though no commit has.
    if repository.hosted:
        return mined()
    reviews, shallow = build.workshop.reviews, mirror.path / "shallow"
    named = [*build.window.commits, *reviews.commits(repository.name)]
    named += [task.fix_commit for task in standing if task.review]
    inputs = digest(
        mirror.head,
        # A clone that is deepened has more history under the same head.
        shallow.read_text() if shallow.exists() else None,
        [mirror.resolve(name) for name in named],
        repository,
        build.settings.model_copy(update={"repositories": ()}),
        build.window,
        reviews,
        standing,
        tooling(),
    )
    key = build.output_key("shortlist", repository.name)
    kept = build.cache.get("shortlist", key, _Kept)
    if not (kept and kept.inputs == inputs and _is_whole(build, kept.harvest)):
        kept = _Kept(inputs, mined())
        build.cache.put("shortlist", key, kept)
    return kept.harvest


def _is_whole(build: Build, harvest: Harvest) -> bool:
    return all(build.cache.get("candidate", key, Candidate) for key in harvest.tasks)
