"""Run the steps that need a package index. They execute a repository's code, so they too are confined."""

import os
import re
import ssl
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from fixmine.cache import Cache, digest
from fixmine.environments import toolchains
from fixmine.environments.folders import made_once
from fixmine.environments.lock import Toolchain
from fixmine.environments.runtimes.contract import (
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
from fixmine.home import home
from fixmine.redact import without_credentials

DOWNLOADS = "/downloads"

# Each program, and its package.
_EVERYDAY = {"git": "git", "less": "less", "make": "make", "ps": "procps-ng"}
# From version 14, GCC refuses much of the C that older projects have.
_COMPILERS = ("gcc 13.*", "gxx 13.*", "sysroot_{platform} 2.28.*")
_CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
_CERTIFICATE_VARIABLES = (
    "SSL_CERT_FILE",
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


class Installer:
    """Runs commands with the tools, a toolchain, the network and a download cache."""

    def __init__(self, runtime: Runtime, cache: Cache) -> None:
        self.runtime = runtime
        self.cache = cache

    def mounts(self, toolchain: Toolchain) -> tuple[Mount, ...]:
        """A toolchain, and our own tools: git, uv, and the interpreter of the grader's program."""
        tools = toolchains.solve(["python 3.12.*", "uv >=0.12", *_EVERYDAY.values()], self.cache)
        return (
            Mount(toolchains.install(tools, TOOLS), TOOLS),
            Mount(made_once("toolchains", digest(_EVERYDAY), _link_everyday), EVERYDAY),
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
        return made_once("dependencies", key if identity == "sandbox" else digest(key, identity), make)

    def run(
        self, doing: str, argv: Sequence[str], toolchain: Toolchain, access: Access, directory: str = "/"
    ) -> str:
        """The command's output. If it fails, `Dropped` says that we could not do what `doing` says."""
        downloads = home() / "downloads" / "packages"
        downloads.mkdir(parents=True, exist_ok=True)
        machine = _machine_access()
        variables = {"PATH": f"{VARIABLES['PATH']}:{TOOLS}/bin", **machine.variables, **access.variables}
        mounts = (
            *self.mounts(toolchain),
            Mount(downloads, DOWNLOADS, "cache"),
            *machine.mounts,
            *access.mounts,
        )
        command = Command(tuple(argv), mounts, variables, directory=directory, network=True)
        finished = self.runtime.run(command)
        if finished.status == 0:
            return finished.stdout.decode(errors="replace")
        log = _without_secrets(finished.stderr, variables)
        if finished.status is None:
            raise Dropped("environment", f"cannot {doing} within {command.seconds:.0f} seconds", log[-4000:])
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
    said = re.search(r"(?ms)^\W*(?:error|fatal): (.*?)(?:\n\n|\Z)", log)
    parts = [said[1][:400]] if said else []
    parts += raised[-1:] or ([] if said else log.strip().splitlines()[-1:])
    return " ".join("; ".join(parts).split())[:600] or "it gave no message"


def _machine_access() -> Access:
    variables = {name: value for name, value in os.environ.items() if _PROXY.fullmatch(name)}
    mounts = []
    bundles = [os.environ.get(name) for name in _CERTIFICATE_VARIABLES]
    bundles += [ssl.get_default_verify_paths().cafile, _CERTIFICATES, "/etc/pki/tls/certs/ca-bundle.crt"]
    if bundle := next((path for path in bundles if path and os.path.isfile(path)), None):
        mounts.append(Mount(Path(bundle).absolute(), _CERTIFICATES))
        variables |= dict.fromkeys(_CERTIFICATE_VARIABLES, _CERTIFICATES)
    netrc = Path(os.environ.get("NETRC") or Path.home() / ".netrc")
    if os.access(netrc, os.R_OK):
        mounts.append(Mount(netrc.absolute(), f"{VARIABLES['HOME']}/.netrc"))
    return Access(variables, tuple(mounts))


def _without_secrets(log: str, variables: Mapping[str, str]) -> str:
    secrets = [value for name, value in variables.items() if _SECRET_NAME.search(name)]
    for value in variables.values():
        secrets += re.findall(r"://(?:[^/\s:@]*:)?([^/\s]+)@", value)
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        log = log.replace(secret, "***")
    return without_credentials(log)
