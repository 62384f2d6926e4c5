"""The task review page."""

from fixmine._api.arguments import Config, StrPath
from fixmine._pages.server import ReviewServer
from fixmine.errors import InputError


def review_tasks(
    version: str,
    *,
    reviewer: str | None = None,
    port: int = 0,
    store: StrPath | None = None,
    config: Config = None,
) -> ReviewServer:
    """Start serving the page on which a person reviews a version's tasks."""
    raise InputError("the tasks of a version cannot be reviewed in a page yet")
