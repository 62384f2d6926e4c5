"""Settle which of the changes that make one fix is the task."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from fixmine.mining._filtering.filters import FilterResult
from fixmine.mining._history.walk import Change, Commit, reachable


class Published(NamedTuple):
    """A task that the store's latest version holds."""

    fix_commit: str
    patch_id: str


def settle(
    findings: Sequence[FilterResult],
    published: Sequence[Published],
    undone_by: Mapping[str, Change],
    commits: Mapping[str, Commit],
) -> dict[str, FilterResult]:
    """The findings by id, with reverted fixes and duplicates marked. They are given oldest first.

    A published fix whose commit was rewritten gets a finding only if its new form was reverted.
    """
    settled = {finding.change.id: finding for finding in findings}
    present = set(settled)
    in_store = {task.fix_commit for task in published}
    by_patch = {
        task.patch_id: task.fix_commit for task in sorted(published) if task.fix_commit not in undone_by
    }
    for name, finding in settled.items():
        if name in undone_by and finding.reason != "revert":
            settled[name] = _skip(finding, "reverted", f"reverted by {undone_by[name].id[:12]}")
    for group in _groups(findings):
        published_tasks = [finding for finding in group if finding.change.id not in undone_by]
        stored = [by_patch[mark] for mark in _marks(group) if mark in by_patch]
        for undone in (finding for finding in group if finding.change.id in undone_by):
            revert = undone_by[undone.change.id]
            detail = f"the same fix as {undone.change.id[:12]}, which {revert.id[:12]} reverted"
            # The revert also took out each copy that had been merged by then.
            before = {commit.id for commit in reachable(commits, [revert.id])} if published_tasks else set()
            for copy in (finding for finding in published_tasks if finding.change.id in before):
                settled[copy.change.id] = _skip(copy, "reverted", detail)
            published_tasks = [finding for finding in published_tasks if finding.change.id not in before]
            settled |= {name: _skip(undone, "reverted", detail) for name in stored if name not in present}
            stored = [name for name in stored if settled[name].reason != "reverted"]
        winners = [
            finding.change.id for finding in published_tasks if finding.change.id in in_store
        ] or stored
        for finding in published_tasks:
            if finding.change.id not in in_store and (winners or finding is not published_tasks[0]):
                first = (
                    f"{winners[0][:12]}, which is published" if winners else published_tasks[0].change.id[:12]
                )
                settled[finding.change.id] = _skip(finding, "duplicate", f"the same fix as {first}")
    return settled


def _skip(finding: FilterResult, reason: str, detail: str) -> FilterResult:
    return replace(finding, reason=reason, detail=detail, candidate=None)


def _marks(group: Sequence[FilterResult]) -> list[str]:
    return sorted({mark for finding in group if finding.identity for mark in finding.identity.marks})


def _groups(findings: Sequence[FilterResult]) -> Iterator[list[FilterResult]]:
    """The candidates that share marks, directly or through others, in the order given."""
    holders: dict[str, list[int]] = {}
    for index, finding in enumerate(findings):
        for mark in _marks([finding]):
            holders.setdefault(mark, []).append(index)
    for finding in findings:
        members: set[int] = set()
        marks = _marks([finding])
        while marks:
            joined = set(holders.pop(marks.pop(), ())) - members
            members |= joined
            marks += _marks([findings[index] for index in joined])
        if members:
            yield [findings[index] for index in sorted(members)]
