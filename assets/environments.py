"""An environment and a snapshot for each candidate."""

import dagster as dg

from fixmine.assets.build import Build
from fixmine.assets.partitions import REPOSITORIES, described
from fixmine.mining.mirror import Mirror
from fixmine.records import Harvest, Task
from fixmine.validation.steps import advanced


@dg.asset(partitions_def=REPOSITORIES, group_name="validation")
def environments(build: dg.ResourceParam[Build], candidates: Harvest) -> dg.Output[Harvest]:
    """The toolchain and dependencies of each change's date, locked and installed once for each distinct lock."""
    if not candidates.tasks:
        return described(candidates)
    repository = build.repository(candidates.repo)
    with Mirror.open(repository) as mirror:
        stage = f"{candidates.repo}: environments"
        steps = build.each(
            stage, candidates.tasks, lambda key: build.workshop.prepare(key, repository, mirror)
        )
    harvest = advanced(candidates, steps)
    locks = {build.cache.need("task", key, Task).environment_id for key in harvest.tasks}
    return described(harvest, environments=len(locks))
