"""Gradle, as one of Java's build tools."""

from fixmine.environments.installer import Installer
from fixmine.environments.lock import Lock
from fixmine.environments.runtimes._base import REPO, Mount
from fixmine.languages._contract.ecosystem import Locked, Subject, anywhere
from fixmine.languages._java import jdk
from fixmine.languages._java.gradle import install, locker, scripts
from fixmine.languages._java.inside.gradle import record
from fixmine.languages._java.inside.settings import Settings


class Gradle:
    name = "gradle"
    # Both sides get the real fix's, so a test's new library is there before the fix, and no patch can switch tests off.
    runner_files = (
        *("*.gradle", "*.gradle.kts", "*.lockfile", "*.versions.toml"),
        *anywhere(("gradle.properties", "buildSrc/*", "build-logic/*")),
    )

    def project_of(self, subject: Subject, path: str) -> str | None:
        return scripts.build_of(subject, path)

    def levels(self, subject: Subject, folder: str) -> jdk.Levels:
        return scripts.java_levels(subject, folder)

    def describe(self, subject: Subject, folder: str) -> str:
        return "Gradle"

    def lock(self, subject: Subject, folder: str, choice: jdk.Choice, installer: Installer) -> Locked:
        return locker.lock(subject, folder, choice, installer)

    def install(self, lock: Lock, installer: Installer) -> tuple[Mount, ...]:
        return install.mounts(lock, installer)

    def settings(self, lock: Lock) -> Settings:
        own = {name: lock.details[name] for name in ("left_out", "unbuilt")}
        return install.settings_for(lock.toolchain, lock.directory, arguments=list(lock.test_args), **own)

    def variables(self, lock: Lock) -> dict[str, str]:
        return {"GRADLE_USER_HOME": f"{self.settings(lock).state_folder(REPO)}/{record.HOME}"}
