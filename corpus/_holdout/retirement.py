"""Retire tasks: record a decision to move them from holdout to working at the next build."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from fixmine._text.redact import as_one_line
from fixmine.cache import from_json
from fixmine.corpus._holdout import access_log
from fixmine.corpus._splitting import assign_holdout
from fixmine.corpus._splitting.assign_holdout import MEMBER_COLUMNS, Binding, Member
from fixmine.corpus.store import Store, Version, cause
from fixmine.errors import FixmineError, InputError
from fixmine.records import SPLITS

RETIRED = "retired"


@dataclass(frozen=True)
class Retirement:
    """One decision. `version` is the pin of the latest version when it was made."""

    at: datetime
    version: str
    account: str
    reason: str
    tasks: tuple[str, ...]

    @property
    def event(self) -> access_log.Event:
        return access_log.Event(
            self.at, "retire", self.version, len(self.tasks), self.account, {"reason": self.reason}
        )


@dataclass(frozen=True)
class RetirementPlan:
    """What retiring some tasks would do. Each tuple holds instance ids."""

    chosen: tuple[str, ...]
    # These go too, as each is in a cluster with a chosen one.
    related: tuple[str, ...]
    already_retired: tuple[str, ...]
    already_working: tuple[str, ...]
    holdout_left: int
    newly_exposed: int

    @property
    def tasks(self) -> tuple[str, ...]:
        return tuple(sorted((*self.chosen, *self.related)))


def members_of(version: Version | None) -> dict[str, Member]:
    """A version's tasks by id, with only the fields that splitting needs."""
    rows = (row for split in SPLITS for row in version.rows(split, MEMBER_COLUMNS)) if version else ()
    return {row["instance_id"]: Member(**row) for row in rows}


def retirements(store: Store) -> list[Retirement]:
    """Every decision, oldest first, whether or not a build has applied it."""
    found = []
    for path, data in access_log.entries(store, RETIRED):
        try:
            found.append(from_json(Retirement, data))
        except ValueError:
            # Skipping it would keep tasks in the holdout that someone knows to have leaked.
            raise FixmineError(
                f"{store.url}/{path} is not a retirement; restore it, or delete it and run `fixmine retire` again"
            ) from None
    return found


def retired_ids(store: Store) -> set[str]:
    """The tasks that any decision names."""
    return {name for decision in retirements(store) for name in decision.tasks}


def apply_retirements(
    retired: Collection[str], members: Collection[Member], bindings: Collection[Binding]
) -> tuple[set[str], set[Binding]]:
    """Return the tasks that leave the holdout, with the rest of their clusters, and the updated bindings."""
    # A move is permanent, even if the version that made it has since been withdrawn.
    seen = {binding.instance_id for binding in bindings if binding.split == "working"}
    names = {*retired, *(m.instance_id for m in members if m.split == "holdout" and m.instance_id in seen)}
    while True:
        fixes = {binding.patch_id for binding in bindings if binding.instance_id in names}
        aliases = {b.instance_id for b in bindings if b.split == "holdout" and b.patch_id in fixes}
        leaving = _with_clusters(names | aliases, members)
        if aliases | leaving <= names:
            return leaving, {replace(b, split="working") if b.instance_id in names else b for b in bindings}
        names |= aliases | leaving


def plan(store: Store, version: Version, names: Sequence[str], exposed: bool = False) -> RetirementPlan:
    """Plan to retire the tasks named by id or commit and, with `exposed`, every exposed task."""
    members = members_of(version).values()
    bindings = set(store.bindings())
    known = {binding.instance_id for binding in bindings}
    asked = {_resolve(name, known, version) for name in names}
    earlier = retired_ids(store)
    pending, bindings = apply_retirements(earlier, members, bindings)
    before = _move_to_working(members, pending)
    chosen = asked & {binding.instance_id for binding in bindings if binding.split == "holdout"}
    leaving = _with_clusters(chosen, before)
    # A cluster's later tasks expose more of the holdout as they move.
    while exposed and (more := assign_holdout.exposed(_move_to_working(before, leaving))):
        chosen |= more - leaving
        leaving |= _with_clusters(more, before)
    after = _move_to_working(before, leaving)
    return RetirementPlan(
        chosen=tuple(sorted(chosen)),
        related=tuple(sorted(leaving - chosen)),
        already_retired=tuple(sorted(asked & (earlier | pending))),
        already_working=tuple(sorted(asked - chosen - earlier - pending)),
        holdout_left=sum(member.split == "holdout" for member in after),
        newly_exposed=len(assign_holdout.exposed(after) - assign_holdout.exposed(before)),
    )


def record(store: Store, version: Version, tasks: Iterable[str], reason: str) -> str:
    """Write a decision to the store, and return its path there."""
    decision = Retirement(
        datetime.now(UTC), version.pin, access_log.account(), as_one_line(reason), tuple(sorted(tasks))
    )
    try:
        return access_log.append(store, RETIRED, decision.at, decision)
    except OSError as error:
        raise InputError(
            f"nothing was retired, as {store.url}/{RETIRED} cannot be written: {cause(error)}; ask for access to it"
        ) from None


def _with_clusters(names: Collection[str], members: Collection[Member]) -> set[str]:
    held = [member for member in members if member.split == "holdout"]
    clusters = {member.cluster_id for member in held if member.instance_id in names}
    return {member.instance_id for member in held if member.cluster_id in clusters}


def _move_to_working(members: Iterable[Member], names: Collection[str]) -> list[Member]:
    return [replace(m, split="working") if m.instance_id in names else m for m in members]


def _resolve(name: str, known: Collection[str], version: Version) -> str:
    text = name.strip().lower()
    if text in known:
        return text
    found = sorted(each for each in known if len(text) >= 7 and each[-12:].startswith(text[:12]))
    if not found:
        raise InputError(
            f"no task called {name!r} has been published up to {version.name}; give an instance_id, "
            "or at least 7 digits of a fix commit"
        )
    if found[1:]:
        raise InputError(f"{name!r} could be {' or '.join(found[:5])}; give one of these")
    return found[0]
