"""Released names of mining and exports whose mechanism has gone."""

from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from time import sleep
from typing import Any, NamedTuple

from fixmine.corpus.version import Version
from fixmine.exports.writer import Pulled, pull
from fixmine.mining.forges._responses import Reply, parse_dates
from fixmine.mining.forges._retries import TRANSIENT_STATUSES, RetryingClient
from fixmine.records import SplitName


class Dates(NamedTuple):
    created: datetime
    updated: datetime
    closed: datetime | None


def dates(item: Any) -> Dates:
    return Dates(*parse_dates(item))


class Caller(RetryingClient):
    """Also retries connection errors and server errors, since its `send` may have no transport that does."""

    reading = RetryingClient.parsing

    def call(self, send: Callable[[], Reply], hidden: str = "") -> Reply:
        def send_with_retries() -> Reply:
            for pause in (0.5, 1, 2):
                with suppress(OSError):
                    reply = send()
                    is_limit = reply.status == 503 and "retry-after" in reply.headers
                    if is_limit or reply.status not in TRANSIENT_STATUSES:
                        return reply
                sleep(pause)
            return send()

        return super().call(send_with_retries, hidden)


def pull_parquet(
    version: Version, out: Path, split: SplitName = "working", only: Collection[str] | None = None
) -> Pulled:
    return pull(version, out, "parquet", split, only=only)
