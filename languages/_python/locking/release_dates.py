"""Tell when a package's releases were made, on an index that gives no upload dates.

The newest time inside an archive is never after its upload, and is usually the same day. Some back ends
write one fixed time, long past, so a release can seem older than it is, and never newer.
"""

import bisect
import html.parser
import io
import itertools
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

import requests
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version
from requests.adapters import HTTPAdapter

from fixmine._text.decoding import decode
from fixmine._text.redact import without_credentials
from fixmine.cache import Cache, digest
from fixmine.environments.installer import ca_bundle
from fixmine.languages._python.locking.index_settings import Settings

_ACCEPT = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1"
# A zip's table of contents is at its end, and a tar's first entries date it well enough.
_PART, _WHOLE, _ENTRIES = 2 << 20, 64 << 20, 50
_UNREADABLE = (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile, tarfile.TarError, zlib.error)


@dataclass(frozen=True)
class _File:
    url: str = field(repr=False)
    uploaded: str | None = None

    @property
    def name(self) -> str:
        return unquote(urlsplit(self.url).path.rpartition("/")[2])


def newest_on(day: date, versions: Iterable[Version], made: Callable[[Version], date]) -> Version:
    """The highest version that was made by `day`; if none was, by the day of the lowest.

    Dates rise with the first release of each series, and within a series. A backport breaks any simpler order.
    """
    series = [list(each) for _, each in itertools.groupby(sorted(versions), lambda v: (v.major, v.minor))]
    if made(series[-1][-1]) <= day:
        return series[-1][-1]
    day = max(day, made(series[0][0]))
    within = series[bisect.bisect(series, day, lo=1, key=lambda each: made(each[0])) - 1]
    return within[bisect.bisect(within, day, lo=1, key=made) - 1]


def estimate(name: str, highest: Version, day: date, settings: Settings, cache: Cache) -> Version | None:
    """The release of `day`, up to `highest`. None if the index dates them all, or cannot be read from here."""
    with ca_bundle(settings.certificate) as bundle, requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=2))
        for url, flat in settings.sources:
            with suppress(*_UNREADABLE):
                reader = _Reader(session, url, str(bundle), cache)
                files = _by_version(name, reader.files(url if flat else f"{url.rstrip('/')}/{name}/"))
                if highest not in files:
                    continue
                wanted = [v for v in files if v == highest or (v < highest and not v.is_prerelease)]
                if all(files[version].uploaded for version in wanted):
                    return None
                return newest_on(day, wanted, reader.dating(files))
    return None


def _by_version(name: str, files: Iterable[_File]) -> dict[Version, _File]:
    """One file for each release: a wheel, if it has one."""
    found = {}
    for file in sorted(files, key=lambda each: (each.name.endswith(".whl"), each.name)):
        with suppress(ValueError):
            parse = parse_wheel_filename if file.name.endswith(".whl") else parse_sdist_filename
            project, version = parse(file.name)[:2]
            if project == name:
                found[version] = file
    return found


class _Links(html.parser.HTMLParser):
    def __init__(self, page: str) -> None:
        super().__init__()
        self.found: list[dict[str, str | None]] = []
        self.feed(page)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a":
            self.found.append(dict(attrs))


class _Reader:
    """Reads the pages and files of one index. Its password goes to its own host alone."""

    def __init__(self, session: requests.Session, index: str, bundle: str, cache: Cache) -> None:
        self._session, self._bundle, self._cache = session, bundle, cache
        self._host = urlsplit(without_credentials(index))[:2]
        self._login = requests.utils.get_auth_from_url(index)

    def files(self, page: str) -> Iterator[_File]:
        """Those that are not yanked."""
        if page.startswith("file:"):
            path = Path(unquote(urlsplit(page).path))
            path = path / "index.html" if (path / "index.html").exists() else path
            if path.is_dir():
                yield from (_File(each.as_uri()) for each in path.iterdir())
                return
            page, text = path.as_uri(), path.read_bytes()
        else:
            answer = self._get(page, {"Accept": _ACCEPT})
            page, text = answer.url, answer.content
            if "json" in answer.headers.get("Content-Type", ""):
                listed = (each for each in answer.json()["files"] if not each.get("yanked"))
                yield from (_File(urljoin(page, each["url"]), each.get("upload-time")) for each in listed)
                return
        for link in _Links(decode(text, "replace")).found:
            if "data-yanked" not in link:
                yield _File(urljoin(page, link.get("href")), link.get("data-upload-time"))

    def dating(self, files: dict[Version, _File]) -> Callable[[Version], date]:
        def made(version: Version) -> date:
            file = files[version]
            if file.uploaded:
                return date.fromisoformat(file.uploaded[:10])
            key = digest(without_credentials(file.url))
            return self._cache.remember("archived", key, date, lambda: self._newest_inside(file))

        return made

    def _newest_inside(self, file: _File) -> date:
        if file.name.endswith(".tar.gz"):
            with tarfile.open(fileobj=io.BytesIO(self._part(file.url, end=False)), mode="r|gz") as tar:
                times = [0.0]
                # The part may stop within an entry.
                with suppress(tarfile.ReadError):
                    times.extend(entry.mtime for entry in itertools.islice(tar, _ENTRIES))
            return datetime.fromtimestamp(max(times), UTC).date()
        with zipfile.ZipFile(io.BytesIO(self._part(file.url, end=True))) as archive:
            return date(*max(entry.date_time for entry in archive.infolist())[:3])

    def _part(self, url: str, end: bool) -> bytes:
        """The start or the end of a file."""
        if url.startswith("file:") and self._host[0] == "file":
            with open(unquote(urlsplit(url).path), "rb") as file:
                file.seek(max(0, os.fstat(file.fileno()).st_size - _PART) if end else 0)
                return file.read(_PART)
        with self._get(url, {}) as answer:
            size = int(answer.headers.get("Content-Length", 0))
            if not end or size <= _PART:
                return _read(answer, _WHOLE if end else _PART)
        with self._get(url, {"Range": f"bytes={size - _PART}-"}) as answer:
            return _read(answer, _WHOLE)

    def _get(self, url: str, headers: dict[str, str]) -> requests.Response:
        url = without_credentials(url)
        login = self._login if any(self._login) and urlsplit(url)[:2] == self._host else None
        answer = self._session.get(
            url, headers=headers, auth=login, verify=self._bundle, stream=True, timeout=30
        )
        answer.raise_for_status()
        return answer


def _read(answer: requests.Response, most: int) -> bytes:
    data = bytearray()
    for chunk in answer.iter_content(1 << 16):
        data += chunk
        if len(data) >= most:
            break
    return bytes(data)
