"""An environment and a snapshot for each candidate."""

from functools import partial

import dagster as dg

from fixmine.assets.basis import DatedHarvest
from fixmine.assets.batches import Batch, gathered, in_batches, worked
from fixmine.assets.build import Build
from fixmine.assets.faults import discreet
from fixmine.assets.partitions import REPOSITORIES, described
from fixmine.mining.mirror import Mirror
from fixmine.records import Task


@dg.op
@discreet
def prepare_batch(context: dg.OpExecutionContext, build: dg.ResourceParam[Build], batch: Batch) -> Batch:
    if not batch.keys:
        return batch
    repository, workshop = build.repository(batch.repo), build.workshop
    with Mirror.open(repository, batch.head) as mirror:
        prepare = partial(workshop.prepare, repository=repository, mirror=mirror)
        return worked(context, build, batch, "environments", prepare, workshop.derive, workshop.validate)


@dg.op
@discreet
def gather_prepared(build: dg.ResourceParam[Build], batches: list[Batch]) -> dg.Output[DatedHarvest]:
    harvest = gathered(build, batches)
    locks = {build.cache.need("task", key, Task).environment_id for key in harvest.tasks}
    return described(harvest, environments=len(locks))


@dg.graph_asset(partitions_def=REPOSITORIES, group_name="validation")
def environments(candidates: DatedHarvest) -> DatedHarvest:
    """The toolchain and dependencies of each change's date, locked and installed once for each distinct lock."""
    prepared: DatedHarvest = gather_prepared(in_batches(candidates).map(prepare_batch).collect())
    return prepared
