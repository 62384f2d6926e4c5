"""The user's own settings for Maven: mirrors, logins and proxies. They reach the steps that download, and no other."""

import os
import re
import shlex
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from fixmine._text.redact import for_the_store
from fixmine.environments.installer import Access
from fixmine.environments.runtimes._base import VARIABLES
from fixmine.errors import InputError
from fixmine.languages._java.maven.poms import parsed

USER, GLOBAL = "/opt/fixmine/maven/settings.xml", "/opt/fixmine/maven/global-settings.xml"
_SECURITY = f"{VARIABLES['HOME']}/.m2/settings-security.xml"
_VARIABLE = re.compile(r"\$\{(?:env\.)?(\w+)\}")


@dataclass(frozen=True)
class UserSettings:
    access: Access
    # Logins and hosts, which no log may have.
    private: frozenset[str] = field(repr=False)

    def scrubbed(self, text: str, urls: Iterable[str] = ()) -> str:
        """Without URLs, addresses, the user's secrets and hosts, or the hosts of `urls`."""
        text = re.sub(r"\b\d{1,3}(\.\d{1,3}){3}(:\d+|(?=[\],/]))", "***", for_the_store(text))
        for each in sorted({*self.private, *map(_host, urls)} - {""}, key=len, reverse=True):
            text = re.sub(rf"(?<![^\W_]){re.escape(each)}(?![^\W_])", "***", text)
        return text


def user_settings() -> UserSettings:
    """From where Maven would look: `MAVEN_ARGS`, then `~/.m2` and `MAVEN_HOME`."""
    installed = os.environ.get("MAVEN_HOME") or os.environ.get("M2_HOME") or "/nonexistent"
    own = _read(_named("-s", "--settings") or Path.home() / ".m2/settings.xml")
    shared = _read(_named("-gs", "--global-settings") or Path(installed, "conf/settings.xml"))
    _add_proxies(shared)
    files = {USER: ElementTree.tostring(own, "unicode"), GLOBAL: ElementTree.tostring(shared, "unicode")}
    if (security := Path.home() / ".m2/settings-security.xml").is_file():
        files[_SECURITY] = security.read_text(errors="replace")
    names = {name for text in files.values() for name in _VARIABLE.findall(text)} - VARIABLES.keys()
    variables = {name: os.environ[name] for name in names if name in os.environ}

    def texts(*tags: str) -> list[str]:
        found = (each.text or "" for root in (own, shared) for tag in tags for each in root.iter(tag))
        return [_VARIABLE.sub(lambda name: variables.get(name[1], ""), text).strip() for text in found]

    private = {*texts("username", "password", "passphrase", "value", "host"), *map(_host, texts("url"))}
    return UserSettings(
        Access(variables, files=files),
        frozenset(each for each in private if len(each) > 2) - {"true", "false"},
    )


def _named(*options: str) -> Path | None:
    words = [part for word in shlex.split(os.environ.get("MAVEN_ARGS", "")) for part in word.split("=", 1)]
    path = next(
        (Path(words[at + 1]).expanduser() for at, word in enumerate(words[:-1]) if word in options), None
    )
    if path and not path.is_file():
        raise InputError(f"MAVEN_ARGS names the settings {path}, and there is no such file")
    return path


def _read(path: Path) -> Element:
    """Without what concerns this machine's own folders, or would keep Maven from downloading."""
    if not path.is_file():
        return Element("settings")
    root = deepcopy(parsed(path.read_text(errors="replace")))
    if root.tag != "settings":
        raise InputError(f"Maven's settings in {path} are not well-formed XML with <settings> at the top")
    root.attrib.clear()
    root[:] = [each for each in root if each.tag not in ("localRepository", "offline")]
    return root


def _add_proxies(settings: Element) -> None:
    """Java does not read `HTTPS_PROXY`. Those of the settings come first, and so win."""
    unproxied = (os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or "").replace(",", " ").split()
    hosts = [form for each in unproxied for form in (each.lstrip("*.") or "*", f"*.{each.lstrip('*.')}")]
    for protocol in ("https", "http"):
        names = (f"{protocol}_proxy", f"{protocol.upper()}_PROXY", "all_proxy", "ALL_PROXY")
        if not (written := next(filter(None, map(os.environ.get, names)), "")):
            continue
        url = urlsplit(written if "://" in written else f"http://{written}")
        values = {
            "id": f"fixmine-{protocol}",
            "protocol": protocol,
            "host": url.hostname,
            "port": url.port or 80,
        }
        values |= {"username": unquote(url.username or ""), "password": unquote(url.password or "")}
        proxies = settings.find("proxies")
        proxy = SubElement(SubElement(settings, "proxies") if proxies is None else proxies, "proxy")
        for name, value in (values | {"nonProxyHosts": "|".join(hosts)}).items():
            if value:
                SubElement(proxy, name).text = str(value)


def _host(url: str) -> str:
    found = re.match(r"\w+://(?:[^/@]*@)?([^/:]+)", url)
    return found[1] if found else ""
