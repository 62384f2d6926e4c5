"""Measure and prune what fixmine keeps on disk and in its cache.

Only paths named as fixmine names its own are counted or deleted. No link is followed.
"""

import os
import re
import time
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from stat import S_ISDIR

from filelock import FileLock, Timeout

from fixmine._storage.home import home
from fixmine._storage.leases import pausing_work
from fixmine.cache import Cache
from fixmine.environments.folders import SCRATCH_NAME, remove

_SHARED_FOLDER = r"[0-9a-f]{24}(\.partial|\.old)?"
_MIRROR = r".*-[0-9a-f]{16}\.git"
_DOWNLOADS = "conda|conda-index|packages"
_PRUNED = r"\.pruned-[0-9a-f]{32}"


@dataclass(frozen=True)
class Item:
    """What is kept or deleted as a whole: a folder, or the `entry` of a cache."""

    place: str
    kind: str
    path: Path
    used: float
    own_bytes: int
    # The size of each file that has several names, by device and inode.
    linked: Mapping[tuple[int, int], int] = field(default_factory=dict)
    # The file whose time says when work last used this. With none, any work may be using it.
    mark: Path | None = None
    lock: Path | None = None
    cache: Cache | None = None
    prunable: bool = True


@dataclass(frozen=True)
class Usage:
    """The items of one kind. `last_used` is in seconds since 1970."""

    place: str
    kind: str
    items: int
    bytes: int
    last_used: float


@dataclass(frozen=True)
class Pruned:
    """What was deleted, or would be. `in_use` counts the items that were spared for work that is going on."""

    removed: list[Usage]
    freed: int
    left: int
    in_use: int


def survey(cache_url: str | None = None, store: Path | None = None) -> list[Item]:
    """All that is in the home and the configured cache, apart from a folder that has the store in it."""
    caches = {cache.url: cache for cache in (Cache(leased=False), Cache(cache_url, leased=False))}
    found = [*(item for cache in caches.values() for item in _entries(cache)), *_folders()]
    # A toolchain's files are links to the downloads, and it is the toolchain that needs them.
    found.sort(key=lambda item: item.kind == "downloads")
    return [item for item in found if not (store and store.is_relative_to(item.path))]


def by_kind(items: Sequence[Item]) -> list[Usage]:
    """Largest first. A file with several names counts once, for the first item that has it."""
    seen: set[tuple[int, int]] = set()
    kinds: dict[tuple[str, str], list[tuple[int, float]]] = {}
    for item in items:
        size = item.own_bytes + sum(size for inode, size in item.linked.items() if inode not in seen)
        seen.update(item.linked)
        kinds.setdefault((item.place, item.kind), []).append((size, item.used))
    rows = [
        Usage(place, kind, len(each), sum(size for size, _ in each), max(used for _, used in each))
        for (place, kind), each in kinds.items()
    ]
    return sorted(rows, key=lambda row: (row.place != str(home()), row.place, -row.bytes, row.kind))


def prune(
    items: Sequence[Item], *, days: float | None = None, max_bytes: int | None = None, dry_run: bool = False
) -> Pruned:
    """Delete what has not been used for `days`; then, least recently used first, until `max_bytes` are left."""
    unused_since = time.time() - days * 86400 if days is not None else None
    holders = Counter(inode for item in items for inode in item.linked)
    total = left = sum(row.bytes for row in by_kind(items))
    gone: list[Item] = []
    spared = []

    def delete(item: Item) -> None:
        nonlocal left
        if not _delete(item, dry_run):
            spared.append(item)
            return
        gone.append(item)
        holders.subtract(item.linked.keys())
        left -= item.own_bytes + sum(size for inode, size in item.linked.items() if not holders[inode])

    kept = []
    for item in sorted((item for item in items if item.prunable), key=lambda item: item.used):
        too_much = max_bytes is not None and (left > max_bytes or not max_bytes)
        if too_much or (unused_since is not None and item.used < unused_since):
            delete(item)
        else:
            kept.append(item)
    for item in _dangling(kept, {item.path.name for item in gone if item.cache}):
        delete(item)
    return Pruned(by_kind(gone), total - left, left, len(spared))


