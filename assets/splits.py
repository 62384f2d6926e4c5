"""The `splits` asset, which drafts the next version, and the check that the draft must pass."""

import dagster as dg

from fixmine.assets._runtime import publish_guard
from fixmine.assets._runtime.context import BuildContext
from fixmine.assets._runtime.retries import redact_errors
from fixmine.assets.tasks import validated_tasks
from fixmine.corpus._publishing.draft import Draft, assemble
from fixmine.validation._data_quality import expectations


@dg.asset(deps=[validated_tasks], group_name="corpus", kinds={"parquet"})
@redact_errors
def splits(build: dg.ResourceParam[BuildContext]) -> dg.Output[Draft]:
    """Earlier tasks and each repository's new ones, divided into working and holdout."""
    repo_results = build.repo_results()
    draft = assemble(build.store, build.cache, repo_results, build.settings, build.stage_runner.reviews)
    publish_guard.record_draft(build, draft, repo_results)
    publish_guard.record_included(build, repo_results)
    counts = {
        "tasks": draft.tasks,
        "added": draft.added,
        "replaced": draft.replaced,
        "removed": draft.removed,
    }
    strata = dg.MetadataValue.json([stratum.model_dump() for stratum in draft.strata])
    return dg.Output(
        draft, metadata={**counts, "splits": draft.splits, "strata": strata, "warnings": list(draft.warnings)}
    )


@dg.asset_check(asset=splits, blocking=True)
@redact_errors
def expectation_suite(build: dg.ResourceParam[BuildContext], splits: Draft) -> dg.AssetCheckResult:
    """The Great Expectations suite. A draft that breaks it is not published."""
    findings = expectations.check(build.store, build.cache, splits) if splits.changed else []
    broken = [f"{finding.expectation}: {finding.detail}" for finding in findings if not finding.passed]
    publish_guard.record_check(build, splits, not broken)
    return dg.AssetCheckResult(
        passed=not broken,
        description="; ".join(broken)
        or ("all hold" if findings else "no task changed, so nothing is published"),
        metadata={"expectations": len(findings), "broken": len(broken)},
    )
