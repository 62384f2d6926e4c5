"""Deriving and validating. Each fans out batches, so that an executor can spread one repository."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import dagster as dg

from fixmine.assets.build import Build
from fixmine.assets.partitions import REPOSITORIES, described
from fixmine.records import Harvest
from fixmine.validation.steps import Step, advanced


@dataclass(frozen=True)
class Batch:
    """Some of a repository's tasks, by cache key; and, once done, what became of them."""

    repo: str
    keys: tuple[str, ...]
    steps: tuple[Step, ...] = ()
    test_runs: int = 0


@dg.op(out=dg.DynamicOut(Batch))
def in_batches(build: dg.ResourceParam[Build], harvest: Harvest) -> Iterator[dg.DynamicOutput[Batch]]:
    """At least one, as a step with no output would end the run here."""
    size = build.batch_size or len(harvest.tasks) or 1
    for start in range(0, len(harvest.tasks) or 1, size):
        yield dg.DynamicOutput(Batch(harvest.repo, harvest.tasks[start : start + size]), f"{start:06}")


@dg.op
def derive_batch(build: dg.ResourceParam[Build], batch: Batch) -> Batch:
    return _worked(build, batch, "deriving tests", build.workshop.derive)


@dg.op
def validate_batch(build: dg.ResourceParam[Build], batch: Batch) -> Batch:
    return _worked(build, batch, "validating", build.workshop.validate)


@dg.op
def gather_derived(harvest: Harvest, batches: list[Batch]) -> dg.Output[Harvest]:
    return described(_gathered(harvest, batches))


@dg.op
def gather_validated(
    build: dg.ResourceParam[Build], harvest: Harvest, batches: list[Batch]
) -> dg.Output[Harvest]:
    earlier = (test for task in build.standing(harvest.repo) for test in task.dropped_tests)
    return described(build.workshop.finish(_gathered(harvest, batches), earlier))


@dg.graph_asset(partitions_def=REPOSITORIES, group_name="validation")
def derived_tasks(environments: Harvest) -> Harvest:
    """FAIL_TO_PASS and PASS_TO_PASS, from runs before and after each fix."""
    derived: Harvest = gather_derived(environments, in_batches(environments).map(derive_batch).collect())
    return derived


@dg.graph_asset(partitions_def=REPOSITORIES, group_name="validation")
def validated_tasks(derived_tasks: Harvest) -> Harvest:
    """The tasks that the grader, given the row alone, finds solvable, and that pass the gates."""
    validated: Harvest = gather_validated(
        derived_tasks, in_batches(derived_tasks).map(validate_batch).collect()
    )
    return validated


def _worked(build: Build, batch: Batch, stage: str, step: Callable[[str], Step]) -> Batch:
    before = build.workshop.tally.test_runs
    steps = build.each(f"{batch.repo}: {stage}", batch.keys, step)
    return Batch(batch.repo, batch.keys, tuple(steps), build.workshop.tally.test_runs - before)


def _gathered(harvest: Harvest, batches: list[Batch]) -> Harvest:
    steps = [step for batch in batches for step in batch.steps]
    return advanced(harvest, steps, sum(batch.test_runs for batch in batches))
