"""List a finished folder's files with their sizes, to tell later whether any was removed or cut short."""

import json
import os
from pathlib import Path

_FILE = ".fixmine-inventory"


def write(folder: Path) -> None:
    # A folder that began as a copy of another has that one's.
    (folder / _FILE).unlink(missing_ok=True)
    (folder / _FILE).write_text(json.dumps({path: _size(f"{folder}/{path}") for path in files_in(folder)}))


def read(folder: Path) -> dict[str, int] | None:
    """Each file's size, by path. None if the folder has no inventory that can be read."""
    try:
        return dict(json.loads((folder / _FILE).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def is_intact(folder: Path) -> bool:
    return (sizes := read(folder)) is not None and not _differing(folder, sizes)


def damaged(folder: Path) -> list[str]:
    """The listed files that are missing, or of another size."""
    return _differing(folder, read(folder) or {})


def _differing(folder: Path, sizes: dict[str, int]) -> list[str]:
    root = f"{folder}/"
    return [path for path, size in sizes.items() if _size(root + path) != size]


def _size(path: str) -> int | None:
    try:
        return os.lstat(path).st_size
    except OSError:
        return None


def files_in(folder: Path) -> list[str]:
    """The relative paths of the files and links under `folder`, sorted."""
    return sorted(
        f"{parent}/{name}".removeprefix(f"{folder}/")
        for parent, folders, files in os.walk(folder)
        for name in (*files, *(name for name in folders if os.path.islink(f"{parent}/{name}")))
    )
