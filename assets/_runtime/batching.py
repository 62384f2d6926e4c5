"""Split a repository's candidates into batches that workers can share, and merge the results."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import dagster as dg

from fixmine.assets._runtime.context import BuildContext, StageFunction
from fixmine.assets._runtime.retries import redact_errors, retry_if_transient
from fixmine.assets._runtime.staleness import VersionedRepoResult
from fixmine.grading._stats import BuildStats
from fixmine.records import TRANSIENT
from fixmine.validation._stages.runner import StageResult, apply_results


@dataclass(frozen=True)
class Batch:
    """Some of a repository's tasks, by cache key; and, once the batch has run, each one's result."""

    repo: str
    keys: tuple[str, ...]
    steps: tuple[StageResult, ...] = ()
    test_runs: int = 0
    head: str | None = None
    # The cache key of the stage's input. Another run may have overwritten the upstream asset's value by now.
    source: str = ""


@dg.op(out=dg.DynamicOut(Batch))
@redact_errors
def in_batches(
    build: dg.ResourceParam[BuildContext], repo_result: VersionedRepoResult
) -> list[dg.DynamicOutput[Batch]]:
    """Always at least one batch, since Dagster skips whatever follows a step with no output."""
    size = build.batch_size or len(repo_result.tasks) or 1
    whole = Batch(
        repo_result.repo,
        repo_result.tasks,
        head=repo_result.head,
        source=build.cache.add("harvest", repo_result),
    )
    return [
        dg.DynamicOutput(replace(whole, keys=whole.keys[start : start + size]), f"{start:06}")
        for start in range(0, len(repo_result.tasks) or 1, size)
    ]


def run_batch(
    context: dg.OpExecutionContext,
    build: BuildContext,
    batch: Batch,
    stage: str,
    work: StageFunction,
    usage: BuildStats | None = None,
) -> Batch:
    """Call `work` on each of the batch's tasks. `stage` is the label for progress.

    `usage` is as for `run_stage`. By default it is that of the repository's test runs.
    """

    def work_and_record(key: str) -> StageResult:
        result = work(key)
        if build.journal:
            build.journal.add_result(batch.repo, result)
        return result

    usage = usage or build.runner_of(batch.repo).stats
    results = build.run_stage(f"{batch.repo}: {stage}", batch.keys, work_and_record, usage)
    rejections = (result.refusal for result in results if result.refusal)
    retry_if_transient(context, build, (each.detail for each in rejections if each.reason in TRANSIENT))
    return replace(batch, steps=tuple(results), test_runs=build.new_test_runs(batch.repo))


def merge_batches(build: BuildContext, batches: Sequence[Batch]) -> VersionedRepoResult:
    """The stage's input, updated with the results of all its batches."""
    before = build.cache.need("harvest", batches[0].source, VersionedRepoResult)
    results = [result for batch in batches for result in batch.steps]
    return before.followed_by(apply_results(before, results, sum(batch.test_runs for batch in batches)))
