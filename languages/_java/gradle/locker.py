"""Lock a Gradle build: run it once with the network and no test, and take the hash of all that it downloaded."""

import re
from dataclasses import dataclass, replace

from fixmine import snapshots
from fixmine._text.redact import without_credentials
from fixmine.cache import digest
from fixmine.environments import toolchains
from fixmine.environments._driver_files import driver_id
from fixmine.environments.folders import scratch
from fixmine.environments.installer import Installer
from fixmine.environments.lock import Lock, Packages, Toolchain
from fixmine.environments.runtimes._base import TASK, Mount
from fixmine.errors import Dropped
from fixmine.languages import _index_trust as trust
from fixmine.languages._contract.ecosystem import Locked, Subject
from fixmine.languages._java import jdk, programs, repository
from fixmine.languages._java.gradle import install, scripts
from fixmine.languages._java.gradle.user_settings import user_settings
from fixmine.languages._tree_paths import above

_PLUGIN = re.compile(r"Plugin \[id: '([^']+)'(?:, version: '([^']+)')?[^\]]*\] was not found")


@dataclass(frozen=True)
class Resolution:
    """What one build took. Projects are by their folders, with `.` for the root."""

    choice: jdk.Choice
    # By coordinates.
    hashes: dict[str, str]
    # Each one's `group:name` and version.
    modules: dict[str, tuple[str, str]]
    failures: dict[str, str]
    # For each whose tests would run.
    uses_junit: dict[str, bool]
    # The URLs of the repositories that `indexes` allowed, by name, and of those that were not asked.
    repositories: dict[str, str]
    refused: list[str]
    # A repository did not answer, so another try may get further.
    outage: str = ""
    log: str = ""

    def tested(self, subject: Subject) -> list[str]:
        """The projects that have the change's tests."""
        nearest = (next((e for e in above(path) if e in self.modules), ".") for path in subject.tests)
        return sorted(set(nearest))


def lock(subject: Subject, folder: str, choice: jdk.Choice, installer: Installer) -> Locked:
    fixed = _remembered(subject, folder, choice, installer)
    check(fixed, subject)
    found = [fixed]
    base = replace(subject, tree=subject.base) if subject.base else subject
    toolchain = _toolchain(subject, folder, fixed.choice, installer)
    if scripts.build_files(base) != scripts.build_files(subject) and any(
        folder in above(path) for path in scripts.build_files(base)
    ):
        before = _resolve(base, folder, fixed.choice, toolchain, installer)
        if before.outage:
            raise Dropped("network", f"cannot download the base's artifacts: {before.outage}", before.log)
        repository.refuse_own(before.hashes, dict(before.modules.values()))
        found.insert(0, before)
    hashes = {name: sha256 for each in found for name, sha256 in each.hashes.items()}
    packages = Packages(tuple(sorted(repository.pins(hashes))), hashes=tuple(sorted(hashes.items())))
    if repositories := {name: url for each in found for name, url in each.repositories.items()}:
        installer.cache.put(install.REPOSITORIES, digest(packages), repositories)
    made = Lock(
        ecosystem="java",
        platform=toolchains.this_platform(),
        toolchain=toolchain,
        packages=packages,
        directory=folder,
        variables=dict(subject.overrides.variables),
        test_args=subject.overrides.test_args,
        details={"builder": "gradle", "left_out": list(install.LEFT_OUT), "unbuilt": sorted(fixed.failures)},
    )
    install.mounts(made, installer)
    version = next(each.version for each in toolchain if each.name == "gradle")
    notes = [f"Java {fixed.choice.major}, from {fixed.choice.source}, and Gradle {version}."]
    if fixed.refused:
        notes.append(
            "A script names a repository that is not trusted. It was not asked, and the build did without it."
        )
    for module, why in sorted(fixed.failures.items())[:5]:
        notes.append(f"The project {module} does not build, so its tests are not run: {why[:200]}")
    return Locked(made, tuple(notes))


def _toolchain(subject: Subject, folder: str, choice: jdk.Choice, installer: Installer) -> Toolchain:
    specs = [*jdk.specs(choice, subject), *scripts.gradle_spec(subject, folder, choice.major)]
    return toolchains.solve(specs, installer.cache)


