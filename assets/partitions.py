"""One partition for each repository, and what its materializations show."""

from collections import Counter
from typing import TypeVar

import dagster as dg

from fixmine.records import Harvest

REPOSITORIES = dg.DynamicPartitionsDefinition(name="repositories")

Found = TypeVar("Found", bound=Harvest)


def described(harvest: Found, **more: int | str) -> dg.Output[Found]:
    """A repository's state after a stage, with its funnel so far as metadata."""
    reasons = Counter(row.reason or row.outcome for row in harvest.ledger)
    funnel = "".join(f"\n| {reason} | {count} |" for reason, count in reasons.most_common())
    metadata: dict[str, int | str | dg.MetadataValue[str]] = {
        "head": harvest.head or "",
        "changes": len(harvest.ledger),
        "going on": len(harvest.tasks),
        "test runs": harvest.test_runs,
        "funnel": dg.MetadataValue.md("| changes | count |\n| --- | --- |" + funnel),
        **({"failure": harvest.failure} if harvest.failure else {}),
        **more,
    }
    return dg.Output(harvest, metadata=metadata)
