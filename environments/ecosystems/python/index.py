"""The user's settings for a package index, from uv's and pip's usual places."""

import configparser
import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from fixmine.environments.installer import DOWNLOADS, Access
from fixmine.environments.runtimes.contract import Mount

_PASSED_ON = re.compile(
    r"UV_(INDEX.*|DEFAULT_INDEX|EXTRA_INDEX_URL|FIND_LINKS|INSECURE_HOST|HTTP_.*|NO_INDEX)"
)
_FROM_PIP = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
}
_PLACES = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS")


def access() -> Access:
    """uv's settings win over pip's. An index that is a folder is mounted, or left out if it is absent."""
    variables = _from_pip() | {
        name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)
    }
    mounts: list[Mount] = []
    for name in _PLACES:
        separator = "," if name == "UV_FIND_LINKS" else " "
        places = [_reachable(place, mounts) for place in variables.pop(name, "").replace(",", " ").split()]
        if any(places):
            variables[name] = separator.join(filter(None, places))
    settings = Path(os.environ.get("UV_CONFIG_FILE") or _config_home() / "uv" / "uv.toml")
    if os.access(settings, os.R_OK):
        mounts.append(Mount(settings.absolute(), "/index/uv.toml"))
        variables["UV_CONFIG_FILE"] = "/index/uv.toml"
    else:
        variables["UV_NO_CONFIG"] = "1"
    variables |= {"UV_CACHE_DIR": f"{DOWNLOADS}/uv", "UV_LINK_MODE": "copy", "UV_PYTHON_DOWNLOADS": "never"}
    return Access(variables, tuple(mounts))


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _from_pip() -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    named = os.environ.get("PIP_CONFIG_FILE", "")
    files = [
        "/etc/xdg/pip/pip.conf",
        "/etc/pip.conf",
        Path.home() / ".pip/pip.conf",
        _config_home() / "pip/pip.conf",
    ]
    for file in [*files, named] if named != os.devnull else []:
        with suppress(configparser.Error, UnicodeError):
            parser.read(str(file))
    variables = {}
    for key, name in _FROM_PIP.items():
        written = parser.get("install", key, fallback=parser.get("global", key, fallback=""))
        if value := os.environ.get("PIP_" + key.upper().replace("-", "_"), written).strip():
            variables[name] = " ".join(value.split())
    if "UV_EXTRA_INDEX_URL" in variables:
        # pip takes the best release from any index; uv stops at the first index that has the name.
        variables["UV_INDEX_STRATEGY"] = "unsafe-best-match"
    return variables


def _reachable(place: str, mounts: list[Mount]) -> str | None:
    if re.search(r"https?://", place):
        return place
    folder = Path(unquote(place.removeprefix("file://"))).expanduser().absolute()
    if not os.access(folder, os.R_OK):
        return None
    # An index's pages link to files beside its `simple` folder, some by absolute path.
    whole = folder.parent if folder.name == "simple" else folder
    mounts.append(Mount(whole, str(whole), large=whole.is_dir()))
    return folder.as_uri()
