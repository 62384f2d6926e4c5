import pytest

from fixmine.validation import lists
from fixmine.validation.harness.job import Run

TEST = "tests/test_orders.py::test_total"


@pytest.mark.parametrize(
    ("message", "reason", "words"),
    [
        (
            'OperationalError: connection to server at "localhost", port 5432 failed',
            "environment",
            "`services`",
        ),
        ("ConnectionError: Error 111 connecting to localhost:6379.", "environment", "`services`"),
        ("ModuleNotFoundError: No module named 'lxml'", "environment", "'lxml'"),
        ("ConnectionRefusedError: [Errno 111] Connection refused", "fix-fails", "cannot pass here"),
    ],
)
def test_a_test_that_fails_with_the_fix_is_put_down_to_its_cause(message, reason, words):
    after = Run(True, [TEST], {TEST: "error"}, messages={TEST: message})
    why = lists.why_none(after, None, {TEST}, ["tests/test_orders.py"], {"shop"})
    assert (why.reason, words in why.detail) == (reason, True)
