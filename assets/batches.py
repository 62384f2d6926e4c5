"""Fan a repository's candidates out in batches, so that an executor can spread them, and gather them again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import dagster as dg

from fixmine.assets.basis import DatedHarvest
from fixmine.assets.build import Build
from fixmine.assets.crew import Work
from fixmine.assets.faults import discreet, try_again
from fixmine.records import TRANSIENT
from fixmine.validation.steps import Step, advanced


@dataclass(frozen=True)
class Batch:
    """Some of a repository's tasks, by cache key; and, once done, what became of them."""

    repo: str
    keys: tuple[str, ...]
    steps: tuple[Step, ...] = ()
    test_runs: int = 0
    head: str | None = None
    # The cache key of the harvest that it was cut from. The asset's own value may be another run's by now.
    source: str = ""


@dg.op(out=dg.DynamicOut(Batch))
@discreet
def in_batches(build: dg.ResourceParam[Build], harvest: DatedHarvest) -> list[dg.DynamicOutput[Batch]]:
    """At least one, as a step with no output would end the run here."""
    size = build.batch_size or len(harvest.tasks) or 1
    whole = Batch(harvest.repo, harvest.tasks, head=harvest.head, source=build.cache.add("harvest", harvest))
    return [
        dg.DynamicOutput(replace(whole, keys=whole.keys[start : start + size]), f"{start:06}")
        for start in range(0, len(harvest.tasks) or 1, size)
    ]


def worked(
    context: dg.OpExecutionContext, build: Build, batch: Batch, stage: str, step: Work, *later: Work
) -> Batch:
    """The batch, after a step for each of its tasks. A job that is free may begin the `later` steps."""
    steps = build.each(f"{batch.repo}: {stage}", batch.keys, step, *later)
    refusals = (step.refusal for step in steps if step.refusal)
    try_again(context, build, (refusal.detail for refusal in refusals if refusal.reason in TRANSIENT))
    return replace(batch, steps=tuple(steps), test_runs=build.new_test_runs())


def gathered(build: Build, batches: Sequence[Batch]) -> DatedHarvest:
    """The harvest that these were cut from, a stage further on."""
    harvest = build.cache.need("harvest", batches[0].source, DatedHarvest)
    steps = [step for batch in batches for step in batch.steps]
    return harvest.followed_by(advanced(harvest, steps, sum(batch.test_runs for batch in batches)))
