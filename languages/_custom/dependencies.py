"""Run the user's `install` on the files that the lock holds. They never include the fix's code or its tests."""

import base64
import os
import re
import shutil
from dataclasses import asdict, replace
from pathlib import Path

from fixmine.cache import digest
from fixmine.environments.folders import scratch
from fixmine.environments.installer import Access, Installer
from fixmine.environments.lock import Lock
from fixmine.environments.runtimes._base import DEPENDENCIES, REPO, TOOLS, Mount
from fixmine.errors import Dropped, ignore_environment_failure
from fixmine.languages._contract.ecosystem import Locked, Subject
from fixmine.languages._custom import go
from fixmine.languages._custom.commands import Commands
from fixmine.languages._custom.inside.caches import CACHE
from fixmine.languages._custom.manifests import manifests
from fixmine.languages._custom.variables import variables
from fixmine.paths import classify

_INDEX_SETTING = re.compile(
    r"GO(PROXY|PRIVATE|NOPROXY|SUMDB|NOSUMDB|INSECURE|AUTH)|CARGO_(REGISTRIES|REGISTRY|HTTP)_\w+"
    r"|BUNDLE_\w+__\w+|COMPOSER_AUTH|HEX_MIRROR|(PIP|UV)_\w*INDEX\w*|(?i:npm_config_registry)"
)
_SEES = "It sees the manifests, the lock files and the files that it names, and no source."


def proven(lock: Lock, subject: Subject, named: set[str], installer: Installer) -> Locked:
    """Run `install`, and return the lock with the files that it needed."""
    if not Commands.of(lock).install:
        install(lock, installer)
        return Locked(lock)
    wanted = {*manifests(subject.tree), *named.difference(subject.tests, subject.sources)}
    bare = _with_files(lock, subject, wanted, set())
    # Cargo, for one, reads no source but wants it to be there.
    others = {path for path in subject.tree.entries if classify(path) == "source"}
    outlined = _with_files(lock, subject, wanted, others.difference(wanted, subject.tests))
    if not installer.cache.get("outlined", bare.id, bool):
        with ignore_environment_failure():
            install(bare, installer)
            return Locked(bare)
    try:
        install(outlined, installer)
    except Dropped as failure:
        raise Dropped(failure.reason, f"{failure.detail}. {_SEES}", failure.log) from None
    installer.cache.put("outlined", bare.id, True)
    return Locked(
        outlined, ("`install` needs more than the manifests, and was given the sources as empty files.",)
    )


def install(lock: Lock, installer: Installer) -> tuple[Mount, ...]:
    """`$DEPENDENCIES`, and the `$CACHE` that each run starts from."""
    commands = Commands.of(lock)
    folder = warmed = _warmed(lock, installer)

    def make(made: Path) -> None:
        shutil.copytree(warmed, made, symlinks=True, dirs_exist_ok=True)
        with scratch() as checkout:
            _write(lock, checkout)
            _run("run `install`", commands.install or "", lock, made, checkout, installer)

    if commands.install:
        key = digest(warmed.name, commands.install, lock.files, commands.executable, commands.binary)
        folder = installer.installed(key, make)
    return (Mount(folder / "packages", DEPENDENCIES), Mount(folder / "cache", CACHE, "throwaway"))


def _warmed(lock: Lock, installer: Installer) -> Path:
    """The part of the cache that depends only on the toolchain."""
    script = go.WARM_UP if any(package.name == "go" for package in lock.toolchain) else None

    def make(made: Path) -> None:
        for name in ("packages", "cache"):
            (made / name).mkdir()
        if script:
            with scratch() as nothing:
                _run("compile Go's library", script, lock, made, nothing, installer)

    return installer.installed(digest(script, lock.toolchain, variables(lock, offline=False)), make)


def _run(doing: str, script: str, lock: Lock, made: Path, checkout: Path, installer: Installer) -> None:
    settings = {name: value for name, value in os.environ.items() if _INDEX_SETTING.fullmatch(name)}
    given = settings | variables(lock, offline=False)
    given["PATH"] += f":{TOOLS}/bin"
    mounts = (
        Mount(made / "packages", DEPENDENCIES, "write"),
        Mount(made / "cache", CACHE, "write"),
        Mount(checkout, REPO, "write"),
    )
    # Some package managers explain a failure on standard output.
    argv = ("/bin/sh", "-c", 'exec /bin/sh -c "$1" >&2', "sh", script)
    installer.run(doing, argv, lock.toolchain, Access(given, mounts), REPO)


def _with_files(lock: Lock, subject: Subject, whole: set[str], empty: set[str]) -> Lock:
    entries = subject.tree.entries
    files, binary = {}, []
    for path in sorted(whole | empty):
        if entries[path].kind not in ("file", "executable") or not _is_plain(path):
            continue
        data = subject.tree.read(path) if path in whole else b""
        try:
            files[path] = data.decode()
        except UnicodeDecodeError:
            files[path] = base64.b64encode(data).decode()
            binary.append(path)
    executable = tuple(path for path in files if entries[path].kind == "executable")
    commands = replace(Commands.of(lock), executable=executable, binary=tuple(binary))
    return replace(lock, files=files, details=asdict(commands))


def _is_plain(path: str) -> bool:
    return path.isprintable() and not {"", "..", ".git"} & set(path.split("/"))


def _write(lock: Lock, checkout: Path) -> None:
    commands = Commands.of(lock)
    for path, text in lock.files.items():
        if not _is_plain(path):
            raise Dropped("environment", f"its lock holds the unsafe path {path!r}")
        file = checkout / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(base64.b64decode(text) if path in commands.binary else text.encode())
        file.chmod(0o755 if path in commands.executable else 0o644)
