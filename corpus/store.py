"""Where versions live: a folder, or any other fsspec URL."""

import os
import re

from fixmine.corpus.files import Files
from fixmine.corpus.manifest import COPY_MARK, MANIFEST, CopyMark
from fixmine.corpus.version import Damaged, Problem, Standing, Version
from fixmine.errors import FixmineError, InputError
from fixmine.redact import without_credentials

__all__ = ["Damaged", "Problem", "Standing", "Store", "Version", "cause"]

_SPEC = re.compile(r"(latest|v[1-9]\d*)(?:@([0-9a-f]{8,64}))?")


class Store:
    """The versions at one URL. Opening a store writes nothing, and it need not exist yet."""

    def __init__(self, url: str | os.PathLike[str]) -> None:
        self.files = Files(os.fspath(url))
        self.url = self.files.url

    def check_writable(self) -> None:
        """Raise InputError unless a version could be published here."""
        try:
            self.files.probe()
        except OSError as error:
            raise InputError(
                f"cannot write to the store {self.url}: {cause(error)}; "
                "give --store a folder that you can write to"
            ) from None
        if copy := self.copy_mark():
            raise InputError(
                f"{self.url} is a pulled copy of {copy.pin}, and takes no new versions; "
                "give --store the store that it came from, or a new folder"
            )

    def copy_mark(self) -> CopyMark | None:
        """What this store is a copy of, if `pull` made it."""
        try:
            if not self.files.is_file(COPY_MARK):
                return None
            return CopyMark.model_validate_json(self.files.read(COPY_MARK))
        except OSError as error:
            raise self._unreadable(error) from None
        except ValueError:
            raise Damaged(self.url, COPY_MARK, "changed") from None

    def names(self) -> list[str]:
        """The names of the versions, oldest first. A folder with no manifest is none."""
        try:
            folders = [name for name in self.files.names() if re.fullmatch(r"v[1-9]\d*", name)]
            whole = [name for name in folders if self.files.is_file(f"{name}/{MANIFEST}")]
        except OSError as error:
            raise self._unreadable(error) from None
        return sorted(whole, key=lambda name: int(name[1:]))

    def versions(self) -> list[Version]:
        """Every version, oldest first."""
        return [self._open(name) for name in self.names()]

    def latest(self) -> Version | None:
        """The newest version, if there is any."""
        names = self.names()
        return self._open(names[-1]) if names else None

    def version(self, spec: str) -> Version:
        """The version called `v3`, `latest`, or `v3@HASH` with eight or more digits of its hash."""
        names = self.names()
        if not names:
            raise InputError(
                f"there are no versions in {self.url}; run `fixmine build`, or give another --store"
            )
        listed = ", ".join(names if len(names) <= 8 else [names[0], "...", *names[-5:]])
        asked = _SPEC.fullmatch(spec.strip().lower())
        if not asked:
            raise InputError(
                f"{spec!r} is not a version; write `latest`, a name ({listed}), "
                f"or {names[-1]}@HASH with at least 8 digits of the hash"
            )
        name = names[-1] if asked[1] == "latest" else asked[1]
        if name not in names:
            raise InputError(f"there is no {name} in {self.url}; choose from {listed}")
        version = self._open(name)
        if not version.hash.startswith(asked[2] or ""):
            raise InputError(
                f"{self.url} holds {version.pin}, not {spec}: the pin is from another store, or the "
                "manifest was changed; check the pin and --store"
            )
        return version

    def _open(self, name: str) -> Version:
        return Version(self.files, name, self.copy_mark())

    def _unreadable(self, error: OSError) -> FixmineError:
        return InputError(f"cannot read the store {self.url}: {cause(error)}; check --store and your access")


def cause(error: OSError) -> str:
    """A filesystem's fault in a few words, with no credential in them."""
    return without_credentials(error.strerror or str(error))
