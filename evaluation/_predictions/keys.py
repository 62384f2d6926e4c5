"""Look up a prediction's keys in any spelling: `cost_usd`, `Cost USD` or `costUsd`."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any


def has(fields: Mapping[str, Any], key: str) -> bool:
    return _plain(key) in map(_plain, fields)


def field(fields: Mapping[str, Any], key: str) -> Any:
    """The value under the last spelling of this key, or None."""
    return {_plain(name): value for name, value in fields.items()}.get(_plain(key))


@lru_cache(maxsize=256)
def _plain(key: str) -> str:
    return re.sub(r"[\s_-]+", "", key.lower())
