"""The `derived_tasks` and `validated_tasks` assets: find each candidate's tests, then prove the task."""

from collections.abc import Sequence
from dataclasses import replace

import dagster as dg

from fixmine.assets._runtime.batching import Batch, in_batches, merge_batches, run_batch
from fixmine.assets._runtime.context import BuildContext
from fixmine.assets._runtime.retries import redact_errors
from fixmine.assets._runtime.staleness import VersionedRepoResult
from fixmine.assets.partitions import REPOSITORIES, output_with_metadata
from fixmine.validation._stages.runner import StageResult, code_version


@dg.op
@redact_errors
def derive_batch(
    context: dg.OpExecutionContext, build: dg.ResourceParam[BuildContext], batch: Batch
) -> Batch:
    return run_batch(context, build, batch, "deriving tests", build.stage_runner.derive)


@dg.op
@redact_errors
def validate_batch(
    context: dg.OpExecutionContext, build: dg.ResourceParam[BuildContext], batch: Batch
) -> Batch:
    return run_batch(context, build, batch, "validating", build.stage_runner.validate)


@dg.op
@redact_errors
def gather_derived(
    build: dg.ResourceParam[BuildContext], batches: list[Batch]
) -> dg.Output[VersionedRepoResult]:
    return output_with_metadata(merge_batches(build, batches))


@dg.op
@redact_errors
def gather_validated(
    build: dg.ResourceParam[BuildContext], batches: list[Batch]
) -> dg.Output[VersionedRepoResult]:
    repo_result = merge_batches(build, batches)
    earlier = (test for task in build.published_tasks(repo_result.repo) for test in task.dropped_tests)
    again: list[Batch] = []

    def validate_all(keys: Sequence[str]) -> Sequence[StageResult]:
        context, batch = dg.OpExecutionContext.get(), Batch(repo_result.repo, tuple(keys))
        again.append(
            run_batch(context, build, batch, "validating without flaky tests", build.stage_runner.validate)
        )
        return again[-1].steps

    finished = build.stage_runner.finish(repo_result, earlier, validate_all)
    test_runs = finished.test_runs + sum(batch.test_runs for batch in again)
    return output_with_metadata(repo_result.followed_by(replace(finished, test_runs=test_runs)))


@dg.graph_asset(
    partitions_def=REPOSITORIES, group_name="validation", code_version=code_version("derived", "run")
)
def derived_tasks(environments: VersionedRepoResult) -> VersionedRepoResult:
    """FAIL_TO_PASS and PASS_TO_PASS, from runs before and after each fix."""
    derived: VersionedRepoResult = gather_derived(in_batches(environments).map(derive_batch).collect())
    return derived


@dg.graph_asset(
    partitions_def=REPOSITORIES, group_name="validation", code_version=code_version("validated", "run")
)
def validated_tasks(derived_tasks: VersionedRepoResult) -> VersionedRepoResult:
    """The tasks that the grader, given the row alone, finds solvable, and that pass the gates."""
    validated: VersionedRepoResult = gather_validated(in_batches(derived_tasks).map(validate_batch).collect())
    return validated
