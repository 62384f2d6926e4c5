"""Read pinned versions from a repository's own lock file."""

import json
import posixpath
from collections.abc import Iterator
from typing import Any

from packaging.requirements import Requirement

from fixmine.languages._python.declarations.packaging_files import Folder, dig, strings
from fixmine.languages._python.declarations.requirements import parse

LOCK_FILES = ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml", "Pipfile.lock")


def pins(folder: Folder) -> list[Requirement]:
    """Constraints from the nearest lock file at or above a folder."""
    for name in LOCK_FILES:
        if folder.has(name):
            lines = _pipenv(folder.text(name)) if name == "Pipfile.lock" else _packages(folder.toml(name))
            return [requirement for line in lines if (requirement := parse(line))]
    return pins(Folder(folder.subject, posixpath.dirname(folder.path))) if folder.path else []


def _packages(lock: dict[str, Any]) -> Iterator[str]:
    by_name: dict[str, list[dict[str, Any]]] = {}
    for package in lock.get("package") or lock.get("packages") or []:
        by_name.setdefault(str(package.get("name")), []).append(package)
    for name, packages in by_name.items():
        versions = {package.get("version") for package in packages}
        for package in packages:
            exact, marker = _exact(package), _marker(package)
            if exact and len(versions) == 1:
                yield name + exact
            elif exact and marker:
                yield f"{name}{exact} ; {marker}"


def _exact(package: dict[str, Any]) -> str | None:
    source = dig(package, "source")
    if "git" in source:
        address, _, commit = source["git"].partition("#")
        return f" @ git+{address.partition('?')[0]}@{commit}"
    if source.get("type") == "git":
        return f" @ git+{source.get('url')}@{source.get('resolved_reference') or source.get('reference')}"
    if {"editable", "virtual", "directory", "path"} & set(source) or source.get("type") in (
        "directory",
        "file",
    ):
        return None
    if "url" in source and source.get("type") != "legacy":
        return f" @ {source['url']}"
    return f"=={package['version']}" if "version" in package else None


def _marker(package: dict[str, Any]) -> str:
    """Where a lock holds several versions of a package, the machines that this one is for."""
    written = package.get("resolution-markers") or package.get("markers") or package.get("marker") or []
    markers = strings(list(written.values()) if isinstance(written, dict) else written)
    return " or ".join(f"({marker})" for marker in markers)


def _pipenv(text: str) -> Iterator[str]:
    try:
        lock = json.loads(text)
    except ValueError:
        return
    for name, package in {**dig(lock, "develop"), **dig(lock, "default")}.items():
        if "version" in package:
            yield name + package["version"]
