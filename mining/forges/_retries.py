"""Ask a forge patiently: pages, rate limits and retries, the same for every library."""

import contextlib
import json
import logging
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cached_property
from time import sleep
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from fixmine._text.redact import for_the_store
from fixmine.mining.forges._client import ForgeError, Merged, Proposed, Refused, Request

_log = logging.getLogger(__name__)

TIMEOUT = 30
_USUAL_MAX_WAIT = 300
_SILENT_WAIT = 10
_PAUSES = (0.5, 1, 2)
_LIMITED_TRIES = 6
# What GitHub asks for after a secondary limit that names no time.
_BLIND_WAIT = 60
_FAULTS_IN_A_ROW = 3
_LONG_AGO = "1970-01-01"

Query = Mapping[str, str]


class Dates(NamedTuple):
    created: datetime
    updated: datetime
    closed: datetime | None


@dataclass(frozen=True)
class Reply:
    """The names of its headers are in lower case."""

    status: int
    headers: Mapping[str, str]
    text: str

    @cached_property
    def data(self) -> Any:
        return json.loads(self.text)

    @property
    def errors(self) -> list[Mapping[str, Any]]:
        """GraphQL's, which come with the status 200. A rate limit is one of them."""
        with contextlib.suppress(ValueError, LookupError, TypeError):
            return [dict(error) for error in self.data["errors"]] if self.status == 200 else []
        return []

    @property
    def message(self) -> str:
        with contextlib.suppress(ValueError, AttributeError, LookupError, TypeError):
            data = self.data
            return str(data.get("message") or data.get("error") or data["errors"][0]["message"])
        return ""


class RetryingClient:
    """Once the forge is plainly down, later calls fail at once, so that no candidate waits for it again."""

    def __init__(self, name: str, max_wait: float | None) -> None:
        self._name = name
        self._max_wait = _USUAL_MAX_WAIT if max_wait is None else max_wait
        self._faults = 0
        self._down: str | None = None

    def call(self, send: Callable[[], Reply], hidden: str = "") -> Reply:
        """A reply with a status of 2xx or 304. `hidden` is kept out of errors."""
        if self._down:
            raise ForgeError(self._down)
        pauses, limits, waited = list(_PAUSES), 0, 0.0
        while True:
            try:
                reply = send()
            except OSError as error:
                # The library's own message holds the address.
                if not pauses:
                    raise self._give_up(f"could not be reached ({type(error).__name__})") from None
                sleep(pauses.pop(0))
                continue
            message = reply.message.replace(hidden, "***") if hidden else reply.message
            said = f"{reply.status} {for_the_store(message)[:200]}".strip()
            if (wait := _wait(reply, limits)) is not None:
                limits, waited = limits + 1, waited + wait
                if waited > self._max_wait or limits > _LIMITED_TRIES:
                    raise self._give_up(f"asks for a wait of {wait:.0f} s ({said}); see `max_wait_seconds`")
                if wait > _SILENT_WAIT:
                    _log.warning(
                        "waiting %.0f s for %s's rate limit; `max_wait_seconds` bounds this", wait, self._name
                    )
                sleep(wait)
            elif reply.status == 408 or (reply.status >= 500 and reply.status != 501):
                if not pauses:
                    self._faults += 1
                    if self._faults >= _FAULTS_IN_A_ROW:
                        raise self._give_up(f"keeps answering {said}")
                    raise ForgeError(f"{self._name} answered {said}")
                sleep(pauses.pop(0))
            elif reply.status == 401:
                raise self._give_up(f"refused the login ({said}); the token or key may be revoked or expired")
            else:
                self._faults = 0
                if reply.status >= 300 and reply.status != 304:
                    raise Refused(f"{self._name} answered {said}", reply.status)
                return reply

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Turns a reply of the wrong shape, such as a proxy's login page, into a ForgeError."""
        try:
            yield
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ForgeError(f"the answer is not from {self._name}'s API; check the forge's `url`") from None

    def _give_up(self, why: str) -> ForgeError:
        self._down = f"{self._name} {why}"
        return ForgeError(self._down)


