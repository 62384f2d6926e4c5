"""Released names from before the pipeline had one coordinator and one thread pool."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, Self

from fixmine.assets._runtime.candidate_cache import installed_tools
from fixmine.assets._runtime.context import BuildContext, StageFunction
from fixmine.assets._runtime.staleness import stale_repositories
from fixmine.cache import digest
from fixmine.grading import _pool
from fixmine.pipelines._automation.refresh_state import DAY, Refresh, SensorState, finish_refresh
from fixmine.pipelines._coordinator import Status
from fixmine.records import RepoResult
from fixmine.settings import Schedule
from fixmine.validation._stages.runner import CACHE_VERSIONS, StageResult, StageRunner

PUBLISH_TRIES = 3


class Crew:
    """Runs the first of the stages that it is given. A later stage runs when it is asked for."""

    def __init__(
        self, workshop: StageRunner, jobs: int, meanwhile: Callable[[int], None] | None = None
    ) -> None:
        self._stage_runner, self._jobs, self._meanwhile = workshop, jobs, meanwhile

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """No thread outlives a call of `each`."""

    def each(
        self, keys: Sequence[str], steps: Sequence[StageFunction], report: Callable[[int], None]
    ) -> list[StageResult]:
        def progress(done: int) -> None:
            report(done)
            if done and self._meanwhile:
                self._meanwhile(min(self._jobs, len(keys) - done))

        return _pool.each(keys, steps[0], self._jobs, self._stage_runner.installer.runtime, progress)


@contextmanager
def by(self: BuildContext, crew: Crew) -> Iterator[None]:
    """Have `crew` run this build's stages."""

    def run_stage(
        stage: str, keys: Sequence[str], work: StageFunction, usage: object = None
    ) -> list[StageResult]:
        return crew.each(keys, [work], lambda done: self.progress(stage, done, len(keys))) if keys else []

    vars(self)["run_stage"] = run_stage
    try:
        yield
    finally:
        del vars(self)["run_stage"]


def each(
    self: BuildContext, stage: str, keys: Sequence[str], step: StageFunction, *later: StageFunction
) -> list[StageResult]:
    return self.run_stage(stage, keys, step)


def overtaken(self: BuildContext) -> list[str]:
    return stale_repositories(self.store, self.cache, self.last_repo_results(self.names))


def tooling() -> str:
    return digest(CACHE_VERSIONS, installed_tools())


@dataclass(frozen=True)
class State(SensorState):
    checked_at: float | None = None


@dataclass(frozen=True)
class Progress:
    """The status of each repository's newest run, and of every try at publishing, oldest first."""

    mining: Mapping[str, Status] = field(default_factory=dict)
    publishing: Sequence[Status] = ()


def unstarted(refresh: Refresh, progress: Progress) -> list[str]:
    return [name for name in refresh.repositories if name not in progress.mining and not progress.publishing]


def next_move(refresh: Refresh, progress: Progress) -> Literal["mine", "wait", "publish", "end"]:
    if unstarted(refresh, progress):
        return "mine"
    tries = progress.publishing
    if "running" in (*progress.mining.values(), *tries):
        return "wait"
    return "publish" if len(tries) < PUBLISH_TRIES and set(tries) <= {"failed"} else "end"


def ended(
    state: State,
    progress: Progress,
    harvests: Sequence[RepoResult],
    taken: Collection[str],
    schedule: Schedule,
    now: float,
) -> State:
    mined = [result for result in harvests if progress.mining.get(result.repo) == "succeeded"]
    finished = finish_refresh(
        state, mined, taken if "succeeded" in progress.publishing else (), schedule, now
    )
    return State(**{**vars(finished), "checked_at": now})


def checks_are_due(state: State, now: float) -> bool:
    return state.checked_at is not None and now >= state.checked_at + DAY
