"""Make a set of files into a version, all at once, whoever else is publishing or was killed doing so.

A version's files have fixed names, so an exclusive manifest is not enough: a rival could still write over
them. In a folder, publishers take turns under a lock that dies with its holder. Elsewhere there is no such
lock: each uploads aside, one wins a claim on the number, and anyone may then move the winner's files in.
A withdrawal, which deletes what a publisher may be counting on, takes the same lock or the same claim.
"""

import contextlib
import itertools
import json
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Annotated, TypeVar

from filelock import FileLock
from pydantic import BaseModel, Field

from fixmine.corpus.files import Files
from fixmine.corpus.manifest import MANIFEST
from fixmine.corpus.version import Damaged, withdrawal_of
from fixmine.errors import FixmineError

T = TypeVar("T")

# SeaweedFS leaves a folder called `.uploads` out of its listings. Release 0.1.0 used that name.
_UPLOADS, _EARLIER_UPLOADS = ".incoming", ".uploads"
# Each holds a snapshot in memory.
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
    """A publisher's, with its `upload`; or a withdrawal's, which passes the number on once it is `over`."""

    upload: Annotated[str, Field(pattern=r"^[\w-]+$")] | None = None
    paths: list[str] = []
    withdrawing: str | None = None
    over: bool = False


def commit(files: Files, upload: Upload) -> bool:
    """Publish, and say whether it was this upload that took the number."""
    if files.folder is None:
        return _by_claim(files, upload)
    files.folder.mkdir(parents=True, exist_ok=True)
    with FileLock(files.folder / ".lock"):
        return _in_turn(files, upload)


@contextlib.contextmanager
def no_publishing(files: Files, next_name: Callable[[], str], withdrawing: str) -> Iterator[None]:
    """Keep publishers out, and clear away what killed ones left. Off a folder, they stay out if this fails."""
    if files.folder is not None:
        with FileLock(files.folder / ".lock"):
            _undo(files, next_name())
            yield
        return
    while True:
        name = next_name()
        path = _open_claim(files, name)[0]
        winner = _claim(files, path, _Claim(withdrawing=withdrawing))
        if winner.upload:
            _move_in(files, name, winner)
        elif not winner.over:
            break
    for folder in (_UPLOADS, _EARLIER_UPLOADS):
        files.clear(folder)
    yield
    files.write(path, _Claim(withdrawing=withdrawing, over=True).model_dump_json().encode())


def _check_parent(files: Files, upload: Upload) -> None:
    parent = json.loads(upload.manifest)["parent"]
    if parent and withdrawal_of(files, name := parent.partition("@")[0]):
        raise Superseded(files.url, f"this build's parent, {name}, was withdrawn from")


def _in_turn(files: Files, upload: Upload) -> bool:
    manifest, journal = f"{upload.name}/{MANIFEST}", f"{upload.name}/.adding"
    if files.is_file(manifest):
        return False
    _check_parent(files, upload)
    _undo(files, upload.name)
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
                _undo(files, upload.name)
    return True


def _undo(files: Files, name: str) -> None:
    """Take back an unfinished version. A snapshot left in working could be a holdout task's."""
    if files.is_file(journal := f"{name}/.adding"):
        added = [path for path in json.loads(files.read(journal)) if ".." not in path]
        for path in [*added, *(path for path in files.walk("objects") if path.endswith(".partial"))]:
            if path.startswith("objects/"):
                files.remove(path)
    files.clear(name)


def _by_claim(files: Files, upload: Upload) -> bool:
    if files.is_file(f"{upload.name}/{MANIFEST}"):
        return False
    # In this order, a withdrawal that the second step misses has yet to make its claim, and contests ours.
    path, winner = _open_claim(files, upload.name)
    mine = _Claim(upload=f"{upload.name}-{uuid.uuid4().hex}", paths=list(upload.contents))
    if winner is None:
        _check_parent(files, upload)
        _put_aside(files, upload, f"{_UPLOADS}/{mine.upload}")
        winner = _claim(files, path, mine)
    if not winner.upload:
        files.clear(f"{_UPLOADS}/{mine.upload}")
        if winner.over:
            raise Superseded(files.url, f"another command withdrew {winner.withdrawing} from")
        raise FixmineError(
            f"{winner.withdrawing} is being withdrawn from {files.url}; if that was interrupted, finish it with "
            f"`fixmine withdraw {winner.withdrawing}`; then build again, which repeats no test run"
        )
    _move_in(files, upload.name, winner)
    return winner == mine


def _open_claim(files: Files, name: str) -> tuple[str, _Claim | None]:
    """Where the claim on a number is, past those of finished withdrawals; and the claim, if it is made."""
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
    """The one that won. A refusal says little: it is also the answer to a request that was sent twice."""
    with contextlib.suppress(FileExistsError):
        files.create(path, claim.model_dump_json().encode())
    return _read_claim(files, path)


def _read_claim(files: Files, path: str) -> _Claim:
    try:
        return _Claim.model_validate_json(files.read(path))
    except ValueError:
        raise Damaged(files.url, path, "changed") from None


def _put_aside(files: Files, upload: Upload, aside: str) -> None:
    try:
        _each(lambda pair: files.write(f"{aside}/{pair[0]}", pair[1]()), enumerate(upload.contents.values()))
        files.write(f"{aside}/{MANIFEST}", upload.manifest)
    except BaseException:
        with contextlib.suppress(OSError, FixmineError):
            files.clear(aside)
        raise


def _move_in(files: Files, name: str, claim: _Claim) -> None:
    """Everyone who does this writes the same bytes, so it is safe to do twice, or at the same time."""
    folder = _UPLOADS if str(claim.upload).startswith(f"{name}-") else _EARLIER_UPLOADS
    manifest, aside = f"{name}/{MANIFEST}", f"{folder}/{claim.upload}"
    try:
        if not files.is_file(manifest):
            _each(lambda pair: files.copy(f"{aside}/{pair[0]}", pair[1]), enumerate(claim.paths))
            files.create(manifest, files.read(f"{aside}/{MANIFEST}"))
    except (OSError, FixmineError):
        # Whoever finished first has cleared the upload, and servers differ in how they refuse to copy from it.
        if not files.is_file(manifest):
            raise
    # Any other upload for a number that is taken has lost, whether or not its publisher is alive.
    with contextlib.suppress(OSError, FixmineError):
        spent = [path for path in files.walk(_UPLOADS) if _number_of(path) <= int(name[1:])]
        _each(files.remove, spent)


def _number_of(path: str) -> int:
    found = re.match(rf"{re.escape(_UPLOADS)}/v(\d+)-", path)
    return int(found[1]) if found else 0


def _each(work: Callable[[T], None], items: Iterable[T]) -> None:
    with ThreadPoolExecutor(_STREAMS) as pool:
        list(pool.map(work, items))
