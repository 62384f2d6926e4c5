"""Bring what a forge knows to one pass over a repository's history."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from fixmine.mining._filtering import change_type
from fixmine.mining._filtering.filters import FilterResult
from fixmine.mining._history.walk import Change, Commit, reachable
from fixmine.mining._statement.compose import statement_of
from fixmine.mining.forges._client import ForgeError
from fixmine.mining.forges._forge_cache import ForgeCache
from fixmine.mining.forges.matching import Matcher, Matches


def matched(
    archive: ForgeCache,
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


def with_forge_text(finding: FilterResult, archive: ForgeCache, matches: Matches) -> FilterResult:
    """A candidate with the forge's text in its statement, or else a `forge` error: never half of the text."""
    candidate, sources = finding.candidate, finding.sources
    if candidate is None or sources is None:
        return finding
    request = matches.requests.get(sources.change.id) or matches.requests.get(finding.change.id)
    try:
        if fault := matches.faults.get(finding.change.id):
            raise ForgeError(fault)
        request_text = archive.request_text(sources.change, request)
    except ForgeError as error:
        return replace(finding, reason="forge", detail=str(error), candidate=None)
    kind = (
        change_type.labelled(request.post.labels if request else ())
        or change_type.labelled(request_text.labels)
        or change_type.prefixed(request_text.request.title)
        or candidate.change_type
    )
    statement = statement_of(*sources, request_text) if candidate.patch else ""
    candidate = replace(candidate, statement=statement, change_type=kind)
    return replace(finding, candidate=candidate, change_type=kind, notes=request_text.notes)
