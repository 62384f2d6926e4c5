"""Deriving and validating."""

from collections.abc import Sequence
from dataclasses import replace

import dagster as dg

from fixmine.assets.basis import DatedHarvest
from fixmine.assets.batches import Batch, gathered, in_batches, worked
from fixmine.assets.build import Build
from fixmine.assets.faults import discreet
from fixmine.assets.partitions import REPOSITORIES, described
from fixmine.validation.steps import Step


@dg.op
@discreet
def derive_batch(context: dg.OpExecutionContext, build: dg.ResourceParam[Build], batch: Batch) -> Batch:
    return worked(context, build, batch, "deriving tests", build.workshop.derive, build.workshop.validate)


@dg.op
@discreet
def validate_batch(context: dg.OpExecutionContext, build: dg.ResourceParam[Build], batch: Batch) -> Batch:
    return worked(context, build, batch, "validating", build.workshop.validate)


@dg.op
@discreet
def gather_derived(build: dg.ResourceParam[Build], batches: list[Batch]) -> dg.Output[DatedHarvest]:
    return described(gathered(build, batches))


@dg.op
@discreet
def gather_validated(build: dg.ResourceParam[Build], batches: list[Batch]) -> dg.Output[DatedHarvest]:
    harvest = gathered(build, batches)
    earlier = (test for task in build.standing(harvest.repo) for test in task.dropped_tests)
    again: list[Batch] = []

    def validate_all(keys: Sequence[str]) -> Sequence[Step]:
        context, batch = dg.OpExecutionContext.get(), Batch(harvest.repo, tuple(keys))
        again.append(worked(context, build, batch, "validating without flaky tests", build.workshop.validate))
        return again[-1].steps

    finished = build.workshop.finish(harvest, earlier, validate_all)
    test_runs = finished.test_runs + sum(batch.test_runs for batch in again)
    return described(harvest.followed_by(replace(finished, test_runs=test_runs)))


@dg.graph_asset(partitions_def=REPOSITORIES, group_name="validation")
def derived_tasks(environments: DatedHarvest) -> DatedHarvest:
    """FAIL_TO_PASS and PASS_TO_PASS, from runs before and after each fix."""
    derived: DatedHarvest = gather_derived(in_batches(environments).map(derive_batch).collect())
    return derived


@dg.graph_asset(partitions_def=REPOSITORIES, group_name="validation")
def validated_tasks(derived_tasks: DatedHarvest) -> DatedHarvest:
    """The tasks that the grader, given the row alone, finds solvable, and that pass the gates."""
    validated: DatedHarvest = gather_validated(in_batches(derived_tasks).map(validate_batch).collect())
    return validated
