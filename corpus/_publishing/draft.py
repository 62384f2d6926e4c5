"""Assemble the next version in the cache, where it can be checked before anything is published."""

import heapq
import itertools
import json
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace

from fixmine._text.phrases import some
from fixmine._text.redact import for_the_store
from fixmine.cache import Cache, digest
from fixmine.corpus._audits.blind import with_blind_counts
from fixmine.corpus._audits.files import ids_on_record
from fixmine.corpus._holdout import retirement
from fixmine.corpus._publishing import membership, parquet, repositories
from fixmine.corpus._review import decisions
from fixmine.corpus._review.labels import Labels, with_labels
from fixmine.corpus._splitting import assign_holdout
from fixmine.corpus._splitting.assign_holdout import Binding, Member, check_split_settings
from fixmine.corpus._splitting.clusters import Footprint, footprint, relations
from fixmine.corpus.manifest import MOVES_FILE, RepositoryState, Stratum, table_path
from fixmine.corpus.schema import (
    BINDINGS,
    CANARY_KEY,
    LEDGER,
    TASKS,
    Row,
    ledger_from_row,
    ledger_to_row,
    task_from_row,
    task_to_row,
    with_later_columns,
)
from fixmine.corpus.store import Store, Version
from fixmine.errors import FixmineError
from fixmine.records import SPLITS, LedgerRow, RepoResult, SplitName, Task
from fixmine.review import Reviews
from fixmine.settings import Settings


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
    # Tasks that go from holdout to working. `replaced` does not count them.
    retired: int = 0
    repositories: dict[str, RepositoryState] = field(default_factory=dict)
    # The cached blob of `MOVES_FILE`, if the version needs one.
    moves: str | None = None
    # The store's fingerprint when the draft was made.
    fingerprint: str | None = None


@dataclass(frozen=True)
class _NewTask:
    """A task of this build, without its long columns."""

    key: str
    member: Member
    footprint: Footprint


def assemble(
    store: Store,
    cache: Cache,
    repo_results: Sequence[RepoResult],
    settings: Settings,
    reviews: Reviews | None = None,
) -> Draft:
    """Merge a build's results into the latest version, to make a draft. Writes only to the cache.

    With `reviews`, every task of the results' repositories gets its labels from there, whether or not it is new.
    """
    check_split_settings(settings.split)
    fingerprint, parent = store_fingerprint(store), store.latest()
    succeeded = [result for result in repo_results if result.failure is None]
    new_tasks, rows = _gather(store, cache, succeeded)
    offered = {name: new.member for name, new in new_tasks.items()}
    earlier = retirement.members_of(parent)
    named = retirement.retired_ids(store)
    retiring, bindings = retirement.apply_retirements(named, earlier.values(), store.bindings())
    published_tasks = earlier | {name: replace(earlier[name], split="working") for name in retiring}

    manifest = parent.manifest if parent else None
    states = repositories.states(manifest, repo_results, settings)
    dropped = repositories.dropped(states, settings)
    ruled_out = membership.excluded([*earlier.values(), *offered.values()], store.withdrawn_tasks(), dropped)
    ruled_out = _rewritten_duplicates(parent, succeeded, new_tasks, earlier, rows) | ruled_out
    members, refused = membership.select_members(
        published_tasks, offered, rows, settings.corpus.max_age_days, ruled_out
    )
    related = relations(_footprints(parent, members, new_tasks))
    forks = repositories.find_forks(offered.values(), bindings)
    assignment = assign_holdout.assign_splits(members, related, bindings, settings.split, forks)
    refused |= {name: membership.Exclusion("split-conflict", why) for name, why in assignment.refused.items()}
    placed = {member.instance_id: member for member in assignment.placed}

    keys = {name: new.key for name, new in new_tasks.items() if name in placed}
    repos = {result.repo for result in succeeded}
    in_scope = {name for name, member in placed.items() if member.repo in repos}
    labelled, notices = ({}, []) if reviews is None else _label(parent, cache, keys, in_scope, reviews)
    labelled = keys | labelled
    replaced = _find_replaced(parent, cache, labelled, earlier, placed)
    fresh = {name: key for name, key in labelled.items() if name in replaced or name not in earlier}
    touched = replaced | (earlier.keys() ^ placed.keys())
    stale = {side[name].split for name in touched for side in (earlier, placed) if name in side}
    retired = retiring & placed.keys()
    final = membership.final_rows(rows, refused, placed)
    ledger = membership.next_ledger(
        parent.ledger() if parent else (), final, refused, placed.keys() - keys.keys()
    )
    bindings |= {Binding(m.instance_id, m.patch_id, m.repo, m.split) for m in placed.values() if m.split}
    heads = {**(parent.manifest.heads if parent else {}), **{r.repo: r.head for r in succeeded if r.head}}
    moves = membership.moves(moves_in(parent) if parent else {}, retired, ledger, bindings)

    changed = bool(touched and placed)
    canary = _canary(fingerprint, assignment.placed, fresh) if changed else ""
    schema = TASKS.with_metadata({CANARY_KEY: canary})

    def table(split: SplitName) -> bytes:
        if parent and split not in stale:
            with parent.open(table_path(split)) as file:
                return parquet.copy(file, schema, with_later_columns) if changed else file.read()
        return parquet.write(_merge_rows(parent, cache, split, fresh, earlier, placed), schema)

    return Draft(
        parent=parent.pin if parent else None,
        changed=changed,
        tables={split: cache.add_blob(table(split)) for split in SPLITS},
        ledger=cache.add_blob(parquet.write(map(ledger_to_row, ledger), LEDGER)),
        bindings=cache.add_blob(parquet.write(map(asdict, sorted(bindings)), BINDINGS)),
        rows=cache.add_blob(parquet.write((ledger_to_row(final[name]) for name in sorted(final)), LEDGER)),
        tasks=len(placed),
        splits={split: sum(member.split == split for member in placed.values()) for split in SPLITS},
        strata=assign_holdout.strata(assignment.placed),
        exposed=len(assign_holdout.exposed(assignment.placed)),
        added=len(placed.keys() - earlier.keys()),
        replaced=len(replaced - retired),
        removed=len(earlier.keys() - placed.keys()),
        heads={repo: heads[repo] for repo in sorted(heads.keys() - dropped)},
        failures={r.repo: for_the_store(r.failure) for r in repo_results if r.failure is not None},
        warnings=(
            *_warnings(parent, assignment, settings),
            *repositories.warnings(manifest, states, settings),
            *_retirement_notice(retired, named),
            *_upgrade_notice(parent, succeeded, placed.keys() - keys.keys()),
            *notices,
        ),
        canary=canary,
        retired=len(retired),
        repositories=states,
        moves=cache.add_blob(json.dumps(moves, indent=2).encode() + b"\n") if moves else None,
        fingerprint=fingerprint,
    )


