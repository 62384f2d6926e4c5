"""Check that a build's results depend neither on which tests it chose to run, nor on the machine's load."""

import itertools
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

from benchmarks.costs import Agreement, fixmine
from benchmarks.subject import Subject
from fixmine._text.testid import file_of
from fixmine.errors import FixmineError
from fixmine.grading._grader import Grader
from fixmine.grading._harness.job import Run, Selection, listed
from fixmine.languages._file_versions import patch_with
from fixmine.records import Task
from fixmine.settings import Strength
from fixmine.validation._test_lists import compare
from fixmine.validation._test_lists.reach import Reach
from fixmine.validation._test_lists.related_tests import Scope
from fixmine.validation.gates._mutation.coverage import Coverage
from fixmine.validation.gates._mutation.lazy import LazyPatches
from fixmine.validation.gates._mutation.mutants import wrong_patches
from fixmine.validation.gates._mutation.runner import MutantRunner
from fixmine.validation.gates.change import ParsedFix

_LOOPS_PER_CORE = 2
_DAYS_AHEAD = 400


def check_selection(subject: Subject) -> Iterator[Agreement]:
    """Compare the lists and the wrong patches' fates with those from running every test, each time in a new runtime."""
    build, tasks = subject.build, subject.derived_tasks()
    lists: list[str] = []
    fates: list[tuple[str, bool | None, bool | None]] = []
    for task in tasks:
        with build.stage_runner.grader_of(task, "benchmark") as grader:
            if differing := _listed_otherwise(grader):
                lists.append(f"{task.instance_id}: {len(differing)} tests, such as {min(differing)}")
            fates += _fates(grader, build.settings.strength)
    yield Agreement("lists, against the whole suite before and after", len(tasks), tuple(lists))
    differ = (f"{name}: rejected is {ours}, not {plain}" for name, ours, plain in fates if ours != plain)
    yield Agreement("wrong patches' fates, against all listed tests", len(fates), tuple(differ))


def check_load(subject: Subject) -> Iterator[Agreement]:
    """Build again from an empty cache, beside busy loops."""
    busy = replace(subject, folder=subject.folder / "busy")
    count = _LOOPS_PER_CORE * len(os.sched_getaffinity(0))
    command = [sys.executable, "-c", f"import os\nwhile os.getppid() == {os.getpid()}: pass"]
    with ExitStack() as loops:
        for _ in range(count):
            # Linux may share the cores between sessions, and then loops in one would count as one.
            loop = loops.enter_context(subprocess.Popen(command, start_new_session=True))
            loops.callback(loop.kill)
        fixmine(*busy.build_command, home=busy.home)
    idle, loaded = ({task.instance_id: _row(task) for task in each.published()} for each in (subject, busy))
    differ = sorted({name for name, _ in idle.items() ^ loaded.items()})
    name = f"task_hash, flags and wrong patches, beside {count} busy loops"
    yield Agreement(name, len(idle | loaded), tuple(differ))


def _row(task: Task) -> tuple[object, ...]:
    return task.task_hash, task.test_scope, task.flags, task.wrong_patches_tried, task.wrong_patches_rejected


def _listed_otherwise(grader: Grader) -> set[str]:
    """Only a test that is said to be left out, for time or for its id, may be missing from the lists."""
    task, scope = grader.task, Scope(grader.task, grader.snapshot)
    bounds, selection = replace(grader.bounds, patience=60), Selection(skip=scope.in_browser)
    before, after = (grader.run(patch, selection, bounds, resume=True).run for patch in ("", task.patch))
    if before.stop or after.stop:
        raise FixmineError(f"the whole suite of {task.instance_id} does not end, so nothing can be compared")
    # An id that holds the time, or anything else that varies, cannot be listed.
    later = grader.run(task.patch, replace(selection, days_ahead=_DAYS_AHEAD)).run.collected
    passing = after.passed - compare.absent(after.passed, Run(collected=later)).intersection(after.collected)
    passing = {test for test in passing if scope.is_test(file_of(test))}
    passing -= {each.test for each in task.dropped_tests if each.why != compare.FAILS_WITH_FIX}
    wanted = passing if task.test_scope == "suite" else passing.intersection(task.listed_tests)
    # An old test that could not start is pass-to-pass, by a run at the base.
    misplaced = before.passed.intersection(task.FAIL_TO_PASS)
    misplaced.update(test for test in task.PASS_TO_PASS if before.results.get(test) == "failed")
    return wanted.symmetric_difference(task.listed_tests) | misplaced


def _fates(grader: Grader, settings: Strength) -> Iterator[tuple[str, bool | None, bool | None]]:
    """For each wrong patch: its name, whether the gate finds it rejected, and whether a run of everything does."""
    task, fix = grader.task, ParsedFix(grader.task, grader.snapshot)
    reach = Reach(fix)
    report = grader.grade(task.patch, trace=reach.lines)
    if report.verdict != "resolved":
        raise FixmineError(f"the real fix of {task.instance_id} is {report.verdict}: {report.detail}")
    traced = report.run
    coverage = Coverage.of(fix, traced, task)
    lazy, runner = LazyPatches(fix, task, coverage, ()), MutantRunner(grader, coverage, traced, reach)
    others = wrong_patches(fix, f"{settings.seed} {task.patch_id}", (), lazy.doubtful)
    patches = dict.fromkeys([*lazy.first, *itertools.islice(others, settings.wrong_patches)])
    everything = listed(task.listed_tests, stop_at_failure=True, brief=True)
    bounds = replace(grader.bounds, patience=20 + 10 * max(traced.seconds.values()))
    for wrong in patches:
        report = grader.run(patch_with(task.patch, {wrong.file: wrong.text}), everything, bounds)
        loads = report.run.started and not report.run.load_errors
        name = f"{task.instance_id}, {wrong.file.path}:{min(wrong.lines, default=0)}"
        yield name, runner.rejects(wrong), report.verdict != "resolved" if loads else None
