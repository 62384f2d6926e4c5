"""Fan a repository's candidates out in batches, so that an executor can spread them, and gather them again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import dagster as dg

from fixmine.assets._runtime.context import BuildContext
from fixmine.assets._runtime.prefetch import StageFunction
from fixmine.assets._runtime.retries import redact_errors, retry_if_transient
from fixmine.assets._runtime.staleness import VersionedRepoResult
from fixmine.records import TRANSIENT
from fixmine.validation._stages.runner import StageResult, apply_results


@dataclass(frozen=True)
class Batch:
    """Some of a repository's tasks, by cache key; and, once done, what became of them."""

    repo: str
    keys: tuple[str, ...]
    steps: tuple[StageResult, ...] = ()
    test_runs: int = 0
    head: str | None = None
    # The cache key of the harvest that it was cut from. The asset's own value may be another run's by now.
    source: str = ""


@dg.op(out=dg.DynamicOut(Batch))
@redact_errors
def in_batches(
    build: dg.ResourceParam[BuildContext], repo_result: VersionedRepoResult
) -> list[dg.DynamicOutput[Batch]]:
    """At least one, as a step with no output would end the run here."""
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
    step: StageFunction,
    *later: StageFunction,
) -> Batch:
    """The batch, after a step for each of its tasks. A job that is free may begin the `later` steps."""
    steps = build.each(f"{batch.repo}: {stage}", batch.keys, step, *later)
    refusals = (step.refusal for step in steps if step.refusal)
    retry_if_transient(
        context, build, (refusal.detail for refusal in refusals if refusal.reason in TRANSIENT)
    )
    return replace(batch, steps=tuple(steps), test_runs=build.new_test_runs())


def merge_batches(build: BuildContext, batches: Sequence[Batch]) -> VersionedRepoResult:
    """The harvest that these were cut from, a stage further on."""
    repo_result = build.cache.need("harvest", batches[0].source, VersionedRepoResult)
    steps = [step for batch in batches for step in batch.steps]
    return repo_result.followed_by(
        apply_results(repo_result, steps, sum(batch.test_runs for batch in batches))
    )
