"""What `doctor` looks at. A check does what a build would do, and says what it saw or raises."""

import platform
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Literal

from fixmine._storage.home import home
from fixmine._text.phrases import counted
from fixmine._text.redact import without_credentials
from fixmine.cache import Cache
from fixmine.cli import output, preflight
from fixmine.cli.options import Invocation
from fixmine.cli.targets import check_home
from fixmine.config import DEFAULT
from fixmine.corpus._splitting.assign import check_split_settings
from fixmine.environments import toolchains
from fixmine.environments.folders import damaged_files, portable_name, scratch
from fixmine.environments.installer import Installer
from fixmine.environments.runtimes import open_runtime
from fixmine.environments.runtimes._base import TOOLS, Command, Mount, Runtime
from fixmine.errors import FixmineError
from fixmine.languages._python.locking import install as packages
from fixmine.mining._git.mirror import remote_head
from fixmine.mining.forges import open_forge
from fixmine.mining.forges.discovery import discover_repositories
from fixmine.review import read_reviews
from fixmine.settings import Forge, Limits, Repository, Settings

Status = Literal["ok", "advice", "failed", "skipped"]

_GIT = (2, 32)
_LEAST_GB, _ENOUGH_GB = 1, 10
_PYTHON = ["python 3.12.*", "tzdata"]


@dataclass(frozen=True)
class Diagnosis:
    """`failed` means that a build could not work; `skipped`, that an earlier failure hides the answer."""

    check: str
    status: Status
    detail: str
    remedy: str = ""


@dataclass(frozen=True)
class _Check:
    name: str
    look: Callable[[], str]
    remedy: str
    needs: tuple[str, ...] = ()
    otherwise: Status = "failed"


class Doctor:
    """One examination of this machine."""

    _runtime: Runtime

    def __init__(self, call: Invocation) -> None:
        self._call = call
        self._settings = Settings()

    def findings(self) -> Iterator[Diagnosis]:
        passed: set[str] = set()
        for check in self._checks():
            if missing := [name for name in check.needs if name not in passed]:
                yield Diagnosis(check.name, "skipped", f"needs {missing[0]}", f"mend {missing[0]} first")
                continue
            try:
                detail = check.look()
            except Exception as error:  # whatever goes wrong here is the finding
                said = without_credentials(str(error) or type(error).__name__)
                yield Diagnosis(check.name, check.otherwise, said, check.remedy)
            else:
                passed.add(check.name)
                yield Diagnosis(check.name, "ok", without_credentials(detail))

    def _checks(self) -> Iterator[_Check]:
        elsewhere = "set FIXMINE_HOME to a folder that you can write to, on a disk with room"
        yield _Check("python", platform.python_version, "install Python 3.11 or later")
        yield _Check("git", _git, "install git 2.32 or later, and put it on the PATH")
        yield _Check("home", _home, elsewhere)
        yield _Check("disk", partial(_disk, _ENOUGH_GB), elsewhere, ("home",), "advice")
        yield _Check(
            "installed files",
            _installed,
            "the next build or grading installs them again; keep cleaners of old files away from $FIXMINE_HOME",
            ("home",),
            "advice",
        )
        yield _Check("config", self._config, "correct the file, or name another with --config")
        yield _Check("store", self._store, "name another with --store, or `store` in the config", ("config",))
        for forge in self._settings.forges:
            if forge.organisation:
                remedy = "check its `url`, `organisation` and token in the config"
                yield _Check(f"forge {forge.organisation}", partial(self._discover, forge), remedy, ("home",))
        for repository in self._settings.repositories:
            yield _Check(
                f"repository {repository.name}",
                partial(_repository, repository),
                "correct its `url`, `branch` or token in the config",
                ("git",),
            )
        yield _Check(
            "conda-forge",
            _conda_forge,
            "check the network, HTTPS_PROXY and SSL_CERT_FILE, or set FIXMINE_CONDA_CHANNEL to a mirror",
            ("home",),
        )
        yield _Check(
            "docker",
            partial(self._open, "docker"),
            "task images need an engine; builds and grading need one only where there is no sandbox",
            ("home",),
            "advice",
        )
        yield _Check(
            "sandbox",
            partial(self._open, "sandbox"),
            "use Linux with unprivileged user namespaces, or Docker",
            ("conda-forge",),
            "advice" if hasattr(self, "_runtime") else "failed",
        )
        runtime = self._runtime.name if hasattr(self, "_runtime") else "sandbox"
        yield _Check("limits", self._limits, "lower the values in [limits]", (runtime,))
        yield _Check(
            "package index",
            self._index,
            "check the network, HTTPS_PROXY and SSL_CERT_FILE, or name an index in UV_DEFAULT_INDEX or pip.conf",
            (runtime, "conda-forge"),
        )
        yield _Check(
            "C compiler",
            self._compiler,
            "if a project or a dependency has no wheel, install gcc here, or name a `base_image` that has it",
            (runtime,),
            "advice",
        )

    def _config(self) -> str:
        self._settings = self._call.settings()
        check_split_settings(self._settings.split)
        read_reviews(Path(self._settings.review))
        path = self._call.config or DEFAULT
        return str(path) if path.exists() else "none, so the defaults hold; `fixmine init` writes one"

    def _store(self) -> str:
        store = self._call.store()
        store.check_writable()
        preflight.check_cache(self._settings)
        return (
            f"{output.nearby(store.url)} can be written, and has {counted(len(store.versions()), 'version')}"
        )

    def _discover(self, forge: Forge) -> str:
        # An empty cache, since the last good listing would hide a fault.
        with scratch() as folder:
            found = discover_repositories(
                self._settings.model_copy(update={"forges": (forge,)}), Cache(str(folder))
            )
        self._settings = self._settings.model_copy(update={"repositories": found.repositories})
        count = sum(1 for each in found.repositories if each.hosted and each.hosted.forge == forge)
        return f"answers; repositories to mine: {count}"

    def _open(self, name: str) -> str:
        opened = open_runtime(name, Cache(), self._settings.docker)
        if hasattr(self, "_runtime"):
            return f"starts; `--runtime {name}` chooses it"
        self._runtime = opened
        return "starts, and is what `--runtime auto` chooses"

    def _limits(self) -> str:
        limits: Limits = self._settings.limits
        counted = self._runtime.run(Command(("nproc",), cpus=limits.cpus, memory_mb=limits.memory_mb))
        if counted.status != 0:
            raise FixmineError(f"nothing starts within them: {counted.stderr.strip()}")
        values = {**limits.model_dump(), "cpus": int(counted.stdout)}
        return "\n".join(
            f"{name} = {values[name]}: {how}" if name in values else f"{name}: {how}"
            for name, how in self._runtime.enforced.items()
        )

    def _index(self) -> str:
        cache = Cache()
        argv = [f"{TOOLS}/bin/uv", "pip", "compile", "--python", packages.PYTHON, "--no-cache", "--no-deps"]
        with scratch() as folder:
            (folder / "in.txt").write_text("pytest\n")
            Installer(self._runtime, cache).run(
                "find pytest",
                [*argv, "/request/in.txt"],
                toolchains.solve(_PYTHON, cache),
                packages.with_mounts(Mount(folder, "/request")),
            )
        return f"answers from inside the {self._runtime.name} runtime"

    def _compiler(self) -> str:
        asked = self._runtime.run(Command(("cc", "--version")))
        if asked.status != 0:
            raise FixmineError("there is no `cc` in /usr/bin")
        return asked.stdout.decode(errors="replace").partition("\n")[0]


