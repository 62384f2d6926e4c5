"""Put back together a rebased pull request whose fix and tests are separate commits."""

from collections.abc import Iterator, Sequence

from fixmine.mining._git.changed_files import Files, kinds
from fixmine.mining._history import merge_messages
from fixmine.mining._history.walk import Change

# A rebase stamps all its commits within moments, and keeps the dates on which they were written.
_SECONDS = 2


def find_runs(changes: Sequence[Change]) -> Iterator[list[Change]]:
    """Each series of one author's commits that one rebase put in place. `changes` has ancestors first."""
    runs: list[list[Change]] = [[]]
    for change in changes:
        if not (runs[-1] and _is_rebased(change) and _follows(runs[-1][-1], change)):
            runs.append([])
        if _is_rebased(change):
            runs[-1].append(change)
    return (run for run in runs if len(run) > 1)


def join_run(run: Sequence[Change], files: Files) -> Change | None:
    """The run as one change, if it holds source and tests but no commit of it holds both."""
    each = [kinds(files[change.id]) for change in run]
    both = {"source", "test"}
    if any(both <= touched for touched in each) or not both <= set().union(*each):
        return None
    return Change(run[-1].commit, run[0].base, tuple(change.commit for change in run[:-1]))


def _is_rebased(change: Change) -> bool:
    commit = change.commit
    moved = commit.committed - commit.authored > _SECONDS
    return moved and len(commit.parents) == 1 and not merge_messages.pull_request(commit.message)


def _follows(earlier: Change, later: Change) -> bool:
    first, second = earlier.commit, later.commit
    same_people = (first.author, first.committer) == (second.author, second.committer)
    return later.base == earlier.id and same_people and abs(second.committed - first.committed) <= _SECONDS
