"""Draw a filtered sample from one split of a version, and write it as Parquet."""

import json
from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import get_args

import pyarrow as pa
from pydantic import JsonValue
from pydantic_core import to_jsonable_python

from fixmine._text.phrases import counted, some
from fixmine.corpus._holdout.retirement import members_of
from fixmine.corpus._holdout.sampling import Allocation, cluster_of, margin_of_error, sample, stratum_of
from fixmine.corpus._holdout.subset import DRAW_KEY, FILTERED_BY
from fixmine.corpus._publishing import parquet
from fixmine.corpus._splitting import assign_holdout
from fixmine.corpus._splitting.assign_holdout import MEMBER_COLUMNS, Member
from fixmine.corpus.schema import CANARY_KEY, TASKS, Row
from fixmine.corpus.store import Damaged, Store, Version
from fixmine.errors import InputError
from fixmine.records import FLAGS, AgentName, ChangeType, Difficulty, SplitName, Trust
from fixmine.review import Reviews
from fixmine.settings import Gates

# The column that each filter by value looks at.
_COLUMNS = {
    "repo": "repo",
    "language": "language",
    "change_type": "change_type",
    "difficulty": "difficulty",
    "tag": "tags",
    "flag": "flags",
    "without_flag": "flags",
    "trust": "trust",
}
_BLIND_COLUMNS = ("blind_attempts", "blind_resolved", "blind_agents")
# How a filter names a null.
_NONE = "none"
_ALWAYS_KNOWN = {
    "change_type": get_args(ChangeType),
    "difficulty": get_args(Difficulty),
    "trust": (*get_args(Trust), _NONE),
}


@dataclass(frozen=True)
class Filters:
    """A task must pass every filter, and passes one by having any of its values. Both dates are exclusive."""

    after: datetime | None = None
    before: datetime | None = None
    repo: tuple[str, ...] = ()
    language: tuple[str, ...] = ()
    change_type: tuple[str, ...] = ()
    difficulty: tuple[str, ...] = ()
    tag: tuple[str, ...] = ()
    unexposed: bool = False
    flag: tuple[str, ...] = ()
    # The one filter that a task passes by having none of its values.
    without_flag: tuple[str, ...] = ()
    trust: tuple[str, ...] = ()
    # Of blind attempts, and inclusive. A task with none has no rate, and passes neither bound.
    min_attempts: int | None = None
    min_resolved_rate: float | None = None
    max_resolved_rate: float | None = None

    def given(self) -> dict[str, JsonValue]:
        """The filters that are set, as JSON."""
        unset = vars(Filters())
        return {name: to_jsonable_python(value) for name, value in vars(self).items() if value != unset[name]}


@dataclass(frozen=True)
class DrawnStratum:
    """`tasks` pass the filters, and are in `available` clusters, some of which other strata may share."""

    repo: str
    change_type: str
    tasks: int
    available: int
    drawn: int


@dataclass(frozen=True)
class Draw:
    """A sample, and all that it takes to draw it again. `available` is the largest size there could be."""

    pin: str
    split: SplitName
    seed: int
    allocation: Allocation
    filters: Filters
    ids: tuple[str, ...]
    available: int
    strata: tuple[DrawnStratum, ...]
    # These passed the filters, and have been rejected or barred since the version was made.
    left_out: tuple[str, ...] = ()
    # Those whose blind attempts decided which tasks passed.
    filtered_by: tuple[AgentName, ...] = ()

    @property
    def margin_of_error(self) -> float:
        return margin_of_error(len(self.ids))

    @property
    def method(self) -> dict[str, JsonValue]:
        """The draw's options. They go in the access log, so they name no task."""
        left_out = {"left_out": len(self.left_out)} if self.left_out else {}
        return {"seed": self.seed, "allocation": self.allocation, "filters": self.filters.given(), **left_out}


