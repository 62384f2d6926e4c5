"""What is kept from one build to the next, and what is tried again."""

import errno
from types import SimpleNamespace

import pytest

from fixmine.cache import Cache
from fixmine.errors import Dropped
from fixmine.settings import Settings
from fixmine.validation._stages import runner
from support.tasks import make_task


@pytest.mark.parametrize(
    ("raised", "retry_errors", "reasons", "tries"),
    [
        (Dropped("no-fail-to-pass", ""), True, ["no-fail-to-pass"] * 4, 1),
        (Dropped("timeout", ""), False, ["timeout"] * 4, 1),
        (Dropped("timeout", ""), True, ["timeout"] * 4, 4),
        (Dropped("network", ""), False, ["network"] * 4, 4),
        (OSError(errno.ENOSPC, "No space left on device"), False, ["runtime"] * 4, 4),
        (KeyError("a bug"), False, ["runtime", "runtime", "internal", "internal"], 3),
        (KeyError("a bug"), True, ["runtime", "runtime", "internal", "internal"], 4),
        (OSError(errno.EISDIR, "Is a directory"), False, ["runtime", "runtime", "internal", "internal"], 3),
    ],
)
def test_which_rejections_are_cached(monkeypatch, raised, retry_errors, reasons, tries):
    tried = []

    def workspace(*given):
        tried.append(given)
        raise raised

    monkeypatch.setattr(runner, "open_runtime", lambda *_: SimpleNamespace(name="none", identity="none"))
    monkeypatch.setattr(runner, "CachedWorkspace", workspace)
    key = Cache().add("task", make_task(Cache(), 1))
    builds = [
        runner.StageRunner(Settings(), Cache(), retry_errors=retry_errors).derive(key) for _ in range(4)
    ]
    assert [step.refusal.reason for step in builds] == reasons
    assert len(tried) == tries
    assert "/" not in builds[0].refusal.log
