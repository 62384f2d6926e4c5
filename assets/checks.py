"""The checks on the corpus. They warn, and never stop a version."""

from datetime import UTC, datetime

import dagster as dg

from fixmine.assets import health
from fixmine.assets.build import Build
from fixmine.assets.corpus import corpus
from fixmine.assets.faults import discreet
from fixmine.corpus import recent


def yield_warnings(build: Build) -> list[str]:
    # A collapse makes no version, so the latest version's ledger alone would not show it.
    ledger, mined = recent.ledger(build.store, build.cache), set(build.names)
    return health.collapses((row for row in ledger if row.repo in mined), build.settings.schedule.yield_drop)


def age_warnings(build: Build) -> list[str]:
    latest, days = build.store.latest(), build.settings.schedule.stale_days
    line = latest and health.staleness(latest.name, latest.manifest.created_at, datetime.now(UTC), days)
    return [line] if line else []


@dg.asset_check(asset=corpus)
@discreet
def steady_yield(build: dg.ResourceParam[Build]) -> dg.AssetCheckResult:
    """No repository's share of published candidates has collapsed against its own past."""
    return _result(yield_warnings(build))


@dg.asset_check(asset=corpus)
@discreet
def recent_version(build: dg.ResourceParam[Build]) -> dg.AssetCheckResult:
    """There is a version, and it is no older than `stale_days`."""
    return _result(age_warnings(build) if build.store.latest() else ["the corpus has no version"])


def _result(warnings: list[str]) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        passed=not warnings,
        severity=dg.AssetCheckSeverity.WARN,
        description="\n\n".join(warnings) or "it holds",
        metadata={"warnings": len(warnings)},
    )
