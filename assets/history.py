"""A repository's history, and the changes in it that could be tasks."""

import dagster as dg

from fixmine.assets.build import Build
from fixmine.assets.partitions import REPOSITORIES, described
from fixmine.errors import FixmineError
from fixmine.mining.mirror import Mirror
from fixmine.records import Harvest
from fixmine.validation.shortlist import shortlist


@dg.asset(partitions_def=REPOSITORIES, group_name="mining", kinds={"git"})
def history(context: dg.AssetExecutionContext, build: dg.ResourceParam[Build]) -> dg.Output[Harvest]:
    """Our own mirror of the repository, brought up to date. A failure is passed on, so that others go on."""
    name = context.partition_key
    try:
        with Mirror.sync(build.repository(name)) as mirror:
            return described(Harvest(name, mirror.head))
    except FixmineError as error:
        context.log.warning(str(error))
        return described(Harvest(name, failure=str(error)))


@dg.asset(partitions_def=REPOSITORIES, group_name="mining", kinds={"git"})
def candidates(build: dg.ResourceParam[Build], history: Harvest) -> dg.Output[Harvest]:
    """A ledger row for every change. Those to both source and tests go on, unless they are published as is."""
    if history.failure:
        return described(history)
    repository = build.repository(history.repo)
    with Mirror.open(repository) as mirror:
        return described(
            shortlist(mirror, repository, build.window, build.standing(history.repo), build.workshop)
        )
