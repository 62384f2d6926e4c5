"""Fetch the text that a request and its issues had before the fix, and note what had to be left out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from fixmine.mining._statement import markdown
from fixmine.mining.forges._client import Client, ForgeError, Post, Refused, Request, Wording, ignore_refusal
from fixmine.settings import Hosted

_MAX_ISSUES = 5
# Merging closes issues and deletes the branch, and each of those counts as an update.
_MERGE_GRACE = timedelta(seconds=10)
_CLOSING_LAG = timedelta(minutes=5)

_ISSUE = (
    r"(?:https?://[^/\s]+/([\w./-]+?)(?:/-)?/(?:issues|work_items)/|([\w.-]+(?:/[\w.-]+)+)?#|GH-)(\d{1,9})\b"
)
_CLOSING = re.compile(
    r"(?i)\b(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?)"
    rf"[*:]*\s+(?:issues? )?(?:[\[<]?{_ISSUE}(?:\]\([^)\s]*\))?(?:,? and |, ?| )?)+"
)


@dataclass(frozen=True)
class Text:
    title: str = ""
    body: str = ""


@dataclass(frozen=True)
class PullRequestText:
    """The text of a request and its issues. `labels` are the issues'; `notes` say what was left out."""

    request: Text = Text()
    issues: tuple[Text, ...] = ()
    labels: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def closed_issues(text: str, project: str, address: str) -> list[tuple[str, int]]:
    """The project and number of each issue that a text says it closes. A link counts if it is under `address`."""
    found = []
    for closing in _CLOSING.finditer(markdown.prose(text)):
        for named in re.finditer(_ISSUE, closing[0]):
            place = named[2] or project
            if named[1]:
                link = named[0][: named.end(1) - named.start()]
                if not link.lower().startswith(f"{address}/".lower()):
                    continue
                place = link[len(address) + 1 :]
            if ".." not in place.split("/"):
                found.append((place, int(named[3])))
    return list(dict.fromkeys(found))


def fetch_request_text(
    client: Client,
    hosted: Hosted,
    request: Request | None,
    messages: Sequence[str],
    began: datetime,
    merged: datetime,
) -> PullRequestText:
    """The request as it was merged, and its issues as they were when work on it `began`."""
    notes: list[str] = []
    own, texts = Text(), list(messages)
    if request:
        began, merged = min(began, request.post.created), request.merged
        own = _text_at(client, request.post, merged + _MERGE_GRACE, merged, notes)
        # A later edit may cost us the request's text, but an issue's number gives nothing away.
        texts = [own.title, own.body, *messages, request.post.title, request.post.body]
    named = [found for text in texts for found in closed_issues(text, hosted.project, hosted.forge.address)]
    posts = list(_issues(client, hosted.project, request, list(dict.fromkeys(named)), notes))
    issues: list[Text] = []
    labels: list[str] = []
    for post in posts[:_MAX_ISSUES]:
        if post.confidential:
            notes.append(f"issue {post.number} is confidential, and was left out")
        elif post.created > merged:
            notes.append(f"issue {post.number} was opened after the merge, and was left out")
        else:
            issues.append(_text_at(client, post, max(began, post.created), merged, notes))
            labels += post.labels
    if posts[_MAX_ISSUES:]:
        notes.append(f"only the first {_MAX_ISSUES} of its issues were used")
    return PullRequestText(own, tuple(issues), tuple(labels), tuple(notes))


def _issues(
    client: Client, project: str, request: Request | None, named: Sequence[tuple[str, int]], notes: list[str]
) -> Iterator[Post]:
    linked: list[Post] = []
    with ignore_refusal(404):
        linked = client.linked(request) if request else []
    yield from linked
    seen = {(post.project.lower(), post.number) for post in linked}
    for place, number in named[: 2 * _MAX_ISSUES]:
        if (place.lower(), number) in seen:
            continue
        try:
            post = client.issue(place, number)
        except Refused as error:
            if not error.withheld:
                raise
            if error.http_status == 403 and place.lower() == project.lower():
                raise ForgeError(f"{error}; let the token read the project's issues") from None
            notes.append(f"issue {number} is deleted or hidden ({error.http_status}), and was left out")
            continue
        if not post.is_request and (post.project.lower(), post.number) not in seen:
            seen.add((post.project.lower(), post.number))
            yield post


def _text_at(client: Client, post: Post, moment: datetime, merged: datetime, notes: list[str]) -> Text:
    if post.updated <= moment:
        return Text(post.title, post.body)
    wording = client.wording(post, moment)
    name = f"{'request' if post.is_request else 'issue'} {post.number}"
    if not wording.known and post.is_request:
        # Its author knew the fix all along, and nearly every request is touched after its merge.
        notes.append(f"{name} has no edit history to be had, and is used as it is now")
    elif not wording.known and _untouched_since(post, merged):
        notes.append(f"{name} has no edit history to be had, and is used as it was at the merge")
    elif not wording.known:
        notes.append(f"{name} was updated later and has no edit history to be had; its body was left out")
        wording = Wording(wording.title, None)
    elif wording.body is None or wording.title is None:
        part = "title" if wording.body is not None else "body" if wording.title is not None else "text"
        notes.append(f"{name} was edited later and its earlier {part} is gone; that was left out")
    return Text(wording.title or "", wording.body or "")


def _untouched_since(post: Post, merged: datetime) -> bool:
    """Whether nothing has happened to a post since the fix landed, but for its closing."""
    closed = post.closed if post.closed and merged < post.closed <= merged + _CLOSING_LAG else merged
    return post.updated <= closed + _MERGE_GRACE
