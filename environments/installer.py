"""Run install commands, which need a package index. They execute a repository's code, so they use the runtime."""

import os
import re
import ssl
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

import certifi

from fixmine._storage.home import home
from fixmine._text.redact import without_credentials
from fixmine._waits import waiting_for
from fixmine.cache import Cache, digest
from fixmine.environments import toolchains
from fixmine.environments.folders import ensure_folder, scratch
from fixmine.environments.lock import Toolchain
from fixmine.environments.runtimes._base import (
    COMPILERS,
    EVERYDAY,
    TOOLCHAIN,
    TOOLS,
    VARIABLES,
    Command,
    Mount,
    Runtime,
)
from fixmine.errors import Dropped

DOWNLOADS = "/downloads"

_EVERYDAY = ("git", "less", "make", "ps")
# The series that are tested. A new one may change a flag or a format, so each has a ceiling.
_TOOLS = ("python 3.12.*", "uv 0.12.*", "git 2.*", "less >=600,<800", "make 4.*", "procps-ng 4.*")
# From version 14, GCC refuses much of the C that older projects have.
_COMPILERS = ("gcc 13.*", "gxx 13.*", "sysroot_{platform} 2.28.*")
_CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
# Each is for one tool, and may hold only a company's own authority.
_MORE_CERTIFICATES = (
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
)
_PROXY = re.compile(r"(?i)(https?|all|no)_proxy")
_SECRET_NAME = re.compile(r"(?i)password|token|secret|_auth")
_UNREACHABLE = re.compile(
    r"(?i)error sending request|failed to fetch|request failed after|dns error|connection (refused|reset)"
    r"|could not resolve host|401 unauthorized|403 forbidden|status server error|operation timed out"
)


@dataclass(frozen=True)
class Access:
    """The user's settings for reaching an index. They reach the install steps alone."""

    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    mounts: tuple[Mount, ...] = ()
    # Text, by its path inside.
    files: Mapping[str, str] = field(default_factory=dict, repr=False)
    # The path of more certificates to trust.
    certificate: str = ""


class TimedOut(Dropped):
    """An install command ran out of time."""


class Installer:
    """Runs install commands with the tools, a toolchain, the network and a download cache."""

    def __init__(self, runtime: Runtime, cache: Cache) -> None:
        self.runtime = runtime
        self.cache = cache

    def mounts(self, toolchain: Toolchain) -> tuple[Mount, ...]:
        """A toolchain, and our own tools: git, uv, and the interpreter of the grader's program."""
        tools = toolchains.solve(_TOOLS, self.cache)
        return (
            Mount(toolchains.install(tools, TOOLS), TOOLS),
            Mount(ensure_folder("toolchains", digest(_EVERYDAY), _link_everyday), EVERYDAY),
            Mount(toolchains.install(toolchain, TOOLCHAIN), TOOLCHAIN),
        )

    @cached_property
    def compilers(self) -> tuple[Mount, ...]:
        """C and C++ compilers, unless the system has its own. They are large, so only what compiles asks."""
        if self.runtime.run(Command(("cc", "--version"))).status == 0:
            return ()
        specs = [spec.format(platform=toolchains.this_platform()) for spec in _COMPILERS]
        return (Mount(toolchains.install(toolchains.solve(specs, self.cache), COMPILERS), COMPILERS),)

    def installed(self, key: str, make: Callable[[Path], None]) -> Path:
        """A folder of packages, made once. What an install compiles depends on the system that it sees."""
        identity = self.runtime.identity
        return ensure_folder("dependencies", key if identity == "sandbox" else digest(key, identity), make)

    def run(
        self, doing: str, argv: Sequence[str], toolchain: Toolchain, access: Access, directory: str = "/"
    ) -> str:
        """The command's output. If it fails, `Dropped` says that we could not do what `doing` says."""
        downloads = home() / "downloads" / "packages"
        downloads.mkdir(parents=True, exist_ok=True)
        machine = _machine_access()
        variables = {"PATH": f"{VARIABLES['PATH']}:{TOOLS}/bin", **machine.variables, **access.variables}
        mounts = [*self.mounts(toolchain), Mount(downloads, DOWNLOADS, "cache"), *machine.mounts]
        with scratch() as folder, ca_bundle(access.certificate) as bundle:
            mounts += [Mount(bundle, _CERTIFICATES), *access.mounts]
            for number, (target, text) in enumerate(access.files.items()):
                (folder / str(number)).write_bytes(text.encode())
                mounts.append(Mount(folder / str(number), target))
            command = Command(tuple(argv), tuple(mounts), variables, directory=directory, network=True)
            with waiting_for(f"the installer to {doing}"):
                finished = self.runtime.run(command)
        if finished.status == 0:
            return finished.stdout.decode(errors="replace")
        log = _without_secrets(finished.stderr, {**variables, **access.files})
        if finished.status is None:
            raise TimedOut("environment", f"cannot {doing} within {command.seconds:.0f} seconds", log[-4000:])
        if log.startswith(("bwrap:", "docker:")) or "No space left on device" in log:
            reason = "runtime"
        else:
            reason = "network" if _UNREACHABLE.search(log) else "environment"
        raise Dropped(reason, f"cannot {doing}: {cause(log)}", log[-4000:])


