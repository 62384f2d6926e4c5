from dataclasses import replace

import pytest

from benchmarks.floor import plain_runs
from fixmine.errors import FixmineError
from support.single_fix import BASE, FIX, build_fix, published

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("module_home")]


def test_the_floor_runs_the_listed_files_before_and_after_the_fix_and_refuses_to_time_a_failure(tmp_path):
    planted = build_fix(tmp_path, BASE, FIX, last="derive")
    task, stage_runner = published(planted), planted.stage_runner
    costs = plain_runs(task, stage_runner.installer, stage_runner.cache, again=1)
    assert [cost.cpu > 0 for cost in costs] == [True] * 3
    with pytest.raises(FixmineError, match="does not run"):
        plain_runs(
            replace(task, PASS_TO_PASS=("tests/test_gone.py::test_it",)),
            stage_runner.installer,
            stage_runner.cache,
        )
