"""Cache the ledger rows of builds that made no version, since only a new version changes the store."""

from collections.abc import Iterable
from dataclasses import dataclass

from fixmine.cache import Cache, digest
from fixmine.corpus.store import Store
from fixmine.records import LedgerRow


@dataclass(frozen=True)
class _CachedLedger:
    after: str | None
    rows: dict[str, LedgerRow]


def record(store: Store, cache: Cache, rows: Iterable[LedgerRow]) -> None:
    """Cache what a build found, once it has published or found nothing to publish."""
    # Earlier published tasks are in the store. A cached row for one would outlast its withdrawal.
    known = {name: row for name, row in _read(store, cache).rows.items() if row.outcome != "published"}
    cache.put(
        "recent", digest(store.url), _CachedLedger(_pin(store), known | {r.instance_id: r for r in rows})
    )


def ledger(store: Store, cache: Cache) -> list[LedgerRow]:
    """The latest version's ledger, with what builds on this machine have found since."""
    latest, known = store.latest(), _read(store, cache)
    stored = {row.instance_id: row for row in (latest.ledger() if latest else ())}
    if known.after != _pin(store):
        # What was published then, and is not in this ledger, was in a version that has been withdrawn.
        unpublished = {name: row for name, row in known.rows.items() if row.outcome != "published"}
        return list((unpublished | stored).values())
    # A published task keeps its version's row, even if a later build had an error with it.
    published_tasks = {name: row for name, row in stored.items() if row.outcome == "published"}
    return list((stored | known.rows | published_tasks).values())


def _pin(store: Store) -> str | None:
    latest = store.latest()
    return latest.pin if latest else None


def _read(store: Store, cache: Cache) -> _CachedLedger:
    known = cache.get("recent", digest(store.url), _CachedLedger)
    # If the rows follow a version and the store has none, the store was deleted and the rows are stale.
    return known if known and (known.after is None or store.names()) else _CachedLedger(None, {})
