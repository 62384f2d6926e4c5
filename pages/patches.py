"""The blind patch review page."""

from collections.abc import Iterable

from fixmine._api.arguments import Config, StrPath
from fixmine._pages.server import ReviewServer
from fixmine.errors import InputError


def review_patches(
    results: StrPath | Iterable[StrPath],
    *,
    reviewer: str | None = None,
    port: int = 0,
    store: StrPath | None = None,
    config: Config = None,
) -> ReviewServer:
    """Start serving the page on which a person reviews patches, with no agent's name on them."""
    raise InputError("patches cannot be reviewed in a page yet")
