"""A repository's shortlist, kept so that a history which has not moved is not mined again."""

import functools
import importlib
import sys
from dataclasses import dataclass
from pathlib import Path

from fixmine._waits import waiting_for
from fixmine.assets._runtime.context import BuildContext
from fixmine.assets._runtime.staleness import VersionedRepoResult
from fixmine.cache import digest
from fixmine.mining._git import process as git
from fixmine.mining._git.mirror import Mirror
from fixmine.records import Candidate, RepoResult
from fixmine.settings import Repository
from fixmine.validation._stages.select import pending_candidates

_PACKAGES = (
    "fixmine",
    "fixmine.environments",
    "fixmine.grading",
    "fixmine.languages",
    "fixmine.mining",
    "fixmine.validation",
)


@dataclass(frozen=True)
class _Kept:
    inputs: str
    repo_result: RepoResult


def cached_pending_candidates(build: BuildContext, history: VersionedRepoResult) -> VersionedRepoResult:
    """A ledger row for every change up to this head, and the candidates that are not published as they are."""
    repository = build.repository(history.repo)
    with (
        Mirror.open(repository, history.head) as mirror,
        waiting_for(f"{history.repo}'s history to be mined"),
    ):
        found = _pending_candidates(build, repository, mirror)
    return VersionedRepoResult(**vars(found), basis=history.basis, shortlist=found.tasks)


@functools.cache
def code_fingerprint() -> str:
    """A hash of the code that mines: our own as it is on disk, the packages beside it, Python and git."""
    folders = (Path(folder) for name in _PACKAGES for folder in importlib.import_module(name).__path__)
    sources = [path.read_text("utf-8") for folder in folders for path in sorted(folder.rglob("*.py"))]
    packages = sorted({path.name for folder in sys.path for path in Path(folder).glob("*.dist-info")})
    return digest(sources, packages, sys.version, git.attempt(["--version"]).output.hex())


def _pending_candidates(build: BuildContext, repository: Repository, mirror: Mirror) -> RepoResult:
    published_tasks = build.published_tasks(repository.name)

    def mined() -> RepoResult:
        return pending_candidates(mirror, repository, build.window, published_tasks, build.stage_runner)

    # A forge can have news though no commit has.
    if repository.hosted:
        return mined()
    reviews, shallow = build.stage_runner.reviews, mirror.path / "shallow"
    named = [*build.window.commits, *reviews.commits(repository.name)]
    named += [task.fix_commit for task in published_tasks if task.review]
    inputs = digest(
        mirror.head,
        # A clone that is deepened has more history under the same head.
        shallow.read_text() if shallow.exists() else None,
        [mirror.resolve(name) for name in named],
        repository,
        build.settings.model_copy(update={"repositories": ()}),
        build.window,
        reviews,
        published_tasks,
        code_fingerprint(),
    )
    key = build.output_key("shortlist", repository.name)
    kept = build.cache.get("shortlist", key, _Kept)
    if not (kept and kept.inputs == inputs and _is_whole(build, kept.repo_result)):
        kept = _Kept(inputs, mined())
        build.cache.put("shortlist", key, kept)
    return kept.repo_result


def _is_whole(build: BuildContext, repo_result: RepoResult) -> bool:
    return all(build.cache.get("candidate", key, Candidate) for key in repo_result.tasks)
