"""Run the asset graph in this process, for `fixmine build`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import dagster as dg
from filelock import FileLock

from fixmine.assets import checks, clearance
from fixmine.assets.build import Build
from fixmine.assets.partitions import REPOSITORIES
from fixmine.cache import digest
from fixmine.corpus import recent
from fixmine.corpus.draft import Draft, looked_at
from fixmine.corpus.publish import Superseded
from fixmine.errors import FixmineError
from fixmine.home import home
from fixmine.pipelines.graph import definitions
from fixmine.pipelines.instance import open_instance
from fixmine.pipelines.jobs import mine_repository, publish_corpus
from fixmine.records import Harvest, LedgerRow
from fixmine.redact import without_credentials

# The events are all in Dagster's own log, which `fixmine ui` shows.
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
# Each round that is lost is one that another build has won, so this many can publish at once.
_ROUNDS = 8


@dataclass(frozen=True)
class Built:
    """How a build ended. `pin` names the latest version, new or not."""

    pin: str | None
    draft: Draft
    ledger: list[LedgerRow]
    test_runs: int
    seconds: dict[str, float]
    warnings: list[str]


def run_build(build: Build) -> Built:
    """Mine each repository in a run of its own, so that one's failure is not the others'; then publish."""
    defs = definitions(build)
    mining, publishing = (defs.resolve_job_def(job.name) for job in (mine_repository, publish_corpus))
    with _alone(build), open_instance(build.settings) as instance:
        names = build.names
        for _ in range(_ROUNDS):
            for name in names:
                _mine(build, mining, instance, name)
            if not build.overtaken() and _published(build, publishing, instance):
                break
            names = build.overtaken()
        else:
            raise Superseded(build.store.url)
        draft = build.cache.need("output", build.output_key("splits"), Draft)
        pin = build.cache.need("output", build.output_key("corpus"), str)
    tally, reviews = build.workshop.tally, build.workshop.reviews
    seconds = {name: round(spent, 1) for name, spent in tally.seconds.items()}
    unknown = reviews.unmatched(recent.ledger(build.store, build.cache)) if reviews.entries else []
    warnings = [
        *draft.warnings,
        *(f"the review file names {name}, which is no known change" for name in unknown),
        *checks.yield_warnings(build),
        *checks.age_warnings(build),
    ]
    return Built(pin or None, draft, looked_at(build.cache, draft), tally.test_runs, seconds, warnings)


def _mine(build: Build, job: dg.JobDefinition, instance: dg.DagsterInstance, name: str) -> None:
    # The UI's sensor drops the partitions that its own config lacks.
    instance.add_dynamic_partitions(REPOSITORIES.name or "", [name])
    result = job.execute_in_process(_QUIET, instance, partition_key=name, raise_on_error=False)
    if not result.success:
        failed = Harvest(name, failure=_failure(result))
        build.cache.put("output", build.output_key("validated_tasks", name), failed)


def _published(build: Build, job: dg.JobDefinition, instance: dg.DagsterInstance) -> bool:
    """False if another build came in between, so that some of this one's work is not in the store."""
    result = job.execute_in_process(_QUIET, instance, raise_on_error=False)
    if broken := [check.description for check in result.get_asset_check_evaluations() if not check.passed]:
        raise FixmineError(f"nothing was published, as the new table breaks an expectation: {broken[0]}")
    if result.success:
        return clearance.taken(build).issuperset(build.names)
    errors = (event.step_failure_data.error for event in result.get_step_failure_events())
    lost = (Superseded.__name__, clearance.Outdated.__name__)
    if any(error and error.cause and error.cause.cls_name in lost for error in errors):
        return False
    raise FixmineError(_failure(result))


@contextmanager
def _alone(build: Build) -> Iterator[None]:
    """Builds of one store on this machine take turns."""
    (home() / "builds").mkdir(parents=True, exist_ok=True)
    with FileLock(home() / "builds" / f"{digest(build.store.url)[:24]}.lock"):
        yield


def _failure(result: dg.ExecuteInProcessResult) -> str:
    failures = [event.step_failure_data.error for event in result.get_step_failure_events()]
    error = next(filter(None, failures), None)
    if error is None or error.cls_name in ("DagsterExecutionInterruptedError", "KeyboardInterrupt"):
        raise KeyboardInterrupt
    error = error.cause or error
    message = without_credentials(error.message.strip())
    # Our own errors are written for people; any other keeps its name and points to the trace.
    if message.startswith("fixmine."):
        return message.partition(": ")[2]
    return f"{message} (`fixmine ui` shows the trace, in run {result.run_id[:8]})"
