from dataclasses import replace

import pytest

from benchmarks.floor import plain_runs
from benchmarks.soundness import _listed_otherwise
from fixmine.errors import FixmineError
from support.single_fix import BASE, FIX, build_fix, published

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("module_home")]

# It uses a second of processor time, in a process that nothing waits for.
WORKER = """import os, time


def test_worker():
    done, held = os.pipe()
    if not os.fork():
        while time.process_time() < 1:
            pass
        os._exit(0)
    os.close(held)
    os.read(done, 1)
"""


@pytest.fixture(scope="module")
def planted(module_home, tmp_path_factory):
    folder = tmp_path_factory.mktemp("benchmark")
    return build_fix(folder, BASE | {"tests/test_worker.py": WORKER}, FIX, last="derive")


def test_the_check_of_selection_names_a_test_that_the_lists_lack(planted):
    task = published(planted)
    lost, *kept = task.PASS_TO_PASS
    with planted.stage_runner.grader_of(replace(task, PASS_TO_PASS=tuple(kept)), "benchmark") as grader:
        assert _listed_otherwise(grader) == {lost}


def test_the_floor_counts_every_process_before_and_after_the_fix_and_refuses_to_time_a_failure(planted):
    task, stage_runner = published(planted), planted.stage_runner
    costs = plain_runs(task, stage_runner.installer, stage_runner.cache, again=1)
    assert [cost.cpu >= 1 for cost in costs] == [True] * 3
    with pytest.raises(FixmineError, match="does not run"):
        plain_runs(
            replace(task, PASS_TO_PASS=("tests/test_gone.py::test_it",)),
            stage_runner.installer,
            stage_runner.cache,
        )
