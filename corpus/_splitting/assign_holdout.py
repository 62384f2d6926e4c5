"""Assign tasks to working or holdout. The result is seeded, and does not depend on input order."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime

from fixmine.cache import digest
from fixmine.corpus._splitting.balance import StratumKey, hold_out
from fixmine.corpus.manifest import Stratum
from fixmine.errors import InputError
from fixmine.records import SPLITS, SplitName
from fixmine.settings import Split


@dataclass(frozen=True)
class Member:
    """The fields of a task that splitting needs. A task that already has a split keeps it."""

    instance_id: str
    patch_id: str
    repo: str
    change_type: str
    merged_at: datetime
    split: SplitName | None = None
    cluster_id: str | None = None

    @property
    def age(self) -> tuple[datetime, str]:
        """Sorts the oldest first."""
        return self.merged_at, self.instance_id


MEMBER_COLUMNS = tuple(field.name for field in fields(Member))


@dataclass(frozen=True, order=True)
class Binding:
    """A record that a task was once published in this split, which binds later versions."""

    instance_id: str
    patch_id: str
    repo: str
    split: SplitName


@dataclass(frozen=True)
class SplitAssignment:
    """The tasks with their splits and clusters, in order of id, and why each of the others is refused."""

    placed: tuple[Member, ...]
    refused: Mapping[str, str]
    # Published tasks that have turned out to be related across the splits. Neither side may move.
    straddling: int


def check_split_settings(split: Split) -> None:
    """Raise InputError if these settings cannot divide a corpus."""
    if split.by == "time" and split.cutoff is None:
        raise InputError(
            '[split] has by = "time" and no cutoff; add cutoff = "YYYY-MM-DD", the first day of the holdout'
        )


class _Clusters:
    """A union-find of tasks, with each cluster's split once that is known."""

    def __init__(self) -> None:
        self._parent: dict[str, str] = {}
        self._split: dict[str, SplitName | None] = {}

    def root(self, name: str) -> str:
        while self._parent[name] != name:
            self._parent[name] = self._parent[self._parent[name]]
            name = self._parent[name]
        return name

    def split(self, name: str) -> SplitName | None:
        return self._split[self.root(name)]

    def add(self, name: str, split: SplitName | None, relatives: Iterable[str]) -> None:
        self._parent[name], self._split[name] = name, split
        for root in {self.root(relative) for relative in relatives}:
            self._parent[root] = name


def assign_splits(
    members: Iterable[Member],
    related: Iterable[Collection[str]],
    bindings: Collection[Binding],
    settings: Split,
    forks: Collection[tuple[str, str]] = (),
) -> SplitAssignment:
    """Give every task a split and a cluster.

    `related` holds sets of ids that belong together, and `forks` pairs of repositories that share history.
    """
    check_split_settings(settings)
    bound: dict[str, set[SplitName]] = defaultdict(set)
    for binding in bindings:
        bound[binding.instance_id].add(binding.split)
        bound[binding.patch_id].add(binding.split)
    # Related tasks share one list, which holds an admitted task for each cluster that they have reached so far.
    ties: dict[str, list[list[str]]] = defaultdict(list)
    for ids in related:
        tie: list[str] = []
        for name in ids:
            ties[name].append(tie)
    earlier: dict[str, list[str]] = defaultdict(list)

    def required_splits(member: Member) -> set[SplitName]:
        return (
            bound[member.instance_id] | bound[member.patch_id] | ({member.split} if member.split else set())
        )

    clusters = _Clusters()
    admitted: list[Member] = []
    refused: dict[str, str] = {}
    straddling = 0
    for member in sorted(members, key=lambda m: (not m.split, not required_splits(m), m.age)):
        name, own = member.instance_id, required_splits(member)
        if len(own) > 1:
            refused[name] = "its id was published in one split, and its fix in the other"
            continue
        if not own and settings.by == "time" and settings.cutoff:
            own = {"holdout" if member.merged_at >= settings.cutoff else "working"}
        mine = [*ties[name], earlier[member.cluster_id]] if member.cluster_id else ties[name]
        relatives = {relative for tie in mine for relative in tie}
        sides = own | {side for relative in relatives if (side := clusters.split(relative))}
        if len(sides) > 1 and not member.split:
            refused[name] = (
                f"it belongs in {min(own)}, and shares a test or lines of source with the other split"
                if own
                else "it shares tests or lines of source with tasks in both splits"
            )
            continue
        straddling += len(sides) > 1
        split = member.split or next(iter(sides), None)
        clusters.add(name, split, [other for other in relatives if clusters.split(other) in (split, None)])
        for tie in mine:
            tie[:] = {clusters.root(other) for other in (*tie, name)}
        admitted.append(member)

    grouped: dict[str, list[Member]] = defaultdict(list)
    for member in admitted:
        grouped[clusters.root(member.instance_id)].append(member)
    placed: list[Member] = []
    free: list[list[Member]] = []
    for root, cluster in grouped.items():
        # Published tasks were admitted first, so a cluster keeps the name that its oldest one has.
        cluster_id = cluster[0].cluster_id or f"c-{digest(cluster[0].patch_id)[:12]}"
        named = [replace(member, split=clusters.split(root), cluster_id=cluster_id) for member in cluster]
        if clusters.split(root):
            placed += named
        else:
            free.append(named)
    if settings.by == "repository":
        placed += _assign_by_repository(free, placed, bindings, settings, forks)
    else:
        placed += _assign_groups(free, placed, settings)
    return SplitAssignment(tuple(sorted(placed, key=lambda member: member.instance_id)), refused, straddling)


