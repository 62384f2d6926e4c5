"""Resolve requirements as of a day, and install the result, with uv."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from fixmine._text.redact import without_credentials
from fixmine.cache import digest
from fixmine.environments.folders import scratch
from fixmine.environments.installer import Access, Installer, cause
from fixmine.environments.lock import Packages, Toolchain
from fixmine.environments.runtimes._base import TASK, TOOLCHAIN, Command, Mount
from fixmine.errors import Dropped
from fixmine.languages._python.declarations.requirements import name_of
from fixmine.languages._python.locking import index_settings
from fixmine.languages._python.locking.resolver import (
    UV,
    Inexact,
    Resolver,
    as_of,
    first_that_works,
    may_go_otherwise,
)

PYTHON = f"{TOOLCHAIN}/bin/python"
VENV = f"{TASK}/venv"
_LOAD_PYTEST = """import glob, os, site
site.addsitedir(glob.glob("/prefix/lib/python*/site-packages")[0])
os.chdir("/tmp")
import pytest
pytest.main(["--collect-only"])
"""


@dataclass(frozen=True)
class Request:
    """What to resolve. No release of an `excluded` project gets in, whoever depends on it."""

    requirements: tuple[str, ...]
    constraints: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()


@dataclass(frozen=True)
class Resolution:
    """Exact releases, and which of them may not be those of the day."""

    packages: Packages
    inexact: Inexact


def lines(requirements: Iterable[Requirement]) -> tuple[str, ...]:
    """Requirements in one order, for a request."""
    return tuple(sorted(set(map(str, requirements))))


def resolve(request: Request, day: date, toolchain: Toolchain, installer: Installer) -> Packages:
    """The newest releases that existed at the end of `day`. An exact pin holds whatever its date."""
    return resolution(request, day, toolchain, installer).packages


def resolution(request: Request, day: date, toolchain: Toolchain, installer: Installer) -> Resolution:
    """As `resolve`, and also which packages the index could not date."""

    def work() -> Resolution:
        inputs = {
            "--constraints": request.constraints,
            "--overrides": request.overrides,
            "--excludes": request.excluded,
            "": request.requirements,
        }
        exact = pinned([*request.requirements, *request.constraints, *request.overrides])
        resolved, inexact = Resolver(day, toolchain, installer).resolve(inputs, exact)
        return Resolution(_packages(resolved, day), inexact)

    if not request.requirements:
        return Resolution(Packages(), Inexact())
    sources = [without_credentials(url) for url, _ in index_settings.settings().sources]
    return installer.cache.remember("resolved", digest(request, day, toolchain, sources), Resolution, work)


def install(packages: Packages, toolchain: Toolchain, installer: Installer) -> Path:
    """A prefix with exactly these packages, whose scripts run under the task's virtual environment."""

    def fill(prefix: Path) -> None:
        if not packages.pins:
            return
        with scratch() as task:
            (task / "pins.txt").write_text("\n".join(packages.pins))
            compilers = installer.compilers if packages.built_as_of else ()
            access = with_mounts(Mount(task, TASK, "write"), Mount(prefix, "/prefix", "write"), *compilers)
            installer.run("start Python", [UV, "venv", "--python", PYTHON, VENV], toolchain, access)
            argv = [UV, "pip", "install", "--python", VENV, "--prefix", "/prefix", "--no-deps"]
            argv += ["--compile-bytecode", "-r", f"{TASK}/pins.txt"]

            def run(*flags: str) -> None:
                installer.run("install the dependencies", [*argv, *flags], toolchain, access)

            day = date.fromisoformat(packages.built_as_of) if packages.built_as_of else None
            try:
                run(*(as_of(day, pinned(packages.pins)) if day else ()))
            except Dropped as failure:
                if not (day and may_go_otherwise(failure) and index_settings.settings().sources):
                    raise
                # The cutoff hides each build requirement that has no date, and the lock does not name them.
                (task / "tools.txt").write_text(
                    "\n".join(Resolver(day, toolchain, installer).build_constraints)
                )
                first_that_works(lambda: run("--build-constraints", f"{TASK}/tools.txt"), run)

    return installer.installed(digest(packages, toolchain), fill)


def runner_error(packages: Packages, toolchain: Toolchain, installer: Installer) -> str:
    """Why pytest and its plugins do not load under this Python, though they installed. Empty if they do."""

    def ask() -> str:
        prefix = Mount(install(packages, toolchain, installer), "/prefix")
        command = Command(
            (PYTHON, "-IB", "-c", _LOAD_PYTEST), (*installer.mounts(toolchain), prefix), seconds=120
        )
        finished = installer.runtime.run(command)
        return cause(finished.stderr) if "Traceback" in finished.stderr and finished.status else ""

    return installer.cache.remember("runner", digest(packages, toolchain), str, ask)


def with_mounts(*mounts: Mount, **variables: str) -> Access:
    """The user's index settings, with more mounts."""
    access = index_settings.access()
    return replace(access, variables={**access.variables, **variables}, mounts=(*access.mounts, *mounts))


def pinned(requirements: Sequence[str]) -> set[str]:
    """The names that these requirements hold to one version."""
    return {
        name_of(requirement)
        for requirement in map(Requirement, requirements)
        if any(clause.operator == "==" and "*" not in clause.version for clause in requirement.specifier)
    }


def _packages(resolved: list[dict[str, Any]], day: date) -> Packages:
    # The month, not the day, so that neighbouring changes share the lock.
    built = [
        max(
            day.replace(day=1),
            uploaded.date() if (uploaded := package.get("sdist", {}).get("upload-time")) else day,
        )
        for package in resolved
        if not package.get("wheels")
    ]
    return Packages(tuple(map(_pin, resolved)), min(max(built), day).isoformat() if built else None)


def _pin(package: dict[str, Any]) -> str:
    if vcs := package.get("vcs"):
        folder = f"#subdirectory={vcs['subdirectory']}" if "subdirectory" in vcs else ""
        return f"{package['name']} @ git+{without_credentials(vcs['url'])}@{vcs['commit-id']}{folder}"
    if url := package.get("archive", {}).get("url"):
        return f"{package['name']} @ {without_credentials(url)}"
    return f"{package['name']}=={package['version']}"
