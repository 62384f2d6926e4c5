"""Where a command may write."""

import os
import re
from pathlib import Path

from fixmine._storage.home import home
from fixmine.errors import InputError


def check_writable(folder: Path, what: str, remedy: str) -> None:
    """Refuse a folder that cannot be made or written, before any work is done."""
    nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        why = "cannot be written" if nearest.is_dir() else "is not a folder"
        raise InputError(f"cannot use {folder} as {what}: {nearest} {why}; {remedy}")


def check_home() -> None:
    check_writable(home(), "fixmine's cache", "set FIXMINE_HOME to another folder")


def check_out_folder(out: Path) -> None:
    """Refuse a folder for `--out` that cannot be written, or is no place for the names of holdout tasks."""
    check_writable(out, "--out", "name another folder")
    check_outside_versions(out, "--out")


def check_outside_versions(path: Path, option: str) -> None:
    """Refuse a place among any store's own files, which readers of working can see."""
    from fixmine.corpus.manifest import MANIFEST

    place = path.resolve()
    for folder in (place, *place.parents):
        is_version = re.fullmatch(r"v\d+", folder.name) and os.path.isfile(folder / MANIFEST)
        if is_version or (folder.name == "objects" and os.path.isfile(folder.parent / "v1" / MANIFEST)):
            raise InputError(
                f"{path} is among a store's own files, which never change; give {option} another path"
            )
