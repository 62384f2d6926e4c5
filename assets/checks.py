"""Asset checks on the corpus. They warn, and never block a version."""

from typing import Any

import dagster as dg

from fixmine.assets._runtime.context import BuildContext
from fixmine.assets._runtime.retries import redact_errors
from fixmine.assets._runtime.yield_alerts import age_warnings, yield_warnings
from fixmine.assets.corpus import corpus

# Each refresh ends with these checks, but a corpus goes stale just when there is no refresh.
_DAILY: dg.AutomationCondition[Any] = dg.AutomationCondition.cron_tick_passed("@daily")


@dg.asset_check(asset=corpus, automation_condition=_DAILY)
@redact_errors
def steady_yield(build: dg.ResourceParam[BuildContext]) -> dg.AssetCheckResult:
    """No repository's share of published candidates has fallen far below what it used to be."""
    return _result(yield_warnings(build))


@dg.asset_check(asset=corpus, automation_condition=_DAILY)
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
