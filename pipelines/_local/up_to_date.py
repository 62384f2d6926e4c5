"""Find out, without starting Dagster, that a build would do nothing.

The repositories are fetched, and the assets' own functions list the candidates and make the draft. No test runs
and nothing is published here: at the first sign of work, or of an error, the assets run.
"""

from contextlib import suppress
from dataclasses import replace

from fixmine.assets._runtime.candidate_cache import cached_pending_candidates, installed_tools
from fixmine.assets._runtime.context import BuildContext
from fixmine.assets._runtime.staleness import (
    VersionedRepoResult,
    changed_inputs,
    current_revision,
    record_inputs,
    stale_repositories,
)
from fixmine.cache import digest
from fixmine.corpus._audits.files import AuditFiles
from fixmine.corpus._publishing.draft import Draft, assemble
from fixmine.environments.toolchains import this_platform
from fixmine.mining._git.mirror import Mirror
from fixmine.records import AWAITS_TESTS, TRANSIENT, Candidate, Task
from fixmine.validation._stages.runner import CACHE_VERSIONS


def record_build(build: BuildContext, repo_results: list[VersionedRepoResult]) -> None:
    """Record the inputs from which a build made these results, for the next build to compare with its own."""
    had_work = any(repo_result.shortlist for repo_result in repo_results)
    runtime = build.stage_runner.installer.runtime.identity if had_work else None
    record_inputs(
        build.cache, "finished", digest(build.store.url), runtime=runtime, **_inputs(build, repo_results)
    )
    # The published tasks are an input to mining, so publishing has made the cached candidates stale.
    for repo_result in repo_results:
        if repo_result.tasks and not (build.repository(repo_result.repo).hosted or build.settings.trackers):
            cached_pending_candidates(build, repo_result)


def draft_if_up_to_date(build: BuildContext) -> Draft | None:
    """The draft that the assets would make, if they would work on no candidate and publish no version."""
    previous = build.last_repo_results(build.names)
    if len(previous) < len(build.names):
        return None
    # The assets will meet the same error, and there it fails only its own repository.
    with suppress(Exception):
        if _has_changed(build, **_inputs(build, previous)):
            return None
        if any(last.failure or _has_moved(build, last) for last in previous):
            return None
        repo_results = []
        for last in previous:
            if not (repo_result := _reuse_result(build, last)):
                return None
            repo_results.append(repo_result)
        draft = assemble(build.store, build.cache, repo_results, build.settings, build.stage_runner.reviews)
        # A version that another machine published meanwhile may have tasks that mining did not know of.
        if not draft.changed and not stale_repositories(build.store, build.cache, repo_results):
            return draft
    return None


def _inputs(build: BuildContext, repo_results: list[VersionedRepoResult]) -> dict[str, object]:
    # Any other audit that matters has made a version, and so changes the draft.
    rejected = [row.instance_id for each in repo_results for row in each.ledger if row.reason == "audit"]
    return {
        "audits": [AuditFiles(build.store, name).audit() for name in rejected],
        "settings": (build.settings, build.window, build.stage_runner.reviews),
        "results": repo_results,
        "code": (CACHE_VERSIONS, installed_tools(), this_platform()),
    }


def _has_changed(build: BuildContext, **inputs: object) -> bool:
    return bool(changed_inputs(build.cache, "finished", digest(build.store.url), **inputs))


def _has_moved(build: BuildContext, last: VersionedRepoResult) -> bool:
    with Mirror.sync(build.repository(last.repo)) as mirror:
        return mirror.head != last.head


def _reuse_result(build: BuildContext, last: VersionedRepoResult) -> VersionedRepoResult | None:
    """The repository's next result, if every pending candidate would end as it did last time."""
    found = cached_pending_candidates(
        build, VersionedRepoResult(last.repo, last.head, basis=current_revision(build.store))
    )
    if not set(found.tasks) <= set(last.shortlist):
        return None
    if found.tasks and _has_changed(build, runtime=build.stage_runner.installer.runtime.identity):
        return None
    due = {build.cache.need("candidate", key, Candidate).fix_commit for key in found.tasks}
    last_rows = {row.fix_commit: row for row in last.ledger if row.fix_commit in due}
    # It was kept then, so the store has since lost it.
    if any(row.detail == AWAITS_TESTS for row in last_rows.values()):
        return None
    ledger = tuple(last_rows.get(row.fix_commit, row) for row in found.ledger)
    if any(row.reason in TRANSIENT or (build.retry_errors and row.outcome == "error") for row in ledger):
        return None
    # Tasks that were proven, and that the corpus refused: too old, say, or related to both splits.
    keys = (key for key in last.tasks if due and build.cache.need("task", key, Task).fix_commit in due)
    return replace(found, ledger=ledger, tasks=tuple(keys))
