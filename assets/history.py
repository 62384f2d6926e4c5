"""A repository's history, and the changes in it that could be tasks."""

from dataclasses import replace

import dagster as dg

from fixmine.assets.build import Build
from fixmine.assets.partitions import REPOSITORIES, described
from fixmine.errors import FixmineError
from fixmine.mining.candidates import mine
from fixmine.mining.duplicates import Published
from fixmine.mining.mirror import Mirror
from fixmine.records import Harvest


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
    repository, standing = build.repository(history.repo), build.standing(history.repo)
    published = [Published(task.fix_commit, task.patch_id) for task in standing]
    with Mirror.open(repository) as mirror:
        mined = mine(mirror, repository, build.window, build.settings.mining, published)
    recipes = {found.fix_commit: build.workshop.recipe(found, repository) for found in mined.candidates}
    done = {task.fix_commit for task in standing if task.recipe == recipes.get(task.fix_commit)}
    ledger = tuple(
        replace(row, outcome="published") if row.fix_commit in done else row for row in mined.ledger
    )
    keys = tuple(
        build.cache.add("candidate", found) for found in mined.candidates if found.fix_commit not in done
    )
    return described(replace(history, ledger=ledger, tasks=keys, recipes=recipes), unchanged=len(done))
