"""The checks on the corpus. They warn, and never stop a version."""

import dagster as dg

from fixmine.assets._runtime.context import BuildContext
from fixmine.assets._runtime.retries import redact_errors
from fixmine.assets._runtime.yield_alerts import age_warnings, yield_warnings
from fixmine.assets.corpus import corpus


@dg.asset_check(asset=corpus)
@redact_errors
def steady_yield(build: dg.ResourceParam[BuildContext]) -> dg.AssetCheckResult:
    """No repository's share of published candidates has collapsed against its own past."""
    return _result(yield_warnings(build))


@dg.asset_check(asset=corpus)
@redact_errors
def recent_version(build: dg.ResourceParam[BuildContext]) -> dg.AssetCheckResult:
    """There is a version, and it is no older than `stale_days`."""
    return _result(age_warnings(build) if build.store.latest() else ["the corpus has no version"])


def _result(warnings: list[str]) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        passed=not warnings,
        severity=dg.AssetCheckSeverity.WARN,
        description="\n\n".join(warnings) or "it holds",
        metadata={"warnings": len(warnings)},
    )
