"""Run the jobs in this process, round after round, until every repository's tasks are in the store."""

import importlib
import os
from functools import partial

import dagster as dg

from fixmine._text.redact import without_credentials
from fixmine._waits import waiting_for
from fixmine.assets._runtime import publish_guard
from fixmine.assets._runtime.context import BuildContext
from fixmine.assets._runtime.prefetch import StagePrefetcher
from fixmine.assets._runtime.staleness import VersionedRepoResult
from fixmine.assets.partitions import REPOSITORIES
from fixmine.corpus._publishing.publish import Superseded
from fixmine.errors import FixmineError
from fixmine.grading._pool import default_jobs
from fixmine.pipelines._local.instance import open_instance
from fixmine.pipelines.graph import definitions
from fixmine.pipelines.jobs import mine_repository, publish_corpus
from fixmine.records import RepoResult

# The events are all in Dagster's own log, which `fixmine ui` shows.
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
# Each round that is lost is one that another build has won, so this many can publish at once.
_ROUNDS = 8


def run_jobs(build: BuildContext) -> list[VersionedRepoResult]:
    """Mine each repository in a run of its own, so that one's failure is not the others'; then publish.

    Returns what those runs found.
    """
    defs = definitions(build)
    mining, publishing = (defs.resolve_job_def(job.name) for job in (mine_repository, publish_corpus))
    names = build.names
    found: dict[str, VersionedRepoResult] = {}
    with open_instance(build.settings) as instance:
        for _ in range(_ROUNDS):
            for name in names:
                record = partial(build.journal.add_step, name) if build.journal else None
                with (
                    StagePrefetcher(
                        build.stage_runner, build.jobs, partial(_preload, build), record
                    ) as prefetcher,
                    build.by(prefetcher),
                ):
                    _mine(build, mining, instance, name)
                found |= {repo_result.repo: repo_result for repo_result in build.last_repo_results([name])}
            if not build.overtaken() and _published(build, publishing, instance):
                return list(found.values())
            names = build.overtaken()
    raise Superseded(build.store.url)


def _preload(build: BuildContext, busy: int) -> None:
    """Import Great Expectations, which takes seconds, while tests are running and a core is free.

    Not on a thread of its own: Dagster would meet SQLAlchemy's modules half imported.
    """
    if 0 < busy < default_jobs() and build.stage_runner.stats.test_runs:
        os.environ["GX_ANALYTICS_ENABLED"] = "false"
        importlib.import_module("great_expectations")


def _mine(build: BuildContext, job: dg.JobDefinition, instance: dg.DagsterInstance, name: str) -> None:
    # The UI's sensor drops a partition that its own config lacks, until a build has run for it.
    instance.add_dynamic_partitions(REPOSITORIES.name or "", [name])
    result = job.execute_in_process(_QUIET, instance, partition_key=name, raise_on_error=False)
    if not result.success:
        failed = RepoResult(name, failure=_failure(result))
        build.cache.put("output", build.output_key("validated_tasks", name), failed)


def _published(build: BuildContext, job: dg.JobDefinition, instance: dg.DagsterInstance) -> bool:
    """False if another build came in between, so that some of this one's work is not in the store."""
    with waiting_for(f"the tasks to be checked and published in {build.store.url}", usual_seconds=15):
        result = job.execute_in_process(_QUIET, instance, raise_on_error=False)
    if broken := [check.description for check in result.get_asset_check_evaluations() if not check.passed]:
        raise FixmineError(f"nothing was published, as the new table breaks an expectation: {broken[0]}")
    if result.success:
        return publish_guard.included_repositories(build).issuperset(build.names)
    errors = (event.step_failure_data.error for event in result.get_step_failure_events())
    lost = (Superseded.__name__, publish_guard.Outdated.__name__)
    if any(error and error.cause and error.cause.cls_name in lost for error in errors):
        return False
    raise FixmineError(_failure(result))


def _failure(result: dg.ExecuteInProcessResult) -> str:
    failures = [event.step_failure_data.error for event in result.get_step_failure_events()]
    error = next(filter(None, failures), None)
    if error is None or error.cls_name in ("DagsterExecutionInterruptedError", "KeyboardInterrupt"):
        raise KeyboardInterrupt
    error = error.cause or error
    message = without_credentials(error.message.strip())
    # Our own errors are written for people; any other keeps its name and points to the trace.
    if message.startswith("fixmine."):
        return message.partition(": ")[2]
    return f"{message} (`fixmine ui` shows the trace, in run {result.run_id[:8]})"
