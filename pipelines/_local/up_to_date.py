"""Find out, without starting Dagster, that a build would do nothing.

The repositories are fetched, and the assets' own functions make the shortlists and the draft. No step is taken
and nothing is published here: at the first sign of work, or of a fault, the assets run.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

from fixmine.assets._runtime.candidate_cache import cached_pending_candidates, code_fingerprint
from fixmine.assets._runtime.context import BuildContext
from fixmine.assets._runtime.staleness import VersionedRepoResult, current_revision, stale_repositories
from fixmine.cache import digest
from fixmine.corpus._publishing.draft import Draft, assemble
from fixmine.environments.toolchains import this_platform
from fixmine.mining._git.mirror import Mirror
from fixmine.records import TRANSIENT, Candidate, Task


@dataclass(frozen=True)
class _Finished:
    """A store's last `fixmine build`. It has a `runtime` if it had any candidate to work on."""

    inputs: str
    runtime: str | None


def note_finished(build: BuildContext, repo_results: list[VersionedRepoResult]) -> None:
    """Note the inputs from which a build made these harvests, for the next one to compare with its own."""
    runtime = (
        build.stage_runner.installer.runtime.identity if any(h.shortlist for h in repo_results) else None
    )
    build.cache.put("finished", digest(build.store.url), _Finished(_inputs(build, repo_results), runtime))
    # What it has published is an input to mining, so the shortlists that are kept are out of date.
    for repo_result in repo_results:
        if repo_result.tasks and not build.repository(repo_result.repo).hosted:
            cached_pending_candidates(build, repo_result)


def draft_if_up_to_date(build: BuildContext) -> Draft | None:
    """The draft that the assets would make, if they would work on no candidate and publish no version."""
    finished = build.cache.get("finished", digest(build.store.url), _Finished)
    if finished is None:
        return None
    lasts = build.last_repo_results(build.names)
    if finished.inputs != _inputs(build, lasts) or [last.repo for last in lasts] != build.names:
        return None
    # The assets will meet the fault too, and there it costs only its own repository.
    with suppress(Exception):
        if any(last.failure or _has_moved(build, last) for last in lasts):
            return None
        repo_results = []
        for last in lasts:
            if not (repo_result := _repeated(build, last, finished)):
                return None
            repo_results.append(repo_result)
        draft = assemble(build.store, build.cache, repo_results, build.settings)
        # A version that another machine published meanwhile may have tasks that the shortlists did not know.
        if not draft.changed and not stale_repositories(build.store, build.cache, repo_results):
            return draft
    return None


def _inputs(build: BuildContext, repo_results: list[VersionedRepoResult]) -> str:
    return digest(
        build.settings,
        build.window,
        build.stage_runner.reviews,
        repo_results,
        code_fingerprint(),
        this_platform(),
    )


def _has_moved(build: BuildContext, last: VersionedRepoResult) -> bool:
    with Mirror.sync(build.repository(last.repo)) as mirror:
        return mirror.head != last.head


def _repeated(
    build: BuildContext, last: VersionedRepoResult, finished: _Finished
) -> VersionedRepoResult | None:
    """The next harvest, if each of its candidates would only meet the end that it met in the last."""
    found = cached_pending_candidates(
        build, VersionedRepoResult(last.repo, last.head, basis=current_revision(build.store))
    )
    if not set(found.tasks) <= set(last.shortlist):
        return None
    if found.tasks and build.stage_runner.installer.runtime.identity != finished.runtime:
        return None
    due = {build.cache.need("candidate", key, Candidate).fix_commit for key in found.tasks}
    ends = {row.fix_commit: row for row in last.ledger if row.fix_commit in due}
    ledger = tuple(ends.get(row.fix_commit, row) for row in found.ledger)
    if any(row.reason in TRANSIENT or (build.retry_errors and row.outcome == "error") for row in ledger):
        return None
    # Tasks that were proven, and that the corpus refused: too old, say, or related to both splits.
    keys = (key for key in last.tasks if due and build.cache.need("task", key, Task).fix_commit in due)
    return replace(found, ledger=ledger, tasks=tuple(keys))
