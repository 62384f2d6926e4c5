"""Read and write files in a folder or at an fsspec URL. The store and the cache both use this."""

import contextlib
import errno
import io
import logging
import os
import posixpath
import re
import stat
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import IO, Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from fixmine._text.redact import without_credentials
from fixmine.errors import FixmineError, InputError

# gcsfs logs a traceback for each error that it raises, which Python prints unless the logger has a handler.
logging.getLogger("gcsfs").addHandler(logging.NullHandler())


class NotExclusive(OSError):
    """The filesystem lets two writers both create one file."""


class Unreachable(FixmineError):
    """The server failed or did not answer, so a file may or may not exist."""


@dataclass(frozen=True)
class FileInfo:
    """A file's path from the root, the bytes that it takes up, and its modification time as a Unix time."""

    path: str
    size: int
    written: float


def folder_at(url: str) -> Path | None:
    """The folder that a store's address names, if it is on this machine. Makes no request."""
    return Files(url).folder if "://" not in url or url.startswith(("file://", "local://")) else None


def destination(path: str) -> str:
    """For the temporary file of an interrupted write, the path that it was meant for. Else `path` itself."""
    return re.sub(r"(?<![^/])\.([^/]+)\.[0-9a-f]{12}\.partial$", r"\1", path)


class Files:
    """The files under one URL, by relative path. `folder` is set when they are on this machine."""

    folder: Path | None = None

    def __init__(self, url: str, *, resolve_links: bool = True) -> None:
        if not url.strip():
            raise InputError("the store has no address; give --store a folder or a URL")
        self.url = without_credentials(url).partition("?")[0].rstrip("/")
        # fsspec reads `::` in a folder's name as a chain of filesystems.
        self._fs, root = fsspec.core.url_to_fs(url) if "://" in url else (LocalFileSystem(), url)
        if isinstance(self._fs, LocalFileSystem):
            root = os.path.expanduser(root)
            self.url = root = os.path.realpath(root) if resolve_links else os.path.abspath(root)
            self.folder = Path(root)
        else:
            self._fs = _RemoteErrors(self._fs, self.url)
        self._root = root.rstrip("/")

    def _at(self, path: str) -> str:
        return f"{self._root}/{path}".rstrip("/") or "/"

    def names(self, folder: str = "") -> list[str]:
        """List a folder's direct children. A missing folder has none."""
        self._fs.invalidate_cache()
        try:
            found = self._fs.ls(self._at(folder), detail=False)
        except (FileNotFoundError, NotADirectoryError):
            return []
        return [posixpath.basename(path.rstrip("/")) for path in found if path != self._at(folder)]

    def is_file(self, path: str) -> bool:
        """Whether a file exists. Raises OSError if that cannot be determined."""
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
        """Write or replace a file. On a local disk, this is atomic and survives a power cut."""
        if self.folder is None:
            self._make_parent(path)
            self._fs.pipe_file(self._at(path), data)
        else:
            _write_local(self.folder / path, data, exclusive=False)

    def write_unsynced(self, path: str, data: bytes) -> None:
        """Write or replace a file atomically on any filesystem, without waiting for the disk."""
        if self._fs.async_impl:
            # An object store shows an object only once it is complete.
            self.write(path, data)
            return
        temporary = self._at(posixpath.join(posixpath.dirname(path), f".{uuid.uuid4().hex}"))
        self._make_parent(path)
        try:
            self._fs.pipe_file(temporary, data)
            self._fs.mv(temporary, self._at(path))
        finally:
            if self._fs.exists(temporary):
                self._fs.rm_file(temporary)

    def create(self, path: str, data: bytes) -> None:
        """Write a new file. If several writers race, all but one get FileExistsError."""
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

    def scan(self, folder: str, depth: int | None = None) -> Iterator[FileInfo]:
        """Describe every file under a folder. On a local disk, skip links and folders more than `depth` down."""
        if self.folder is None:
            self._fs.invalidate_cache()
            for path, info in self._fs.find(self._at(folder), detail=True).items():
                written = self._fs.modified(path).timestamp()
                yield FileInfo(path.removeprefix(f"{self._root}/"), info["size"], written)
            return
        for parent, children, names in os.walk(self.folder / folder):
            inner = Path(parent).relative_to(self.folder)
            if len(inner.parts) == depth:
                children.clear()
            for name in names:
                with contextlib.suppress(FileNotFoundError):
                    found = os.lstat(f"{parent}/{name}")
                    if stat.S_ISREG(found.st_mode):
                        yield FileInfo((inner / name).as_posix(), found.st_blocks * 512, found.st_mtime)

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
                if self._try_create(name):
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

    def _try_create(self, path: str) -> bool:
        try:
            self.create(path, b"probe")
        except FileExistsError:
            return False
        except OSError as error:
            raise NotExclusive if error.errno == errno.ENOSYS else error from None
        return True

    def _make_parent(self, path: str) -> None:
        # Object stores (the async filesystems) have no folders, and makedirs would create a bucket.
        if not self._fs.async_impl:
            self._fs.makedirs(posixpath.dirname(self._at(path)), exist_ok=True)


class _RemoteErrors:
    """Makes a remote fsspec filesystem raise OSError as a local one would, or else a FixmineError."""

    def __init__(self, filesystem: Any, url: str) -> None:
        self._filesystem, self._url = filesystem, url
        self.async_impl: bool = filesystem.async_impl

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self._translate_errors()(getattr(self._filesystem, name))

    @contextlib.contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # gcsfs marks a 403 by this word alone.
            if str(error).startswith("Forbidden"):
                raise OSError(errno.EACCES, os.strerror(errno.EACCES)) from None
            raise
        except Exception as error:  # each filesystem raises its own HTTP library's errors
            # The attribute's name in Azure's library, aiohttp and gcsfs.
            found = (getattr(error, name, None) for name in ("status_code", "status", "code"))
            status = next((each for each in found if isinstance(each, int)), None)
            if status == HTTPStatus.FORBIDDEN:
                raise OSError(errno.EACCES, os.strerror(errno.EACCES)) from None
            if status == HTTPStatus.UNAUTHORIZED:
                raise InputError(
                    f"cannot use {self._url}: the credentials are missing or have expired; log in again"
                ) from None
            what = f"answered {status}" if status else f"could not be used ({type(error).__name__})"
            raise Unreachable(
                f"cannot reach {self._url}: the server {what}; check it, the URL and your login, and try again"
            ) from None


def _write_local(path: Path, data: bytes, *, exclusive: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Publishers hold a lock, but writers of log and retirement records do not, so the name is unique.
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
        # Some filesystems have no hard links. A rename is atomic too, and the publisher holds the lock.
        if path.exists():
            raise FileExistsError(path) from None
        partial.replace(path)
