"""Flaky tests, with a scripted workspace in place of chance."""

from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pytest

from fixmine.cache import Cache
from fixmine.errors import Dropped
from fixmine.grading._grader import Grader
from fixmine.grading._harness.job import Programs, Report, Run
from fixmine.grading._harness.verdicts import judge
from fixmine.settings import Validation
from fixmine.validation._test_lists import compare
from fixmine.validation._test_lists.flakiness import drop_flaky_tests, verify_derived, verify_gold_patch
from fixmine.validation._test_lists.other_tasks import Pooled
from support.tasks import make_task


class Scripted:
    """Fail-to-pass tests are named `t::new...`. `flips` gives the runs of a test, from 1, that go the other way.

    A test whose name ends in `+` fails unless `t::old` runs too; one in `!` passes if it does, fix or no fix.
    """

    programs = Programs((), (), {}, {}, (), (), {})

    def __init__(self, flips):
        self.flips = flips
        self.runs = Counter()

    def run_job(self, job):
        run = Run(started=True, collected=list(job.selection.tests))
        for test in job.selection.tests:
            self.runs[test] += 1
            passes = bool(job.patch) or "::new" not in test
            with_old = "t::old" in job.selection.tests
            passes = {"+": passes and with_old, "!": passes or with_old}.get(test[-1], passes)
            run.results[test] = (
                "passed" if passes != (self.runs[test] in self.flips.get(test, ())) else "failed"
            )
            run.seconds[test] = 0.0
            if job.selection.trace:
                run.lines[test] = [("m.py", 1)]
        return Report(*judge(job.selection.tests, run, job.bounds), run)


def grader(flips, new=("t::new1", "t::new2"), old=("t::old",)):
    return Grader(make_task(Cache(), 1, FAIL_TO_PASS=new, PASS_TO_PASS=old), Scripted(flips))


def test_a_stable_task_is_run_three_times_each_way():
    steady_one = grader({})
    assert verify_gold_patch(steady_one, Validation())[0].dropped_tests == ()
    assert steady_one.workspace.runs == {"t::new1": 6, "t::new2": 6, "t::old": 4}


@pytest.mark.parametrize(("test", "run"), [("t::old", 1), ("t::old", 3), ("t::new1", 2), ("t::new1", 6)])
def test_a_test_that_varies_once_is_in_neither_list(test, run):
    task = verify_gold_patch(grader({test: [run]}), Validation())[0]
    assert set(task.FAIL_TO_PASS + task.PASS_TO_PASS) == {"t::new1", "t::new2", "t::old"} - {test}
    assert [(each.test, each.why) for each in task.dropped_tests] == [(test, compare.VARIES)]


@pytest.mark.parametrize("test", ["t::old", "t::new1"])
@pytest.mark.parametrize("first", [1, 2, 3])
def test_a_test_that_fails_one_time_in_three_is_in_neither_list(test, first):
    task = verify_gold_patch(grader({test: range(first, 99, 3)}), Validation())[0]
    assert test not in task.FAIL_TO_PASS + task.PASS_TO_PASS
    assert [(each.test, each.why) for each in task.dropped_tests] == [(test, compare.VARIES)]


def test_a_task_whose_only_fail_to_pass_test_varies_is_flaky():
    with pytest.raises(Dropped) as raised:
        verify_gold_patch(grader({"t::new1": [3]}, new=("t::new1",)), Validation())
    assert raised.value.reason == "flaky"


def test_the_other_cases_of_a_flaky_function_are_run_again():
    cases = ("t::old[a]", "t::old[b]", "t::old[c]")
    task = verify_gold_patch(grader({"t::old[a]": [1], "t::old[b]": [9]}, old=cases), Validation())[0]
    assert task.PASS_TO_PASS == ("t::old[c]",)


def test_a_suspect_that_poses_as_fail_to_pass_is_found_out():
    assert drop_flaky_tests(grader({"t::new2": [16]}), ["t::new2"], 9).FAIL_TO_PASS == ("t::new1",)


@pytest.mark.parametrize(("flips", "kept"), [({}, True), ({"t::new+": [23]}, False)])
def test_a_suspect_that_needs_another_test_is_judged_beside_it(flips, kept):
    task = drop_flaky_tests(grader(flips, new=("t::new1", "t::new+")), ["t::new+"], 9)
    assert ("t::new+" in task.FAIL_TO_PASS) == kept


def test_a_test_that_fails_without_the_fix_only_when_alone_is_not_fail_to_pass():
    assert verify_gold_patch(grader({}, new=("t::new1", "t::new!")), Validation())[0].FAIL_TO_PASS == (
        "t::new1",
    )


@pytest.mark.parametrize(
    ("run", "left"), [(1, {"t::new1", "t::new2", "t::old"}), (2, {"t::new1", "t::new2"})]
)
def test_the_traced_run_is_one_in_which_just_the_final_tests_passed(run, left):
    task, traced = verify_gold_patch(grader({"t::old": [run]}), Validation(), {"m.py": (1,)})
    assert set(task.FAIL_TO_PASS + task.PASS_TO_PASS) == traced.passed == set(traced.lines) == left


def verified(grader, others=0, reached=(), failed=()):
    """The task, when this many other tasks have run its tests, and only these old ones reach its fix."""
    reach = SimpleNamespace(lines={}, of_fix=lambda task, traced: reached)
    return verify_derived(grader, Validation(), reach, Pooled({"t": others}, failed))[0]


@pytest.mark.parametrize("others", range(6))
def test_with_other_tasks_runs_each_old_test_still_has_five(others):
    steady = grader({}, old=("t::near", "t::far"))
    assert verified(steady, others, reached=("t::near",)).dropped_tests == ()
    runs = steady.workspace.runs
    # Each task's suite has also run once without its fix.
    assert runs["t::far"] + 1 + 2 * others >= 5
    assert runs["t::far"] == max(1, 4 - others)
    assert runs["t::near"] >= 3


def test_an_old_test_in_a_changed_file_needs_no_more_repeats_than_the_new_ones():
    steady = grader({})
    edit = "diff --git a/t b/t\n--- a/t\n+++ b/t\n@@ -0,0 +1 @@\n+new\n"
    verified(steady.of(replace(steady.task, test_patch=edit)))
    assert steady.workspace.runs["t::old"] == 3


@pytest.mark.parametrize("run", [2, 3])
def test_a_test_that_reaches_the_fix_is_repeated_however_many_tasks_have_run_it(run):
    task = verified(grader({"t::old": [run]}), others=9, reached=("t::old",))
    assert [(each.test, each.why) for each in task.dropped_tests] == [("t::old", compare.VARIES)]


def test_a_test_that_failed_for_another_task_is_a_suspect():
    assert verified(grader({"t::old": [7]}), others=9).PASS_TO_PASS == ("t::old",)
    assert verified(grader({"t::old": [7]}), others=9, failed=("t::old",)).PASS_TO_PASS == ()


def test_a_test_that_needs_one_that_is_not_repeated_is_kept():
    task = verified(grader({}, old=("t::old", "t::near+")), others=9, reached=("t::near+",))
    assert (task.PASS_TO_PASS, task.dropped_tests) == (("t::old", "t::near+"), ())
