"""What is kept from one build to the next, and what is tried again."""

from types import SimpleNamespace

import pytest

from fixmine.cache import Cache
from fixmine.errors import Dropped
from fixmine.settings import Settings
from fixmine.validation import steps
from support.tasks import make_task


@pytest.mark.parametrize(
    ("raised", "retry_errors", "reason", "tries"),
    [
        (Dropped("no-fail-to-pass", ""), True, "no-fail-to-pass", 1),
        (Dropped("timeout", ""), False, "timeout", 1),
        (Dropped("timeout", ""), True, "timeout", 2),
        (Dropped("network", ""), False, "network", 2),
        (KeyError("a fault of our own"), False, "runtime", 2),
    ],
)
def test_which_refusals_stand(monkeypatch, raised, retry_errors, reason, tries):
    tried = []

    def bench(*given):
        tried.append(given)
        raise raised

    monkeypatch.setattr(steps, "open_runtime", lambda *_: SimpleNamespace(name="none", identity="none"))
    monkeypatch.setattr(steps, "KeptBench", bench)
    key = Cache().add("task", make_task(Cache(), 1))
    builds = [steps.Workshop(Settings(), Cache(), retry_errors=retry_errors).derive(key) for _ in range(2)]
    assert [step.refusal.reason for step in builds] == [reason] * 2
    assert len(tried) == tries
    assert "/" not in builds[0].refusal.log
