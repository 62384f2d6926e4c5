"""Copy files into and out of a container as tar archives, so that the engine need not share our disk."""

import io
import os
import shutil
import tarfile
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Literal

import docker

from fixmine.environments.folders import remove, scratch
from fixmine.environments.runtimes._base import TASK, TESTER

Owner = Literal["root", "tester", "sealed"]

_IN_MEMORY = 32 << 20


@dataclass(frozen=True)
class Upload:
    """A file or folder of this machine, and its place in a container.

    In a `sealed` one the tester can add files, and cannot alter those that are there.
    """

    source: Path
    target: str
    owner: Owner = "root"


def copy_in(
    api: docker.APIClient,
    container: str,
    parts: Sequence[Upload],
    files: Mapping[str, bytes] = {},
    folders: Sequence[str] = (),
) -> None:
    """Copy parts into a container, with more files and folders that are the tester's."""
    with scratch() as folder, tempfile.SpooledTemporaryFile(_IN_MEMORY, dir=str(folder)) as packed:
        with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT, encoding="utf-8") as archive:
            for path in (*_task_folders(parts), *folders):
                archive.addfile(_tester_entry(path, tarfile.DIRTYPE, 0o755))
            for part in parts:
                _add(archive, part)
            for path, data in files.items():
                archive.addfile(_tester_entry(path, tarfile.REGTYPE, 0o600, len(data)), io.BytesIO(data))
        packed.seek(0)
        api.put_archive(container, "/", iter(lambda: packed.read(1 << 20), b""))


def copy_out(api: docker.APIClient, container: str, path: str, folder: Path, but: Iterable[str] = ()) -> None:
    """Make a folder hold what the container has at `path`, except the paths in `but`."""
    skipped = tuple(f"{other.removeprefix(path)[1:]}/" for other in but if other.startswith(f"{path}/"))
    with scratch() as aside, (aside / "archive").open("w+b") as packed:
        packed.writelines(api.get_archive(container, path)[0])
        packed.seek(0)
        for old in folder.iterdir():
            remove(old)
        unpack(packed, folder, skipped)


def read(api: docker.APIClient, container: str, path: str) -> bytes:
    """One small file of a container."""
    with tarfile.open(fileobj=io.BytesIO(b"".join(api.get_archive(container, path)[0]))) as archive:
        content = archive.extractfile(archive.getmembers()[0])
        return content.read() if content else b""


def unpack(packed: IO[bytes], folder: Path, skipped: tuple[str, ...] = ()) -> None:
    """Write what is below an archive's top folder. A repository's code made it, so links come last."""
    links: list[tuple[Path, str]] = []
    written: dict[str, Path] = {}
    with tarfile.open(fileobj=packed, mode="r:", encoding="utf-8") as archive:
        for member in archive:
            name = member.name.partition("/")[2]
            if {"", ".."} & set(name.split("/")) or f"{name}/".startswith(skipped):
                continue
            path = folder / name
            if member.isdir():
                path.mkdir(exist_ok=True)
            elif member.issym():
                links.append((path, member.linkname))
            elif member.islnk() and member.linkname in written:
                os.link(written[member.linkname], path)
            elif (member.isfile() or member.islnk()) and (content := archive.extractfile(member)):
                with path.open("wb") as file:
                    shutil.copyfileobj(content, file)
                path.chmod(member.mode & 0o755 | 0o600)
                os.utime(path, (member.mtime, member.mtime))
                written[member.name] = path
    for path, target in links:
        path.symlink_to(target)


def _task_folders(parts: Sequence[Upload]) -> list[str]:
    """The folders above a part of the checkout. The engine would make them root's."""
    above = {folder for part in parts for folder in PurePosixPath(part.target).parents}
    return sorted(str(folder) for folder in above if folder.is_relative_to(TASK))


def _tester_entry(path: str, kind: bytes, mode: int, size: int = 0) -> tarfile.TarInfo:
    member = tarfile.TarInfo(path.lstrip("/"))
    member.type, member.mode, member.size = kind, mode, size
    member.uid = member.gid = TESTER
    return member


def _add(archive: tarfile.TarFile, part: Upload) -> None:
    def owned(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = TESTER if part.owner == "tester" else 0
        member.uname = member.gname = ""
        if member.isdir():
            member.mode = 0o1777 if part.owner == "sealed" else 0o755
        else:
            member.mode = 0o755 if member.mode & 0o100 else 0o644
        return member

    # A file that two parts share must not become one file with one owner.
    archive.inodes.clear()  # type: ignore[attr-defined]
    archive.add(part.source.resolve(), part.target.lstrip("/"), filter=owned)