def _git() -> str:
    if not shutil.which("git"):
        raise FixmineError("not on the PATH")
    said = subprocess.run(["git", "--version"], capture_output=True, text=True, timeout=30)
    found = re.search(r"(\d+)\.(\d+)\S*", said.stdout)
    if not found:
        raise FixmineError(f"gives no version: {said.stderr.strip()}")
    if (int(found[1]), int(found[2])) < _GIT:
        raise FixmineError(f"{found[0]} is too old")
    return found[0]


def _home() -> str:
    check_home()
    with scratch() as folder:
        (folder / "probe").write_text("probe")
    _disk(_LEAST_GB)
    return f"{home()} can be written"


def _installed() -> str:
    folders = [folder for folder in home().glob("*/*/") if portable_name(folder)]
    if lost := damaged_files(folders):
        raise FixmineError(f"{counted(len(lost), 'file')} missing or cut short, such as {lost[0]}")
    return f"none is missing from {counted(len(folders), 'folder')}"


def _disk(wanted_gb: int) -> str:
    free = shutil.disk_usage(home()).free / 2**30
    if free < wanted_gb:
        raise FixmineError(f"{free:.1f} GB is free, and toolchains and environments want {wanted_gb} GB")
    return f"{free:.0f} GB free"


def _repository(repository: Repository) -> str:
    remote_head(repository)
    if not repository.hosted:
        return "can be read"
    open_forge(repository.hosted.forge).merged(repository.hosted.project, datetime.now(UTC))
    return "can be read, and so can its merged requests"


def _conda_forge() -> str:
    # An empty cache, since a remembered answer would say nothing about the network.
    with scratch() as folder:
        toolchains.solve(["bubblewrap"], Cache(str(folder)))
    return "answers"
