"""The ledger of builds that made no version. It stays in the cache, as the store changes only by versions."""

from collections.abc import Iterable
from dataclasses import dataclass

from fixmine.cache import Cache, digest
from fixmine.corpus.store import Store
from fixmine.records import LedgerRow


@dataclass(frozen=True)
class _Recent:
    after: str | None
    rows: dict[str, LedgerRow]


def record(store: Store, cache: Cache, rows: Iterable[LedgerRow]) -> None:
    """Note what a build found, once it has published or found nothing to publish."""
    # The store tells of earlier tasks. A note of them here would outlast their withdrawal.
    known = {name: row for name, row in _read(store, cache).rows.items() if row.outcome != "published"}
    cache.put("recent", digest(store.url), _Recent(_pin(store), known | {r.instance_id: r for r in rows}))


def ledger(store: Store, cache: Cache) -> list[LedgerRow]:
    """The latest version's ledger, with what builds on this machine have found since."""
    latest, known = store.latest(), _read(store, cache)
    stored = {row.instance_id: row for row in (latest.ledger() if latest else ())}
    if known.after != _pin(store):
        # What was published then, and is not in this ledger, was in a version that has been withdrawn.
        unpublished = {name: row for name, row in known.rows.items() if row.outcome != "published"}
        return list((unpublished | stored).values())
    # A task that stands is told of by its version, even if a later build met an error with it.
    published_tasks = {name: row for name, row in stored.items() if row.outcome == "published"}
    return list((stored | known.rows | published_tasks).values())


def _pin(store: Store) -> str | None:
    latest = store.latest()
    return latest.pin if latest else None


def _read(store: Store, cache: Cache) -> _Recent:
    known = cache.get("recent", digest(store.url), _Recent)
    # With no version left, a ledger that followed one is of a store that has been deleted.
    return known if known and (known.after is None or store.names()) else _Recent(None, {})
