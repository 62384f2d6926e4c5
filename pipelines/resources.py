"""Dagster resources: the build's context, and an I/O manager backed by the cache."""

import time
from pathlib import Path
from typing import Any

import dagster as dg

from fixmine.assets._runtime.context import BuildContext
from fixmine.assets._runtime.retries import redact_errors
from fixmine.cache import Cache
from fixmine.config import load_settings
from fixmine.grading._pool import default_jobs
from fixmine.pipelines._automation.polling import with_cached_discovery
from fixmine.records import Window


class ConfiguredBuild(dg.ConfigurableResource[BuildContext]):
    """A build from a config file, for the runs that Dagster starts. It is read anew for each."""

    config: str | None = None
    store: str | None = None
    runtime: str = "auto"
    batch_size: int | None = None
    retry_errors: bool = False
    jobs: int | None = None

    @redact_errors
    def create_resource(self, context: dg.InitResourceContext) -> BuildContext:
        settings = load_settings(Path(self.config) if self.config else None, self.store)
        jobs = self.jobs or default_jobs()
        return BuildContext(
            with_cached_discovery(settings, Cache(settings.cache), time.time()),
            Window(settings.mining.since, settings.mining.until),
            self.runtime,
            jobs,
            # A batch smaller than that would leave cores idle.
            self.batch_size or max(settings.schedule.batch_size, jobs),
            self.retry_errors,
            retries=settings.schedule.retries,
        )


class CachedOutputs(dg.IOManager):
    """Stores each step's output in the cache, where any worker can read it."""

    def __init__(self, build: BuildContext) -> None:
        self._build = build

    @redact_errors
    def handle_output(self, context: dg.OutputContext, obj: object) -> None:
        self._build.cache.put("output", self._key(context), obj)

    @redact_errors
    def load_input(self, context: dg.InputContext) -> Any:
        source = context.upstream_output
        assert source is not None
        # An asset that is outside the run has no type, and an input that collects batches has a list's.
        typed = context if context.has_asset_key else source
        return self._build.cache.need("output", self._key(typed), typed.dagster_type.typing_type)

    def _key(self, context: dg.OutputContext | dg.InputContext) -> str:
        identifier = context.get_asset_identifier() if context.has_asset_key else context.get_identifier()
        return self._build.output_key(*identifier)


@dg.io_manager(required_resource_keys={"build"})
def cached_outputs(context: dg.InitResourceContext) -> CachedOutputs:
    return CachedOutputs(context.resources.build)