def pages(get: Callable[[Query, str], Reply], query: Query | None = None, etag: str = "") -> Iterator[Reply]:
    """Only the query of a `next` link is followed, so that the token never goes to another address."""
    asked = {"per_page": "100", **(query or {})}
    earlier = []
    while asked not in earlier:
        earlier.append(asked)
        yield (reply := get(asked, etag))
        link = re.search(r'<([^>]*)>;\s*rel="next"', reply.headers.get("link", ""))
        following = dict(parse_qsl(urlsplit(link[1]).query)) if link else {}
        if not link and reply.headers.get("x-next-page"):
            following = {"page": reply.headers["x-next-page"]}
        asked, etag = asked | following, ""


def items(replies: Iterator[Reply]) -> Iterator[Any]:
    for reply in replies:
        if not isinstance(reply.data, list):
            raise TypeError("a page is not a list")
        yield from reply.data


def merged_since(
    replies: Iterator[Reply], since: datetime, read: Callable[[Any], Request | None]
) -> Merged | None:
    """Read a listing as far back as `since`, or to its end if it does not have the latest update first."""
    requests: list[Request] = []
    updates: list[datetime] = []
    etags = []
    for reply in replies:
        if reply.status == 304:
            return None
        etags.append(reply.headers.get("etag", ""))
        listed = list(items(iter([reply])))
        requests += filter(None, map(read, listed))
        page = [dates(item).updated for item in listed]
        updates += page
        if page and page == sorted(page, reverse=True) and page[-1] < min(since, updates[0]):
            break
    newest = max(updates, default=None)
    # The first page's tag speaks for the others only if whatever changes moves there.
    tagged = len(etags) == 1 or not updates or newest == updates[0] > updates[-1]
    return Merged(tuple(requests), newest, etags[0] if tagged else "", len(etags))


def dates(item: Any) -> Dates:
    """Both forges name them alike."""
    created, closed = item.get("created_at") or _LONG_AGO, item.get("merged_at") or item.get("closed_at")
    updated = item.get("updated_at") or closed or created
    return Dates(moment(created), moment(updated), moment(closed) if closed else None)


def proposed(commit: str, message: str | None, authored: str | None) -> Proposed:
    subject = (message or "").strip().partition("\n")[0].strip()
    return Proposed(commit, subject, moment(authored) if authored else None)


def moment(text: str) -> datetime:
    parsed = datetime.fromisoformat(text)
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def authorities() -> str | bool:
    """The CA bundle, in the form that requests takes."""
    return os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("SSL_CERT_FILE") or True


def _wait(reply: Reply, earlier: int) -> float | None:
    """The seconds that a reply asks us to wait, if it is a rate limit."""
    headers = {name.removeprefix("x-"): value for name, value in reply.headers.items()}
    spent = headers.get("ratelimit-remaining") == "0"
    worded = re.search(r"(?i)rate limit|abuse detection", reply.message)
    refused = reply.status == 403 or bool(reply.errors)
    typed = any(str(error.get("type")).startswith("RATE_LIMIT") for error in reply.errors)
    told = (refused or reply.status == 503) and "retry-after" in headers
    if not (reply.status == 429 or told or typed or (refused and (spent or worded))):
        return None
    with contextlib.suppress(KeyError, ValueError):
        after = headers["retry-after"].strip()
        if re.fullmatch(r"\d+(\.\d+)?", after):
            return float(after)
        return max(1, parsedate_to_datetime(after).timestamp() - _now(reply))
    if spent and headers.get("ratelimit-reset", "").isdigit():
        return max(0, int(headers["ratelimit-reset"]) - _now(reply)) + 1
    return float(_BLIND_WAIT << earlier)


def _now(reply: Reply) -> float:
    """By the server's clock, which ours may not agree with."""
    with contextlib.suppress(KeyError, ValueError):
        return parsedate_to_datetime(reply.headers["date"]).timestamp()
    return time.time()
