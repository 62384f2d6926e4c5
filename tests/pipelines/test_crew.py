import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from fixmine.assets.crew import Crew
from fixmine.validation.steps import Step

# No test waits this long unless it fails.
PATIENCE = 60


@pytest.fixture
def stopped():
    return threading.Event()


@pytest.fixture
def workshop(stopped):
    @contextmanager
    def interrupted():
        stopped.set()
        yield

    return SimpleNamespace(installer=SimpleNamespace(runtime=SimpleNamespace(interrupted=interrupted)))


def quiet(done):
    pass


def test_a_free_job_begins_the_next_stage_and_no_step_is_taken_twice(workshop, stopped):
    begun, validated = threading.Event(), []

    def derive(key):
        assert key != "slow" or begun.wait(PATIENCE)
        return Step(key, None if key == "refused" else f"{key} derived")

    def validate(key):
        validated.append(key)
        begun.set()
        return Step(key, f"{key} validated")

    with Crew(workshop, 2) as crew:
        derived = crew.each(["slow", "refused", "quick"], [derive, validate], quiet)
        ended = crew.each([step.task for step in derived if step.task], [validate], quiet)
    assert [step.task for step in ended] == ["slow derived validated", "quick derived validated"]
    assert validated == ["quick derived", "slow derived"]
    assert not stopped.is_set()


def test_a_run_that_ends_between_stages_leaves_nothing_running(workshop, stopped):
    begun, ended = threading.Event(), []

    def validate(key):
        begun.set()
        ended.append(stopped.wait(PATIENCE))
        return Step(key)

    with Crew(workshop, 1) as crew:
        crew.each(["one", "two"], [lambda key: Step(key, key), validate], quiet)
        assert begun.wait(PATIENCE)
    assert ended == [True]


def test_a_fault_in_a_step_taken_early_is_raised_by_its_own_stage(workshop):
    def validate(key):
        raise OSError("the disk is full")

    with Crew(workshop, 2) as crew:
        crew.each(["one"], [lambda key: Step(key, key), validate], quiet)
        with pytest.raises(OSError, match="disk is full"):
            crew.each(["one"], [validate], quiet)
