import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from fixmine.grading._pool import each

# No test waits this long unless it fails.
PATIENCE = 60


def test_results_keep_the_order_of_the_items():
    second_done, reports = threading.Event(), []

    def work(item):
        assert item != "first" or second_done.wait(PATIENCE)
        return item.upper()

    def report(done):
        reports.append(done)
        if done:
            second_done.set()

    assert each(["first", "second"], work, 2, None, report) == ["FIRST", "SECOND"]
    assert reports == [0, 1, 2]


def test_an_error_is_raised_and_leaves_nothing_running():
    begun, stopped, ended = threading.Event(), threading.Event(), []

    @contextmanager
    def interrupted():
        stopped.set()
        yield

    def work(item):
        if item == "broken":
            assert begun.wait(PATIENCE)
            raise OSError("the disk is full")
        begun.set()
        ended.append(stopped.wait(PATIENCE))

    with pytest.raises(OSError, match="disk is full"):
        each(["slow", "broken"], work, 2, SimpleNamespace(interrupted=interrupted), lambda done: None)
    assert ended == [True]
