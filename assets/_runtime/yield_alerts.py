"""Warn when far fewer of a repository's candidates become tasks than before, or the corpus is old."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from fixmine.assets._runtime.context import BuildContext
from fixmine.corpus._publishing import unpublished_ledger
from fixmine.records import LedgerRow

# How many of a repository's newest candidates are compared with those before them.
_WINDOWS = (10, 20, 40)
_LEAST_PAST = 10
# With hundreds of repositories, a laxer bound would have some of them warn by bad luck in every refresh.
_CHANCE = 0.002


def yield_warnings(build: BuildContext) -> list[str]:
    """A line for each of the build's repositories whose yield has collapsed."""
    # A collapse makes no version, so the latest version's ledger alone would not show it.
    ledger, mined = unpublished_ledger.ledger(build.store, build.cache), set(build.names)
    return collapse_warnings((row for row in ledger if row.repo in mined), build.settings.schedule.yield_drop)


def age_warnings(build: BuildContext) -> list[str]:
    """A line if the store's latest version is stale."""
    latest, days = build.store.latest(), build.settings.schedule.stale_days
    line = latest and age_warning(latest.name, latest.manifest.created_at, datetime.now(UTC), days)
    return [line] if line else []


def collapse_warnings(ledger: Iterable[LedgerRow], drop: float) -> list[str]:
    """A line for each repository whose yield has fallen by `drop` of itself, and by more than bad luck would."""
    tried = defaultdict(list)
    for row in sorted(ledger, key=lambda row: (row.repo, row.merged_at, row.fix_commit)):
        if row.outcome in ("published", "rejected", "error"):
            tried[row.repo].append(row)
    return [line for rows in tried.values() if (line := _collapse_warning(rows, drop))]


def age_warning(name: str, created_at: datetime, now: datetime, stale_days: int) -> str | None:
    """A line if the latest version is too old."""
    age = now - created_at
    if age.total_seconds() <= stale_days * 86400:
        return None
    return f"the corpus is stale: its latest version, {name}, is {age.days} days old"


def _collapse_warning(rows: Sequence[LedgerRow], drop: float) -> str | None:
    for size in _WINDOWS:
        past, recent = rows[:-size], rows[-size:]
        if len(past) < _LEAST_PAST:
            break
        before, now = (sum(row.outcome == "published" for row in part) for part in (past, recent))
        share = before / len(past)
        if now / size <= share * (1 - drop) and _chance_of_at_most(now, size, share) < _CHANCE:
            reasons = [row.reason for row in recent if row.reason]
            return (
                f"the yield of {rows[0].repo} has collapsed: {now} of its newest {size} candidates were "
                f"published, against {before} of {len(past)} before; the commonest reason is "
                f"`{max(reasons, key=reasons.count)}`"
            )
    return None


def _chance_of_at_most(successes: int, tries: int, share: float) -> float:
    return sum(math.comb(tries, n) * share**n * (1 - share) ** (tries - n) for n in range(successes + 1))
