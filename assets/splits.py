"""The next version, in draft, and the check that it must pass."""

import dagster as dg

from fixmine.assets.build import Build
from fixmine.assets.tasks import validated_tasks
from fixmine.corpus.draft import Draft, assemble
from fixmine.records import Harvest
from fixmine.validation import expectations


@dg.asset(deps=[validated_tasks], group_name="corpus", kinds={"parquet"})
def splits(build: dg.ResourceParam[Build]) -> dg.Output[Draft]:
    """Earlier tasks and each repository's new ones, divided into working and holdout."""
    keys = (
        build.output_key("validated_tasks", repository.name) for repository in build.settings.repositories
    )
    harvests = [harvest for key in keys if (harvest := build.cache.get("output", key, Harvest))]
    draft = assemble(build.store, build.cache, harvests, build.settings)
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
def expectation_suite(build: dg.ResourceParam[Build], splits: Draft) -> dg.AssetCheckResult:
    """The Great Expectations suite. A draft that breaks it is not published."""
    findings = expectations.check(build.store, build.cache, splits) if splits.changed else []
    broken = [f"{finding.expectation}: {finding.detail}" for finding in findings if not finding.passed]
    return dg.AssetCheckResult(
        passed=not broken,
        description="; ".join(broken)
        or ("all hold" if findings else "no task changed, so nothing is published"),
        metadata={"expectations": len(findings), "broken": len(broken)},
    )
