"""Costly results, kept under a hash of all that they depend on."""

import contextlib
import functools
import hashlib
import json
import os
import re
import stat
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import fsspec
from fsspec.implementations.local import LocalFileSystem
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json, to_jsonable_python

from fixmine._storage.home import home
from fixmine._storage.leases import Lease, mark_used
from fixmine._storage.s3 import Bucket, Remote, Stored, is_bucket
from fixmine._text.redact import without_credentials

T = TypeVar("T")

_ENTRY = re.compile(r"[\w-]+/([0-9a-f]{2})/(\1[0-9a-f]{62}|\.[0-9a-f]{32})")
# Other programs lay out their caches in the same way, as Bazel does with `ac` and `cas`. So outside the home, only
# these folders are taken for ours. Add each new kind, and keep those that a release wrote.
KINDS = frozenset(
    (
        *(
            "archived",
            "blob",
            "candidate",
            "checked",
            "derived",
            "discovered",
            "drafted",
            "engine",
            "finished",
        ),
        *("forge-commits", "forge-projects", "forge-requests", "forge-story", "harvest", "image-check"),
        *("marks", "metadata", "outlined", "output", "overrun", "prepared", "recent", "resolved", "run"),
        *("runner", "secrets", "shortlist", "slow-files", "slow-size", "slow-suite", "snapshot"),
        *("standing", "task", "toolchain", "validated", "validated-from", "verdict"),
    )
)


