"""Costly results, kept under a hash of all that they depend on."""

import functools
import hashlib
import json
import uuid
from collections.abc import Callable
from typing import Any, TypeVar

import fsspec
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json, to_jsonable_python

from fixmine.home import home

T = TypeVar("T")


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
    """Records and blobs at an fsspec URL. Writes are atomic, and a damaged entry counts as absent."""

    def __init__(self, url: str | None = None) -> None:
        self._fs, self._root = fsspec.core.url_to_fs(url or str(home() / "cache"))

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
        return bool(self._fs.exists(self._path("blob", key)))

    def need_blob(self, key: str) -> bytes:
        """Bytes that an earlier step of this build has kept."""
        data = self.blob(key)
        if data is None:
            raise FileNotFoundError(f"the cache lost blob {key[:12]} during the build; build again")
        return data

    def _path(self, kind: str, key: str) -> str:
        return f"{self._root}/{kind}/{key[:2]}/{key}"

    def _read(self, kind: str, key: str) -> bytes | None:
        try:
            return bytes(self._fs.cat_file(self._path(kind, key)))
        except FileNotFoundError:
            return None

    def _write(self, kind: str, key: str, data: bytes) -> None:
        folder = self._path(kind, key).rpartition("/")[0]
        partial = f"{folder}/.{uuid.uuid4().hex}"
        self._fs.makedirs(folder, exist_ok=True)
        try:
            self._fs.pipe_file(partial, data)
            self._fs.mv(partial, f"{folder}/{key}")
        finally:
            if self._fs.exists(partial):
                self._fs.rm_file(partial)
