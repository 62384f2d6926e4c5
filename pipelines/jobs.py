"""The jobs."""

import dagster as dg

from fixmine.assets._runtime.context import BuildContext
from fixmine.assets._runtime.retries import redact_errors
from fixmine.assets.checks import recent_version, steady_yield
from fixmine.assets.corpus import corpus
from fixmine.assets.environments import environments
from fixmine.assets.history import candidates, history
from fixmine.assets.splits import splits
from fixmine.assets.tasks import derived_tasks, validated_tasks
from fixmine.errors import InputError

BY_REPOSITORY = [history, candidates, environments, derived_tasks, validated_tasks]
_WARNINGS = dg.AssetSelection.checks(steady_yield, recent_version)

mine_repository = dg.define_asset_job(
    "mine_repository", BY_REPOSITORY, description="Take one repository from its history to validated tasks."
)
publish_corpus = dg.define_asset_job(
    "publish_corpus",
    dg.AssetSelection.assets(splits, corpus) - _WARNINGS,
    description="Split, check and publish every repository's tasks.",
)
# Apart from publishing, since these matter most when that fails or never happens.
check_corpus = dg.define_asset_job(
    "check_corpus",
    _WARNINGS,
    description="Warn if a repository's yield has collapsed, or the corpus is stale.",
    executor_def=dg.in_process_executor,
)


@dg.op
@redact_errors
def request_refresh(context: dg.OpExecutionContext, build: dg.ResourceParam[BuildContext]) -> None:
    if not build.names:
        raise InputError("the config has no repository; list some in it, or an organisation")
    build.store.check_writable()
    context.log.info(
        f"The sensor `refreshes` will now mine every repository ({len(build.names)}) and publish."
    )


@dg.job(executor_def=dg.in_process_executor)
def refresh_corpus() -> None:
    """Ask for every repository to be mined, and one version published. The sensor `refreshes` carries it out."""
    request_refresh()
