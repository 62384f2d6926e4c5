"""Read and list files, and write the jobs of our Java programs."""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress


def read(path: str) -> bytes:
    """Nothing, if there is no such file."""
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def write(path: str, data: bytes) -> None:
    """At once, since other runs may be reading a shared folder."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(partial := f"{path}.{os.urandom(6).hex()}", "wb") as file:
        file.write(data)
    os.replace(partial, path)


def remove(paths: Iterable[str]) -> None:
    for path in paths:
        with suppress(FileNotFoundError):
            os.unlink(path)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def below(path: str) -> Iterator[str]:
    """The files in a folder, or the one file."""
    if os.path.isfile(path):
        yield path
    for parent, folders, names in os.walk(path):
        folders[:] = [name for name in folders if name != ".git"]
        yield from (f"{parent}/{name}" for name in names)


def stamps(*folders: str) -> dict[str, tuple[int, int, int]]:
    """For telling which files a program of ours has just written."""
    found = ((path, os.lstat(path)) for folder in folders for path in below(folder))
    return {path: (status.st_ctime_ns, status.st_ino, status.st_size) for path, status in found}


def write_fields(fields: Mapping[str, Iterable[str]]) -> str:
    """The path of a new file that `Fields.java` reads."""
    with tempfile.NamedTemporaryFile("w", prefix=".", dir="/tmp", delete=False, errors="replace") as file:
        file.writelines(f"{name}\0{value}\0" for name, values in fields.items() for value in values)
    return file.name


def pairs(values: Mapping[str, str]) -> list[str]:
    return [f"{key}={value}" for key, value in values.items()]