def digest(*parts: object) -> str:
    """A SHA-256 of plain values and records that is the same on every machine."""
    text = json.dumps(to_jsonable_python(parts), sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


@functools.cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def from_json(shape: type[T], data: bytes | str) -> T:
    """Read a record back from JSON."""
    shaped: Any = shape
    record: T = _adapter(shaped).validate_json(data)
    return record


class Cache:
    """Records and blobs at an fsspec URL. Writes are atomic, and a damaged entry counts as absent.

    While one that is `leased` lives, pruning spares all that is used in the cache and in the home.
    """

    def __init__(self, url: str | None = None, *, leased: bool = True) -> None:
        url = url or str(home() / "cache")
        self._shelf = Bucket(url) if is_bucket(url) else _Filesystem(url)
        self.url = self._shelf.url
        self.folder = self._shelf.folder if isinstance(self._shelf, _Filesystem) else None
        self._lease = Lease() if leased else None

    def get(self, kind: str, key: str, shape: type[T]) -> T | None:
        """The record under this key, if there is one."""
        data = self._read(kind, key)
        try:
            return None if data is None else from_json(shape, data)
        except ValidationError:
            return None

    def put(self, kind: str, key: str, record: object) -> None:
        """Keep a record under this key."""
        self._write(kind, key, to_json(record))

    def add(self, kind: str, record: object) -> str:
        """Keep a record under its own hash, and return that."""
        return self.add_blob(to_json(record), kind)

    def need(self, kind: str, key: str, shape: type[T]) -> T:
        """A record that an earlier step of this build has kept."""
        record = self.get(kind, key, shape)
        if record is None:
            raise FileNotFoundError(f"the cache lost {kind} {key[:12]} during the build; build again")
        return record

    def remember(self, kind: str, key: str, shape: type[T], compute: Callable[[], T]) -> T:
        """The record under this key, computed and kept if it is absent."""
        record = self.get(kind, key, shape)
        if record is None:
            record = compute()
            self.put(kind, key, record)
        return record

    def add_blob(self, data: bytes, kind: str = "blob") -> str:
        """Keep bytes under their SHA-256, and return that."""
        key = hashlib.sha256(data).hexdigest()
        self._write(kind, key, data)
        return key

    def blob(self, key: str) -> bytes | None:
        """The bytes with this SHA-256: a snapshot, a lock or a table."""
        data = self._read("blob", key)
        return data if data is not None and hashlib.sha256(data).hexdigest() == key else None

    def has_blob(self, key: str) -> bool:
        try:
            return self._shelf.has(self._used("blob", key))
        except PermissionError:
            return False

    def need_blob(self, key: str) -> bytes:
        """Bytes that an earlier step of this build has kept."""
        data = self.blob(key)
        if data is None:
            raise FileNotFoundError(f"the cache lost blob {key[:12]} during the build; build again")
        return data

    def entries(self) -> Iterator[Stored]:
        """Every entry, and every write that was cut short, but no other file that shares their folder."""
        at_home = self.folder == home() / "cache"
        for stored in self._shelf.walk(""):
            if _ENTRY.fullmatch(stored.path) and (at_home or stored.path.partition("/")[0] in KINDS):
                yield stored

    def peek(self, path: str) -> bytes | None:
        """The bytes of one of `entries`. This does not count as using it."""
        try:
            return self._shelf.read(path)
        except (FileNotFoundError, PermissionError):
            # S3 tells a reader who may not list that an absent object is forbidden.
            return None

    def discard(self, path: str) -> None:
        """Delete one of `entries`."""
        with contextlib.suppress(FileNotFoundError):
            self._shelf.remove(path)

    def _used(self, kind: str, key: str) -> str:
        path = _path(kind, key)
        if self.folder:
            mark_used(self.folder / path)
        return path

    def _read(self, kind: str, key: str) -> bytes | None:
        return self.peek(self._used(kind, key))

    def _write(self, kind: str, key: str, data: bytes) -> None:
        try:
            self._shelf.write(self._used(kind, key), data)
        except OSError as error:
            raise OSError(error.errno, error.strerror or str(error), self.url) from None


def _path(kind: str, key: str) -> str:
    return f"{kind}/{key[:2]}/{key}"


class _Filesystem:
    """A folder, or any filesystem other than S3, with the methods of a `Bucket`."""

    def __init__(self, url: str) -> None:
        # fsspec reads `::` in a folder's name as a chain of filesystems.
        self._fs, root = fsspec.core.url_to_fs(url) if "://" in url else (LocalFileSystem(), url)
        local = isinstance(self._fs, LocalFileSystem)
        self.folder = Path(os.path.abspath(os.path.expanduser(root))) if local else None
        self._root = str(self.folder or root).rstrip("/")
        self.url = str(self.folder or without_credentials(url).partition("?")[0])
        if not local:
            self._fs = Remote(self._fs, self.url)

    def read(self, path: str) -> bytes:
        return bytes(self._fs.cat_file(f"{self._root}/{path}"))

    def has(self, path: str) -> bool:
        self._fs.invalidate_cache()
        return bool(self._fs.exists(f"{self._root}/{path}"))

    def write(self, path: str, data: bytes) -> None:
        target = f"{self._root}/{path}"
        if self._fs.async_impl:
            # An object store shows an object only once it is whole.
            self._fs.pipe_file(target, data)
            return
        folder = target.rpartition("/")[0]
        partial = f"{folder}/.{uuid.uuid4().hex}"
        self._fs.makedirs(folder, exist_ok=True)
        try:
            self._fs.pipe_file(partial, data)
            self._fs.mv(partial, target)
        finally:
            if self._fs.exists(partial):
                self._fs.rm_file(partial)

    def remove(self, path: str) -> None:
        self._fs.rm_file(f"{self._root}/{path}")

    def walk(self, folder: str) -> Iterator[Stored]:
        """Follows no link. In a folder, `written` is also when a file was last used."""
        if self.folder is None:
            self._fs.invalidate_cache()
            for path, info in self._fs.find(f"{self._root}/{folder}", detail=True).items():
                written = self._fs.modified(path).timestamp()
                yield Stored(path.removeprefix(f"{self._root}/"), info["size"], written)
        elif self.folder != home() / "cache" or not self.folder.is_symlink():
            for parent, children, names in os.walk(self.folder / folder):
                inner = Path(parent).relative_to(self.folder)
                if len(inner.parts) == 2:
                    children.clear()
                for name in names:
                    with contextlib.suppress(FileNotFoundError):
                        found = os.lstat(f"{parent}/{name}")
                        if stat.S_ISREG(found.st_mode):
                            yield Stored(f"{inner}/{name}", found.st_blocks * 512, found.st_mtime)
