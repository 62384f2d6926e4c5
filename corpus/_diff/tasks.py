"""List the tasks that were added, removed or changed between two versions, with the reasons."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

from fixmine.cache import digest
from fixmine.corpus._diff import edits
from fixmine.corpus._holdout import retirement
from fixmine.corpus._publishing import membership, parquet
from fixmine.corpus._publishing.draft import moves_in
from fixmine.corpus.manifest import LEDGER_FILE
from fixmine.corpus.schema import Row
from fixmine.corpus.store import Damaged, Store, Version
from fixmine.errors import InputError
from fixmine.records import SplitName, find_reason

T = TypeVar("T")

# What `task_hash` covers. These columns are long, so they are read only for the tasks that differ.
_GRADED = {
    "statement": ("problem_statement",),
    "tests": ("test_patch", "added_test_patch", "FAIL_TO_PASS", "PASS_TO_PASS"),
    "lock": ("environment_id",),
    "limits": ("limits",),
    "rules": ("rules",),
    "snapshot": ("snapshot_id",),
}
_UNGRADED = {
    "split": ("split",),
    "cluster": ("cluster_id",),
    "fix": ("repo", "patch_id", "base_commit", "merged_at", "version"),
    "labels": ("language", "change_type", "difficulty", "tags"),
    "review": ("review", "trust_before_approval"),
    "validation": (
        "recipe",
        "flags",
        "changed_line_coverage",
        "wrong_patches_tried",
        "wrong_patches_rejected",
        "surviving_patches",
        "test_scope",
        "dropped_tests",
        "evidence",
        "trust",
        "demands",
    ),
    "attempts": ("blind_attempts", "blind_resolved", "blind_agents"),
    "upgrade": ("code_version",),
}


@dataclass(frozen=True)
class TaskSummary:
    """A task's identity, with a short hash in `marks` for each group of columns that do not affect grading."""

    repo: str
    split: SplitName
    task_hash: str
    marks: tuple[int, ...]


@dataclass(frozen=True)
class TaskDiff:
    """One task that differs. `split` is where it was last, and `parts` says what changed in its row."""

    change: Literal["added", "removed", "changed"]
    instance_id: str
    repo: str
    split: SplitName
    reason: str
    detail: str
    parts: tuple[str, ...] = ()

    def backwards(self) -> "TaskDiff":
        """The same difference from the newer version to the older. `reason` still describes what really happened."""
        if self.change == "changed":
            return self
        return replace(self, change="removed" if self.change == "added" else "added")


def read_summaries(version: Version, split: SplitName) -> dict[str, TaskSummary]:
    """A split's tasks by id."""
    columns = ["instance_id", "task_hash", *(column for group in _UNGRADED.values() for column in group)]
    return {
        row["instance_id"]: TaskSummary(row["repo"], split, row["task_hash"], _hash_groups(row, _UNGRADED))
        for row in version.rows(split, columns)
    }


def read_if_allowed(read: Callable[[], T]) -> T | None:
    """Call `read`, or return None if its file is missing or forbidden. An altered file is still an error."""
    try:
        return read()
    except Damaged as error:
        if error.problem.what == "changed":
            raise
        return None


def changes(
    store: Store,
    older: Version,
    newer: Version,
    before: Mapping[str, TaskSummary],
    after: Mapping[str, TaskSummary],
) -> Iterator[TaskDiff]:
    """Yield each difference between the older version's tasks (`before`) and the newer one's (`after`)."""
    removed, added = before.keys() - after.keys(), after.keys() - before.keys()
    moves = read_if_allowed(lambda: moves_in(newer)) or {}
    past_moves = read_if_allowed(lambda: moves_in(older)) or {}
    reasons = _reasons_to_retire(store)

    def retired(name: str) -> str:
        return f"moved from holdout to working{reasons.get(name, '')}"

    new_reasons = read_if_allowed(lambda: _ledger_reasons(newer, removed)) or {}
    for name in sorted(removed):
        reason, detail = new_reasons.get(name) or (moves.get(name, "unknown"), "")
        detail = detail or (
            f"it {known.meaning}" if (known := find_reason(reason)) else "the ledger cannot be read"
        )
        yield TaskDiff("removed", name, before[name].repo, before[name].split, reason, detail)

    old_reasons = read_if_allowed(lambda: _ledger_reasons(older, added)) or {}
    ever_published = {
        binding.instance_id for binding in read_if_allowed(older.bindings) or ()
    } | past_moves.keys()
    sees_holdout = any(task.split == "holdout" for task in before.values())
    for name in sorted(added):
        past = old_reasons[name][0] if name in old_reasons else past_moves.get(name)
        reason, detail = (
            "returned" if name in ever_published else "new-fix",
            f"it was {past} in {older.name}" if past else "",
        )
        # To a reader of working alone, a retired task is an addition.
        if moves.get(name) == membership.RETIRED and not past and not sees_holdout:
            reason, detail = membership.RETIRED, retired(name)
        yield TaskDiff("added", name, after[name].repo, after[name].split, reason, detail)

    kept = sorted(name for name in before.keys() & after.keys() if before[name] != after[name])
    compared = {
        was["instance_id"]: (
            _differing(_GRADED, _hash_groups(was, _GRADED), _hash_groups(now, _GRADED)),
            edits.describe(was, now),
        )
        for was, now in _pair_rows(
            older, newer, {name: (before[name].split, after[name].split) for name in kept}
        )
    }
    for name in kept:
        graded, edited = compared[name]
        parts = (*graded, *_differing(_UNGRADED, before[name].marks, after[name].marks))
        reason = ", ".join(parts)
        detail = "; ".join(filter(None, (edited, "its scores do not carry over" if graded else "")))
        if "split" in parts:
            reason, detail = membership.RETIRED, retired(name)
        yield TaskDiff("changed", name, after[name].repo, after[name].split, reason, detail, parts)


def _hash_groups(row: Row, groups: Mapping[str, tuple[str, ...]]) -> tuple[int, ...]:
    return tuple(int(digest([row[column] for column in group])[:15], 16) for group in groups.values())


def _differing(groups: Collection[str], one: tuple[int, ...], other: tuple[int, ...]) -> tuple[str, ...]:
    return tuple(name for name, a, b in zip(groups, one, other, strict=True) if a != b)


def _pair_rows(
    older: Version, newer: Version, splits: Mapping[str, tuple[SplitName, SplitName]]
) -> Iterator[tuple[Row, Row]]:
    """Stream these tasks' rows from both versions, given the split that each has in both."""
    graded = (column for group in _GRADED.values() for column in group)
    columns = list(dict.fromkeys(["instance_id", *graded, *edits.COLUMNS]))
    by_splits: dict[tuple[SplitName, SplitName], set[str]] = defaultdict(set)
    for name, pair in splits.items():
        by_splits[pair].add(name)
    for (was, now), only in by_splits.items():
        yield from zip(older.rows(was, columns, only), newer.rows(now, columns, only), strict=True)


def _ledger_reasons(version: Version, names: Collection[str]) -> dict[str, tuple[str, str]]:
    """The ledger's reason and detail for each of these changes that is not a task in this version."""
    if not names:
        return {}
    with version.open(LEDGER_FILE) as file:
        rows = parquet.read(file, ["instance_id", "reason", "detail"], names)
        return {row["instance_id"]: (row["reason"], row["detail"]) for row in rows if row["reason"]}


def _reasons_to_retire(store: Store) -> dict[str, str]:
    with suppress(InputError):
        return {name: f": {each.reason}" for each in retirement.retirements(store) for name in each.tasks}
    return {}
