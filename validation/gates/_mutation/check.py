"""Measure the tests' strength: their coverage of the fix, and how many wrong patches they reject."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from fixmine._text.testid import file_of
from fixmine.grading._grader import Grader
from fixmine.grading._harness.job import Report, Run, listed
from fixmine.languages._contract.outline import provides
from fixmine.languages._file_versions import difference, patch_with
from fixmine.languages._registry import languages
from fixmine.records import Task
from fixmine.settings import Strength
from fixmine.validation.gates._mutation.coverage import IMPORTS, Coverage
from fixmine.validation.gates._mutation.lazy import LazyPatches
from fixmine.validation.gates._mutation.mutants import WrongPatch, is_wrong, wrong_patches
from fixmine.validation.gates._mutation.scope import OutOfScope
from fixmine.validation.gates.change import ParsedFix
from fixmine.validation.gates.finding import Checked, Finding, with_evidence

# The first run of a wrong patch takes at most this many of the tests that cover its lines.
_FIRST_RUN = 150


def check_strength(
    grader: Grader, change: ParsedFix, traced: Run, settings: Strength, out_of_scope: OutOfScope = ()
) -> Checked:
    """`traced` is a run of the listed tests with the real fix, in which the changed lines were traced."""
    task = grader.task
    coverage = Coverage.of(change, traced, task, out_of_scope)
    lazy = LazyPatches(change, task, coverage, out_of_scope)
    others = wrong_patches(change, f"{settings.seed} {task.patch_id}", out_of_scope, lazy.doubtful)
    runner = _MutantRunner(grader, coverage, traced)
    outcomes = _tried(runner, lazy.first, others, settings.wrong_patches)
    plain = lazy.plainly_wrong(outcomes, runner.breaks_old_tests)
    # A place that only words a message was left out to see if the tests need it. If not, it is not wrong.
    counted = {
        patch: rejected
        for patch, rejected in outcomes.items()
        if rejected or patch in plain or is_wrong(change, patch)
    }
    task = _with_measurements(task, coverage, counted)
    tried, rejected = task.wrong_patches_tried, task.wrong_patches_rejected

    findings = []
    if coverage.share is not None and coverage.share < settings.min_coverage:
        findings.append(Finding("weak-grader", f"its tests {_ran(coverage)}"))
    if plain:
        findings.append(
            Finding("weak-grader", f"its tests pass when {', and when '.join([*plain.values()][:3])}")
        )
    if rejected < tried:
        grave = tried >= 2 and rejected / tried < settings.min_rejected
        detail = f"its tests reject {rejected} of {tried} wrong patches"
        if grave or not plain:
            findings.append(Finding("weak-grader" if grave else "survivors", detail, grave))
    is_shown = True
    if tried < 2 or coverage.share is None:
        findings.append(Finding("unmeasured", "too little of the fix can be measured", grave=False))
        is_shown = _can_mutate(grader.workspace.lock.ecosystem)
        if is_shown and not tried and coverage.share is None:
            detail = "nothing shows that its tests reject a wrong fix: no line can be traced or made wrong"
            findings.append(Finding("weak-grader", detail))
    if not is_shown or any(finding.grave for finding in findings):
        task = replace(task, trust=None)
    return Checked(task, tuple(findings))


def _tried(
    runner: "_MutantRunner", first: Sequence[WrongPatch], others: Iterable[WrongPatch], wanted: int
) -> dict[WrongPatch, bool]:
    """Whether the tests reject each of the first patches, and as many of the others as make up the number."""
    outcomes: dict[WrongPatch, bool] = {}
    # Some will not load, and those are not counted.
    for patch in itertools.chain(first, itertools.islice(others, 2 * wanted)):
        if patch not in first and len(outcomes) >= wanted:
            break
        if patch not in outcomes and (rejected := runner.rejects(patch)) is not None:
            outcomes[patch] = rejected
    return outcomes


def _with_measurements(task: Task, coverage: Coverage, counted: Mapping[WrongPatch, bool]) -> Task:
    survivors = [patch for patch, rejected in counted.items() if not rejected]
    tried, rejected = len(counted), len(counted) - len(survivors)
    task = replace(
        task,
        changed_line_coverage=coverage.share,
        wrong_patches_tried=tried,
        wrong_patches_rejected=rejected,
        surviving_patches=tuple(difference(patch.file, patch.text) for patch in survivors),
    )
    if coverage.share is None:
        task = with_evidence(task, "Coverage cannot be measured: no line of the fix can be traced.")
    else:
        missed = f"; not {', '.join(coverage.missed[:12])}" if coverage.missed else ""
        task = with_evidence(task, f"The graded tests {_ran(coverage)}{missed}.")
    lazy = sum(bool(patch.says) for patch in counted)
    mutants = sum(patch.is_mutant and not patch.says for patch in counted)
    kinds = f"{lazy} lazy, {tried - lazy - mutants} with a hunk left out, {mutants} with a line mutated"
    return with_evidence(task, f"They reject {rejected} of {tried} wrong patches ({kinds}).")


def _ran(coverage: Coverage) -> str:
    total = len(coverage.tests)
    return f"run {total - len(coverage.missed)} of the fix's {total} executable lines"


def _can_mutate(ecosystem: str) -> bool:
    readers = (read for each in languages() if each.name == ecosystem for read in each.outlines.values())
    return any(provides(read(""), "mutations") for read in readers)


class _MutantRunner:
    def __init__(self, grader: Grader, coverage: Coverage, traced: Run) -> None:
        self._grader = grader
        self._task = task = grader.task
        self._coverage = coverage
        self._everything = task.listed_tests
        self._pass_in_small_runs: set[str] = set()
        # A wrong patch may loop for ever, so it gets less than the full time limit.
        self._bounds = replace(
            grader.bounds,
            seconds=min(task.limits.seconds, _rounded(60 + 10 * sum(traced.seconds.values()))),
            patience=_rounded(10 + 10 * max(traced.seconds.values(), default=0)),
        )

    def rejects(self, wrong: WrongPatch) -> bool | None:
        """Whether the tests reject a wrong patch; None if it does not build or load."""
        covering = self._coverage.running(wrong.file.path, wrong.lines)
        if wrong.is_mutant and covering == set():
            # A mutant of a line that no test runs always survives.
            return False
        patch = patch_with(self._task.patch, {wrong.file: wrong.text})
        first = self._likely(covering)
        report = self._run(patch, first)
        if report.run.started and first != self._everything and not self._is_killed(report, first):
            report = self._run(patch, self._everything)
        return report.verdict != "resolved" if report.run.started and not report.run.load_errors else None

    def breaks_old_tests(self, wrong: WrongPatch) -> bool:
        """Whether a pass-to-pass test that runs its lines fails."""
        covering = self._coverage.running(wrong.file.path, wrong.lines)
        old = self._likely(covering)[len(self._task.FAIL_TO_PASS) :]
        patch = patch_with(self._task.patch, {wrong.file: wrong.text})
        return bool(old) and self._is_killed(self._run(patch, old), old)

    def _likely(self, covering: set[str] | None) -> tuple[str, ...]:
        """The fail-to-pass tests, with a spread of the others that run the lines."""
        others = sorted((covering or set()) - {IMPORTS, *self._task.FAIL_TO_PASS})
        chosen = set(others[:: len(others) // _FIRST_RUN + 1])
        return self._task.FAIL_TO_PASS + tuple(test for test in self._task.PASS_TO_PASS if test in chosen)

    def _is_killed(self, report: Report, tests: tuple[str, ...]) -> bool:
        """Whether the patch caused a failure. A test that depends on others fails in any small run."""
        self._learn(report.run)
        failed = set(report.run.load_errors) or set(report.run.results) - report.run.passed
        if failed and failed.isdisjoint(self._pass_in_small_runs):
            self._learn(self._run(self._task.patch, tests).run)
        return not failed.isdisjoint(self._pass_in_small_runs)

    def _learn(self, run: Run) -> None:
        self._pass_in_small_runs.update(run.passed, map(file_of, run.passed))

    def _run(self, patch: str, tests: tuple[str, ...]) -> Report:
        return self._grader.run(patch, listed(tests, stop_at_failure=True, brief=True), self._bounds)


def _rounded(seconds: float) -> float:
    """To 10, 20, 40 and so on, so that measuring a task again finds most of its runs in the cache."""
    return 10 * 2.0 ** round(math.log2(seconds / 10))