def draw(
    version: Version,
    size: int,
    split: SplitName = "holdout",
    seed: int = 0,
    allocation: Allocation = "proportional",
    filters: Filters | None = None,
    without: Container[str] = (),
) -> Draw:
    """Exactly `size` tasks, no two from one cluster, and none of `without`. Raises InputError if too few."""
    filters = filters or Filters()
    _check(version, size, split, filters)
    columns = [*MEMBER_COLUMNS, *_COLUMNS.values(), *_BLIND_COLUMNS, "trust_before_approval"]
    rows = list(version.rows(split, list(dict.fromkeys(columns))))
    filters = _normalize(filters, rows, version, split)
    funnel = [f"the {split} split of {version.name} has {counted(len(rows), 'task')}"]
    for option, passing in _apply_filters(filters, rows, version):
        rows = [row for row in rows if row["instance_id"] in passing]
        funnel.append(f"{option} leaves {len(rows)}")
    blind = dict(_apply_blind_filters(filters, rows))
    agents = {AgentName(**agent) for row in rows for agent in row["blind_agents"]} if blind else set()
    if blind and not any(row["blind_attempts"] for row in rows):
        funnel.append("none has a blind attempt (`fixmine audit` records them)")
    for option, passing in blind.items():
        rows = [row for row in rows if row["instance_id"] in passing]
        funnel.append(f"{option} leaves {len(rows)}")
    if left_out := tuple(row["instance_id"] for row in rows if row["instance_id"] in without):
        rows = [row for row in rows if row["instance_id"] not in without]
        funnel.append(f"taking out those that are rejected or barred leaves {len(rows)}")
    pool = [Member(**{name: row[name] for name in MEMBER_COLUMNS}) for row in rows]
    available = len(set(map(cluster_of, pool)))
    if available < len(pool):
        funnel.append(f"one from each cluster leaves {available}")
    if size > available:
        remedies = [f"ask for --size {available} or less"] if available else []
        remedies += ["loosen the filters"] if filters.given() else []
        raise InputError(
            f"cannot draw {counted(size, 'task')}, with {available} available: {', '.join(funnel)}; "
            + (", or ".join(remedies) or "name the other --split, or another version")
        )
    drawn = sample(pool, size, seed, allocation)
    ids = tuple(member.instance_id for member in drawn)
    return Draw(
        version.pin,
        split,
        seed,
        allocation,
        filters,
        ids,
        available,
        _strata(pool, drawn),
        left_out,
        tuple(sorted(agents)),
    )


def pending_removals(store: Store, version: Version, split: SplitName, reviews: Reviews) -> dict[str, str]:
    """The withdrawn or rejected tasks that the next build will remove, each with the reason."""
    barred: set[str] = set()
    # A reader of a split may have no access to the withdrawal records.
    with suppress(InputError):
        barred = store.withdrawn_tasks()
    found = {}
    columns = ["instance_id", "repo", "fix_commit", "patch_id"]
    for row in version.rows(split, columns) if split in version.splits else ():
        if barred & {row["instance_id"], row["patch_id"]}:
            found[row["instance_id"]] = "barred by `fixmine withdraw`"
        elif (review := reviews.of(row["repo"], row["fix_commit"])) and review.decision == "reject":
            found[row["instance_id"]] = "rejected in the review file"
    return found


def drawn_file(version: Version, drawn: Draw) -> bytes:
    """The drawn tasks' whole rows as Parquet. The same draw gives the same bytes."""
    about = {"version": drawn.pin, "split": drawn.split, "size": len(drawn.ids), **drawn.method}
    if drawn.filtered_by:
        about[FILTERED_BY] = [asdict(agent) for agent in drawn.filtered_by]
    canary = {CANARY_KEY: version.manifest.canary} if version.manifest.canary else {}
    schema = TASKS.with_metadata({DRAW_KEY: json.dumps(about), **canary})
    return parquet.write(version.rows(drawn.split, only=set(drawn.ids)), schema)


def is_same_draw(one: bytes, other: bytes) -> bool:
    """Whether two drawn files have one method and the same tasks. An older fixmine wrote fewer columns."""
    if parquet.metadata_of(one).get(DRAW_KEY) != parquet.metadata_of(other).get(DRAW_KEY):
        return False
    try:
        return bool(parquet.load(one, ["instance_id"]).equals(parquet.load(other, ["instance_id"])))
    except (pa.ArrowException, OSError):
        return False


def _check(version: Version, size: int, split: SplitName, filters: Filters) -> None:
    if size < 1:
        raise InputError(f"cannot draw {size} tasks; give a --size of 1 or more")
    if split not in version.splits:
        raise InputError(
            f"{version.store_url} is a copy of the {version.splits[0]} split alone; give --split "
            f"{version.splits[0]}, or give --store the store that it was pulled from"
        )
    if filters.after and filters.before and filters.after >= filters.before:
        raise InputError("no moment is both after --after and before --before; swap or widen the dates")
    least, most = filters.min_resolved_rate, filters.max_resolved_rate
    if least is not None and most is not None and least > most:
        raise InputError("--min-resolved-rate is above --max-resolved-rate, so no task can pass; swap them")
    if filters.unexposed and split == "working":
        raise InputError("only holdout tasks can be exposed; leave out --unexposed, or draw from the holdout")
    if filters.unexposed and "working" not in version.splits:
        raise InputError(
            f"--unexposed needs the working split, which the copy {version.store_url} lacks; "
            "give --store the store that it was pulled from"
        )


