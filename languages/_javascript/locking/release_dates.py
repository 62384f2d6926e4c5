"""Resolve as of a date where some registries give none, as GitLab's and GitHub's do not."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from fixmine.errors import Dropped
from fixmine.languages._javascript.locking import install as packages
from fixmine.languages._javascript.locking import lock_files
from fixmine.languages._javascript.locking.manager_commands import Commands

_EVERYTHING = ("*", "@*/*")
_NAME = r"((?:@[\w.-]+/)?[\w.-]+)"
# Neither pnpm nor yarn names the package in a field, even in JSON. The registry confirms what is read here.
_REFUSED = re.compile(rf"ERR_PNPM_MISSING_TIME.* of {_NAME}|YN00(?:16|82): [^\w@]*{_NAME}@")


@dataclass(frozen=True)
class Resolved:
    """A lock file, and globs of the packages that were chosen with no regard to the date."""

    text: str
    undated: tuple[str, ...]

    @property
    def notes(self) -> list[str]:
        which = "packages" if "*" in self.undated else ", ".join(self.undated)
        note = f"The registry gives no dates for {which}; those that were not locked are as of today."
        return [note] if self.undated else []


def resolve(commands: Commands, directory: str, files: Mapping[str, str], moment: datetime) -> Resolved:
    """As `packages.resolve`, but a package with no dates is exempt from them, and all others are not."""
    undated: tuple[str, ...] = ()
    while True:
        try:
            text = packages.resolve(commands, directory, files, moment, undated)
            break
        except Dropped as failure:
            refused = ("".join(names) for names in _REFUSED.findall(failure.log))
            more = _undated(commands, refused) - set(undated)
            if not more:
                raise
            undated = tuple(sorted({*undated, *more}))
    # npm, and pnpm from 11, pass over a missing date and say nothing.
    found = _undated(commands, _samples(commands, text)) if commands.manager.knows_dates else ()
    return Resolved(text, tuple(sorted({*undated, *found})))


def _samples(commands: Commands, lock_text: str) -> list[str]:
    """One package from each registry."""
    by_scope: dict[str, str] = {}
    for scope, name in sorted(set(re.findall(r"(@[\w.-]+)/([\w.-]+)", lock_text))):
        if (
            scope not in by_scope
            and _has_own_registry(commands, scope)
            and lock_files.releases(lock_text, f"{scope}/{name}")
        ):
            by_scope[scope] = f"{scope}/{name}"
    return [commands.manager.package_name, *by_scope.values()]


def _undated(commands: Commands, names: Iterable[str]) -> set[str]:
    """Globs for those of these packages that have no dates, each as wide as the registry that it comes from."""
    found: set[str] = set()
    for name in filter(commands.lacks_dates, names):
        if _has_own_registry(commands, scope := name.partition("/")[0]):
            found.add(f"{scope}/*")
        elif commands.lacks_dates(commands.manager.package_name):
            found.update(_EVERYTHING)
        else:
            # It passes on the public packages, with their dates.
            found.add(name)
    return found


def _has_own_registry(commands: Commands, scope: str) -> bool:
    return scope.startswith("@") and commands.registries.address(scope) != commands.registries.address()
