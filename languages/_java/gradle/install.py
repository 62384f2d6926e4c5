"""Install a lock's artifacts as a Maven repository for Gradle, and run the other steps that need the network."""

import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fixmine.cache import digest
from fixmine.environments.folders import write_files
from fixmine.environments.installer import Installer
from fixmine.environments.lock import Lock, Toolchain
from fixmine.environments.runtimes._base import DEPENDENCIES, Mount
from fixmine.errors import Dropped
from fixmine.languages._java import access, jdk, programs, repository
from fixmine.languages._java.gradle.user_settings import user_settings
from fixmine.languages._java.inside.maven import artifacts
from fixmine.languages._java.inside.settings import Settings

EXTENSION = f"{DEPENDENCIES}/gradle"
# Kept apart from the lock, which names no host.
REPOSITORIES = "gradle-repositories"
# Tasks that never run, where a build has made its tests depend on them. None makes what a test needs.
LEFT_OUT = (
    r"(spotless|checkstyle|pmd|spotbugs|jacoco|license|forbiddenApis|animalsniffer|japicmp|sonar|pitest).*",
    r"(check|verify)?(Format|format|GoogleJavaFormat)(Main|Test)?|javadoc|rat|cyclonedx.*|install.*Git.*Hooks?",
    r"generateGitProperties",
)


def mounts(lock: Lock, installer: Installer) -> tuple[Mount, ...]:
    def make(folder: Path) -> None:
        named = installer.cache.get(REPOSITORIES, digest(lock.packages), dict[str, str]) or {}
        fetch(dict(lock.packages.hashes), folder, lock.toolchain, installer, named)
        write_files(folder, repository.metadata(lock.packages, "maven-metadata.xml"))

    locked = Mount(installer.installed(digest("gradle", lock.packages), make), programs.REPOSITORY)
    return locked, runner(lock.toolchain, installer), extension(lock.toolchain, installer)


def runner(toolchain: Toolchain, installer: Installer) -> Mount:
    return programs.runner(
        toolchain, installer, lambda hashes, into: fetch(hashes, into, toolchain, installer, {})
    )


def extension(toolchain: Toolchain, installer: Installer) -> Mount:
    def make(folder: Path) -> None:
        programs.compile_sources(("trust",), ["/nonexistent"], folder, toolchain, installer)
        (folder / "loaded").unlink(missing_ok=True)
        for script in (programs.SOURCES / "gradle").glob("*.gradle"):
            shutil.copyfile(script, folder / script.name)

    return Mount(installer.installed(programs.key_for("gradle scripts", toolchain), make), EXTENSION)


def settings_for(toolchain: Toolchain, directory: str = "", **more: Any) -> Settings:
    home, major = jdk.home(toolchain), jdk.major_in(toolchain)
    return Settings("gradle", directory, major, home, programs.RUNNER, EXTENSION, programs.REPOSITORY, **more)


def fetch(
    hashes: Mapping[str, str],
    into: Path,
    toolchain: Toolchain,
    installer: Installer,
    repositories: Mapping[str, str],
) -> None:
    """Put exactly these artifacts into a folder. `repositories` has URLs by name, beyond the user's own."""
    for name, sha256 in hashes.items():
        if not (artifacts.is_well_formed(name) and re.fullmatch(r"[0-9a-f]{64}", sha256)):
            raise Dropped("environment", f"the lock has `{name}`, which is no Maven artifact with a SHA-256")
    request = {"fetch": hashes, "into": programs.REPOSITORY, "repositories": repositories}
    request["trusted"] = list(repositories.values())
    mount = Mount(into, programs.REPOSITORY, "write")
    found = online(
        "download the locked artifacts", request, settings_for(toolchain), toolchain, installer, [mount]
    )
    if found["error"]:
        why = user_settings().scrubbed(found["error"], repositories.values())[:600]
        remedy = "if it is private, name its repository in an init script"
        raise Dropped("network", f"cannot download the locked artifacts: {why}; {remedy}")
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
    """Run `inside/gradle/online.py` with the user's settings. It starts in the checkout, if `more` has one."""
    user = user_settings()
    own = {"scripts": user.scripts, "properties": user.properties}
    request = {**request, **own, "trusted": [*user.urls, *request["trusted"]]}
    given = (extension(toolchain, installer), *more)
    return access.run_online(user, doing, request, settings, toolchain, installer, given, variables)