def _link_everyday(folder: Path) -> None:
    for program in _EVERYDAY:
        (folder / program).symlink_to(f"{TOOLS}/bin/{program}")


def cause(log: str) -> str:
    """The line or two of a failed command's output that most likely say why."""
    raised = re.findall(r"(?m)^\s*((?:\w+\.)*\w*(?:Error|Exception): .*)$", log)
    message = re.search(r"(?ms)^\W*(?:error|fatal): (.*?)(?:\n\n|\Z)", log)
    parts = [message[1][:400]] if message else []
    parts += raised[-1:] or ([] if message else log.strip().splitlines()[-1:])
    return " ".join("; ".join(parts).split())[:600] or "it gave no message"


@contextmanager
def ca_bundle(more: str = "") -> Iterator[Path]:
    """A file with the roots of `SSL_CERT_FILE` or else the system's, and all that any one tool is told to trust."""
    roots = [os.environ.get("SSL_CERT_FILE"), ssl.get_default_verify_paths().cafile, _CERTIFICATES]
    roots += ["/etc/pki/tls/certs/ca-bundle.crt", certifi.where()]
    added = [*map(os.environ.get, _MORE_CERTIFICATES), os.path.expanduser(more)]
    with scratch() as folder:
        files = dict.fromkeys(_readable(roots)[:1] + _readable(added))
        (folder / "bundle.crt").write_bytes(b"\n".join(file.read_bytes() for file in files))
        yield folder / "bundle.crt"


def _readable(paths: Sequence[str | None]) -> list[Path]:
    return [
        Path(path).resolve() for path in paths if path and os.path.isfile(path) and os.access(path, os.R_OK)
    ]


def _machine_access() -> Access:
    variables = {name: value for name, value in os.environ.items() if _PROXY.fullmatch(name)}
    variables |= dict.fromkeys(("SSL_CERT_FILE", *_MORE_CERTIFICATES), _CERTIFICATES)
    mounts = []
    netrc = Path(os.environ.get("NETRC") or Path.home() / ".netrc")
    if os.access(netrc, os.R_OK):
        mounts.append(Mount(netrc.absolute(), f"{VARIABLES['HOME']}/.netrc"))
    return Access(variables, tuple(mounts))


def _without_secrets(log: str, variables: Mapping[str, str]) -> str:
    secrets = [value for name, value in variables.items() if _SECRET_NAME.search(name)]
    for value in variables.values():
        secrets += re.findall(r"://(?:[^/\s:@]*:)?([^/\s]+)@", value)
    for secret in sorted(filter(None, {*secrets, *map(unquote, secrets)}), key=len, reverse=True):
        log = log.replace(secret, "***")
    return without_credentials(log)
