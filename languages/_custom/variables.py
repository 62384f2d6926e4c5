"""The variables that the user's commands see. They replace conda's activation scripts, which never run."""

from string import Template

from fixmine.environments.lock import Lock
from fixmine.environments.runtimes._base import DEPENDENCIES, TOOLCHAIN, VARIABLES
from fixmine.languages._custom.inside.caches import CACHE

# By conda package: what it always needs, and what it needs besides once there is no network.
_NEEDS: dict[str, tuple[dict[str, str], dict[str, str]]] = {
    "go": (
        {
            "GOTOOLCHAIN": "local",
            "GOMODCACHE": f"{DEPENDENCIES}/go",
            "GOBIN": f"{DEPENDENCIES}/bin",
            "GOCACHE": f"{CACHE}/go",
            # conda-forge's build names a C compiler that it does not bring.
            "CGO_ENABLED": "0",
            "CC": "cc",
            "CXX": "c++",
        },
        {"GOPROXY": "off"},
    ),
    "rust": ({"CARGO_HOME": f"{DEPENDENCIES}/cargo"}, {"CARGO_NET_OFFLINE": "true"}),
    "openjdk": ({"JAVA_HOME": f"{TOOLCHAIN}/lib/jvm"}, {}),
    "dotnet-sdk": ({"DOTNET_ROOT": f"{TOOLCHAIN}/lib/dotnet", "DOTNET_CLI_TELEMETRY_OPTOUT": "1"}, {}),
}


def variables(lock: Lock, offline: bool) -> dict[str, str]:
    """The user's own come last, and may refer to the others, as in `$DEPENDENCIES/gems`."""
    ours = {
        "PATH": f"{DEPENDENCIES}/bin:{VARIABLES['PATH']}",
        "DEPENDENCIES": DEPENDENCIES,
        "CACHE": CACHE,
        "CONDA_PREFIX": TOOLCHAIN,
    }
    for package in lock.toolchain:
        always, without_network = _NEEDS.get(package.name, ({}, {}))
        ours |= always | (without_network if offline else {})
    known = VARIABLES | ours
    # `$$` is doubled, as a template would make one sign of it.
    return ours | {
        name: Template(value.replace("$$", "$$$$")).safe_substitute(known)
        for name, value in lock.variables.items()
    }