def _normalize(filters: Filters, rows: Sequence[Row], version: Version, split: SplitName) -> Filters:
    """Respell each filter value as the corpus has it, so that equal draws get equal metadata."""
    for name, column in _COLUMNS.items():
        if not getattr(filters, name):
            continue
        known = {value for row in rows for value in _values(row, column)} | set(_ALWAYS_KNOWN.get(name, ()))
        if name == "repo":
            known |= {stratum.repo for stratum in version.manifest.strata}
        unknown = f"is not in the {split} split of {version.name}"
        if column == "trust":
            unknown = "is not a level of trust"
        if column == "flags":
            known, unknown = _known_flags(version), "is not a flag"
        chosen: set[str] = set()
        for text in getattr(filters, name):
            # A tag or a name may itself hold a comma.
            words = [text] if _matching(text, known) else [word for word in text.split(",") if word.strip()]
            for word in words or [text]:
                if not (found := _matching(word, known)):
                    raise InputError(
                        f"{_option(name)} {word.strip()!r} {unknown}; "
                        + (f"choose from {some(known, 40)}" if known else f"no task there has a {name}")
                    )
                chosen |= found
        filters = replace(filters, **{name: tuple(sorted(chosen))})  # type: ignore[arg-type]
    return filters


def _known_flags(version: Version) -> set[str]:
    """The gates' own, and any others in the splits that can be read, such as those of a plugin that is gone."""
    known = {*FLAGS, *Gates.names()}
    for split in version.splits:
        with suppress(Damaged):
            known.update(flag for row in version.rows(split, ["flags"]) for flag in row["flags"])
    return known


def _apply_filters(filters: Filters, rows: Sequence[Row], version: Version) -> Iterator[tuple[str, set[str]]]:
    """Each filter that is set, and the tasks that pass it."""
    if filters.after:
        yield "--after", {row["instance_id"] for row in rows if row["merged_at"] > filters.after}
    if filters.before:
        yield "--before", {row["instance_id"] for row in rows if row["merged_at"] < filters.before}
    for name, column in _COLUMNS.items():
        if wanted := set(getattr(filters, name)):
            having = {row["instance_id"] for row in rows if wanted & set(_values(row, column))}
            yield (
                _option(name),
                {row["instance_id"] for row in rows} - having if name == "without_flag" else having,
            )
    if filters.unexposed:
        members = members_of(version)
        yield "--unexposed", members.keys() - assign_holdout.exposed(members.values())


def _apply_blind_filters(filters: Filters, rows: Sequence[Row]) -> Iterator[tuple[str, set[str]]]:
    made = {row["instance_id"]: row["blind_attempts"] for row in rows}
    rates = {
        row["instance_id"]: row["blind_resolved"] / row["blind_attempts"]
        for row in rows
        if row["blind_attempts"]
    }
    if (fewest := filters.min_attempts) is not None:
        yield "--min-attempts", {name for name in made if made[name] >= fewest}
    if (least := filters.min_resolved_rate) is not None:
        yield "--min-resolved-rate", {name for name in rates if rates[name] >= least}
    if (most := filters.max_resolved_rate) is not None:
        yield "--max-resolved-rate", {name for name in rates if rates[name] <= most}


def _strata(pool: Sequence[Member], drawn: Iterable[Member]) -> tuple[DrawnStratum, ...]:
    tasks, taken = Counter(map(stratum_of, pool)), Counter(map(stratum_of, drawn))
    clusters = Counter(key for key, _ in {(stratum_of(member), cluster_of(member)) for member in pool})
    return tuple(DrawnStratum(*key, tasks[key], clusters[key], taken[key]) for key in sorted(tasks))


def _values(row: Row, column: str) -> list[str]:
    if column == "trust" and row["trust_before_approval"] == "audited":
        return ["audited", row["trust"]]
    return row[column] if isinstance(row[column], list) else [_NONE if row[column] is None else row[column]]


def _matching(word: str, known: Collection[str]) -> set[str]:
    return {value for value in known if value.casefold() == word.strip().casefold()}


def _option(name: str) -> str:
    return f"--{name.replace('_', '-')}"
