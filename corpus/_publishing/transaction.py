"""Write a version's files atomically, even if other publishers are running or were killed.

A version's files have fixed names, so creating the manifest exclusively is not enough: another publisher could
still overwrite them. In a local folder, publishers take turns under a lock that is released if its holder dies.
Remote stores have no such lock. There, each publisher uploads to its own staging folder, and one wins the version
number by creating a claim file. Anyone may then copy the winner's files into place.
A withdrawal deletes objects that a publisher may need, so it takes the same lock or the same claim.

A publisher lists its files before it writes them, in a journal or in its claim. What is in a version's folder
and in no such list is someone else's, and is never deleted or overwritten.
"""

import contextlib
import fcntl
import itertools
import json
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import BaseModel, Field

from fixmine._storage.filesystem import Files, destination
from fixmine._text.phrases import some
from fixmine._waits import waiting_for
from fixmine.cache import from_json
from fixmine.corpus.manifest import MANIFEST
from fixmine.corpus.version import Damaged, withdrawal_of
from fixmine.errors import FixmineError, InputError

T = TypeVar("T")

# SeaweedFS leaves a folder called `.uploads` out of its listings. Release 0.1.0 used that name.
_UPLOADS, _EARLIER_UPLOADS = ".incoming", ".uploads"
_UPLOADED = re.compile(r"[^/]+/(?:v(?P<number>\d+)-)?[0-9a-f]{32}/(?:\d+|manifest\.json)")
_OBJECT = re.compile(r"objects/(?:working|holdout)/[0-9a-f]{64}")
_CLAIM = re.compile(r"v\d+/\.claim\d*")
JOURNAL = ".adding"
# Parallel uploads. Each holds a snapshot in memory.
_STREAMS = 4


class Superseded(FixmineError):
    """Another build published first, so this one's draft is out of date."""

    def __init__(self, url: str, event: str = "another build published to") -> None:
        super().__init__(f"{event} {url} while this one ran; build again, which repeats no test run")


@dataclass(frozen=True)
class Upload:
    """A version's manifest, and a way to get each file that it adds, by path from the store's root."""

    name: str
    manifest: bytes
    contents: Mapping[str, Callable[[], bytes]]


class _Claim(BaseModel):
    """Reserves a version number for an `upload`, or blocks it until a withdrawal is `over`."""

    upload: Annotated[str, Field(pattern=r"^[\w-]+$")] | None = None
    paths: list[str] = []
    withdrawing: str | None = None
    over: bool = False

    @property
    def staging(self) -> str:
        """The upload's staging folder."""
        return f"{_UPLOADS if str(self.upload).startswith('v') else _EARLIER_UPLOADS}/{self.upload}"


def commit(files: Files, upload: Upload) -> bool:
    """Publish an upload. Returns False if another upload took the version number."""
    if files.folder is None:
        return _commit_by_claim(files, upload)
    with _locked(files.folder):
        return _commit_locked(files, upload)


def check_vacant(files: Files, name: str) -> None:
    """Raise InputError if the folder of an unpublished version holds more than publishers have left there."""
    found = {path for path in files.walk(name) if not (path.endswith("/") or is_bookkeeping(path))}
    if found:
        listed = _journal(files, name) if files.folder else _claimed_paths(files, name)
        # A running publisher may have finished or rolled back since the first listing.
        foreign = {path for path in files.walk(name) if path in found} - listed
        if foreign and not files.is_file(f"{name}/{MANIFEST}"):
            raise InputError(
                f"cannot publish {name} to {files.url}, which holds {some(foreign, 3)} but no {name}/{MANIFEST}; "
                f"give another --store, move {name} away, or if this is a copy of a store, finish copying it"
            )


def is_bookkeeping(path: str) -> bool:
    """Whether a file in a version's folder is a claim, or a publisher's write that was interrupted."""
    return bool(_CLAIM.fullmatch(path)) or destination(path) != path


@contextlib.contextmanager
def no_publishing(files: Files, next_name: Callable[[], str], withdrawing: str) -> Iterator[None]:
    """Block publishers, and clean up after killed ones. In a remote store, they stay blocked if this fails."""
    if files.folder is not None:
        with _locked(files.folder):
            _roll_back(files, next_name())
            yield
        return
    while True:
        name = next_name()
        path = _current_claim(files, name)[0]
        winner = _claim(files, path, _Claim(withdrawing=withdrawing))
        if winner.upload:
            _finish_upload(files, name, winner)
        elif not winner.over:
            break
    for folder in (_UPLOADS, _EARLIER_UPLOADS):
        _in_parallel(files.remove, filter(_UPLOADED.fullmatch, files.walk(folder)))
    yield
    files.write(path, _Claim(withdrawing=withdrawing, over=True).model_dump_json().encode())


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    # Not with `filelock`, which would empty a file of this name that another program keeps.
    with (folder / ".lock").open("ab") as file:
        with waiting_for(f"another command to finish writing to {folder}"):
            fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            # A child that was forked meanwhile shares the lock, and closing alone would leave it held.
            fcntl.flock(file, fcntl.LOCK_UN)


def _check_parent(files: Files, upload: Upload) -> None:
    parent = json.loads(upload.manifest)["parent"]
    if parent and withdrawal_of(files, name := parent.partition("@")[0]):
        raise Superseded(files.url, f"this build's parent, {name}, was withdrawn from")


