"""Keep credentials, addresses and this machine's paths out of messages, logs and the store."""

import re
from pathlib import Path

from fixmine._storage.home import home

# The second form is a password with a slash in it, which a port and a path must not be taken for.
_USERINFO = re.compile(
    r"(?i)\b([a-z][a-z0-9+.-]{0,20}://)([^/\s]*|[^/:@\s\[]*:(?!\d+/)[^@\s]{0,200})@",
)
_URL = re.compile(r"(?i)\b(?:https?|file|ssh|s3)://[^\s'\"`<>)]+")


def without_credentials(text: str) -> str:
    """Remove `user:password@` from every URL. An SSH user name is no secret, and stays."""
    return _USERINFO.sub(_public_part, text)


def _public_part(found: re.Match[str]) -> str:
    return f"{found[1]}{found[2].partition(':')[0]}@" if "ssh" in found[1].lower() else found[1]


def as_one_line(text: str) -> str:
    """What a person typed, fit to keep: no credential, and no byte that would not survive JSON."""
    return without_credentials(" ".join(text.encode(errors="replace").decode().split()))


def for_the_store(text: str) -> str:
    """A log or an error, fit to publish: no URL, and no path under a home folder."""
    text = _URL.sub("<url>", text).replace(str(home()), "$FIXMINE_HOME")
    user = str(Path.home())
    return text.replace(user + "/", "~/") if user != "/" else text
