"""Bring what a forge knows to one pass over a repository's history."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from fixmine.mining import labels
from fixmine.mining.examine import Finding
from fixmine.mining.forges.archive import Archive
from fixmine.mining.forges.contract import ForgeError
from fixmine.mining.forges.matching import Matcher, Matches
from fixmine.mining.history import Change, Commit, reachable
from fixmine.mining.statements import statement_of


def matched(
    archive: Archive,
    changes: list[Change],
    wanted: Sequence[Change],
    commits: Mapping[str, Commit],
    head: str,
    published: Collection[str],
) -> Matches:
    """The changes with their requests. If the forge is down, those that it never told us of have a fault."""
    if not wanted:
        return Matches(changes)
    listing, fault = archive.listing(min(change.merged_at for change in wanted), head)
    matcher = Matcher(changes, commits, {change.id for change in wanted}, archive.commits)
    matches = matcher.match(listing.requests if listing else (), published)
    if fault:
        tips = [listing.head] if listing and listing.head in commits else []
        told = {commit.id for commit in reachable(commits, tips)}.union(matches.requests)
        matches.faults |= {change.id: str(fault) for change in wanted if change.id not in told}
    return matches


def retold(finding: Finding, archive: Archive, matches: Matches) -> Finding:
    """A candidate with the forge's text in its statement, or else a `forge` error: never half of the text."""
    candidate, sources = finding.candidate, finding.sources
    if candidate is None or sources is None:
        return finding
    request = matches.requests.get(sources.change.id) or matches.requests.get(finding.change.id)
    try:
        if fault := matches.faults.get(finding.change.id):
            raise ForgeError(fault)
        story = archive.story(sources.change, request)
    except ForgeError as error:
        return replace(finding, reason="forge", detail=str(error), candidate=None)
    kind = (
        labels.labelled(request.post.labels if request else ())
        or labels.labelled(story.labels)
        or labels.prefixed(story.request.title)
        or candidate.change_type
    )
    statement = statement_of(*sources, story) if candidate.patch else ""
    candidate = replace(candidate, statement=statement, change_type=kind)
    return replace(finding, candidate=candidate, change_type=kind, notes=story.notes)
