"""The few operations that a store needs of an fsspec filesystem. Paths are relative to its root."""

import contextlib
import errno
import io
import os
import posixpath
import re
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO

import fsspec
from fsspec.implementations.local import LocalFileSystem

from fixmine._storage.s3 import Bucket, Remote, is_bucket
from fixmine._text.redact import without_credentials
from fixmine.errors import InputError

# Some servers make each loser wait a second.
_RIVALS = 2


class NotExclusive(OSError):
    """The filesystem lets two writers both create one file."""


def open_files(url: str) -> "Files":
    """The files under a folder, an S3 prefix, or any other fsspec URL."""
    return _InBucket(url) if is_bucket(url) else Files(url)


def folder_at(url: str) -> Path | None:
    """The folder that a store's address names, if it is on this machine. Reaches no server."""
    return Files(url).folder if "://" not in url or url.startswith(("file://", "local://")) else None


def destination(path: str) -> str:
    """The file that a write which was cut short would have become. Any other path is its own."""
    return re.sub(r"(?<![^/])\.([^/]+)\.[0-9a-f]{12}\.partial$", r"\1", path)


class Files:
    """The files under one URL. `folder` is set when they are on this machine."""

    def __init__(self, url: str) -> None:
        if not url.strip():
            raise InputError("the store has no address; give --store a folder or a URL")
        self.folder: Path | None = None
        self.url = without_credentials(url).partition("?")[0].rstrip("/")
        try:
            # fsspec reads `::` in a folder's name as a chain of filesystems.
            self._fs, root = fsspec.core.url_to_fs(url) if "://" in url else (LocalFileSystem(), url)
        except (ImportError, ValueError, OSError) as error:
            raise InputError(
                f"cannot open the store {self.url}: {without_credentials(str(error))}. "
                "Give a folder, or a URL whose fsspec package is installed (s3fs for s3://)"
            ) from None
        if isinstance(self._fs, LocalFileSystem):
            self.folder = Path(os.path.realpath(os.path.expanduser(root)))
            self.url = root = str(self.folder)
        else:
            self._fs = Remote(self._fs, self.url)
        self._root = root.rstrip("/")

    def _at(self, path: str) -> str:
        return f"{self._root}/{path}".rstrip("/") or "/"

    def names(self, folder: str = "") -> list[str]:
        """What is directly in a folder; nothing if there is no such folder."""
        self._fs.invalidate_cache()
        try:
            found = self._fs.ls(self._at(folder), detail=False)
        except (FileNotFoundError, NotADirectoryError):
            return []
        return [posixpath.basename(path.rstrip("/")) for path in found if path != self._at(folder)]

    def is_file(self, path: str) -> bool:
        """Whether a file is there. Raises OSError when that cannot be told."""
        self._fs.invalidate_cache()
        try:
            return bool(self._fs.info(self._at(path))["type"] != "directory")
        except (FileNotFoundError, NotADirectoryError):
            return False

    def open(self, path: str) -> IO[bytes]:
        if self.folder is None:
            return io.BytesIO(self.read(path))
        file: IO[bytes] = self._fs.open(self._at(path), "rb")
        return file

    def read(self, path: str) -> bytes:
        return bytes(self._fs.cat_file(self._at(path)))

    def write(self, path: str, data: bytes) -> None:
        """Put a whole file in place of any that is there."""
        if self.folder is None:
            self._make_parent(path)
            self._fs.pipe_file(self._at(path), data)
        else:
            _write_local(self.folder / path, data, exclusive=False)

    def create(self, path: str, data: bytes) -> None:
        """Put a whole file where there is none. Raises FileExistsError for all but one of its writers."""
        if self.folder is None:
            self._make_parent(path)
            self._fs.pipe_file(self._at(path), data, mode="create")
        else:
            _write_local(self.folder / path, data, exclusive=True)

    def copy(self, source: str, path: str) -> None:
        self.write(path, self.read(source))

    def remove(self, path: str) -> None:
        """Delete a file, if it is there."""
        with contextlib.suppress(FileNotFoundError):
            self._fs.rm_file(self._at(path))

    def walk(self, folder: str) -> list[str]:
        """The path of every file under a folder."""
        self._fs.invalidate_cache()
        return [path.removeprefix(f"{self._root}/") for path in self._fs.find(self._at(folder))]

    def clear(self, folder: str) -> None:
        """Delete every file under a folder."""
        for path in self.walk(folder):
            self.remove(path)

    def probe(self) -> None:
        """Raise OSError unless a file could be written here. Leaves nothing behind."""
        name = f".probe-{uuid.uuid4().hex}"
        if self.folder is None:
            if self.is_file(""):
                raise NotADirectoryError("it is a file")
            self.write(name, b"")
            try:
                if self._creates(name):
                    raise NotExclusive
            finally:
                self.remove(name)
            return
        nearest = next(path for path in (self.folder, *self.folder.parents) if path.exists())
        if not nearest.is_dir():
            raise NotADirectoryError(f"{nearest} is a file")
        for folder in (nearest, *(self.folder / "objects").glob("*/")):
            (folder / name).touch()
            (folder / name).unlink()

    def _creates(self, path: str) -> bool:
        try:
            self.create(path, b"probe")
        except FileExistsError:
            return False
        except OSError as error:
            raise NotExclusive if error.errno == errno.ENOSYS else error from None
        return True

    def _make_parent(self, path: str) -> None:
        # Object stores, which are the asynchronous ones, have no folders, and would make a bucket.
        if not self._fs.async_impl:
            self._fs.makedirs(posixpath.dirname(self._at(path)), exist_ok=True)


class _InBucket(Files):
    """The same on S3, where nothing but `names` and `walk` needs the right to list."""

    def __init__(self, url: str) -> None:
        self._bucket = Bucket(url)
        self.folder = None
        self.url = self._bucket.url
        self._probed = False

    def names(self, folder: str = "") -> list[str]:
        return self._bucket.names(folder)

    def walk(self, folder: str) -> list[str]:
        return [stored.path for stored in self._bucket.walk(folder)]

    def is_file(self, path: str) -> bool:
        return self._bucket.has(path)

    def read(self, path: str) -> bytes:
        return self._bucket.read(path)

    def write(self, path: str, data: bytes) -> None:
        self._bucket.write(path, data)

    def create(self, path: str, data: bytes) -> None:
        self._bucket.create(path, data)

    def copy(self, source: str, path: str) -> None:
        self._bucket.copy(source, path)

    def remove(self, path: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self._bucket.remove(path)

    def probe(self) -> None:
        """Two writers at once, as some servers ignore the condition, and some look before they write."""
        if self._probed:
            return
        name = f".probe-{uuid.uuid4().hex}"
        # Some servers make a bucket for whoever writes to it, so a mistyped name must be found first.
        self.names(name)
        try:
            with ThreadPoolExecutor(_RIVALS) as pool:
                if sum(pool.map(self._creates, [name] * _RIVALS)) > 1:
                    raise NotExclusive
        finally:
            self.remove(name)
        self._probed = True


def _write_local(path: Path, data: bytes, *, exclusive: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Publishers hold a lock, but the writers of a store's small records do not.
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:12]}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if exclusive:
            _link(partial, path)
        else:
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _link(partial: Path, path: Path) -> None:
    try:
        os.link(partial, path)
    except FileExistsError:
        raise
    except OSError:
        # Some filesystems have no hard links. A rename is whole too, and the publisher holds the lock.
        if path.exists():
            raise FileExistsError(path) from None
        partial.replace(path)
