"""Keep credentials, addresses and this machine's paths out of messages, logs and the store."""

import re
from pathlib import Path

from fixmine.home import home

_USERINFO = re.compile(r"(?i)\b((?!ssh:|git\+ssh:)[a-z][a-z0-9+.-]{0,20}://)[^/\s]*@")
_URL = re.compile(r"(?i)\b(?:https?|file|ssh|s3)://[^\s'\"`<>)]+")


def without_credentials(text: str) -> str:
    """Remove `user:password@` from every URL. An SSH user name is no secret, and stays."""
    return _USERINFO.sub(r"\1", text)


def for_the_store(text: str) -> str:
    """A log or an error, fit to publish: no URL, and no path under a home folder."""
    text = _URL.sub("<url>", text).replace(str(home()), "$FIXMINE_HOME")
    user = str(Path.home())
    return text.replace(user + "/", "~/") if user != "/" else text
