"""What Dagster loads. `$FIXMINE_CONFIG` and `$FIXMINE_STORE` stand for `--config` and `--store`."""

import os

import dagster as dg

from fixmine.assets.build import Build
from fixmine.assets.corpus import corpus
from fixmine.assets.environments import environments
from fixmine.assets.history import candidates, history
from fixmine.assets.partitions import REPOSITORIES
from fixmine.assets.splits import expectation_suite, splits
from fixmine.assets.tasks import derived_tasks, validated_tasks
from fixmine.pipelines.resources import ConfiguredBuild, cached_outputs

BY_REPOSITORY = [history, candidates, environments, derived_tasks, validated_tasks]

mine_repository = dg.define_asset_job(
    "mine_repository", BY_REPOSITORY, description="Take one repository from its history to validated tasks."
)
publish_corpus = dg.define_asset_job(
    "publish_corpus", [splits, corpus], description="Split, check and publish every repository's tasks."
)


@dg.sensor(minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING)
def configured_repositories(
    context: dg.SensorEvaluationContext, build: dg.ResourceParam[Build]
) -> dg.SensorResult:
    """Adds a partition for each repository in the config."""
    known = context.instance.get_dynamic_partitions(REPOSITORIES.name or "")
    new = [repository.name for repository in build.settings.repositories if repository.name not in known]
    return dg.SensorResult(dynamic_partitions_requests=[REPOSITORIES.build_add_request(new)] if new else [])


def definitions(build: Build | ConfiguredBuild) -> dg.Definitions:
    """The one pipeline. A step spreads its batch over the machine's cores by itself."""
    return dg.Definitions(
        assets=[*BY_REPOSITORY, splits, corpus],
        asset_checks=[expectation_suite],
        jobs=[mine_repository, publish_corpus],
        sensors=[configured_repositories],
        resources={"build": build, "io_manager": cached_outputs},
        executor=dg.in_process_executor,
    )


defs = definitions(
    ConfiguredBuild(config=os.environ.get("FIXMINE_CONFIG"), store=os.environ.get("FIXMINE_STORE"))
)
