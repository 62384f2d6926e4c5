"""Install a lock: its modules, and a build cache with the standard library and the dependencies compiled."""

import json
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fixmine.cache import digest
from fixmine.environments.folders import scratch, write_files
from fixmine.environments.installer import Access, Installer, TimedOut
from fixmine.environments.lock import Lock
from fixmine.environments.runtimes._base import REPO, Mount
from fixmine.errors import Dropped
from fixmine.languages._go import flags
from fixmine.languages._go.downloads import Downloader, Manifests
from fixmine.languages._go.inside.build_cache import NEVER_OLD, entries
from fixmine.languages._go.inside.packages import first_error
from fixmine.languages._go.modules import Manifest, dropped_lines
from fixmine.languages._go.variables import MODULES, SUPPORT, variables

DROPPED = f"{MODULES}/dropped.json"
TEST2JSON = f"{SUPPORT}/test2json"

# Since 1.25 Go compiles test2json when it is first asked for.
_LIBRARY = f'go build "$@" std && cp "$(go tool -n test2json)" {TEST2JSON}'
_COMPILE = ("go", "list", "-e", "-export", "-f={{.Export}}")
_AFFECTS_COMPILING = re.compile(r"C?GO(?!CACHE)\w+|CC|CXX")
# With no word on what is imported, only modules of at most this many packages are compiled ahead.
_SMALL_MODULE = 20


def trees_of(lock: Lock) -> list[Manifests]:
    """The fix's manifests, and the base's if they differ."""
    trees = [Manifests(lock.files, lock.details["roots"])]
    return [*trees, Manifests(**lock.details["base"])] if "base" in lock.details else trees


def mounts(lock: Lock, installer: Installer) -> tuple[Mount, ...]:
    library, modules = _library(lock, installer), module_cache(lock, installer)
    compilers = installer.compilers if lock.details["cgo"] else ()
    fixed = (Mount(modules, MODULES), Mount(library / "support", SUPPORT), *compilers)
    cache = _dependencies(lock, library, fixed, installer) if lock.packages.pins else library
    return (*fixed, Mount(cache / "cache", variables(lock)["GOCACHE"], "throwaway"))


def module_cache(lock: Lock, installer: Installer) -> Path:
    trees = trees_of(lock)

    def make(folder: Path) -> None:
        Downloader(trees, lock.toolchain, installer, "has_gaps" in lock.details).install(
            lock.packages.pins, folder
        )
        dropped = dropped_lines(trees[-1].files, lock.files) if lock.details["roots"] else {}
        (folder / Path(DROPPED).name).write_text(json.dumps(dropped))

    return installer.installed(digest("go modules", trees, lock.packages), make)


def imports_key(lock: Lock) -> str:
    """Under this, the cache may have the dependencies' packages that a tree with this lock imports."""
    return digest("go imports", lock.files, lock.packages)


def run(
    doing: str,
    argv: Sequence[str],
    lock: Lock,
    given: Sequence[Mount],
    installer: Installer,
    module: str | None = None,
) -> str:
    """Run a command with the lock's variables, and so offline, in a module of the checkout that is mounted."""
    own = variables(lock) | ({"GOWORK": "off"} if module in lock.details["outside_workspace"] else {})
    directory = "/tmp" if module is None else f"{REPO}/{module}"
    try:
        return installer.run(doing, argv, lock.toolchain, Access(own, tuple(given)), directory)
    except Dropped as failure:
        if failure.reason != "environment" or isinstance(failure, TimedOut):
            raise
        # Go names the cause first, and gives advice last.
        raise Dropped(failure.reason, f"cannot {doing}: {first_error(failure.log)}", failure.log) from None


def _library(lock: Lock, installer: Installer) -> Path:
    """All locks with one toolchain share it, unless they compile in different ways."""
    build_flags = [
        flag for flag in flags.split(lock.test_args).build if not flag.startswith(("-tags", "-mod"))
    ]
    plain = replace(lock, test_args=tuple(build_flags), details={**lock.details, "tags": []})

    def make(folder: Path) -> None:
        write_files(folder, {"support/telemetry/mode": "off"})
        if lock.details["cgo"] and not build_flags and "CGO_ENABLED" not in lock.variables:
            # Most of the library is the same with cgo and without.
            other = _library(replace(plain, details={**plain.details, "cgo": False}), installer)
            shutil.copytree(other / "cache", folder / "cache", copy_function=_link_or_copy)
        (folder / "cache").mkdir(exist_ok=True)
        given = (
            Mount(folder / "support", SUPPORT, "write"),
            Mount(folder / "cache", variables(plain)["GOCACHE"], "write"),
            *(installer.compilers if lock.details["cgo"] else ()),
        )
        run("compile Go's library", ("/bin/sh", "-c", _LIBRARY, "sh", *build_flags), plain, given, installer)
        _settle(folder / "cache")

    return installer.installed(digest(_LIBRARY, lock.toolchain, _compiling(plain)), make)


def _dependencies(lock: Lock, library: Path, fixed: Sequence[Mount], installer: Installer) -> Path:
    """What is not compiled here is compiled with each base tree, so which packages these are changes no result."""
    build_flags = flags.split(lock.test_args).build

    def make(folder: Path) -> None:
        shutil.copytree(library / "cache", folder / "cache", copy_function=_link_or_copy)
        imported = installer.cache.get("resolved", imports_key(lock), list[str])
        with scratch() as checkout:
            write_files(checkout, lock.files)
            cache = Mount(folder / "cache", variables(lock)["GOCACHE"], "write")
            given = (*fixed, cache, Mount(checkout, REPO, "write"))
            for module in (each for each in lock.details["modules"] if each not in lock.details["vendored"]):
                if (
                    packages := _small_modules(lock, module, fixed[0].source)
                    if imported is None
                    else imported
                ):
                    argv = (*_COMPILE, *build_flags, *packages)
                    run("compile its dependencies", argv, lock, given, installer, module)
        _settle(folder / "cache")

    return installer.installed(digest(library.name, fixed[0].source.name, _compiling(lock)), make)


def _small_modules(lock: Lock, module: str, cache: Path) -> list[str]:
    """The packages of those that the module requires."""
    found = []
    for path, version in Manifest(lock.files[f"{module}/go.mod".lstrip("/")]).requires.items():
        root = cache / re.sub(r"[A-Z]", lambda letter: f"!{letter[0].lower()}", f"{path}@{version}")
        folders = {file.parent.relative_to(root).parts for file in root.rglob("*.go")}
        public = [
            parts for parts in folders if not any(map(re.compile(r"_|(internal|cmd|testdata)$").match, parts))
        ]
        found += (
            ["/".join([path, *parts]) for parts in sorted(public)] if len(public) <= _SMALL_MODULE else []
        )
    return found


def _compiling(lock: Lock) -> object:
    return lock.test_args, {
        name: value for name, value in variables(lock).items() if _AFFECTS_COMPILING.fullmatch(name)
    }


def _settle(cache: Path) -> None:
    # Go rewrites this file in place, and copies of the cache share their files.
    (cache / "trim.txt").unlink(missing_ok=True)
    for path in entries(cache):
        os.utime(path, (NEVER_OLD, NEVER_OLD))


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
