"""One partition for each repository, and the metadata that the UI shows for it."""

from collections import Counter
from typing import TypeVar

import dagster as dg

from fixmine.records import RepoResult

REPOSITORIES = dg.DynamicPartitionsDefinition(name="repositories")

AnyRepoResult = TypeVar("AnyRepoResult", bound=RepoResult)


def output_with_metadata(repo_result: AnyRepoResult, **more: int | str) -> dg.Output[AnyRepoResult]:
    """A stage's output, with a count of the changes for each outcome so far."""
    reasons = Counter(row.reason or row.outcome for row in repo_result.ledger)
    funnel = "".join(f"\n| {reason} | {count} |" for reason, count in reasons.most_common())
    metadata: dict[str, int | str | dg.MetadataValue[str]] = {
        "head": repo_result.head or "",
        "changes": len(repo_result.ledger),
        "going on": len(repo_result.tasks),
        "test runs": repo_result.test_runs,
        "funnel": dg.MetadataValue.md("| changes | count |\n| --- | --- |" + funnel),
        **({"failure": repo_result.failure} if repo_result.failure else {}),
        **more,
    }
    return dg.Output(repo_result, metadata=metadata)