def store_fingerprint(store: Store) -> str:
    """A hash of the store state that a draft depends on. A withdrawal can change it with no new version."""
    latest = store.latest()
    return digest(latest and latest.hash, store.next_name(), sorted(store.withdrawn_tasks()))


def moves_in(version: Version) -> dict[str, str]:
    """Read a version's `MOVES_FILE`: why tasks left working, and which were retired into it."""
    if MOVES_FILE not in version.manifest.files:
        return {}
    with version.open(MOVES_FILE) as file:
        return dict(json.load(file))


def build_ledger(cache: Cache, draft: Draft) -> list[LedgerRow]:
    """The ledger rows of only the changes that this build looked at."""
    return [ledger_from_row(row) for row in parquet.read(read_blob(cache, draft.rows))]


def read_blob(cache: Cache, key: str) -> bytes:
    """Read one of a draft's files from the cache."""
    data = cache.blob(key)
    if data is None:
        raise FixmineError(f"the cache lost the drafted table {key[:12]} during the build; build again")
    return data


def _canary(fingerprint: str, members: Sequence[Member], fresh: Mapping[str, str]) -> str:
    """Made from the content, not at random, so that a build which is run again makes the same files."""
    content = digest("canary", fingerprint, members, fresh)
    return f"fixmine canary GUID {uuid.UUID(content[:32], version=4)}"


def _gather(
    store: Store, cache: Cache, repo_results: Sequence[RepoResult]
) -> tuple[dict[str, _NewTask], dict[str, LedgerRow]]:
    rows = {row.instance_id: row for result in repo_results for row in result.ledger}
    new_tasks, audited = {}, ids_on_record(store)
    for key in sorted(key for result in repo_results for key in result.tasks):
        task = cache.need("task", key, Task)
        # Counted here, so that neither a task that is made again nor a long audit loses attempts.
        if task.instance_id in audited and (counted := with_blind_counts(store, task)) != task:
            key = cache.add("task", counted)
        name, repo, merged_at = task.instance_id, task.repo, task.merged_at
        new_tasks[name] = _NewTask(
            key,
            Member(name, task.patch_id, repo, task.change_type, merged_at),
            footprint(name, repo, merged_at, task.FAIL_TO_PASS, task.patch, task.rules.sources),
        )
    return new_tasks, rows


def _label(
    parent: Version | None, cache: Cache, keys: Mapping[str, str], names: set[str], reviews: Reviews
) -> tuple[dict[str, str], list[str]]:
    """The cache keys of those of these tasks whose labels change, and warnings of entries that have no effect."""
    carried = {
        row["instance_id"]
        for row in _parent_rows(parent, list(decisions.COLUMNS), names - keys.keys())
        if decisions.is_concerned(row, reviews)
    }
    tasks = itertools.chain(
        (cache.need("task", key, Task) for key in keys.values()),
        map(task_from_row, _parent_rows(parent, TASKS.names, carried)),
    )
    changed, stale, unapplied = {}, [], []
    for task in tasks:
        entry = reviews.of(task.repo, task.fix_commit)
        if (labelled := with_labels(task, Labels.asked_by(entry))) != task:
            changed[task.instance_id] = cache.add("task", labelled)
        if decisions.approval(task, entry) == "stale":
            stale.append(task.instance_id)
        if task.instance_id in carried and not decisions.was_gated_with(task, entry):
            unapplied.append(task.instance_id)
    notices = [decisions.stale_warning(stale)] if stale else []
    if unapplied:
        notices.append(
            f"the review file's decision or statement is not applied to {some(unapplied, 5)}; "
            "`fixmine review latest --apply` applies it, or says why it cannot"
        )
    return changed, notices