def _remembered(subject: Subject, folder: str, choice: jdk.Choice, installer: Installer) -> Resolution:
    """Trees with the same scripts share one, unless a tested project failed in it. An error may ask for another JDK."""
    said, toolchain = subject.overrides, _toolchain(subject, folder, choice, installer)
    keys = (said.test_args, said.variables, said.indexes, toolchain, choice, install.LEFT_OUT)
    key = digest(folder, scripts.build_files(subject), keys, driver_id(programs.SOURCES / "gradle"))
    found = installer.cache.get("gradle-resolution", key, Resolution)
    if found is None or not found.failures.keys().isdisjoint(found.tested(subject)):
        found = _resolve(subject, folder, choice, toolchain, installer)
        errors = [
            why for name, why in found.failures.items() if name in found.tested(subject) or not found.modules
        ]
        if other := jdk.after_error(choice, "\n".join(errors)):
            found = _resolve(subject, folder, other, _toolchain(subject, folder, other, installer), installer)
        if found.modules and not found.outage:
            installer.cache.put("gradle-resolution", key, replace(found, log=""))
    return found


def _resolve(
    subject: Subject, folder: str, choice: jdk.Choice, toolchain: Toolchain, installer: Installer
) -> Resolution:
    said, user = subject.overrides, user_settings()
    indexes = [without_credentials(each) for each in said.indexes or ()]
    settings = install.settings_for(
        toolchain, folder, arguments=list(said.test_args), left_out=list(install.LEFT_OUT)
    )
    with scratch() as task:
        snapshots.unpack(snapshots.pack(subject.tree), task / "repo")
        mounts = [Mount(task, TASK, "throwaway"), install.runner(toolchain, installer)]
        found = install.online(
            "build the project", {"trusted": indexes}, settings, toolchain, installer, mounts, said.variables
        )
    named = [(name, without_credentials(url), is_asked) for name, url, is_asked in found["repositories"]]
    urls = [url for _, url, _ in named]
    return Resolution(
        choice=choice,
        hashes=found["hashes"],
        modules={module: (name, version) for module, (name, version) in found["modules"].items()},
        failures={module: user.scrubbed(why, urls) for module, why in found["failures"].items()},
        uses_junit=found["uses_junit"],
        repositories={name: url for name, url, _ in named if trust.is_trusted(url, indexes)},
        refused=[url for _, url, is_asked in named if not is_asked],
        outage=user.scrubbed(found["outage"], urls),
        log=user.scrubbed(found["log"], urls)[-4000:],
    )


def check(found: Resolution, subject: Subject) -> None:
    """Raise `Dropped` if no project with the change's tests can run them."""
    repository.refuse_own(found.hashes, dict(found.modules.values()))
    tested = found.tested(subject)
    working = [each for each in tested if each in found.uses_junit and each not in found.failures]
    if any(found.uses_junit[each] for each in working):
        return
    if working:
        raise Dropped(
            "environment", "its tests use neither JUnit 4 nor JUnit 5; set `conda`, `test` and `junit`"
        )
    failed = (why for module, why in found.failures.items() if module in tested or not found.modules)
    if not (why := next(failed, "")):
        raise Dropped("environment", f"`gradle test` runs no tests in {', '.join(tested)}")
    plugin = _PLUGIN.search(why)
    if found.refused and (plugin or re.search(r"Could not (find|resolve)", why)) and not found.outage:
        raise trust.refusal(found.refused[0], "a build script")
    if plugin:
        raise Dropped(
            "network" if found.outage else "environment",
            f"cannot download the Gradle plugin {' '.join(filter(None, plugin.groups()))}; "
            "name a repository or a mirror that has it in an init script",
            found.log,
        )
    if found.outage:
        raise Dropped("network", f"cannot download its artifacts: {found.outage[:600]}", found.log)
    raise Dropped(
        "environment",
        f"the project does not build with Gradle on Java {found.choice.major}: {why[:600]}",
        found.log,
    )
