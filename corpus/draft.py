"""Assemble the next version in the cache, where it can be checked before anything is published."""

import heapq
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace

from fixmine.cache import Cache, digest
from fixmine.corpus import roster, splits, tables
from fixmine.corpus.clusters import Footprint, footprint, relations
from fixmine.corpus.manifest import Stratum, table_path
from fixmine.corpus.schema import (
    BINDINGS,
    CANARY_KEY,
    LEDGER,
    TASKS,
    Row,
    ledger_from_row,
    ledger_to_row,
    task_to_row,
)
from fixmine.corpus.splits import Binding, Member, check_split_settings
from fixmine.corpus.store import Store, Version
from fixmine.errors import FixmineError
from fixmine.records import SPLITS, Harvest, LedgerRow, SplitName, Task
from fixmine.redact import for_the_store
from fixmine.settings import Settings

__all__ = ["Draft", "assemble", "check_split_settings", "drafted", "looked_at"]

_MEMBER_COLUMNS = [field.name for field in fields(Member)]


@dataclass(frozen=True)
class Draft:
    """A version that is not published yet. `tables`, `ledger`, `bindings` and `rows` name cached blobs."""

    parent: str | None
    changed: bool
    tables: dict[SplitName, str]
    ledger: str
    bindings: str
    rows: str
    tasks: int
    splits: dict[SplitName, int]
    strata: tuple[Stratum, ...]
    exposed: int
    added: int
    replaced: int
    removed: int
    heads: dict[str, str]
    # Why each repository that failed did so, by its name.
    failures: dict[str, str]
    warnings: tuple[str, ...]
    # A line to search for in training data or a model's output. Empty when no version is to be made.
    canary: str = ""


@dataclass(frozen=True)
class _Offer:
    """A task of this build, without its long columns."""

    key: str
    member: Member
    footprint: Footprint


def assemble(store: Store, cache: Cache, harvests: Sequence[Harvest], settings: Settings) -> Draft:
    """The latest version, brought up to date with what a build found. Writes to the cache alone."""
    check_split_settings(settings.split)
    parent = store.latest()
    sound = [harvest for harvest in harvests if harvest.failure is None]
    offers, rows = _gather(cache, sound)
    earlier = {row["instance_id"]: Member(**row) for row in _rows(parent, _MEMBER_COLUMNS)}
    bindings = set(parent.bindings() if parent else ())

    offered = {name: offer.member for name, offer in offers.items()}
    members, refused = roster.enrol(earlier, offered, rows, settings.corpus.max_age_days)
    related = relations(_footprints(parent, members, offers))
    division = splits.divide(members, related, bindings, settings.split)
    refused |= {name: roster.Refusal("split-conflict", why) for name, why in division.refused.items()}
    placed = {member.instance_id: member for member in division.placed}

    keys = {name: offer.key for name, offer in offers.items() if name in placed}
    replaced = _replaced(parent, cache, keys, earlier, placed)
    fresh = {name: key for name, key in keys.items() if name in replaced or name not in earlier}
    touched = replaced | (earlier.keys() ^ placed.keys())
    stale = {(placed.get(name) or earlier[name]).split for name in touched}
    final = roster.final_rows(rows, refused, placed)
    ledger = roster.next_ledger(
        parent.ledger() if parent else (), final, refused, placed.keys() - keys.keys()
    )
    bindings |= {Binding(m.instance_id, m.patch_id, m.repo, m.split) for m in placed.values() if m.split}
    heads = {**(parent.manifest.heads if parent else {}), **{h.repo: h.head for h in sound if h.head}}

    changed = bool(touched and placed)
    canary = _canary(parent, division.placed, fresh) if changed else ""
    schema = TASKS.with_metadata({CANARY_KEY: canary})

    def table(split: SplitName) -> bytes:
        if parent and split not in stale:
            with parent.open(table_path(split)) as file:
                return tables.copy(file, schema) if changed else file.read()
        return tables.write(_merged(parent, cache, split, fresh, placed), schema)

    return Draft(
        parent=parent.pin if parent else None,
        changed=changed,
        tables={split: cache.add_blob(table(split)) for split in SPLITS},
        ledger=cache.add_blob(tables.write(map(ledger_to_row, ledger), LEDGER)),
        bindings=cache.add_blob(tables.write(map(asdict, sorted(bindings)), BINDINGS)),
        rows=cache.add_blob(tables.write((ledger_to_row(final[name]) for name in sorted(final)), LEDGER)),
        tasks=len(placed),
        splits={split: sum(member.split == split for member in placed.values()) for split in SPLITS},
        strata=splits.strata(division.placed),
        exposed=len(splits.exposed(division.placed)),
        added=len(placed.keys() - earlier.keys()),
        replaced=len(replaced),
        removed=len(earlier.keys() - placed.keys()),
        heads=dict(sorted(heads.items())),
        failures={h.repo: for_the_store(h.failure) for h in harvests if h.failure is not None},
        warnings=tuple(_warnings(parent, division, settings)),
        canary=canary,
    )


