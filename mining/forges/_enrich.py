"""Add a forge's requests, labels and issue text to the changes mined from git."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from fixmine.mining._filtering import change_type
from fixmine.mining._filtering.filters import FilterResult
from fixmine.mining._history.walk import Change, Commit, reachable
from fixmine.mining.forges._client import ForgeError, Request
from fixmine.mining.forges._forge_cache import ForgeCache
from fixmine.mining.forges._issue_text import PullRequestText
from fixmine.mining.forges.matching import Matcher, Matches


def match_requests(
    forge_cache: ForgeCache,
    changes: list[Change],
    wanted: Sequence[Change],
    commits: Mapping[str, Commit],
    head: str,
    published: Collection[str],
) -> Matches:
    """The changes with their requests. If the forge is down, those that the cache does not cover get an error."""
    if not wanted:
        return Matches(changes)
    listing, failure = forge_cache.listing(min(change.merged_at for change in wanted), head)
    matcher = Matcher(changes, commits, {change.id for change in wanted}, forge_cache.commits)
    matches = matcher.match(listing.requests if listing else (), published)
    if failure:
        tips = [listing.head] if listing and listing.head in commits else []
        covered = {commit.id for commit in reachable(commits, tips)}.union(matches.requests)
        matches.errors |= {change.id: str(failure) for change in wanted if change.id not in covered}
    return matches


def with_forge_text(result: FilterResult, forge_cache: ForgeCache, matches: Matches) -> FilterResult:
    """A candidate with the forge's text in its statement, or else a `forge` error: never half of the text."""
    candidate, sources = result.candidate, result.sources
    if candidate is None or sources is None:
        return result
    request = matches.requests.get(sources.change.id) or matches.requests.get(result.change.id)
    try:
        if failure := matches.errors.get(result.change.id):
            raise ForgeError(failure)
        request_text = forge_cache.request_text(sources.change, request)
    except ForgeError as error:
        return replace(result, reason="forge", detail=str(error), candidate=None)
    return with_text(result, request_text, request)


def with_text(result: FilterResult, request_text: PullRequestText, request: Request | None) -> FilterResult:
    """A candidate whose statement and type are made again, with the text of its request and its issues."""
    candidate, sources = result.candidate, result.sources
    if candidate is None or sources is None:
        return result
    kind = (
        change_type.from_labels(request.post.labels if request else ())
        or change_type.from_labels(request_text.labels)
        or change_type.from_prefix(request_text.request.title)
        or candidate.change_type
    )
    statement = (
        sources.statement(candidate.test_patch, candidate.patch, request_text) if candidate.patch else ""
    )
    candidate = replace(candidate, statement=statement, change_type=kind)
    return replace(result, candidate=candidate, change_type=kind, notes=request_text.notes, text=request_text)