def _assign_groups(groups: list[list[Member]], placed: Sequence[Member], settings: Split) -> list[Member]:
    def shape(members: Iterable[Member]) -> Counter[StratumKey]:
        return Counter(("", "") if settings.by == "repository" else (m.repo, m.change_type) for m in members)

    # Single tasks go last, to even out what the clusters leave.
    groups = sorted(groups, key=lambda g: (len(g) == 1, digest(settings.seed, g[0].patch_id), g[0].age))
    working, holdout = (shape(member for member in placed if member.split == split) for split in SPLITS)
    held = hold_out([shape(group) for group in groups], settings.holdout, working, holdout)
    return [
        replace(member, split="holdout" if out else "working")
        for group, out in zip(groups, held, strict=True)
        for member in group
    ]


def _assign_by_repository(
    clusters: list[list[Member]],
    placed: Sequence[Member],
    bindings: Collection[Binding],
    settings: Split,
    forks: Collection[tuple[str, str]],
) -> list[Member]:
    # A fork's snapshots hold the fixes of the repository that it came from, so the two go to one side.
    families: dict[str, frozenset[str]] = {}
    for pair in forks:
        family = frozenset(pair).union(*(families.get(repo, ()) for repo in pair))
        families |= dict.fromkeys(family, family)
    sides: dict[str, set[SplitName | None]] = defaultdict(set)
    for repo, split in [*((m.repo, m.split) for m in placed), *((b.repo, b.split) for b in bindings)]:
        sides[repo].add(split)
    settled: list[Member] = []
    undecided: dict[str, list[Member]] = defaultdict(list)
    for member in (member for cluster in clusters for member in cluster):
        family = families.get(member.repo, frozenset({member.repo}))
        if taken := sides[member.repo] or {split for repo in family for split in sides[repo]}:
            # In a repository that is already divided, a new working task would expose the holdout.
            settled.append(replace(member, split="holdout" if "holdout" in taken else "working"))
        else:
            undecided[min(family)].append(member)
    return settled + _assign_groups(list(undecided.values()), [*placed, *settled], settings)


def exposed(members: Collection[Member]) -> set[str]:
    """The holdout tasks whose fix may be in the snapshot of a working task, going by when each was merged."""
    working = sorted((member for member in members if member.split == "working"), key=lambda m: m.age)
    newest = {member.repo: member.merged_at for member in working}
    return {
        member.instance_id
        for member in members
        if member.split == "holdout" and member.repo in newest and member.merged_at <= newest[member.repo]
    }


def strata(members: Iterable[Member]) -> tuple[Stratum, ...]:
    """The number of tasks in each split, by repository and change type."""
    counts = Counter((member.repo, member.change_type, member.split) for member in members)
    return tuple(
        Stratum(
            repo=repo,
            change_type=kind,
            working=counts[repo, kind, "working"],
            holdout=counts[repo, kind, "holdout"],
        )
        for repo, kind in sorted({key[:2] for key in counts})
    )


def drift(members: Collection[Member], settings: Split) -> list[str]:
    """A warning for the whole, and for each stratum, that is more than one cluster from the target."""
    if settings.by == "time":
        return []
    by_task = settings.by == "task"
    sizes = Counter(member.cluster_id if by_task else member.repo for member in members)
    scopes: dict[str, list[Member]] = defaultdict(list)
    for member in members:
        scopes["the corpus"].append(member)
        if by_task:
            scopes[f"{member.repo} ({member.change_type})"].append(member)
    warnings = []
    for scope, tasks in scopes.items():
        held = sum(task.split == "holdout" for task in tasks)
        slack = max(sizes[task.cluster_id if by_task else task.repo] for task in tasks)
        if round(abs(held - settings.holdout * len(tasks)), 6) > slack:
            warnings.append(
                f"{scope} has {held} of {len(tasks)} tasks in holdout, against a target of "
                f"{settings.holdout:.0%}; new tasks will pull it back"
            )
    return warnings


def shortfalls(members: Collection[Member], settings: Split, exposed_before: int) -> Iterator[str]:
    """Warn when splitting by time or by repository exposes holdout tasks, or leaves a split empty."""
    if settings.by == "task" or not members:
        return
    way = f'by = "{settings.by}" in [split]'
    if (count := len(exposed(members))) > exposed_before:
        yield (
            f"{count} holdout task(s) are exposed in spite of {way}, as tasks were retired or the settings "
            "changed; `fixmine retire --exposed` moves them to working"
        )
    for split in sorted(set(SPLITS) - {member.split for member in members}):
        if settings.by == "time" and settings.cutoff:
            when = "before" if split == "working" else "on or after"
            yield f"{split} is empty: {way} puts there new tasks merged {when} {settings.cutoff:%Y-%m-%d}"
        elif 0 < settings.holdout < 1:
            yield f"{split} is empty: {way} keeps each repository whole, so it needs more of them"
