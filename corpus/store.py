"""List and open the versions in a store, which is a folder or any other fsspec URL."""

import itertools
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fixmine._storage.filesystem import Files, NotExclusive
from fixmine._storage.s3 import S3Files, is_bucket
from fixmine._text.redact import without_credentials
from fixmine.corpus._publishing.transaction import check_vacant
from fixmine.corpus._splitting.assign_holdout import Binding
from fixmine.corpus.manifest import COPY_MARK, EXPORT_MARK, EXPORT_STORE, MANIFEST, CopyMark
from fixmine.corpus.version import Damaged, Problem, PublishedTask, Version, Withdrawn
from fixmine.errors import InputError

__all__ = ["Damaged", "Problem", "PublishedTask", "Store", "Version", "Withdrawn", "cause"]

# A record for each task that must never be published again. It can name holdout tasks.
WITHDRAWN_TASKS = "withdrawn"

_SPEC = re.compile(r"(latest|v[1-9]\d*)(?:@([0-9a-f]{8,64}))?")


class Store:
    """The versions at one URL. Opening a store writes nothing, and it need not exist yet.

    Given the folder of an export, this opens the store inside it.
    """

    def __init__(self, url: str | os.PathLike[str]) -> None:
        self.files = open_files(os.fspath(url))
        if (folder := self.files.folder) and _is_an_export(folder):
            self.files = open_files(str(folder / EXPORT_STORE))
        self.url = self.files.url

    def check_writable(self) -> None:
        """Raise InputError unless a version could be published here."""
        try:
            self.files.probe()
        except NotExclusive:
            raise InputError(
                f"cannot publish to {self.url}: its server does not honour conditional writes "
                "(If-None-Match), so two builds could share a version; upgrade it, or give another --store"
            ) from None
        except OSError as error:
            place = (
                "a folder that you can write to"
                if self.files.folder
                else "a URL that you can list and write to"
            )
            raise InputError(
                f"cannot write to the store {self.url}: {cause(error)}; give --store {place}"
            ) from None
        if copy := self.copy_mark():
            raise InputError(
                f"{self.url} is a pulled copy of {copy.pin}, and takes no new versions; "
                "give --store the store that it came from, or a new folder"
            )
        with self._reading():
            check_vacant(self.files, self.next_name())

    def copy_mark(self) -> CopyMark | None:
        """What this store is a copy of, if `pull` made it."""
        with self._reading():
            try:
                return CopyMark.model_validate_json(self.files.read(COPY_MARK))
            except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError):
                return None
            except ValueError:
                raise Damaged(self.url, COPY_MARK, "changed") from None

    def names(self) -> list[str]:
        """The names of the versions, withdrawn or not, oldest first. A folder with no manifest is none."""
        return list(self._newest_first())[::-1]

    def next_name(self) -> str:
        """What the next version will be called. A withdrawn version keeps its number."""
        return f"v{int(next(self._newest_first(), 'v0')[1:]) + 1}"

    def history(self) -> list[Version]:
        """Every version, oldest first. One that has a `withdrawal` has only its manifest and bindings left."""
        copy = self.copy_mark()
        return [Version(self.files, name, copy) for name in self.names()]

    def versions(self) -> list[Version]:
        """Every version that is not withdrawn, oldest first."""
        return [version for version in self.history() if not version.withdrawal]

    def latest(self) -> Version | None:
        """The newest version that is not withdrawn, if there is any."""
        return next((each for each in map(self._open, self._newest_first()) if not each.withdrawal), None)

    def bindings(self) -> list[Binding]:
        """The split of every task that was ever published, including in withdrawn versions."""
        newest = next(self._newest_first(), None)
        return self._open(newest).bindings() if newest else []

    def withdrawn_tasks(self) -> set[str]:
        """The instance ids and patch ids of the tasks that must never be published again."""
        found: set[str] = set()
        with self._reading():
            for name in self.files.names(WITHDRAWN_TASKS):
                if name.endswith(".json"):
                    path = f"{WITHDRAWN_TASKS}/{name}"
                    try:
                        record = json.loads(self.files.read(path))
                        found |= {record["instance_id"], record["patch_id"]}
                    except (ValueError, KeyError, TypeError):
                        raise Damaged(self.url, path, "changed") from None
        return found

    def version(self, spec: str, *, withdrawn: bool = False) -> Version:
        """The version called `v3`, `latest`, or `v3@HASH` with eight or more digits of its hash.

        Raises Withdrawn for one that is, unless `withdrawn` allows it.
        """
        asked = _SPEC.fullmatch(spec.strip().lower())
        version = self._find(asked[1]) if asked else None
        if not asked or not version:
            raise self._not_found(spec, asked[1] if asked else None)
        if not version.hash.startswith(asked[2] or ""):
            raise InputError(
                f"{self.url} holds {version.pin}, not {spec}: the pin is from another store, or the "
                "manifest was changed; check the pin and --store"
            )
        if version.withdrawal and not withdrawn:
            raise Withdrawn(self.url, version.name, version.withdrawal)
        return version

    def _find(self, name: str) -> Version | None:
        if name != "latest":
            return self._open(name) if self._is_readable(name) else None
        # When every version is withdrawn, the newest one's reason is the answer.
        return self.latest() or next(map(self._open, self._newest_first()), None)

    def _not_found(self, spec: str, name: str | None) -> InputError:
        names = self.names()
        if not names:
            return InputError(
                f"there are no versions in {self.url}; run `fixmine build`, or give another --store"
            )
        listed = ", ".join(names if len(names) <= 8 else [names[0], "...", *names[-5:]])
        if name in names:
            return InputError(f"you may not read {self.url}/{name}/{MANIFEST}; ask for access to it")
        if name:
            return InputError(f"there is no {name} in {self.url}; choose from {listed}")
        return InputError(
            f"{spec!r} is not a version; write `latest`, a name ({listed}), "
            f"or {names[-1]}@HASH with at least 8 digits of the hash"
        )

    def _newest_first(self) -> Iterator[str]:
        with self._reading():
            try:
                folders = [name for name in self.files.names() if re.fullmatch(r"v[1-9]\d*", name)]
            except PermissionError:
                # Numbers have no gaps, so a reader who may not list can count.
                counted = list(itertools.takewhile(self._is_readable, map("v{}".format, itertools.count(1))))
                if not counted:
                    raise
                yield from reversed(counted)
                return
            for name in sorted(folders, key=lambda name: -int(name[1:])):
                try:
                    has_manifest = self.files.is_file(f"{name}/{MANIFEST}")
                except PermissionError:
                    # Skipping it would make an older version the latest.
                    has_manifest = MANIFEST in self.files.names(name)
                if has_manifest:
                    yield name

    def _is_readable(self, name: str) -> bool:
        """Whether the manifest is readable. Without the right to list, S3 reports a missing one as forbidden."""
        with self._reading():
            try:
                return self.files.is_file(f"{name}/{MANIFEST}")
            except PermissionError:
                return False

    def _open(self, name: str) -> Version:
        return Version(self.files, name, self.copy_mark())

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"cannot read the store {self.url}: {cause(error)}; check --store and your access"
            ) from None


def open_files(url: str) -> Files:
    """Open a store's folder, S3 prefix or other fsspec URL."""
    try:
        return S3Files(url) if is_bucket(url) else Files(url)
    except (ImportError, ValueError, OSError) as error:
        raise InputError(
            f"cannot open the store {without_credentials(url).partition('?')[0].rstrip('/')}: "
            f"{without_credentials(str(error))}. "
            "Give a folder, or a URL whose fsspec package is installed (s3fs for s3://)"
        ) from None


def _is_an_export(folder: Path) -> bool:
    marked = all(os.path.isfile(folder / path) for path in (EXPORT_MARK, f"{EXPORT_STORE}/{COPY_MARK}"))
    # Earlier releases would publish into such a folder.
    return marked and not os.path.isfile(folder / "v1" / MANIFEST)


def cause(error: OSError) -> str:
    """A filesystem error's short message, with credentials removed."""
    return without_credentials(error.strerror or str(error))
