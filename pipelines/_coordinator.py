"""Decide which runs a refresh starts next. `fixmine build` and the `refreshes` sensor both follow this.

A refresh mines each repository in a run of its own, so that one's failure does not stop the others, and then
publishes once. If another build publishes a repository meanwhile, that repository is mined again.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from fixmine.assets._runtime.context import BuildContext
from fixmine.assets._runtime.publish_guard import included_repositories
from fixmine.assets._runtime.staleness import stale_repositories
from fixmine.errors import FixmineError

Status = Literal["running", "succeeded", "failed", "cancelled"]
# In place of a repository's name, for a run of `publish_corpus`.
PUBLISH = None


@dataclass(frozen=True)
class RefreshRun:
    """A run that mines one repository, or that publishes."""

    repository: str | None
    status: Status


def next_runs(
    build: BuildContext, names: Sequence[str], runs: Sequence[RefreshRun], tries: int
) -> Sequence[str | None]:
    """The repositories to mine now, or `[PUBLISH]`. With none, and no run still going, the refresh is over.

    `runs` are those so far, oldest first. No repository is mined more than `tries` times, and likewise publishing.
    """
    counts = Counter(run.repository for run in runs)
    if unstarted := [name for name in names if not counts[name] and not counts[PUBLISH]]:
        return unstarted
    if any(run.status == "running" for run in runs):
        return []
    mined = mined_repositories(names, runs)
    if runs and runs[-1].repository is PUBLISH:
        is_done = runs[-1].status == "succeeded" and published_repositories(build, runs).issuperset(mined)
        if is_done or runs[-1].status == "cancelled" or counts[PUBLISH] >= tries:
            return []
    # If the store cannot be read, the run that publishes will fail and say why.
    with suppress(FixmineError, OSError):
        results = build.last_repo_results(name for name in mined if counts[name] < tries)
        if stale := stale_repositories(build.store, build.cache, results):
            return stale
    return [PUBLISH]


def mined_repositories(names: Sequence[str], runs: Sequence[RefreshRun]) -> list[str]:
    """Those of these repositories whose last run succeeded."""
    last = {run.repository: run.status for run in runs}
    return [name for name in names if last.get(name) == "succeeded"]


def published_repositories(build: BuildContext, runs: Sequence[RefreshRun]) -> set[str]:
    """The repositories whose results these runs ended by publishing."""
    return included_repositories(build) if RefreshRun(PUBLISH, "succeeded") in runs[-1:] else set()
