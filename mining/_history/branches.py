"""Detect long-lived branches, which gather many changes, as opposed to topic branches."""

import fnmatch
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, pairwise
from typing import TYPE_CHECKING

from fixmine.mining._history import merge_messages, tickets

if TYPE_CHECKING:
    from fixmine.mining._history.walk import Commit

_TOPIC = re.compile(
    r"(?i)(?:^|[/_-])(?:(?:bug|hot)?fix(?:es)?|bugs?|feat(?:ure)?|patch|issues?|topic|chore|refactor|docs?|add|update"
    r"|revert|pr|wip|dependabot|renovate)(?![a-z])"
)
# How many of a branch's latest commits are compared with its name.
_RECENT = 10


class Branches:
    """Which branches are long-lived: those that `patterns` name, and those that history shows to be.

    `owner` is the repository's account on its forge, if that is known.
    """

    def __init__(self, commits: Mapping[str, "Commit"], patterns: Sequence[str], owner: str) -> None:
        self._commits = commits
        self._patterns = [pattern.lower() for pattern in patterns]
        merged: dict[merge_messages.Incoming, list[Commit]] = {}
        received: dict[str, set[str]] = {}
        # Git lists the newest first, and the sort keeps the order of one second's commits.
        oldest_first = list(commits.values())[::-1]
        for commit in sorted(oldest_first, key=lambda commit: commit.committed):
            if len(commit.parents) > 1 and (side := merge_messages.incoming(commit.subject)):
                target = merge_messages.target(commit.subject)
                # Pulling a branch's remote copy, or taking in main, is everyday work on any branch.
                if target != side.branch and "' of " not in commit.subject:
                    merged.setdefault(side, []).append(commit)
                    if target and not self._is_named(side.branch):
                        received.setdefault(target, set()).add(side.branch)
        self._detected = {
            side
            for side, its_merges in merged.items()
            if not is_topic(side.branch)
            and (len(received.get(side.branch, ())) > 1 or self._outlives_merges(side.branch, its_merges))
        }
        accounts = Counter(side.owner.lower() for side, its_merges in merged.items() for _ in its_merges)
        self._owners = {"", owner.lower()}
        if not (owner and accounts[owner.lower()]):
            self._owners |= self._likely_owners([side for side in merged if side.owner], accounts)

    def long_lived_side(self, merge: "Commit") -> str:
        """The long-lived branch that a merge brings in, or else an empty string."""
        side = merge_messages.incoming(merge.subject)
        if not side or side.owner.lower() not in self._owners:
            return ""
        return side.branch if self._is_named(side.branch) or side in self._detected else ""

    def _likely_owners(self, sides: Sequence[merge_messages.Incoming], accounts: Counter[str]) -> set[str]:
        """The accounts that have long-lived branches, other than those which every fork starts with."""
        holders = Counter(side.branch for side in sides)
        busiest = max((side.owner.lower() for side in sides), key=accounts.__getitem__, default="")
        return {
            side.owner.lower()
            for side in sides
            if (self._is_named(side.branch) or side in self._detected)
            and side.branch not in ("main", "master")
            and (holders[side.branch] == 1 or side.owner.lower() == busiest)
        }

    def _is_named(self, branch: str) -> bool:
        return any(fnmatch.fnmatchcase(branch.lower(), pattern) for pattern in self._patterns)

    def _outlives_merges(self, branch: str, its_merges: Sequence["Commit"]) -> bool:
        """A topic may be merged again with a follow-up, but it is named after what its commits are about."""
        words = set(re.findall(r"[a-z]{3,}", branch.lower()))
        if len(its_merges) == 2 and (len(words) > 2 or words & self._subject_words(its_merges[1])):
            return False
        return any(self._continued(earlier, later) for earlier, later in pairwise(its_merges))

    def _subject_words(self, merge: "Commit") -> set[str]:
        line = (self._commits[name] for name in islice(self._first_parents(merge.parents[1], 0), _RECENT))
        subjects = " ".join(commit.subject for commit in line if len(commit.parents) == 1)
        return set(re.findall(r"[a-z]+", subjects.lower()))

    def _continued(self, earlier: "Commit", later: "Commit") -> bool:
        """Whether two merges into one branch took from one line of work, and not from two of the same name."""
        since = min(earlier.committed, self._commits[earlier.parents[1]].committed)
        target = set(self._first_parents(later.parents[0], since))
        ends = {earlier.id, earlier.parents[1]}
        met = (
            name for name in self._first_parents(later.parents[1], since) if name in target or name in ends
        )
        return earlier.id in target and next(met, None) in ends

    def _first_parents(self, tip: str, since: int) -> Iterator[str]:
        commit = self._commits[tip]
        while commit.committed >= since:
            yield commit.id
            if not commit.parents:
                return
            commit = self._commits[commit.parents[0]]


def is_topic(branch: str) -> bool:
    """Whether a branch's name says that it is for one change."""
    return bool(_TOPIC.search(branch) or tickets.keys(branch))
