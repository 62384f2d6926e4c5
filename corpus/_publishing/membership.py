"""Decide which tasks the next version has, and what its ledger says."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from fixmine.corpus._splitting.assign_holdout import Binding, Member
from fixmine.records import REASONS, LedgerRow


@dataclass(frozen=True)
class Exclusion:
    """Why a proven task is left out of the corpus."""

    reason: str
    detail: str

    def on(self, row: LedgerRow) -> LedgerRow:
        """The ledger row, with this exclusion as its outcome."""
        if self.reason == "withdrawn":
            # Any of the task's own text could hold what it was withdrawn for.
            row = replace(row, title="", FAIL_TO_PASS=None, evidence=(), log="")
        return replace(row, outcome=REASONS[self.reason].outcome, reason=self.reason, detail=self.detail)


WITHDRAWN = Exclusion("withdrawn", "a person withdrew it from this store")
DROPPED = Exclusion("repository-dropped", "`drop_repositories` in [corpus] names its repository")
# In place of a reason in `moves`, for a task that came to working from the holdout.
RETIRED = "retired"


def excluded(
    members: Iterable[Member], withdrawn: Collection[str], dropped: Collection[str]
) -> dict[str, Exclusion]:
    """The tasks that a person has ruled out, given the withdrawn ids and patch ids and the dropped repositories."""
    refused = dict.fromkeys(withdrawn, WITHDRAWN)
    for member in members:
        if member.patch_id in withdrawn:
            refused[member.instance_id] = WITHDRAWN
        elif member.repo in dropped:
            refused.setdefault(member.instance_id, DROPPED)
    return refused


def select_members(
    earlier: Mapping[str, Member],
    offered: Mapping[str, Member],
    rows: Mapping[str, LedgerRow],
    max_age_days: int | None,
    ruled_out: Mapping[str, Exclusion] | None = None,
) -> tuple[list[Member], dict[str, Exclusion]]:
    """Return the tasks to assign to splits and, by id, those left out as excluded, too old or duplicates."""
    members = dict(earlier)
    for name, member in offered.items():
        old = earlier.get(name)
        members[name] = replace(member, split=old.split, cluster_id=old.cluster_id) if old else member

    def precedence(member: Member) -> tuple[bool, object]:
        old = earlier.get(member.instance_id)
        return old is None or old.patch_id != member.patch_id, member.age

    refused = dict(ruled_out or {})
    staying = (m for name, m in members.items() if name not in refused and not is_removed(rows.get(name)))
    queue = sorted(staying, key=precedence)
    if max_age_days and queue:
        newest = max(member.merged_at for member in _originals(queue).values())
        detail = f"it was merged more than {max_age_days} days before the newest task"
        for member in queue:
            if (newest - member.merged_at).total_seconds() > max_age_days * 86400:
                refused[member.instance_id] = Exclusion("too-old", detail)
        queue = [member for member in queue if member.instance_id not in refused]
    originals = _originals(queue)
    for member in queue:
        if (first := originals[member.patch_id]) is not member:
            refused[member.instance_id] = Exclusion("duplicate", f"it is the same fix as {first.instance_id}")
    return list(originals.values()), refused


def final_rows(
    rows: Mapping[str, LedgerRow], refused: Mapping[str, Exclusion], published: Collection[str]
) -> dict[str, LedgerRow]:
    """This build's ledger rows, updated for the tasks that were left out of the corpus."""
    lost = Exclusion("runtime", "its task left the corpus while this build ran")
    final = dict(rows)
    for name, row in rows.items():
        if name in refused:
            final[name] = refused[name].on(row)
        elif row.outcome == "published" and name not in published:
            final[name] = lost.on(row)
    return final


def next_ledger(
    earlier: Iterable[LedgerRow],
    final: Mapping[str, LedgerRow],
    refused: Mapping[str, Exclusion],
    carried: Collection[str],
) -> list[LedgerRow]:
    """The parent's ledger, updated. A task that is carried over keeps the row that it was published with."""
    ledger = {row.instance_id: row for row in earlier}
    ledger |= {name: refused[name].on(row) for name, row in ledger.items() if name in refused}
    ledger |= {name: row for name, row in final.items() if name not in carried}
    return [ledger[name] for name in sorted(ledger)]


def moves(
    earlier: Mapping[str, str],
    retired: Collection[str],
    ledger: Iterable[LedgerRow],
    bindings: Iterable[Binding],
) -> dict[str, str]:
    """Why each task that was once in working is not now, and `retired` for each that came from the holdout."""
    working = {binding.instance_id for binding in bindings if binding.split == "working"}
    found = {}
    for row in (row for row in ledger if row.instance_id in working):
        if row.reason:
            found[row.instance_id] = row.reason
        elif row.instance_id in retired or earlier.get(row.instance_id) == RETIRED:
            found[row.instance_id] = RETIRED
    return found


def is_removed(row: LedgerRow | None) -> bool:
    """Whether this ledger row removes an already published task from the corpus."""
    return row is not None and (row.outcome == "rejected" or row.reason in ("reverted", "too-old"))


def _originals(queue: Iterable[Member]) -> dict[str, Member]:
    first: dict[str, Member] = {}
    for member in queue:
        first.setdefault(member.patch_id, member)
    return first
