"""What is in node_modules, and the changes that make it point at the checkout."""

import os
import shlex
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from fixmine.environments.ecosystems.node.documents import Table, from_json
from fixmine.environments.ecosystems.node.workspace import dependencies
from fixmine.environments.folders import remove
from fixmine.text import decode

# The managers' own records name the registry.
_RECORDS = (".package-lock.json", ".yarn-integrity", ".modules.yaml", ".pnpm/lock.yaml")


def manifest_of(package: Path) -> Table:
    with suppress(OSError):
        return from_json(decode((package / "package.json").read_bytes(), "replace"))
    return {}


def packages(folder: Path) -> Iterator[Path]:
    """Every package that is installed under a folder's node_modules. No link is followed."""
    for child in _folders(folder / "node_modules"):
        for package in _folders(child) if child.name.startswith("@") or child.name == ".pnpm" else [child]:
            if (package / "package.json").is_file():
                yield package
            yield from packages(package)


def point_at_checkout(root: Path, manifests: Mapping[str, Table], kept: Collection[str]) -> None:
    """Put links in the place of copies of the repository's own packages, except the releases in `kept`."""
    homes = {each["name"]: root / folder for folder, each in manifests.items() if "name" in each}
    for folder, manifest in manifests.items():
        for package in list(packages(root / folder)):
            copy = manifest_of(package)
            name = str(copy.get("name"))
            if name in homes and f"{name}@{copy.get('version')}" not in kept:
                _link(package, homes[name])
        for name, spec in dependencies(manifest).items():
            place = root / folder / "node_modules" / name
            if name in homes and name != manifest.get("name") and not spec.startswith("npm:"):
                found = _resolved(root, root / folder, name)
                if (
                    found is None
                    or "node_modules" in Path(os.path.relpath(found.resolve(), root.resolve())).parts
                ):
                    _link(place, homes[name])
        _wrap_programs(root, root / folder / "node_modules" / ".bin")
        for record in _RECORDS:
            (root / folder / "node_modules" / record).unlink(missing_ok=True)


def pins(root: Path, manifests: Mapping[str, Table]) -> tuple[str, ...]:
    """The direct dependencies, as `name==version`."""
    own = {each.get("name") for each in manifests.values()}
    found = (
        (name, _resolved(root, root / folder, name))
        for folder, manifest in manifests.items()
        for name in dependencies(manifest)
        if name not in own
    )
    return tuple(sorted({f"{name}=={manifest_of(place).get('version')}" for name, place in found if place}))


def _resolved(root: Path, folder: Path, name: str) -> Path | None:
    places = (each / "node_modules" / name for each in (folder, *folder.parents) if each.is_relative_to(root))
    return next((place for place in places if place.is_symlink() or place.is_dir()), None)


def _folders(parent: Path) -> list[Path]:
    if parent.is_symlink() or not parent.is_dir():
        return []
    return sorted(child for child in parent.iterdir() if child.is_dir() and not child.is_symlink())


def _link(place: Path, target: Path) -> None:
    if place.is_symlink():
        place.unlink()
    remove(place)
    place.parent.mkdir(parents=True, exist_ok=True)
    place.symlink_to(os.path.relpath(target, place.parent))


def _wrap_programs(root: Path, folder: Path) -> None:
    """An install would mark a sibling's program as executable. A checkout or a build leaves it as it is."""
    for program in list(folder.iterdir()) if folder.is_dir() else []:
        target = program.resolve()
        if program.is_symlink() and "node_modules" not in Path(os.path.relpath(target, root.resolve())).parts:
            path = shlex.quote(os.path.relpath(target, folder.resolve()))
            program.unlink()
            program.write_text(
                f'#!/bin/sh\nfile="$(dirname "$0")"/{path}\n'
                '[ -x "$file" ] && exec "$file" "$@"\nexec node "$file" "$@"\n'
            )
            program.chmod(0o755)
