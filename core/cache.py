"""Cache expensive results under a hash of their inputs."""

import functools
import hashlib
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json, to_jsonable_python

from fixmine._storage.filesystem import FileInfo, Files
from fixmine._storage.home import home
from fixmine._storage.leases import Lease, mark_used
from fixmine._storage.s3 import S3Files, is_bucket

T = TypeVar("T")

_ENTRY = re.compile(r"[\w-]+/([0-9a-f]{2})/(\1[0-9a-f]{62}|\.[0-9a-f]{32})")
# Other programs lay out their caches in the same way, as Bazel does with `ac` and `cas`. So outside FIXMINE_HOME,
# only these folders count as ours. Add each new kind, and never remove one that a release wrote.
KINDS = frozenset(
    """
    archived audit blob candidate checked derived discovered drafted engine expectations finished forge-commits
    forge-projects forge-requests forge-story gradle-repositories gradle-resolution harvest image-check marks
    maven-repositories maven-resolution metadata outlined output overrun prepared recent resolved run runner
    secrets shortlist slow-files snapshot standing task task-runs ticket toolchain validated
    validated-from verdict
    """.split()  # noqa: SIM905
)


def digest(*parts: object) -> str:
    """A SHA-256 of plain values and records that is the same on every machine."""
    text = json.dumps(to_jsonable_python(parts), sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def hash_file(path: Path) -> str:
    """The SHA-256 of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


_adapter: Callable[[Any], TypeAdapter[Any]] = functools.cache(TypeAdapter)


def from_json(shape: type[T], data: bytes | str) -> T:
    """Read a record back from JSON."""
    record: T = _adapter(shape).validate_json(data)
    return record


class Cache:
    """Records and blobs at an fsspec URL. Writes are atomic, and a damaged entry counts as absent.

    While a `leased` cache object exists, pruning skips whatever has been used since it was created.
    """

    def __init__(self, url: str | None = None, *, leased: bool = True) -> None:
        url = url or str(home() / "cache")
        self._files = S3Files(url) if is_bucket(url) else Files(url, resolve_links=False)
        self.url, self.folder = self._files.url, self._files.folder
        self._lease = Lease() if leased else None

    def get(self, kind: str, key: str, shape: type[T]) -> T | None:
        """The record under this key, if there is one."""
        data = self.peek(self._touch(kind, key))
        try:
            return None if data is None else from_json(shape, data)
        except ValidationError:
            return None

    def put(self, kind: str, key: str, record: object) -> None:
        """Cache a record under this key."""
        self._write(kind, key, to_json(record))

    def add(self, kind: str, record: object) -> str:
        """Cache a record under its own hash, and return that."""
        return self.add_blob(to_json(record), kind)

    def need(self, kind: str, key: str, shape: type[T]) -> T:
        """A record that an earlier stage of this build has cached."""
        record = self.get(kind, key, shape)
        if record is None:
            raise FileNotFoundError(f"the cache lost {kind} {key[:12]} during the build; build again")
        return record

    def remember(self, kind: str, key: str, shape: type[T], compute: Callable[[], T]) -> T:
        """The record under this key, computed and cached if it is absent."""
        record = self.get(kind, key, shape)
        if record is None:
            record = compute()
            self.put(kind, key, record)
        return record

    def add_blob(self, data: bytes, kind: str = "blob") -> str:
        """Cache bytes under their SHA-256, and return that."""
        key = hashlib.sha256(data).hexdigest()
        self._write(kind, key, data)
        return key

    def blob(self, key: str) -> bytes | None:
        """The bytes with this SHA-256: a snapshot, a lock or a table."""
        data = self.peek(self._touch("blob", key))
        return data if data is not None and hashlib.sha256(data).hexdigest() == key else None

    def has_blob(self, key: str) -> bool:
        try:
            return self._files.is_file(self._touch("blob", key))
        except PermissionError:
            return False

    def need_blob(self, key: str) -> bytes:
        """Bytes that an earlier stage of this build has cached."""
        data = self.blob(key)
        if data is None:
            raise FileNotFoundError(f"the cache lost blob {key[:12]} during the build; build again")
        return data

    def entries(self) -> Iterator[FileInfo]:
        """List the entries and interrupted writes, but no other program's files. Locally, `written` is last use."""
        at_home = self.folder == home() / "cache"
        # Pruning follows no link out of FIXMINE_HOME.
        if at_home and (home() / "cache").is_symlink():
            return
        for file in self._files.scan("", depth=2):
            if _ENTRY.fullmatch(file.path) and (at_home or file.path.partition("/")[0] in KINDS):
                yield file

    def peek(self, path: str) -> bytes | None:
        """The bytes of one of `entries`. This does not count as using it."""
        try:
            return self._files.read(path)
        except (FileNotFoundError, PermissionError):
            # S3 tells a reader who may not list that an absent object is forbidden.
            return None

    def discard(self, path: str) -> None:
        """Delete one of `entries`."""
        self._files.remove(path)

    def _touch(self, kind: str, key: str) -> str:
        path = f"{kind}/{key[:2]}/{key}"
        if self.folder:
            mark_used(self.folder / path)
        return path

    def _write(self, kind: str, key: str, data: bytes) -> None:
        try:
            self._files.write_unsynced(self._touch(kind, key), data)
        except OSError as error:
            raise OSError(error.errno, error.strerror or str(error), self.url) from None
