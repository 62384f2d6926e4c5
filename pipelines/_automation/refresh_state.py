"""When a refresh begins, what it runs next, and what is remembered of it. All of it is pure.

There is one refresh at a time. What is asked for meanwhile is left as it stands (a request that has not been
answered, a head that differs from the one mined), and so goes into the next, however often it was asked for.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from fixmine.records import TRANSIENT, RepoResult
from fixmine.settings import Schedule

DAY = 86400
# A second try is for a draft that another publisher overtook, or a process that was killed.
PUBLISH_TRIES = 3
_FIRST_WAIT_MINUTES = 15
# Dagster stores the state with every tick.
_HEAD_DIGITS = 12

Status = Literal["running", "succeeded", "failed", "cancelled"]


@dataclass(frozen=True)
class Setback:
    """How many refreshes of a repository in a row have met a fault, and when the next is due."""

    count: int
    retry_at: float


@dataclass(frozen=True)
class Refresh:
    name: str
    repositories: tuple[str, ...]


@dataclass(frozen=True)
class Progress:
    """The runs of a refresh so far: each repository's newest, and every try at publishing, oldest first."""

    mining: Mapping[str, Status] = field(default_factory=dict)
    publishing: Sequence[Status] = ()


@dataclass(frozen=True)
class State:
    """The sensor's cursor. Times are seconds since the epoch."""

    refresh: Refresh | None = None
    # The newest request for a whole refresh that has been taken up, by its run's number.
    answered: int = 0
    # The head that each repository was last refreshed at.
    heads: dict[str, str] = field(default_factory=dict)
    setbacks: dict[str, Setback] = field(default_factory=dict)
    # A look at every head may take several ticks: when it began, who is left, and the new heads found.
    watched_at: float = 0
    unwatched: tuple[str, ...] = ()
    moved: dict[str, str] = field(default_factory=dict)
    checked_at: float | None = None


def limited_to(state: State, names: Collection[str]) -> State:
    """Without the repositories that have been removed."""
    refresh = state.refresh
    return replace(
        state,
        refresh=refresh and Refresh(refresh.name, tuple(n for n in refresh.repositories if n in names)),
        heads={name: head for name, head in state.heads.items() if name in names},
        setbacks={name: setback for name, setback in state.setbacks.items() if name in names},
        unwatched=tuple(name for name in state.unwatched if name in names),
        moved={name: head for name, head in state.moved.items() if name in names},
    )


def watching(state: State, names: Sequence[str], schedule: Schedule, now: float) -> State:
    """With every repository to be looked at, if that is due."""
    minutes = schedule.watch_minutes
    if minutes is None or state.unwatched or now < state.watched_at + minutes * 60:
        return state
    return replace(state, watched_at=now, unwatched=tuple(names))


def watched(state: State, heads: Mapping[str, str | None]) -> State:
    """After these repositories were asked for their heads. None is from one that did not answer."""
    found = {name: head[:_HEAD_DIGITS] for name, head in heads.items() if head}
    return replace(
        state,
        unwatched=tuple(name for name in state.unwatched if name not in heads),
        moved=state.moved | {name: head for name, head in found.items() if head != state.heads.get(name)},
    )


def begun(state: State, names: Sequence[str], requested: int, name: str, now: float) -> State:
    """With a refresh called `name`, if one is wanted. `requested` is the newest request's number."""
    whole = requested > state.answered
    if state.refresh or (state.unwatched and not whole):
        return state
    due = {repo for repo, setback in state.setbacks.items() if setback.retry_at <= now}
    chosen = tuple(repo for repo in names if whole or repo in state.moved or repo in due)
    if not chosen:
        return state
    return replace(
        state,
        refresh=Refresh(name, chosen),
        answered=max(requested, state.answered),
        # So that a head whose run fails waits like any other setback, and does not count as moved again.
        heads=state.heads | state.moved,
        unwatched=(),
        moved={},
    )


def unstarted(refresh: Refresh, progress: Progress) -> list[str]:
    return (
        [] if progress.publishing else [name for name in refresh.repositories if name not in progress.mining]
    )


def next_move(refresh: Refresh, progress: Progress) -> Literal["mine", "wait", "publish", "end"]:
    if unstarted(refresh, progress):
        return "mine"
    if "running" in (*progress.mining.values(), *progress.publishing):
        return "wait"
    tries = progress.publishing
    return "publish" if len(tries) < PUBLISH_TRIES and all(each == "failed" for each in tries) else "end"


def ended(
    state: State,
    progress: Progress,
    repo_results: Sequence[RepoResult],
    taken: Collection[str],
    schedule: Schedule,
    now: float,
) -> State:
    """With the refresh over. `taken` names the repositories whose harvests went into its draft."""
    assert state.refresh
    mined = {each.repo: each for each in repo_results if progress.mining.get(each.repo) == "succeeded"}
    published = set(taken if "succeeded" in progress.publishing else ())
    heads, setbacks = dict(state.heads), dict(state.setbacks)
    for name in state.refresh.repositories:
        repo_result, earlier = mined.get(name), setbacks.pop(name, None)
        if repo_result and repo_result.head:
            heads[name] = repo_result.head[:_HEAD_DIGITS]
        if not (repo_result and name in published and _is_whole(repo_result)):
            count = earlier.count + 1 if earlier else 1
            setbacks[name] = Setback(count, now + _wait(count, schedule))
    return replace(state, refresh=None, heads=heads, setbacks=setbacks, checked_at=now)


def checks_are_due(state: State, now: float) -> bool:
    """Each refresh ends with the checks. A corpus goes stale when there is none, so they also run daily."""
    return state.checked_at is not None and now >= state.checked_at + DAY


def _is_whole(repo_result: RepoResult) -> bool:
    return repo_result.failure is None and not any(row.reason in TRANSIENT for row in repo_result.ledger)


def _wait(setbacks: int, schedule: Schedule) -> float:
    minutes = min(schedule.watch_minutes or _FIRST_WAIT_MINUTES, _FIRST_WAIT_MINUTES)
    return min(DAY, minutes * 60 * (1 << min(setbacks - 1, 20)))
