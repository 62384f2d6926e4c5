from datetime import UTC, date, datetime

import pytest

from fixmine._text.dates import parse_moment


@pytest.mark.parametrize(
    "text",
    [
        "2025-04-01",
        " 2025-4-1 ",
        "2025/04/01",
        "20250401",
        "1 April 2025",
        "Apr 1, 2025",
        "April 1st, 2025",
        "1. apr. 2025",
        "2025-Apr-01",
        "2025\u201104\u201101",
        "2025-04-01T02:00+02:00",
        "2025-04-01 00:00 UTC",
        "Tue Apr 1 02:00:00 2025 +0200",
        "Mon, 31 Mar 2025 19:00:00 -0500",
        "Tue, 01 Apr 2025 00:00:00 GMT",
    ],
)
def test_ways_to_write_one_moment(text):
    assert parse_moment(text) == datetime(2025, 4, 1, tzinfo=UTC)


@pytest.mark.parametrize("text", ["2025-09-02", "2nd Sept 2025", "2 September 2025", "2025-W36-2"])
def test_every_spelling_of_a_last_day_counts_it_whole(text):
    assert parse_moment(text, end_of_day=True) == datetime(2025, 9, 2, 23, 59, 59, 999999, UTC)


def test_a_last_day_counts_whole_and_a_time_is_kept():
    assert parse_moment(date(2025, 4, 1), end_of_day=True) == datetime(2025, 4, 1, 23, 59, 59, 999999, UTC)
    assert parse_moment("2025-04-01 09:30", end_of_day=True) == datetime(2025, 4, 1, 9, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    "text", ["", "01/02/2025", "2025-02-30", "2025", "soon", "01-Apr-25", "2025-04-01 UTC"]
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="YYYY-MM-DD"):
        parse_moment(text)


def test_extreme_dates_are_clamped():
    assert parse_moment("0001-01-01T00:00+05:00") == datetime(1970, 1, 1, tzinfo=UTC)
    assert parse_moment("9999-12-31T23:00-05:00") == datetime(9999, 1, 1, tzinfo=UTC)
