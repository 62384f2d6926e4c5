"""Collect tests as if on another day, to find ids that hold the date. No test runs under this clock."""

from __future__ import annotations

import datetime
import time
from typing import Any


def advance(days: int) -> None:
    ahead = days * 86400 + 3661
    now, local, utc, format_time = time.time, time.localtime, time.gmtime, time.strftime
    real_date, real_datetime = datetime.date, datetime.datetime

    class Later(type):
        """Replaces a class, and makes and accepts its real instances."""

        def __instancecheck__(cls, instance: Any) -> bool:
            return isinstance(instance, cls.__bases__[0])

        def __call__(cls, *arguments: Any, **options: Any) -> Any:
            if type(cls.__bases__[0]) is Later:
                return super().__call__(*arguments, **options)
            return cls.__bases__[0](*arguments, **options)

    def moment(zone: Any = None, tz: Any = None) -> Any:
        return real_datetime.fromtimestamp(now() + ahead, zone or tz)

    readings = {name: staticmethod(moment) for name in ("now", "utcnow", "today")}
    times: Any = time
    dates: Any = datetime
    dates.datetime = Later("datetime", (real_datetime,), readings)
    dates.date = Later("date", (real_date,), {"today": staticmethod(lambda: moment().date())})
    times.time = lambda: now() + ahead
    times.localtime = lambda seconds=None: local(now() + ahead if seconds is None else seconds)
    times.gmtime = lambda seconds=None: utc(now() + ahead if seconds is None else seconds)
    times.strftime = lambda form, when=None: format_time(form, when or time.localtime())
