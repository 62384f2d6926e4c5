"""The checks on the corpus. They warn, and never stop a version."""

import dagster as dg

from fixmine.assets.build import Build
from fixmine.assets.corpus import corpus
from fixmine.assets.faults import discreet
from fixmine.assets.health import age_warnings, yield_warnings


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
