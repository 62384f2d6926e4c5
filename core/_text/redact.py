"""Remove credentials, URLs and local paths from messages, logs and published text."""

import re
from pathlib import Path

from fixmine._storage.home import home

# The second form is a password with a slash in it, which must not match a port followed by a path.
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
    """Make typed text safe to store: one line, with no credential and no byte that JSON cannot hold."""
    return without_credentials(" ".join(text.encode(errors="replace").decode().split()))


def for_the_store(text: str) -> str:
    """Make a log or an error safe to publish, by removing URLs and the paths of home folders."""
    text = _URL.sub("<url>", text).replace(str(home()), "$FIXMINE_HOME")
    user = str(Path.home())
    return text.replace(user + "/", "~/") if user != "/" else text
