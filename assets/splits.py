"""The next version, in draft, and the check that it must pass."""

import dagster as dg

from fixmine.assets import clearance
from fixmine.assets.build import Build
from fixmine.assets.faults import discreet
from fixmine.assets.tasks import validated_tasks
from fixmine.corpus.draft import Draft, assemble
from fixmine.validation import expectations


@dg.asset(deps=[validated_tasks], group_name="corpus", kinds={"parquet"})
@discreet
def splits(build: dg.ResourceParam[Build]) -> dg.Output[Draft]:
    """Earlier tasks and each repository's new ones, divided into working and holdout."""
    harvests = build.harvests()
    draft = assemble(build.store, build.cache, harvests, build.settings)
    clearance.note_drafted(build, draft, harvests)
    clearance.note_taken(build, harvests)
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
@discreet
def expectation_suite(build: dg.ResourceParam[Build], splits: Draft) -> dg.AssetCheckResult:
    """The Great Expectations suite. A draft that breaks it is not published."""
    findings = expectations.check(build.store, build.cache, splits) if splits.changed else []
    broken = [f"{finding.expectation}: {finding.detail}" for finding in findings if not finding.passed]
    clearance.note_checked(build, splits, not broken)
    return dg.AssetCheckResult(
        passed=not broken,
        description="; ".join(broken)
        or ("all hold" if findings else "no task changed, so nothing is published"),
        metadata={"expectations": len(findings), "broken": len(broken)},
    )
