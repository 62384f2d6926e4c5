"""Make a set of files into a version, all at once, whoever else is publishing or was killed doing so.

A version's files have fixed names, so an exclusive manifest is not enough: a rival could still write over
them. In a folder, publishers take turns under a lock that dies with its holder. Elsewhere there is no such
lock: each uploads aside, one wins a claim on the number, and anyone may then move the winner's files in.
"""

import contextlib
import json
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from filelock import FileLock

from fixmine.corpus.files import Files
from fixmine.corpus.manifest import MANIFEST
from fixmine.errors import FixmineError


class Superseded(FixmineError):
    """Another build published first, so this one's draft is out of date."""

    def __init__(self, url: str) -> None:
        super().__init__(
            f"another build published to {url} while this one ran; build again, which repeats no test run"
        )


@dataclass(frozen=True)
class Upload:
    """A version's manifest, and a way to get each file that it adds, by path from the store's root."""

    name: str
    manifest: bytes
    contents: Mapping[str, Callable[[], bytes]]


def commit(files: Files, upload: Upload) -> bool:
    """Publish, and say whether it was this upload that took the number."""
    if files.folder is None:
        return _by_claim(files, upload)
    files.folder.mkdir(parents=True, exist_ok=True)
    with FileLock(files.folder / ".lock"):
        return _in_turn(files, upload)


def _in_turn(files: Files, upload: Upload) -> bool:
    manifest, journal = f"{upload.name}/{MANIFEST}", f"{upload.name}/.adding"
    if files.is_file(manifest):
        return False
    _undo(files, upload.name, journal)
    try:
        files.write(
            journal, json.dumps([path for path in upload.contents if not files.is_file(path)]).encode()
        )
        for path, content in upload.contents.items():
            files.write(path, content())
        files.create(manifest, upload.manifest)
    finally:
        if files.is_file(manifest):
            files.remove(journal)
        else:
            with contextlib.suppress(OSError):
                _undo(files, upload.name, journal)
    return True


def _undo(files: Files, name: str, journal: str) -> None:
    """Take back an unfinished version. A snapshot left in working could be a holdout task's."""
    if files.is_file(journal):
        for path in json.loads(files.read(journal)):
            if path.startswith("objects/") and ".." not in path:
                files.remove(path)
        for path in files.walk("objects"):
            if path.endswith(".partial"):
                files.remove(path)
    files.clear(name)


def _by_claim(files: Files, upload: Upload) -> bool:
    if files.is_file(f"{upload.name}/{MANIFEST}"):
        return False
    claim, aside = f"{upload.name}/.claim", uuid.uuid4().hex
    try:
        for index, content in enumerate(upload.contents.values()):
            files.write(f".uploads/{aside}/{index}", content())
        files.write(f".uploads/{aside}/{MANIFEST}", upload.manifest)
    except BaseException:
        files.clear(f".uploads/{aside}")
        raise
    with contextlib.suppress(FileExistsError):
        files.create(claim, json.dumps({"upload": aside, "paths": list(upload.contents)}).encode())
    winner = json.loads(files.read(claim))
    if winner["upload"] != aside:
        files.clear(f".uploads/{aside}")
    _move_in(files, upload.name, f".uploads/{uuid.UUID(winner['upload']).hex}", winner["paths"])
    return bool(winner["upload"] == aside)


def _move_in(files: Files, name: str, aside: str, paths: list[str]) -> None:
    """Everyone who does this writes the same bytes, so it is safe to do twice, or at the same time."""
    manifest = f"{name}/{MANIFEST}"
    try:
        if not files.is_file(manifest):
            for index, path in enumerate(paths):
                files.write(path, files.read(f"{aside}/{index}"))
            files.create(manifest, files.read(f"{aside}/{MANIFEST}"))
    except (FileExistsError, FileNotFoundError):
        if not files.is_file(manifest):
            raise
    files.clear(aside)
