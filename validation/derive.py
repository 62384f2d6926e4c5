"""Find a task's tests by running them before and after the fix."""

import posixpath
import re
from dataclasses import replace
from datetime import UTC, datetime

from fixmine import diffs, snapshots
from fixmine.errors import Dropped
from fixmine.paths import classify, is_test_module
from fixmine.records import DroppedTest, Task
from fixmine.settings import Validation
from fixmine.validation import lists
from fixmine.validation.edited import edited_tests
from fixmine.validation.grader import Grader
from fixmine.validation.harness.job import Bounds, Report, Run, Selection, Stop, listed
from fixmine.validation.harness.verdicts import stopped_because, what_happened
from fixmine.validation.repeats import steady
from fixmine.validation.revisions import Revision, revisions

# Far enough that the year, month, day and weekday all differ.
_DAYS_AHEAD = 402


def derive(grader: Grader, settings: Validation) -> Task:
    """The task with its lists of tests. The changed test files decide first, as most rejections need no more."""
    return _Deriver(grader, settings).derive()


class _Deriver:
    def __init__(self, grader: Grader, settings: Validation) -> None:
        self._grader = grader
        self._task = task = grader.task
        self._settings = settings
        self._changed = revisions(task.test_patch, grader.snapshot)
        kept = sorted({file.new_path for file in diffs.parse(task.test_patch) if file.new_path})
        self._files = tuple(path for path in kept if _may_hold_tests(path, self._changed))
        self._support = sorted(diffs.touched(task.test_patch) - set(self._files))
        self._test_files = snapshots.read(
            grader.snapshot, lambda path: is_test_module(path) and self._is_test(path)
        )
        # Time for one test to use up the limit, and for the rest to run after it.
        self._bounds = replace(grader.bounds, seconds=2 * task.limits.seconds, patience=task.limits.seconds)

    def derive(self) -> Task:
        task = self._task
        after, before = self._first_look()
        edited = edited_tests(after.collected, self._changed)
        if not self._support and not after.passed - before.passed:
            raise self._why_none(after, before, edited)
        more_after, more_before, whole = self._the_rest(after)
        after, before = lists.joined(after, more_after), lists.joined(before, more_before)

        at_base: set[str] = set()
        if unstarted := lists.never_started(after, before):
            files = listed(tuple(unstarted)).files
            at_base = self._checked(
                self._grader.run_base(Selection(files), self._bounds), "at the base"
            ).passed
        found = lists.compare(after, before, at_base, edited, self._bounds)
        if not found.fail_to_pass:
            raise self._why_none(after, before, edited)
        task = replace(
            task,
            FAIL_TO_PASS=tuple(sorted(found.fail_to_pass)),
            PASS_TO_PASS=tuple(sorted(found.pass_to_pass)),
            test_scope="suite" if whole else "related",
            dropped_tests=tuple(sorted(DroppedTest(*item) for item in found.dropped.items())),
            evidence=(*task.evidence, *_evidence(found, before, unstarted & at_base)),
        )
        task = lists.without(task, dict.fromkeys(self._dated(task), lists.DATED_ID))
        suspects = [test for test in task.FAIL_TO_PASS if test not in edited]
        return steady(self._grader.of(task), suspects, self._settings.suspect_repeats - 1)

    def _is_test(self, path: str) -> bool:
        return classify(path, self._task.rules.tests, self._task.rules.sources) == "test"

    def _run(self, patch: str, selection: Selection, bounds: Bounds) -> Run:
        report = self._grader.run(patch, selection, bounds, resume=True)
        run = self._checked(report, "with the fix" if patch else "before the fix")
        # Doctests and the like live in source, which a solution may rewrite.
        ours = {path for path in {test.partition("::")[0] for test in run.collected} if self._is_test(path)}
        run.collected = [test for test in run.collected if test.partition("::")[0] in ours]
        run.results = {
            test: status for test, status in run.results.items() if test.partition("::")[0] in ours
        }
        return run

    def _checked(self, report: Report, when: str) -> Run:
        if report.failed_at:
            raise Dropped("environment", f"{when}, {report.detail}", report.run.log)
        return report.run

    def _first_look(self) -> tuple[Run, Run]:
        files = self._files or self._readers()
        if not files:
            return Run(), Run()
        after = self._run(self._task.patch, Selection(files), self._bounds)
        own = edited_tests(after.stopped, self._changed)
        stops: list[tuple[str, Stop]] = [
            (test, stop) for test, stop in after.stopped.items() if test in own and stop != "crash"
        ]
        if after.stop:
            stops.append((next(reversed(after.stopped), "the run"), after.stop))
        for test, stop in stops:
            detail = f"with the fix, {test} {stopped_because(stop, self._bounds)}"
            raise Dropped("fix-fails" if stop == "crash" else stop, detail, after.log)
        return after, self._before(Selection(files), after) if after.passed else Run()

    def _before(self, selection: Selection, after: Run) -> Run:
        """A test that hangs without the fix has failed, and is not given the whole limit to show it."""
        patience = min(self._task.limits.seconds, 10 + 10 * max(after.seconds.values(), default=0))
        selection = replace(selection, skip=(*selection.skip, *after.stopped))
        before = self._run("", selection, replace(self._bounds, patience=patience))
        if before.stop and before.collected:
            # What was not reached cannot be said to fail.
            for test in set(before.collected) - set(before.results):
                after.results.pop(test, None)
        return before

    def _the_rest(self, first: Run) -> tuple[Run, Run, bool]:
        """The whole suite if it fits the budget, else the files that are named for the changed source."""
        done = tuple(sorted({test.partition("::")[0] for test in first.collected} | set(first.load_errors)))
        spent = sum(first.seconds.values())
        budget = min(self._settings.suite_seconds, (self._task.limits.seconds - spent) * 0.6)
        bounds = replace(self._bounds, seconds=budget, patience=max(budget / 3, 1))
        related = tuple(path for path in self._related() if path not in done)
        for selection in [Selection(skip=done), *([Selection(related)] if related else [])]:
            after = self._run(self._task.patch, selection, bounds)
            if after.started and not after.stop:
                return (
                    after,
                    self._before(selection, after) if after.passed else Run(),
                    selection.files is None,
                )
        return Run(), Run(), False

    def _readers(self) -> tuple[str, ...]:
        """Test files that name a changed fixture or helper."""
        names = [posixpath.basename(path).removesuffix(".py").encode() for path in self._support]
        return tuple(
            path for path, text in sorted(self._test_files.items()) if any(name in text for name in names)
        )

    def _related(self) -> list[str]:
        stems = {
            re.sub(r"(/__init__|/index)?\.\w+$", "", path).rpartition("/")[2]
            for path in diffs.touched(self._task.patch)
        }
        words = {stem.strip("_").lower() for stem in stems}
        named = [path for path in self._test_files if _subject(path) in words]
        return sorted({*named, *self._readers()})

    def _dated(self, task: Task) -> set[str]:
        today = datetime.now(UTC)
        signs = [str(today.year + step) for step in (-1, 0, 1)]
        signs += [today.strftime(form) for form in ("%a", "%b", "%m-%d", "%m/%d", "%d/%m", "%d.%m")]
        signs.append(str(int(today.timestamp()))[:5])
        sign = re.compile("|".join(map(re.escape, signs)))
        suspects = [
            test for test in task.FAIL_TO_PASS + task.PASS_TO_PASS if sign.search(test.partition("[")[2])
        ]
        if not suspects:
            return set()
        later = self._grader.run(
            task.patch, Selection(listed(tuple(suspects)).files, days_ahead=_DAYS_AHEAD)
        ).run
        loaded = {test.partition("::")[0] for test in later.collected}
        return {test for test in set(suspects) - set(later.collected) if test.partition("::")[0] in loaded}

    def _why_none(self, after: Run, before: Run, edited: set[str]) -> Dropped:
        own = {
            part.removesuffix(".py") for path in diffs.touched(self._task.patch) for part in path.split("/")
        }
        why = lists.why_none(after, before if before.results else None, edited, self._files, own)
        failing = lists.failing_edits(after, edited)
        for _ in range(self._settings.repeats if failing and why.reason == "fix-fails" else 0):
            if varying := self._grader.run(self._task.patch, listed(failing)).run.passed:
                return Dropped("flaky", f"with the fix, {min(varying)} passes on some runs only", after.log)
        why.evidence, why.fail_to_pass = self._task.evidence, ()
        return why


def _may_hold_tests(path: str, changed: list[Revision]) -> bool:
    text = next((revision.after for revision in changed if revision.path == path), "")
    defines = path.endswith(".py") and re.search(r"(?m)^\s*(async )?def test", text)
    return is_test_module(path) or bool(defines and not path.endswith(("conftest.py", "__init__.py")))


def _subject(test_file: str) -> str:
    """`tests/test_parser.py` is about `parser`."""
    return re.sub(r"^test_*|([._]tests?|\.spec)?\.\w+$", "", posixpath.basename(test_file)).lower()


def _evidence(found: lists.Lists, before: Run, old: set[str]) -> list[str]:
    first = min(found.fail_to_pass)
    lines = [f"Before the fix, {first} {what_happened(first, before)}."]
    if old:
        lines.append(
            f"{len(old)} old tests cannot be loaded before the fix, and passed at the base: pass-to-pass."
        )
    return lines