def looked_at(cache: Cache, draft: Draft) -> list[LedgerRow]:
    """What became of each change that this build looked at."""
    return [ledger_from_row(row) for row in tables.read(drafted(cache, draft.rows))]


def drafted(cache: Cache, key: str) -> bytes:
    """One of a draft's Parquet files."""
    data = cache.blob(key)
    if data is None:
        raise FixmineError(f"the cache lost the drafted table {key[:12]} during the build; build again")
    return data


def _canary(parent: Version | None, members: Sequence[Member], fresh: Mapping[str, str]) -> str:
    """Made from the content, not at random, so that a build which is run again makes the same files."""
    content = digest("canary", parent and parent.hash, members, fresh)
    return f"fixmine canary GUID {uuid.UUID(content[:32], version=4)}"


def _gather(cache: Cache, harvests: Sequence[Harvest]) -> tuple[dict[str, _Offer], dict[str, LedgerRow]]:
    rows = {row.instance_id: row for harvest in harvests for row in harvest.ledger}
    offers = {}
    for key in sorted(key for harvest in harvests for key in harvest.tasks):
        task = cache.need("task", key, Task)
        name, repo, merged_at = task.instance_id, task.repo, task.merged_at
        offers[name] = _Offer(
            key,
            Member(name, task.patch_id, repo, task.change_type, merged_at),
            footprint(name, repo, merged_at, task.FAIL_TO_PASS, task.patch, task.rules.sources),
        )
    return offers, rows


def _rows(parent: Version | None, columns: Sequence[str], only: set[str] | None = None) -> Iterator[Row]:
    if parent and (only is None or only):
        for split in SPLITS:
            yield from parent.rows(split, columns, only)


def _footprints(
    parent: Version | None, members: Sequence[Member], offers: Mapping[str, _Offer]
) -> Iterator[Footprint]:
    """The footprints of every task in the repositories where this build made one."""
    yield from (offers[member.instance_id].footprint for member in members if member.instance_id in offers)
    active = {offer.member.repo for offer in offers.values()}
    carried = {member.instance_id for member in members if member.repo in active} - offers.keys()
    columns = ["instance_id", "repo", "merged_at", "FAIL_TO_PASS", "patch", "rules"]
    for row in _rows(parent, columns, carried):
        name, repo, merged_at, tests, patch, rules = (row[column] for column in columns)
        yield footprint(name, repo, merged_at, tests, patch, rules["sources"])


def _placed(cache: Cache, key: str, member: Member) -> Task:
    return replace(cache.need("task", key, Task), split=member.split, cluster_id=member.cluster_id)


def _replaced(
    parent: Version | None,
    cache: Cache,
    keys: Mapping[str, str],
    earlier: Mapping[str, Member],
    placed: Mapping[str, Member],
) -> set[str]:
    """The tasks of both versions whose rows differ."""
    differing = {name for name in earlier.keys() & placed.keys() if earlier[name] != placed[name]}
    remade = (earlier.keys() & keys.keys()) - differing
    if parent and remade:
        for task in (task for split in SPLITS for task in parent.tasks(split, remade)):
            if task != _placed(cache, keys[task.instance_id], placed[task.instance_id]):
                differing.add(task.instance_id)
    return differing


def _merged(
    parent: Version | None,
    cache: Cache,
    split: SplitName,
    fresh: Mapping[str, str],
    placed: Mapping[str, Member],
) -> Iterator[Row]:
    """A split's rows in order of id: the parent's that stay, and this build's."""
    names = {name for name, member in placed.items() if member.split == split}
    carried = (
        {**row, "cluster_id": placed[row["instance_id"]].cluster_id}
        for row in (parent.rows(split, only=names - fresh.keys()) if parent else ())
    )
    made = (task_to_row(_placed(cache, fresh[name], placed[name])) for name in sorted(names & fresh.keys()))
    yield from heapq.merge(carried, made, key=lambda row: row["instance_id"])


def _warnings(parent: Version | None, division: splits.Division, settings: Settings) -> Iterator[str]:
    yield from splits.drift(division.placed, settings.split)
    if division.straddling:
        yield f"{division.straddling} published task(s) are related to the other split, and stay put"
    if parent and not division.placed:
        yield f"no task is left, and an empty corpus is never published; {parent.name} is still the latest"