def _commit_locked(files: Files, upload: Upload) -> bool:
    manifest, journal = f"{upload.name}/{MANIFEST}", f"{upload.name}/{JOURNAL}"
    if files.is_file(manifest):
        return False
    _check_parent(files, upload)
    check_vacant(files, upload.name)
    _roll_back(files, upload.name)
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
                _roll_back(files, upload.name)
    return True


def _journal(files: Files, name: str) -> set[str]:
    """The files that a publisher of this version found absent and set out to write, and the journal itself."""
    journal = f"{name}/{JOURNAL}"
    try:
        return {journal, *from_json(list[str], files.read(journal))}
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
        return set()


def _roll_back(files: Files, name: str) -> None:
    """Delete an unfinished version's files. A snapshot left in working could be a holdout task's."""
    listed, journal = _journal(files, name), f"{name}/{JOURNAL}"
    interrupted = [path for path in files.walk("objects") if destination(path) != path] if listed else []
    for path in (*sorted(listed), *interrupted):
        if _OBJECT.fullmatch(destination(path)):
            files.remove(path)
    # The journal goes last, as it alone shows whose the others are.
    for path in sorted(files.walk(name), key=lambda path: path == journal):
        if path in listed or is_bookkeeping(path):
            files.remove(path)


def _claimed_paths(files: Files, name: str) -> set[str]:
    """The paths that a claimed upload has yet to be copied to. A claim can outlast its upload."""
    claim = _current_claim(files, name)[1]
    pending = claim and claim.upload and files.is_file(f"{claim.staging}/{MANIFEST}")
    return set(claim.paths) if claim and pending else set()


def _commit_by_claim(files: Files, upload: Upload) -> bool:
    if files.is_file(f"{upload.name}/{MANIFEST}"):
        return False
    check_vacant(files, upload.name)
    # In this order, a withdrawal that the second step misses has yet to make its claim, and contests ours.
    path, winner = _current_claim(files, upload.name)
    mine = _Claim(upload=f"{upload.name}-{uuid.uuid4().hex}", paths=list(upload.contents))
    if winner is None:
        _check_parent(files, upload)
        _upload_to_staging(files, upload, mine.staging)
        winner = _claim(files, path, mine)
    if not winner.upload:
        files.clear(mine.staging)
        if winner.over:
            raise Superseded(files.url, f"another command withdrew {winner.withdrawing} from")
        raise FixmineError(
            f"{winner.withdrawing} is being withdrawn from {files.url}; if that was interrupted, finish it with "
            f"`fixmine withdraw {winner.withdrawing}`; then build again, which repeats no test run"
        )
    _finish_upload(files, upload.name, winner)
    return winner == mine


def _current_claim(files: Files, name: str) -> tuple[str, _Claim | None]:
    """The path of a version's claim file, skipping those of finished withdrawals, and the claim if it exists."""
    for turn in itertools.count():
        path = f"{name}/.claim{turn or ''}"
        try:
            claim = _read_claim(files, path)
        except FileNotFoundError:
            return path, None
        if not claim.over:
            break
    return path, claim


def _claim(files: Files, path: str, claim: _Claim) -> _Claim:
    """Try to make a claim, and return the winning one. It is read back, as a retried request is refused too."""
    with contextlib.suppress(FileExistsError):
        files.create(path, claim.model_dump_json().encode())
    return _read_claim(files, path)


def _read_claim(files: Files, path: str) -> _Claim:
    try:
        return _Claim.model_validate_json(files.read(path))
    except ValueError:
        raise Damaged(files.url, path, "changed") from None


def _upload_to_staging(files: Files, upload: Upload, staging: str) -> None:
    try:
        _in_parallel(
            lambda pair: files.write(f"{staging}/{pair[0]}", pair[1]()), enumerate(upload.contents.values())
        )
        files.write(f"{staging}/{MANIFEST}", upload.manifest)
    except BaseException:
        with contextlib.suppress(OSError, FixmineError):
            files.clear(staging)
        raise


def _finish_upload(files: Files, name: str, claim: _Claim) -> None:
    """Copy the winning upload into place. Every caller writes the same bytes, so repeats and races are safe."""
    manifest, staging = f"{name}/{MANIFEST}", claim.staging
    try:
        if not files.is_file(manifest):
            _in_parallel(lambda pair: files.copy(f"{staging}/{pair[0]}", pair[1]), enumerate(claim.paths))
            files.create(manifest, files.read(f"{staging}/{MANIFEST}"))
    except (OSError, FixmineError):
        # Whoever finished first has cleared the upload, and servers differ in how they refuse to copy from it.
        if not files.is_file(manifest):
            raise
    # Any other upload for a number that is taken has lost, whether or not its publisher is alive.
    with contextlib.suppress(OSError, FixmineError):
        uploads = filter(None, map(_UPLOADED.fullmatch, files.walk(_UPLOADS)))
        _in_parallel(
            files.remove, [found[0] for found in uploads if int(found["number"] or 0) <= int(name[1:])]
        )


def _in_parallel(work: Callable[[T], None], items: Iterable[T]) -> None:
    with ThreadPoolExecutor(_STREAMS) as pool:
        list(pool.map(work, items))