def _dangling(kept: Sequence[Item], keys: set[str]) -> Iterator[Item]:
    """An asset's output names other entries, and a later run would trust it. Without it, that run starts over."""
    for item in kept:
        if keys and item.cache and item.kind.rpartition("/")[2] == "output":
            text = item.cache.peek(item.path.as_posix()) or b""
            if keys.intersection(key.decode() for key in re.findall(rb"[0-9a-f]{64}", text)):
                yield item


def _delete(item: Item, dry_run: bool) -> bool:
    aside = item.path.with_name(f".pruned-{uuid.uuid4().hex}")
    with pausing_work() as busy_since, ExitStack() as locks:
        if busy_since is not None and (item.mark is None or _modified_at(item.mark) >= busy_since):
            return False
        if dry_run:
            return True
        if item.cache:
            item.cache.discard(item.path.as_posix())
            return True
        try:
            if item.lock:
                locks.enter_context(FileLock(item.lock, timeout=0))
            # In one step, so that no folder is ever seen half deleted.
            item.path.rename(aside)
        except Timeout:
            return False
        except FileNotFoundError:
            return True
    remove(aside)
    return True


def _entries(cache: Cache) -> Iterator[Item]:
    at_home = cache.folder == home() / "cache"
    for entry in cache.entries():
        kind = entry.path.partition("/")[0]
        place, kind = (str(home()), f"cache/{kind}") if at_home else (cache.url, kind)
        mark = cache.folder / entry.path if cache.folder else None
        yield Item(place, kind, Path(entry.path), entry.written, entry.size, mark=mark, cache=cache)


def _folders() -> Iterator[Item]:
    for kind in _children(home(), r"\w+"):
        for path in _children(kind, _SHARED_FOLDER):
            if (lock := path.with_suffix(".lock")).is_file():
                yield _measure(kind.name, path, mark=lock, lock=lock)
        for path in _children(kind, _PRUNED):
            yield _measure(kind.name, path)
        if kind.name == "mirrors":
            for path in _children(kind, _MIRROR):
                if (lock := Path(f"{path}.lock")).is_file():
                    yield _measure(kind.name, path, lock=lock)
        elif kind.name == "scratch":
            yield from (_measure(kind.name, path, mark=path) for path in _children(kind, SCRATCH_NAME))
        elif kind.name == "downloads" and (home() / "toolchains").is_dir():
            yield from (_measure(kind.name, path) for path in _children(kind, _DOWNLOADS))
        elif kind.name == "dagster" and (kind / "dagster.yaml").is_file():
            # The runs' history and the sensors' cursors, which nothing could make again.
            yield _measure(kind.name, kind, prunable=False)


def _children(folder: Path, pattern: str) -> list[Path]:
    try:
        with os.scandir(folder) as listed:
            folders = [entry.name for entry in listed if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []
    return [folder / name for name in sorted(folders) if re.fullmatch(pattern, name)]


def _measure(
    kind: str, path: Path, *, mark: Path | None = None, lock: Path | None = None, prunable: bool = True
) -> Item:
    own, linked, newest = 0, {}, _modified_at(path)
    queue = [str(path)]
    while queue:
        # A build may be changing the folder.
        with suppress(OSError), os.scandir(queue.pop()) as listed:
            for entry in listed:
                stat = entry.stat(follow_symlinks=False)
                if S_ISDIR(stat.st_mode):
                    queue.append(entry.path)
                    newest = max(newest, stat.st_mtime)
                if stat.st_nlink > 1 and not S_ISDIR(stat.st_mode):
                    linked[stat.st_dev, stat.st_ino] = stat.st_blocks * 512
                else:
                    own += stat.st_blocks * 512
    used = _modified_at(mark) if mark else newest
    return Item(str(home()), kind, path, used, own, linked, mark, lock, prunable=prunable)


def _modified_at(path: Path) -> float:
    try:
        return path.lstat().st_mtime
    except OSError:
        return 0
