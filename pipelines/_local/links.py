"""Symlinks to folders whose paths Dagster cannot handle.

It writes its databases' paths into URLs and its package's path into an INI file, and escapes neither.
"""

import atexit
import functools
import importlib.util
import shutil
import sys
import tempfile
from pathlib import Path


@functools.cache
def usable_path(folder: Path) -> Path:
    """The folder, or a link to it that lasts as long as this process."""
    if not set("%?") & set(str(folder)):
        return folder
    links = Path(tempfile.mkdtemp(prefix="fixmine-"))
    atexit.register(shutil.rmtree, links, ignore_errors=True)
    (links / folder.name).symlink_to(folder)
    return links / folder.name


@functools.cache
def make_dagster_importable() -> list[str]:
    """Call this before Dagster is imported. Returns what it put on `sys.path`, for child processes."""
    spec = importlib.util.find_spec("dagster")
    assert spec and spec.origin
    package = Path(spec.origin).parent
    added = [] if usable_path(package) == package else [str(usable_path(package).parent)]
    sys.path[:0] = added
    return added
