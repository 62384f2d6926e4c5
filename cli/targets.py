"""Where a command may write files that name holdout tasks."""

import os
import re
from pathlib import Path

from fixmine.errors import InputError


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