def _parent_rows(
    parent: Version | None, columns: Sequence[str], only: set[str] | None = None
) -> Iterator[Row]:
    if parent and (only is None or only):
        for split in SPLITS:
            yield from parent.rows(split, columns, only)


def _rewritten_duplicates(
    parent: Version | None,
    repo_results: Sequence[RepoResult],
    new_tasks: Mapping[str, _NewTask],
    earlier: Mapping[str, Member],
    rows: Mapping[str, LedgerRow],
) -> dict[str, membership.Exclusion]:
    new = {name: (o.member.repo, o.footprint.tests) for name, o in new_tasks.items() if name not in earlier}
    staying = {
        name for name in repositories.rewritten_ids(repo_results) if not membership.is_removed(rows.get(name))
    }
    lost = _parent_rows(parent, ["instance_id", "repo", "FAIL_TO_PASS"], staying if new else set())
    return repositories.rewritten_duplicates(
        {row["instance_id"]: (row["repo"], row["FAIL_TO_PASS"]) for row in lost}, new
    )


def _footprints(
    parent: Version | None, members: Sequence[Member], new_tasks: Mapping[str, _NewTask]
) -> Iterator[Footprint]:
    """The footprints of every task in the repositories where this build made one."""
    yield from (new_tasks[m.instance_id].footprint for m in members if m.instance_id in new_tasks)
    active = {new.member.repo for new in new_tasks.values()}
    carried = {member.instance_id for member in members if member.repo in active} - new_tasks.keys()
    columns = ["instance_id", "repo", "merged_at", "FAIL_TO_PASS", "patch", "rules"]
    for row in _parent_rows(parent, columns, carried):
        name, repo, merged_at, tests, patch, rules = (row[column] for column in columns)
        yield footprint(name, repo, merged_at, tests, patch, rules["sources"])


def _load_placed_task(cache: Cache, key: str, member: Member) -> Task:
    return replace(cache.need("task", key, Task), split=member.split, cluster_id=member.cluster_id)


def _find_replaced(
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
            if task != _load_placed_task(cache, keys[task.instance_id], placed[task.instance_id]):
                differing.add(task.instance_id)
    return differing


def _merge_rows(
    parent: Version | None,
    cache: Cache,
    split: SplitName,
    fresh: Mapping[str, str],
    earlier: Mapping[str, Member],
    placed: Mapping[str, Member],
) -> Iterator[Row]:
    """A split's rows in order of id: the parent's that stay, and this build's."""
    names = {name for name, member in placed.items() if member.split == split}
    unchanged = names - fresh.keys()

    def carried(source: SplitName) -> Iterator[Row]:
        only = {name for name in unchanged if earlier[name].split == source}
        for row in parent.rows(source, only=only) if parent and only else ():
            yield {**row, "split": split, "cluster_id": placed[row["instance_id"]].cluster_id}

    made = (
        task_to_row(_load_placed_task(cache, fresh[name], placed[name]))
        for name in sorted(names & fresh.keys())
    )
    yield from heapq.merge(*map(carried, SPLITS), made, key=lambda row: row["instance_id"])


def _warnings(
    parent: Version | None, assignment: assign_holdout.SplitAssignment, settings: Settings
) -> Iterator[str]:
    yield from assign_holdout.drift(assignment.placed, settings.split)
    exposed_before = parent.manifest.exposed_holdout_tasks if parent else 0
    yield from assign_holdout.shortfalls(assignment.placed, settings.split, exposed_before)
    if assignment.straddling:
        yield f"{assignment.straddling} published task(s) are related to the other split, and stay put"
    if parent and not assignment.placed:
        yield f"no task is left, and an empty corpus is never published; {parent.name} is still the latest"


def _retirement_notice(retired: set[str], named: Collection[str]) -> Iterator[str]:
    if retired:
        others = len(retired.difference(named))
        also = f", {others} of them for being related to one that was named" if others else ""
        yield f"{len(retired)} retired task(s) move from holdout to working with their clusters{also}, for good"


def _upgrade_notice(
    parent: Version | None, repo_results: Sequence[RepoResult], carried: set[str]
) -> Iterator[str]:
    current = max((result.code_version for result in repo_results), default=0)
    rows = _parent_rows(parent, ["code_version", "flags"], carried if current else set())
    # No build remakes a task whose only tests are an audit's.
    if outdated := sum(
        row["code_version"] < current and "only-model-tests" not in row["flags"] for row in rows
    ):
        yield (
            f"{outdated} task(s) stay as an older fixmine made them; to restate them, build their repositories "
            "with no --commit or --limit, and with --retry-errors if any ended in an error"
        )
