"""Resolve requirements as of a day, and install the result, with uv."""

import re
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from fixmine.cache import digest
from fixmine.environments.ecosystems.python import index
from fixmine.environments.ecosystems.python.requirements import name_of
from fixmine.environments.folders import scratch
from fixmine.environments.installer import Access, Installer, cause
from fixmine.environments.lock import Packages, Toolchain
from fixmine.environments.runtimes.contract import TASK, TOOLCHAIN, TOOLS, Command, Mount
from fixmine.errors import Dropped
from fixmine.redact import without_credentials

PYTHON = f"{TOOLCHAIN}/bin/python"
VENV = f"{TASK}/venv"
_UV = f"{TOOLS}/bin/uv"
_FIRST_DELAY, _LAST_DELAY = timedelta(days=32), timedelta(days=8192)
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


def lines(requirements: Iterable[Requirement]) -> tuple[str, ...]:
    """Requirements in one order, for a request."""
    return tuple(sorted(set(map(str, requirements))))


def resolve(request: Request, day: date, toolchain: Toolchain, installer: Installer) -> Packages:
    """The newest releases that existed at the end of `day`. An exact pin holds whatever its date.

    A package with no release that old, as when its releases were uploaded again, gets one of its earliest.
    """
    if not request.requirements:
        return Packages()
    key = digest(request, day, toolchain)
    return installer.cache.remember(
        "resolved", key, Packages, lambda: _resolve(request, day, toolchain, installer)
    )


def install(packages: Packages, toolchain: Toolchain, installer: Installer) -> Path:
    """A prefix with exactly these packages, whose scripts run under the task's virtual environment."""

    def fill(prefix: Path) -> None:
        if not packages.pins:
            return
        with scratch() as task:
            (task / "pins.txt").write_text("\n".join(packages.pins))
            compilers = installer.compilers if packages.built_as_of else ()
            access = with_mounts(Mount(task, TASK, "write"), Mount(prefix, "/prefix", "write"), *compilers)
            installer.run("start Python", [_UV, "venv", "--python", PYTHON, VENV], toolchain, access)
            argv = [_UV, "pip", "install", "--python", VENV, "--prefix", "/prefix", "--no-deps"]
            argv += ["--compile-bytecode", "-r", f"{TASK}/pins.txt"]
            if packages.built_as_of:
                argv += _as_of(date.fromisoformat(packages.built_as_of), _exact(packages.pins))
            installer.run("install the dependencies", argv, toolchain, access)

    return installer.installed(digest(packages, toolchain), fill)


def runner_fault(packages: Packages, toolchain: Toolchain, installer: Installer) -> str:
    """Why pytest and its plugins do not load under this Python, though they installed; or nothing."""

    def ask() -> str:
        prefix = Mount(install(packages, toolchain, installer), "/prefix")
        command = Command(
            (PYTHON, "-IB", "-c", _LOAD_PYTEST), (*installer.mounts(toolchain), prefix), seconds=120
        )
        finished = installer.runtime.run(command)
        return cause(finished.stderr) if "Traceback" in finished.stderr and finished.status else ""

    return installer.cache.remember("runner", digest(packages, toolchain), str, ask)


def with_mounts(*mounts: Mount, **variables: str) -> Access:
    """The user's index settings, and more."""
    access = index.access()
    return Access({**access.variables, **variables}, (*access.mounts, *mounts))


def _resolve(request: Request, day: date, toolchain: Toolchain, installer: Installer) -> Packages:
    undated = _exact([*request.requirements, *request.constraints, *request.overrides])
    delays: dict[str, timedelta] = {}
    with scratch() as folder:
        argv = [_UV, "pip", "compile", "--python", PYTHON, "--format", "pylock.toml", "--no-header"]
        for flag, content in {
            "--constraints": request.constraints,
            "--overrides": request.overrides,
            "--excludes": request.excluded,
            "": request.requirements,
        }.items():
            if content:
                (folder / f"in{flag}.txt").write_text("\n".join(content))
                argv += filter(None, [flag, f"/request/in{flag}.txt"])
        access = with_mounts(Mount(folder, "/request"))
        while True:
            dates = _as_of(day, undated)
            dates += [f"--exclude-newer-package={name}={_end_of(day + by)}" for name, by in delays.items()]
            try:
                doing = f"resolve the dependencies as of {day}"
                resolved = installer.run(doing, [*argv, *dates], toolchain, access)
                return _packages(tomllib.loads(resolved).get("packages", []), day)
            except Dropped as failure:
                if more := _without_dates(failure) - undated - set(delays):
                    # Many private indexes give no dates; their packages are taken as they are now.
                    undated |= more
                elif (name := _too_young(failure)) and delays.get(name, _FIRST_DELAY) < _LAST_DELAY:
                    # Steps from the day, and not from now, so that a later release changes no lock.
                    delays[name] = 2 * delays[name] if name in delays else _FIRST_DELAY
                else:
                    raise


def _without_dates(failure: Dropped) -> set[str]:
    files = re.findall(r"(\S+?)-\d\S* is missing an upload date", failure.log)
    return {name_of(Requirement(name)) for name in files} & set(re.findall(r"[\w.-]*\w", failure.detail))


def _too_young(failure: Dropped) -> str | None:
    """A package whose every release is later than was asked for."""
    log = " ".join(failure.log.split())
    absent = re.findall(r"there are no versions of ([\w.-]*\w)", log)
    return next((name for name in absent if f"`{name}` was filtered by `exclude-newer" in log), None)


def _exact(requirements: Sequence[str]) -> set[str]:
    return {
        name_of(requirement)
        for requirement in map(Requirement, requirements)
        if any(clause.operator == "==" and "*" not in clause.version for clause in requirement.specifier)
    }


def _as_of(day: date, undated: set[str]) -> list[str]:
    exempt = [f"--exclude-newer-package={name}=false" for name in sorted(undated)]
    return [f"--exclude-newer={_end_of(day)}", *exempt]


def _end_of(day: date) -> str:
    return f"{day + timedelta(days=1)}T00:00:00Z"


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
