"""The `environments` asset: lock and install each candidate's dependencies, and snapshot its tree."""

from functools import partial

import dagster as dg

from fixmine.assets._runtime.batching import Batch, in_batches, merge_batches, run_batch
from fixmine.assets._runtime.context import BuildContext
from fixmine.assets._runtime.retries import redact_errors
from fixmine.assets._runtime.staleness import VersionedRepoResult
from fixmine.assets.partitions import REPOSITORIES, output_with_metadata
from fixmine.grading._stats import BuildStats
from fixmine.mining._git.mirror import Mirror
from fixmine.records import Task
from fixmine.validation._stages.runner import code_version
from fixmine.validation._stages.untested import store_untested


@dg.op
@redact_errors
def prepare_batch(
    context: dg.OpExecutionContext, build: dg.ResourceParam[BuildContext], batch: Batch
) -> Batch:
    if not batch.keys:
        return batch
    repository = build.repository(batch.repo)
    with Mirror.open(repository, batch.head) as mirror:
        prepare = partial(build.runner_of(batch.repo).prepare, repository=repository, mirror=mirror)
        # Installing waits for an index, or for another task's install, about as long as it works.
        return run_batch(context, build, batch, "environments", prepare, BuildStats(busy=1, idle=1))


@dg.op
@redact_errors
def gather_prepared(
    build: dg.ResourceParam[BuildContext], batches: list[Batch]
) -> dg.Output[VersionedRepoResult]:
    repo_result = merge_batches(build, batches)
    locks = {build.cache.need("task", key, Task).environment_id for key in repo_result.tasks}
    repo_result = repo_result.followed_by(
        store_untested(repo_result, build.store, build.cache, build.settings)
    )
    return output_with_metadata(repo_result, environments=len(locks))


@dg.graph_asset(partitions_def=REPOSITORIES, group_name="validation", code_version=code_version("prepared"))
def environments(candidates: VersionedRepoResult) -> VersionedRepoResult:
    """The toolchain and dependencies of each change's date, locked and installed once for each distinct lock."""
    prepared: VersionedRepoResult = gather_prepared(in_batches(candidates).map(prepare_batch).collect())
    return prepared
