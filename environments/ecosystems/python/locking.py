"""Work out one lock for a change to a Python repository."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from fixmine.environments import toolchains
from fixmine.environments.ecosystems.contract import Locked
from fixmine.environments.ecosystems.python import ci_services, declared, implied, packages, tox
from fixmine.environments.ecosystems.python.files import Folder, dig, strings
from fixmine.environments.ecosystems.python.pins import pins
from fixmine.environments.ecosystems.python.projects import Described, Projects, describe
from fixmine.environments.ecosystems.python.requirements import Wanted, name_of, parse
from fixmine.environments.installer import Installer
from fixmine.environments.lock import Lock, Packages, Project
from fixmine.errors import Dropped


class Locker:
    """Gathers what one change needs under one Python."""

    def __init__(self, projects: Projects, python: str, installer: Installer) -> None:
        self._projects = projects
        self._subject = projects.subject
        self._python = python
        self._installer = installer
        self._specs = [f"python {python}.*", "tzdata", *self._subject.overrides.conda]
        self._toolchain = toolchains.solve(self._specs, installer.cache)
        self._described: dict[str, Described] = {}
        self._extras_taken: set[tuple[str, str]] = set()
        self._requirements: list[Requirement] = []
        self._constraints: list[Requirement] = []

    def lock(self) -> Locked:
        """A lock whose packages have been installed."""
        tested = self._projects.tested()
        declared.check_overrides(tested, [self._describe(folder).metadata for folder in tested])
        for folder in tested:
            self._take(declared.for_tests(folder, self._describe(folder).metadata, self._python))
        root = Folder(self._subject)
        if "" not in self._described and dig(root.pyproject, "tool", "uv", "workspace"):
            shared = declared.for_tests(root, declared.Metadata(), self._python)
            self._take(Wanted(shared.requirements, shared.constraints))
        self._take(Wanted(folders={path: set() for path in self._projects.changed()}))

        home = Folder(self._subject, posixpath.commonpath([folder.path for folder in tested]))
        variables = tox.read(home, self._python).variables
        runner = ["pytest", *implied.plugins(home)]
        names = [name_of(requirement) for requirement in self._requirements]
        if not implied.pytest_settings(home) and (module := implied.django_settings(home, names)):
            variables.setdefault("DJANGO_SETTINGS_MODULE", module)
            runner.append("pytest-django")
        checkers = implied.for_checks(self._subject.checks, self._offered(tested[0]))
        self._take(Wanted([*map(Requirement, runner), *checkers]))

        servers = self._servers(names)
        resolved, notes = self._resolve(home, tested)
        if servers.conda:
            notes += (f"As in the repository's workflows, the tests get {' and '.join(servers.conda)}.",)
        names_of_files = ("-o", "python_files=test*.py *_test.py *_tests.py")
        lock = Lock(
            ecosystem="python",
            platform=toolchains.this_platform(),
            toolchain=self._toolchain,
            packages=resolved,
            projects=tuple(Project(path, found.build) for path, found in sorted(self._described.items())),
            directory=home.path,
            services=servers.services,
            variables=servers.variables | variables | self._subject.overrides.variables,
            test_args=(names_of_files if implied.uses_unittest_names(home) else ())
            + self._subject.overrides.test_args,
        )
        return Locked(lock, notes)

    def _servers(self, names: list[str]) -> ci_services.Wanted:
        """Those that CI starts join the toolchain, unless the config says which services there are."""
        if self._subject.overrides.services is not None:
            return ci_services.Wanted()
        servers = ci_services.wanted(self._subject, names)
        try:
            self._toolchain = toolchains.solve([*self._specs, *servers.conda], self._installer.cache)
        except Dropped as failure:
            if failure.reason != "environment":
                raise
            # Nobody asked for them, and the tests that need none can still run.
            return ci_services.Wanted()
        return servers

    def _describe(self, folder: Folder) -> Described:
        if folder.path not in self._described:
            self._described[folder.path] = describe(folder, self._toolchain, self._installer)
        return self._described[folder.path]

    def _local(self) -> dict[str, Folder]:
        described = {
            str(canonicalize_name(found.metadata.name)): Folder(self._subject, path)
            for path, found in self._described.items()
            if found.metadata.name
        }
        return {**self._projects.by_name, **described}

    def _take(self, wanted: Wanted) -> None:
        """Add requirements. One for a project of the repository brings in that project's instead."""
        self._constraints += wanted.constraints
        for path, extras in wanted.folders.items():
            if path in self._projects.all or path in self._described:
                self._take_project(Folder(self._subject, path), extras)
        local = self._local()
        for requirement in filter(self._applies, wanted.requirements):
            if name_of(requirement) in local:
                self._take_project(local[name_of(requirement)], requirement.extras)
            else:
                self._requirements.append(_bare(requirement))

    def _take_project(self, folder: Folder, extras: set[str]) -> None:
        metadata = self._describe(folder).metadata
        for extra in ["", *sorted(map(canonicalize_name, extras))]:
            if (folder.path, extra) not in self._extras_taken:
                self._extras_taken.add((folder.path, extra))
                wanted = Wanted()
                wanted.add(metadata.requires, folder)
                wanted.requirements = [
                    _bare(each) for each in wanted.requirements if self._applies(each, extra)
                ]
                self._take(wanted)

    def _applies(self, requirement: Requirement, extra: str = "") -> bool:
        full = next(package.version for package in self._toolchain if package.name == "python")
        marker: Marker | None = requirement.marker
        return marker is None or marker.evaluate(
            {
                "extra": extra,
                "python_version": ".".join(full.split(".")[:2]),
                "python_full_version": full,
                "implementation_version": full,
                "implementation_name": "cpython",
                "platform_python_implementation": "CPython",
                "os_name": "posix",
                "sys_platform": "linux",
                "platform_system": "Linux",
                "platform_machine": "aarch64" if "aarch64" in toolchains.this_platform() else "x86_64",
            }
        )

    def _offered(self, folder: Folder) -> Iterator[Requirement]:
        metadata = self._describe(folder).metadata
        for requirement in filter(None, map(parse, metadata.requires)):
            if any(self._applies(requirement, extra) for extra in metadata.extras):
                yield _bare(requirement)
        yield from map(_bare, filter(self._applies, declared.mentioned(folder)))

    def _resolve(self, home: Folder, tested: list[Folder]) -> tuple[Packages, tuple[str, ...]]:
        """Try for all that is wanted; then give up, a step at a time, what is least surely needed."""
        local = self._local()
        have = {*local, *map(name_of, self._requirements)}
        guessed = [r for f in tested for r in (*implied.imported(f, self._offered(f)), *implied.seeded(f))]
        guessed = [requirement for requirement in guessed if name_of(requirement) not in have]
        added = [Requirement(line) for line in self._subject.overrides.packages]
        forced = [requirement for requirement in added if requirement.specifier or requirement.url]
        written = strings(dig(home.pyproject, "tool", "uv", "override-dependencies"))
        replaced = [r for r in map(parse, written) if r and name_of(r) not in map(name_of, forced)]
        locked = [_bare(pin) for pin in pins(home) if self._applies(pin)]
        stated = packages.Request(
            requirements=packages.lines([*self._requirements, *added]),
            constraints=packages.lines([*self._constraints, *locked]),
            overrides=packages.lines([*forced, *replaced]),
            excluded=tuple(sorted(local)),
        )
        attempts = [(replace(stated, requirements=stated.requirements + packages.lines(guessed)), "")]
        if guessed:
            attempts.append(
                (stated, f"Left out, as they do not install: {', '.join(map(name_of, guessed))}.")
            )
        if locked:
            unlocked = replace(stated, constraints=packages.lines(self._constraints))
            attempts.append((unlocked, "The lock file does not install; versions are of the change's date."))
        failures = []
        for request, note in attempts:
            try:
                resolved = packages.resolve(
                    request, self._subject.date.date(), self._toolchain, self._installer
                )
                packages.install(resolved, self._toolchain, self._installer)
                return resolved, (note,) if note else ()
            except Dropped as failure:
                if failure.reason != "environment":
                    raise
                failures.append(failure)
        raise failures[1 if guessed else 0]


def _bare(requirement: Requirement) -> Requirement:
    """Without its marker, once that has been seen to hold."""
    bare = Requirement(str(requirement))
    bare.marker = None
    return bare
