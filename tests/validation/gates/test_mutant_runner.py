from dataclasses import replace
from types import SimpleNamespace

import pytest

from fixmine.grading._grader import bounds_of
from fixmine.grading._harness.job import Report, Run
from fixmine.validation._test_lists.reach import Reach
from fixmine.validation.gates._mutation.coverage import Coverage
from fixmine.validation.gates._mutation.mutants import WrongPatch
from fixmine.validation.gates._mutation.runner import MutantRunner
from support.parsed_fix import change_of

SHOP = "def total(prices):\n    return sum(prices[%d:])\n"
NEW, OLD, LAST = "t.py::new", "t.py::old", "t.py::last"


@pytest.mark.parametrize(
    ("fails", "rejected"),
    [
        pytest.param(lambda test, run, tests: test == NEW and run == 0, True, id="a fail-to-pass test"),
        pytest.param(lambda test, run, tests: test == OLD, True, id="always"),
        pytest.param(lambda test, run, tests: test == OLD and NEW in tests, True, id="after another test"),
        pytest.param(lambda test, run, tests: test == OLD and run == 0, False, id="by chance"),
        pytest.param(
            lambda test, run, tests: test == LAST or (test == OLD and run == 0),
            True,
            id="by chance, before one that always fails",
        ),
    ],
)
def test_a_pass_to_pass_test_rejects_a_wrong_patch_only_by_failing_twice(tmp_path, fails, rejected):
    task, fix = change_of(tmp_path, {"shop.py": SHOP % 1}, {"shop.py": SHOP % 0})
    task, runs = replace(task, FAIL_TO_PASS=(NEW,), PASS_TO_PASS=(OLD, LAST)), []

    def run(patch, selection, bounds, warm):
        results = {}
        for test in selection.tests:
            if patch != task.patch and fails(test, len(runs), selection.tests):
                results[test] = "failed"
                break
            results[test] = "passed"
        runs.append(Run(started=True, results=results))
        return Report("failed" if runs[-1].failed else "resolved", "", runs[-1])

    grader = SimpleNamespace(task=task, bounds=bounds_of(task), run=run)
    traced = Run(lines={test: [("shop.py", 2)] for test in task.listed_tests})
    runner = MutantRunner(grader, Coverage.of(fix, traced, task), traced, Reach(fix))
    assert runner.rejects(WrongPatch(fix.sources[0], SHOP % 2, (2,), is_mutant=True)) is rejected
