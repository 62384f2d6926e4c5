"""Take a registry's address out of a lock file, and put the user's own back."""

import re
from collections.abc import Callable, Mapping
from urllib.parse import quote, unquote, urljoin, urlsplit

from fixmine._text.redact import without_credentials
from fixmine.languages._documents import Table, from_json, table, to_json
from fixmine.languages._javascript.declarations.workspaces import dependencies

_MARK = "registry:"
_FIELD = r"""("resolved": "|\bresolved "?|\btarball: ['"]?)"""
_URL = r"""[^\s"',}]+"""
_ARCHIVE = r"""(__archiveUrl=)([^\s"&]+)"""
_USUAL_PATH = re.compile(r"(?:@[^/]+/)?[^/]+/-/(?:@[^/]+/)?[^/]+\.tgz$")
_FROM_GIT = re.compile(r"://codeload\.|\.git(#|$)|/(tar\.gz|archive|tarball)/")
_CHATTER = ("funding", "license", "deprecated")


def without_addresses(text: str) -> str:
    """A URL stays only if it is a git host's, or if a manifest asks for that very URL."""
    asked = set(re.findall(r"""https?://[^\s"',}#]*[^\s"',}#:]""", re.sub(_FIELD + _URL, "", text)))

    def marked(url: str) -> str:
        parts = urlsplit(url)
        usual = _USUAL_PATH.search(unquote(parts.path))
        if url.partition("#")[0] in asked or (not usual and _FROM_GIT.search(url)):
            return url
        return _MARK + (usual[0] if usual else parts.path) + (f"#{parts.fragment}" if parts.fragment else "")

    return without_credentials(_rewritten(text, "https?://", marked))


def with_addresses(text: str, registry: Callable[[str], str]) -> str:
    """`registry` gives the address for a scope. With it, no package's metadata has to be fetched."""

    def whole(url: str) -> str:
        path = url.removeprefix(_MARK)
        scope = re.search(r"@[^/]+", path)
        return urljoin(registry(scope[0] if scope else "").rstrip("/") + "/", path)

    return _rewritten(text, _MARK, whole)


def tidy_npm(text: str, manifests: Mapping[str, Table]) -> str:
    """A package-lock.json with only what an install depends on, and the versions of these manifests."""
    lock = from_json(text)
    lock.pop("version", None)
    lock.pop("name", None)
    if packages := table(lock.get("packages")):
        lock.pop("dependencies", None)
        lock["lockfileVersion"] = 3
        for folder, package in packages.items():
            for key in (*_CHATTER, *(("engines", "hasInstallScript") if folder in manifests else ())):
                table(package).pop(key, None)
            if folder in manifests:
                packages[folder] = dict(sorted({**package, "version": manifests[folder]["version"]}.items()))
    return to_json(lock)


def releases(text: str, name: str) -> set[str]:
    """The versions of a package that a lock file takes from a registry."""
    number, whole = r"(\d+\.\d+\.\d+(?:-[\w.-]+?)?)", re.escape(name)
    forms = (
        rf"{_MARK}{whole}/-/(?:@[^/]+/)?{re.escape(name.rpartition('/')[2])}-{number}\.tgz",
        rf"""(?m)^  ['"]?/?{whole}[@/]{number}['"]?[:(_]""",
        rf'resolution: "{whole}@npm:{number}[":]',
        rf'node_modules/{whole}": {{\s+"version": "{number}"',
    )
    return {found for form in forms for found in re.findall(form, text)}


def yarn_covers(text: str, manifests: Mapping[str, Table]) -> bool:
    """Whether a classic yarn.lock has all that is asked for. Yarn itself checks only the root's manifest."""
    headings = re.findall(r"(?m)^([^\s#].*):$", text)
    locked = {pattern.strip('" ') for heading in headings for pattern in heading.split(",")}
    own = {each.get("name") for each in manifests.values()}
    return all(
        f"{name}@{spec}".strip() in locked
        for manifest in manifests.values()
        for name, spec in dependencies(manifest).items()
        if name not in own and "/" not in spec and not spec.startswith(("file:", "link:"))
    )


def _rewritten(text: str, start: str, change: Callable[[str], str]) -> str:
    def encoded(found: re.Match[str]) -> str:
        url = unquote(found[2])
        return found[1] + quote(change(url), safe="") if re.match(start, url) else found[0]

    text = re.sub(f"{_FIELD}({start}{_URL})", lambda found: found[1] + change(found[2]), text)
    return re.sub(_ARCHIVE, encoded, text)
