import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from fixmine.assets._runtime.prefetch import StagePrefetcher
from fixmine.validation._stages.runner import StageResult

# No test waits this long unless it fails.
PATIENCE = 60


@pytest.fixture
def stopped():
    return threading.Event()


@pytest.fixture
def stage_runner(stopped):
    @contextmanager
    def interrupted():
        stopped.set()
        yield

    return SimpleNamespace(installer=SimpleNamespace(runtime=SimpleNamespace(interrupted=interrupted)))


def quiet(done):
    pass


def test_a_free_job_begins_the_next_stage_and_no_step_is_taken_twice(stage_runner, stopped):
    begun, validated = threading.Event(), []

    def derive(key):
        assert key != "slow" or begun.wait(PATIENCE)
        return StageResult(key, None if key == "refused" else f"{key} derived")

    def validate(key):
        validated.append(key)
        begun.set()
        return StageResult(key, f"{key} validated")

    with StagePrefetcher(stage_runner, 2) as prefetcher:
        derived = prefetcher.each(["slow", "refused", "quick"], [derive, validate], quiet)
        ended = prefetcher.each([step.task for step in derived if step.task], [validate], quiet)
    assert [step.task for step in ended] == ["slow derived validated", "quick derived validated"]
    assert validated == ["quick derived", "slow derived"]
    assert not stopped.is_set()


def test_a_run_that_ends_between_stages_leaves_nothing_running(stage_runner, stopped):
    begun, ended = threading.Event(), []

    def validate(key):
        begun.set()
        ended.append(stopped.wait(PATIENCE))
        return StageResult(key)

    with StagePrefetcher(stage_runner, 1) as prefetcher:
        prefetcher.each(["one", "two"], [lambda key: StageResult(key, key), validate], quiet)
        assert begun.wait(PATIENCE)
    assert ended == [True]


def test_a_fault_in_a_step_taken_early_is_raised_by_its_own_stage(stage_runner):
    def validate(key):
        raise OSError("the disk is full")

    with StagePrefetcher(stage_runner, 2) as prefetcher:
        prefetcher.each(["one"], [lambda key: StageResult(key, key), validate], quiet)
        with pytest.raises(OSError, match="disk is full"):
            prefetcher.each(["one"], [validate], quiet)
