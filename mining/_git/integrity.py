"""Detect a damaged mirror, without reading all of it at every build.

A mirror that has passed the check holds a fingerprint of its files. git checks it again only once that is out of
date, or has been removed because a read failed.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from fixmine._waits import waiting_for
from fixmine.mining._git import process as git

# Some versions of git read a bare repository's .gitattributes from HEAD. info/attributes outranks those.
ATTRIBUTES = b"* !diff\n"


def is_unchanged(mirror: Path) -> bool:
    """Whether its files are those of the last `record_intact`."""
    try:
        return (mirror / git.FINGERPRINT).read_bytes() == _fingerprint(mirror)
    except OSError:
        return False


def record_intact(mirror: Path) -> None:
    """The caller holds the mirror's lock."""
    (mirror / git.FINGERPRINT).write_bytes(_fingerprint(mirror))


def passes_check(mirror: Path, head_file: str) -> bool:
    """Read every object, and all else that a result depends on. The caller holds the mirror's lock."""
    try:
        head = os.fsdecode((mirror / head_file).read_bytes()).strip()
        attributes = (mirror / "info" / "attributes").read_bytes()
    except OSError:
        return False
    with waiting_for(f"git to check the mirror {mirror}"):
        return (
            attributes == ATTRIBUTES
            and head.isalnum()
            and git.attempt(["config", "core.bare"], mirror).output == b"true\n"
            and git.attempt(["cat-file", "-e", head], mirror).status == 0
            and git.attempt(["fsck", "--no-dangling"], mirror).status == 0
        )


def _fingerprint(mirror: Path) -> bytes:
    files = []
    for folder, _, names in os.walk(mirror):
        for name in set(names) - {git.FINGERPRINT}:
            # A fetch may be going on.
            with suppress(FileNotFoundError):
                found = os.stat(f"{folder}/{name}")
                files.append((folder.removeprefix(str(mirror)), name, found.st_size, found.st_mtime_ns))
    return hashlib.sha256(ascii(sorted(files)).encode()).hexdigest().encode()
