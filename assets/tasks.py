"""The `derived_tasks` and `validated_tasks` assets: find each candidate's tests, then prove the task."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

import dagster as dg

from fixmine.assets._runtime.batching import Batch, in_batches, merge_batches, run_batch
from fixmine.assets._runtime.context import BuildContext
from fixmine.assets._runtime.retries import redact_errors
from fixmine.assets._runtime.staleness import VersionedRepoResult
from fixmine.assets.partitions import REPOSITORIES, output_with_metadata
from fixmine.records import DroppedTest, Task
from fixmine.validation._audit.remade import Replayer
from fixmine.validation._review.revise import with_model_tested
from fixmine.validation._stages.runner import StageResult, code_version
from fixmine.validation._test_lists.flakiness import known_to_vary


@dg.op
@redact_errors
def derive_batch(
    context: dg.OpExecutionContext, build: dg.ResourceParam[BuildContext], batch: Batch
) -> Batch:
    varying = known_to_vary(_dropped_tests(build, batch.repo, ()))
    derive = partial(build.runner_of(batch.repo).derive, varying=varying)
    return run_batch(context, build, batch, "deriving tests", derive)


@dg.op
@redact_errors
def validate_batch(
    context: dg.OpExecutionContext, build: dg.ResourceParam[BuildContext], batch: Batch
) -> Batch:
    varying = known_to_vary(_dropped_tests(build, batch.repo, batch.keys))
    validate = partial(build.runner_of(batch.repo).validate, varying=varying)
    validated = run_batch(context, build, batch, "validating", validate)
    if not build.batch_size:
        return validated
    # So that workers share the replays. `gather_validated` finds their work cached, unless a flaky test alters a task.
    replayed = _replay_audits(build, batch.repo, [step.task for step in validated.steps if step.task])
    return replace(validated, test_runs=validated.test_runs + replayed.test_runs)


def _dropped_tests(build: BuildContext, repo: str, keys: Sequence[str]) -> Iterator[DroppedTest]:
    """Those of the repository's published tasks, and of the tasks with these keys."""
    for tasks in (build.published_tasks(repo), (build.cache.need("task", key, Task) for key in keys)):
        yield from (test for task in tasks for test in task.dropped_tests)


def _replay_audits(
    build: BuildContext, repo: str, keys: Sequence[str], varying: Collection[str] = ()
) -> Batch:
    """The results for those of these tasks that have something on record in the store."""
    replayer = Replayer(build.store, build.runner_of(repo), varying)
    batch = Batch(repo, tuple(filter(replayer.has_record, keys)))
    return run_batch(dg.OpExecutionContext.get(), build, batch, "replaying audits", replayer.replay)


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
    runner = build.runner_of(repo_result.repo)
    # Of every batch, so that it does not matter which tasks shared one.
    earlier = _dropped_tests(build, repo_result.repo, [key for batch in batches for key in batch.keys])
    again: list[Batch] = []

    def validate_all(keys: Sequence[str]) -> Sequence[StageResult]:
        context, batch = dg.OpExecutionContext.get(), Batch(repo_result.repo, tuple(keys))
        again.append(run_batch(context, build, batch, "validating without flaky tests", runner.validate))
        return again[-1].steps

    def replay_all(keys: Sequence[str], varying: set[str]) -> Sequence[StageResult]:
        again.append(_replay_audits(build, repo_result.repo, keys, varying))
        return again[-1].steps

    finished = runner.finish(repo_result, earlier, validate_all, replay_all)
    finished = build.interruptibly(partial(with_model_tested, build.store, runner, finished))
    test_runs = (
        finished.test_runs + sum(batch.test_runs for batch in again) + build.new_test_runs(finished.repo)
    )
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
    """The tasks that the grader, given the row alone, finds solvable, and that pass the gates and their audits."""
    validated: VersionedRepoResult = gather_validated(in_batches(derived_tasks).map(validate_batch).collect())
    return validated
