"""Install a lock's artifacts as a Maven repository, and run the other steps that need the network."""

import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fixmine.cache import digest
from fixmine.environments.folders import write_files
from fixmine.environments.installer import Installer
from fixmine.environments.lock import Lock, Toolchain
from fixmine.environments.runtimes._base import DEPENDENCIES, TOOLCHAIN, Mount
from fixmine.errors import Dropped
from fixmine.languages._java import jdk, programs
from fixmine.languages._java.access import run_online
from fixmine.languages._java.inside.maven import artifacts
from fixmine.languages._java.inside.settings import Settings
from fixmine.languages._java.maven import wrapper
from fixmine.languages._java.maven.user_settings import GLOBAL, USER, user_settings
from fixmine.languages._java.repository import metadata

EXTENSION = f"{DEPENDENCIES}/extension"
# Kept apart from the lock, which names no host.
REPOSITORIES = "maven-repositories"
# In the repository.
WRAPPER_HOME = ".m2"


def mounts(lock: Lock, installer: Installer) -> tuple[Mount, ...]:
    toolchain, place = lock.toolchain, lock.details["wrapper"]

    def make(folder: Path) -> None:
        named = installer.cache.get(REPOSITORIES, digest(lock.packages), dict[str, str]) or {}
        fetch(dict(lock.packages.hashes), folder, toolchain, installer, named)
        write_files(folder, metadata(lock.packages, "maven-metadata-local.xml"))
        if re.fullmatch(r"\w[\w.-]*/\w+", place):
            write_files(folder, {(script := f"{WRAPPER_HOME}/wrapper/dists/{place}/bin/mvn"): wrapper.SCRIPT})
            (folder / script).chmod(0o755)

    repository = Mount(installer.installed(digest("maven", lock.packages, place), make), programs.REPOSITORY)
    return repository, runner(toolchain, installer), extension(toolchain, installer)


def runner(toolchain: Toolchain, installer: Installer) -> Mount:
    return programs.runner(
        toolchain, installer, lambda hashes, into: fetch(hashes, into, toolchain, installer, {})
    )


def extension(toolchain: Toolchain, installer: Installer) -> Mount:
    def make(folder: Path) -> None:
        programs.compile_sources(
            ("base", "maven", "trust"), [f"{TOOLCHAIN}/opt/maven/lib/*"], folder, toolchain, installer
        )
        (folder / "loaded").unlink(missing_ok=True)
        own = programs.SOURCES / "maven"
        write_files(folder, {"META-INF/plexus/components.xml": (own / "components.xml").read_bytes()})
        Path(shutil.copyfile(own / "javac.sh", folder / "javac")).chmod(0o755)

    return Mount(
        installer.installed(programs.key_for("maven extension", toolchain, "maven"), make), EXTENSION
    )


def settings_for(toolchain: Toolchain, directory: str = "", **more: Any) -> Settings:
    home, major = jdk.home(toolchain), jdk.major_in(toolchain)
    return Settings("maven", directory, major, home, programs.RUNNER, EXTENSION, programs.REPOSITORY, **more)


def fetch(
    hashes: Mapping[str, str],
    into: Path,
    toolchain: Toolchain,
    installer: Installer,
    repositories: Mapping[str, str],
) -> None:
    """Put exactly these artifacts into a folder. `repositories` has URLs by id, beyond those of the user's settings."""
    if bad := [name for name in hashes if not artifacts.is_well_formed(name)]:
        raise Dropped("environment", f"the lock has `{bad[0]}`, which names no Maven artifact")
    request = {"fetch": hashes, "into": programs.REPOSITORY, "repositories": repositories}
    mount = Mount(into, programs.REPOSITORY, "write")
    found = online(
        "download the locked artifacts", request, settings_for(toolchain), toolchain, installer, [mount]
    )
    if found["error"]:
        why = user_settings().scrubbed(found["error"], repositories.values())
        remedy = "" if found["is_outage"] else "; if it is private, name its repository in your settings.xml"
        raise Dropped("network", f"cannot download the locked artifacts: {why[:600]}{remedy}")
    if found["wrong"]:
        raise Dropped(
            "network", f"the repository's {found['wrong'][0]} does not have the SHA-256 that was locked"
        )


def online(
    doing: str,
    request: Mapping[str, Any],
    settings: Settings,
    toolchain: Toolchain,
    installer: Installer,
    more: Sequence[Mount],
    variables: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Run `inside/maven/online.py` with the user's settings. It starts in the checkout, if `more` has one."""
    request = {**request, "settings_files": [USER, GLOBAL]}
    given = (extension(toolchain, installer), *more)
    return run_online(user_settings(), doing, request, settings, toolchain, installer, given, variables)
