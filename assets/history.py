"""A repository's history, and the changes in it that could be tasks."""

import dagster as dg

from fixmine.assets.basis import DatedHarvest, basis_now
from fixmine.assets.build import Build
from fixmine.assets.faults import discreet, try_again
from fixmine.assets.partitions import REPOSITORIES, described
from fixmine.assets.shortlists import shortlisted
from fixmine.errors import FixmineError, InputError
from fixmine.mining.mirror import Mirror
from fixmine.records import TRANSIENT
from fixmine.redact import without_credentials


@dg.asset(partitions_def=REPOSITORIES, group_name="mining", kinds={"git"})
@discreet
def history(context: dg.AssetExecutionContext, build: dg.ResourceParam[Build]) -> dg.Output[DatedHarvest]:
    """Our own mirror of the repository, brought up to date. A failure is passed on, so that others go on."""
    name, basis = context.partition_key, basis_now(build.store)
    try:
        with Mirror.sync(build.repository(name)) as mirror:
            return described(DatedHarvest(name, mirror.head, basis=basis))
    except FixmineError as error:
        failure, lasting = without_credentials(str(error)), isinstance(error, InputError)
    try_again(context.op_execution_context, build, [] if lasting else [failure])
    context.log.warning(failure)
    return described(DatedHarvest(name, failure=failure))


@dg.asset(partitions_def=REPOSITORIES, group_name="mining", kinds={"git"})
@discreet
def candidates(
    context: dg.AssetExecutionContext, build: dg.ResourceParam[Build], history: DatedHarvest
) -> dg.Output[DatedHarvest]:
    """A ledger row for every change. Those to both source and tests go on, unless they are published as is."""
    if history.failure:
        return described(history)
    found = shortlisted(build, history)
    if build.journal:
        build.journal.add_ledger(found)
    faults = (row.detail for row in found.ledger if row.reason in TRANSIENT)
    try_again(context.op_execution_context, build, faults)
    return described(found)
