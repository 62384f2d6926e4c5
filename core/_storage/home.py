"""Locate FIXMINE_HOME, which holds this machine's mirrors, environments, cache and Dagster state."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    """`$FIXMINE_HOME`, or the user's cache folder."""
    given = os.environ.get("FIXMINE_HOME")
    return Path(given).expanduser().resolve() if given else platformdirs.user_cache_path("fixmine").resolve()
