"""Lock a Maven project: build it once with the network, running no test, and take the hash of all that was used."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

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
from fixmine.languages._java.maven import install, poms, wrapper
from fixmine.languages._java.maven.left_out import LEFT_OUT
from fixmine.languages._java.maven.poms import Pom
from fixmine.languages._java.maven.user_settings import user_settings
from fixmine.languages._tree_paths import joined

# Our extension is written for this series, which is also the first that can read from a second local repository.
_MAVEN = "maven 3.9.*"
_MOST_TRIES = 4


@dataclass(frozen=True)
class Resolution:
    """What one build took. Modules are by their folders, with `.` for the root."""

    choice: jdk.Choice
    # By coordinates.
    hashes: dict[str, str]
    # Each one's `group:artifact` and version.
    modules: dict[str, tuple[str, str]]
    failures: dict[str, str]
    # The `group:artifact` of each library of a module's tests.
    libraries: dict[str, list[str]]
    # The goals that were not run, and the errors of those that were tried first.
    left_out: list[str]
    dropped: dict[str, str]
    # The private repositories that were used, by id.
    repositories: dict[str, str] = field(default_factory=dict)
    # The URLs of those that the poms name and that were not asked.
    refused: list[str] = field(default_factory=list)
    # A repository did not answer, so another try may get further.
    outage: str = ""
    log: str = ""


def lock(subject: Subject, build: Pom, choice: jdk.Choice, installer: Installer) -> Locked:
    tested = sorted({pom.folder or "." for path in subject.tests if (pom := poms.module_of(subject, path))})
    fixed = _remembered(subject, build.folder, choice, tested, installer)
    _check(fixed, subject, tested)
    found, notes = [fixed], list(_notes(fixed))
    base = replace(subject, tree=subject.base) if subject.base else subject
    if build.path in base.tree.entries and _build_files(base, build.folder) != _build_files(
        subject, build.folder
    ):
        before = _remembered(base, build.folder, fixed.choice, [], installer)
        if before.outage:
            raise Dropped("network", f"cannot download the base's artifacts: {before.outage}", before.log)
        refuse_own(before, base)
        found.insert(0, before)
    hashes = {name: sha256 for each in found for name, sha256 in each.hashes.items()}
    packages = Packages(tuple(sorted(repository.pins(hashes))), hashes=tuple(sorted(hashes.items())))
    if repositories := {name: url for each in found for name, url in each.repositories.items()}:
        installer.cache.put(install.REPOSITORIES, digest(packages), repositories)
    details = {
        "builder": "maven",
        "left_out": sorted({goal for each in found for goal in each.left_out}),
        "unbuilt": sorted(fixed.failures),
        "wrapper": wrapper.place(subject, build.folder),
    }
    made = Lock(
        ecosystem="java",
        platform=toolchains.this_platform(),
        toolchain=_toolchain(fixed.choice, subject, installer),
        packages=packages,
        directory=build.folder,
        variables=dict(subject.overrides.variables),
        test_args=subject.overrides.test_args,
        details=details,
        recoveries=tuple(f"The goal {goal} fails, and is left out." for goal in sorted(fixed.dropped)),
    )
    install.mounts(made, installer)
    return Locked(made, tuple(notes))


def _toolchain(choice: jdk.Choice, subject: Subject, installer: Installer) -> Toolchain:
    return toolchains.solve([*jdk.specs(choice, subject), _MAVEN], installer.cache)


def _build_files(subject: Subject, folder: str) -> dict[str, str]:
    paths = [pom.path for pom in poms.own_poms(subject)]
    paths += [joined(folder, ".mvn", name) for name in ("extensions.xml", "maven.config", "jvm.config")]
    return {path: subject.text(path) for path in paths}


def _remembered(
    subject: Subject, folder: str, choice: jdk.Choice, tested: list[str], installer: Installer
) -> Resolution:
    """Trees with the same poms share one. A tested module that failed in it gets another try with this tree."""
    said = subject.overrides
    keys = (said.test_args, said.variables, said.indexes, _toolchain(choice, subject, installer), choice)
    key = digest(folder, _build_files(subject, folder), keys, LEFT_OUT, driver_id(programs.SOURCES / "maven"))
    found = installer.cache.get("maven-resolution", key, Resolution)
    if found is None or not found.failures.keys().isdisjoint(tested):
        found = _resolve(subject, folder, choice, tested, installer)
        if found.modules and not found.outage:
            installer.cache.put("maven-resolution", key, replace(found, log=""))
    return found


def _resolve(
    subject: Subject, folder: str, choice: jdk.Choice, tested: list[str], installer: Installer
) -> Resolution:
    """Tries again with the repositories that turn out to be trusted, or with the JDK that an error asks for."""
    said, user = subject.overrides, user_settings()
    written = "\n".join(_build_files(subject, folder).values())
    public: list[str] = []
    private: dict[str, str] = {}
    with scratch() as task:
        snapshots.unpack(snapshots.pack(subject.tree), task / "repo")
        for tries in range(1, _MOST_TRIES + 1):
            toolchain = _toolchain(choice, subject, installer)
            settings = install.settings_for(
                toolchain, folder, arguments=list(said.test_args), left_out=list(LEFT_OUT)
            )
            request = {"trusted": [*public, *private.values()], "repositories": private}
            request["core_extensions"] = list(_core_extensions(subject, folder))
            mounts = [Mount(task, TASK, "throwaway"), install.runner(toolchain, installer)]
            found = install.online(
                "build the project", request, settings, toolchain, installer, mounts, said.variables
            )
            named = found["untrusted"]
            trusted = {name: url for name, url, _ in named if trust.is_trusted(url, said.indexes or ())}
            # Central's other names add nothing, unless a pom puts one in its place.
            aliases = [url for name, url, _ in named if name == "central" and _is_central(url)]
            errors = "\n".join(
                why for module, why in found["failures"].items() if module in tested or not found["modules"]
            )
            other = jdk.after_error(choice, errors)
            if not (trusted or (aliases and errors) or other) or tries == _MOST_TRIES:
                break
            public, private, choice = [*public, *aliases], private | trusted, other or choice
    urls = [*private.values(), *(url for _, url, _ in named)]

    def scrubbed(errors: dict[str, str]) -> dict[str, str]:
        return {name: user.scrubbed(why, urls) for name, why in errors.items()}

    if found["lacking"]:
        found["failures"] = dict.fromkeys(found["libraries"], found["lacking"]) | found["failures"]
    wants_snapshot = "-SNAPSHOT" in errors
    return Resolution(
        choice=choice,
        hashes=found["hashes"],
        modules={module: (name, version) for module, (name, version) in found["modules"].items()},
        failures=scrubbed(found["failures"]),
        libraries=found["libraries"],
        left_out=sorted({*found["left_out"], *found["dropped"]}),
        dropped=scrubbed(found["dropped"]),
        repositories={name: without_credentials(url) for name, url in private.items()},
        refused=[
            without_credentials(url)
            for name, url, has_releases in named
            if (url in written or f">{name}<" in written)
            and (has_releases or wants_snapshot)
            and not _is_central(url)
        ],
        outage=user.scrubbed(found["outage"], urls),
        log=user.scrubbed(found["log"], urls)[-4000:],
    )


def _is_central(url: str) -> bool:
    return trust.is_public(url, "", "maven.org") or trust.is_public(url, "", "maven.apache.org")


def _check(found: Resolution, subject: Subject, tested: list[str]) -> None:
    """Raise `Dropped` if no module with the change's tests can run them."""
    refuse_own(found, subject)
    working = [each for each in tested if each in found.libraries and each not in found.failures]
    if any(name.startswith(("junit:", "org.junit.")) for each in working for name in found.libraries[each]):
        return
    if working:
        raise Dropped(
            "environment", "its tests use neither JUnit 4 nor JUnit 5; set `conda`, `test` and `junit`"
        )
    if found.outage:
        raise Dropped("network", f"cannot download its artifacts: {found.outage[:600]}", found.log)
    why = next((found.failures[each] for each in tested if each in found.failures), "")
    if not (why := why or ("" if found.modules else next(iter(found.failures.values())))):
        raise Dropped(
            "environment",
            f"`mvn test` runs no tests in {', '.join(tested)}; if a profile adds them, name it in `test_args`",
        )
    # A generator that was left out may be why the source does not compile.
    why = "; before that, ".join([why[:600], *(each[:300] for each in found.dropped.values())])
    if found.refused and re.search(r"Could not (find|transfer) artifact|could not be resolved", why):
        raise trust.refusal(found.refused[0], "a pom")
    raise Dropped(
        "environment",
        f"the project does not build with Maven on Java {found.choice.major}: {why}",
        found.log,
    )


def refuse_own(found: Resolution, subject: Subject) -> None:
    own = {pom.name: pom.version for pom in poms.own_poms(subject)} | dict(found.modules.values())
    repository.refuse_own(found.hashes, own)


def _core_extensions(subject: Subject, folder: str) -> Iterator[str]:
    for each in poms.parsed(subject.text(joined(folder, ".mvn/extensions.xml"))).iterfind("extension"):
        yield ":".join(each.findtext(name, "").strip() for name in ("groupId", "artifactId", "version"))


def _notes(found: Resolution) -> Iterator[str]:
    yield f"Java {found.choice.major}, from {found.choice.source}."
    if found.refused:
        yield "A pom names a repository that is not trusted. It was not asked, and the build did without it."
    for module, why in sorted(found.failures.items())[:5]:
        yield f"The module {module} does not build, so its tests are not run: {why[:200]}"
