"""Parse dates that users type, in any unambiguous format."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time

_SPELLED = ("%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y", "%Y %B %d", "%Y %b %d")
# As `git log` and e-mail write them.
_STAMPED = ("%a %b %d %H:%M:%S %Y %z", "%a, %d %b %Y %H:%M:%S %z")
_DASHES = re.compile("[\u2010-\u2013\u2212]")
_ENDINGS = re.compile(r"(?<=\d)(?:ST|ND|RD|TH)\b|(?<=SEP)T\b")
# No commit is outside these, and arithmetic at the calendar's very ends overflows.
_EARLIEST, _LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)


def parse_moment(value: str | date, *, end_of_day: bool = False) -> datetime:
    """A moment in UTC. A bare date is that day's first instant, or its last with `end_of_day`.

    Raises ValueError for anything else, also where day and month could be swapped.
    """
    parsed = _parse(value.strip()) if isinstance(value, str) else value
    if not isinstance(parsed, datetime):
        parsed = datetime.combine(parsed, time.max if end_of_day else time.min, UTC)
    moment = parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)
    return min(max(moment, _EARLIEST), _LATEST).astimezone(UTC)


def _parse(text: str) -> date:
    plain = re.sub(r"\s*(?:UTC|GMT)$", " +0000", _DASHES.sub("-", text).upper())
    if found := re.fullmatch(r"(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})|(\d{4})(\d\d)(\d\d)", plain):
        plain = "{:04}-{:02}-{:02}".format(*(int(part) for part in found.groups() if part))
    for read in (date.fromisoformat, datetime.fromisoformat):
        # With no time before it, an offset would be read as one.
        if ":" in plain or not plain.endswith(" +0000"):
            with suppress(ValueError):
                return read(plain)
    for form in _STAMPED:
        with suppress(ValueError):
            return datetime.strptime(plain, form)  # noqa: DTZ007
    words = " ".join(re.split(r"[\s,./-]+", _ENDINGS.sub("", plain)))
    for form in _SPELLED:
        with suppress(ValueError):
            return datetime.strptime(words, form).replace(tzinfo=UTC).date()
    raise ValueError(f"{text!r} is not a date that can be read one way only; write it as YYYY-MM-DD")
