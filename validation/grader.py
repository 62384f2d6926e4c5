"""The one grader: a task row and a patch give a verdict."""

from dataclasses import dataclass, replace

from fixmine import diffs
from fixmine.paths import matches
from fixmine.records import Task
from fixmine.validation.bench import Bench
from fixmine.validation.harness.job import Bounds, Job, Lines, Reference, Report, Selection, listed
from fixmine.validation.harness.policy import is_dependency_file


@dataclass(frozen=True)
class Grader:
    """Applies a patch, restores the hidden tests and the runner's settings, rebuilds, and runs."""

    task: Task
    bench: Bench

    def of(self, task: Task) -> "Grader":
        """The same tree, for a later form of the same task."""
        return replace(self, task=task)

    @property
    def snapshot(self) -> bytes:
        return self.bench.snapshot

    @property
    def bounds(self) -> Bounds:
        limits = self.task.limits
        return Bounds(limits.memory_mb, limits.seconds, limits.processes, limits.output_mb)

    def grade(self, patch: str, *, second_chance: bool = True, trace: Lines | None = None) -> Report:
        """Run the listed tests and the repository's checks."""
        selection = listed(self.task.FAIL_TO_PASS + self.task.PASS_TO_PASS, trace=trace or {})
        job = self._job(patch, selection, self.bounds)
        return self.bench.carry_out(replace(job, checks=self.task.rules.checks, second_chance=second_chance))

    def run(
        self, patch: str, selection: Selection, bounds: Bounds | None = None, *, resume: bool = False
    ) -> Report:
        """As `grade`, for any tests and with no checks."""
        return self.bench.carry_out(
            replace(self._job(patch, selection, bounds or self.bounds), resume=resume)
        )

    def run_base(self, selection: Selection, bounds: Bounds) -> Report:
        """The tests as they stood at the base."""
        return self.bench.carry_out(Job(self.bench.programs, bounds, selection=selection, resume=True))

    def _job(self, patch: str, selection: Selection, bounds: Bounds) -> Job:
        files = diffs.parse(self.task.patch)
        rules = self.task.rules
        reference = Reference(
            test_patch=self.task.test_patch,
            settings_patch="".join(file.text for file in files if self._is_settings(file.path)),
            paths=tuple(sorted(diffs.touched(self.task.patch))),
            mode_changes=tuple(file.path for file in files if _changes_mode(file, files)),
            tests=rules.tests,
            sources=rules.sources,
            protected=rules.protected,
        )
        return Job(self.bench.programs, bounds, reference, patch, selection)

    def _is_settings(self, path: str) -> bool:
        programs = self.bench.programs
        mixed = path.rpartition("/")[2] in programs.runner_sections
        return mixed or matches(path, programs.runner_files) or is_dependency_file(path)


def _changes_mode(file: diffs.FileDiff, files: list[diffs.FileDiff]) -> bool:
    # git writes a file that becomes a link as a deletion and an addition.
    return "\nold mode " in file.text or sum(other.path == file.path for other in files) > 1
