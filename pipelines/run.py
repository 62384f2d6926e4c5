"""One `fixmine build`, from taking its turn to what it reports."""

from contextlib import suppress
from dataclasses import dataclass

from fixmine.assets import health
from fixmine.assets.build import Build
from fixmine.assets.journal import Journal
from fixmine.corpus import recent
from fixmine.corpus.draft import Draft, looked_at
from fixmine.errors import FixmineError
from fixmine.pipelines import standstill
from fixmine.pipelines.links import make_dagster_importable
from fixmine.records import LedgerRow
from fixmine.waits import locked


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
    """Bring the store up to date with the build's repositories. Builds of one store on a machine take turns."""
    build.journal = journal = Journal(build.store.url)
    journal.lock.parent.mkdir(parents=True, exist_ok=True)
    with locked(journal.lock, f"another build of {build.store.url} to finish", usual_seconds=0.5):
        journal.begin(build.names)
        if draft := standstill.unchanged_draft(build):
            recent.keep(build.store, build.cache, looked_at(build.cache, draft))
            journal.clear(build.names)
            return _report(build, draft, draft.parent)

        make_dagster_importable()
        # Importing Dagster takes longer than finding that there is nothing to do.
        from fixmine.pipelines.rounds import run_jobs

        harvests = run_jobs(build)
        journal.clear(build.names)
        draft = build.cache.need("output", build.output_key("splits"), Draft)
        pin = build.cache.need("output", build.output_key("corpus"), str)
        # The build is done, and this only makes the next one quick.
        with suppress(FixmineError, OSError):
            standstill.note_finished(build, harvests)
        return _report(build, draft, pin or None)


def _report(build: Build, draft: Draft, pin: str | None) -> Built:
    tally, reviews = build.workshop.tally, build.workshop.reviews
    seconds = {name: round(spent, 1) for name, spent in tally.seconds.items()}
    unknown = reviews.unmatched(recent.ledger(build.store, build.cache)) if reviews.entries else []
    warnings = [
        *draft.warnings,
        *(f"the review file names {name}, which is no known change" for name in unknown),
        *health.yield_warnings(build),
        *health.age_warnings(build),
    ]
    return Built(pin, draft, looked_at(build.cache, draft), tally.test_runs, seconds, warnings)
