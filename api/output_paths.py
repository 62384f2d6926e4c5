"""Check a file or folder that is about to be written, before any work is done."""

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
    """Refuse a folder for `--out` that cannot be written, or that is inside a store's versions."""
    check_writable(out, "--out", "name another folder")
    check_outside_versions(out, "--out")


def check_draw_file(out: Path) -> None:
    check_writable(out.parent, "the folder of --out", "give --out another path")
    if os.path.lexists(out) and not out.is_file():
        raise InputError(f"{out} is not a plain file; give --out a file's name, such as drawn.parquet")
    check_outside_versions(out, "--out")


def check_html_file(html: Path) -> None:
    check_writable(html.parent, "the folder of --html", "name another file")
    check_outside_versions(html, "--html")
    if html.is_dir() or (html.exists() and html.suffix.lower() not in (".html", ".htm")):
        raise InputError(
            f"{html} is there already, and is not a page; give --html a name such as scores.html"
        )


def check_outside_versions(path: Path, option: str) -> None:
    """Refuse a path among any store's own files, where readers of the working split would see holdout ids."""
    from fixmine.corpus.manifest import MANIFEST

    place = path.resolve()
    for folder in (place, *place.parents):
        is_version = re.fullmatch(r"v\d+", folder.name) and os.path.isfile(folder / MANIFEST)
        if is_version or (folder.name == "objects" and os.path.isfile(folder.parent / "v1" / MANIFEST)):
            raise InputError(
                f"{path} is among a store's own files, which never change; give {option} another path"
            )
