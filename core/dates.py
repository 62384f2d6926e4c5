"""Dates as people write them."""

import re
from datetime import UTC, date, datetime, time

_SPELLED = ("%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y")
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
    try:
        if found := re.fullmatch(r"(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})|(\d{4})(\d\d)(\d\d)", text):
            return date(*(int(part) for part in found.groups() if part))
        return datetime.fromisoformat(text.upper())
    except ValueError:
        pass
    words = " ".join(re.split(r"[\s,-]+", text))
    for form in _SPELLED:
        try:
            return datetime.strptime(words, form).replace(tzinfo=UTC).date()
        except ValueError:
            continue
    raise ValueError(f"{text!r} is not a date that can be read one way only; write it as YYYY-MM-DD")
