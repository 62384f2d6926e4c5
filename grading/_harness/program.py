"""The grader's program: apply a patch to the checkout in the current folder, build it, and run the tests."""

import hashlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from fixmine import diffs
from fixmine._file_kinds import conventions
from fixmine._file_kinds.import_graph import FolderFiles
from fixmine._file_kinds.kinds import Kinds
from fixmine.grading._harness import generated, policy, services, steps, verdicts, warnings
from fixmine.grading._harness.file_watch import TestFiles, files_of_tests
from fixmine.grading._harness.job import Job, Report, Run, Selection, listed
from fixmine.grading._harness.patch import checkout
from fixmine.grading._harness.patch.apply import Refused
from fixmine.grading._harness.runs import run_tests
from fixmine.grading._harness.supervisor import for_setup, guard_self, supervise
from fixmine.paths import matches


def run_job(job: Job) -> Report:
    conventions.use(job.languages)
    try:
        applied = checkout.prepare_checkout(job.patch, job.reference, job.programs, Path.cwd())
    except Refused as refusal:
        return Report("failed", f"the patch does not apply: {refusal}", failed_at="patch")
    reference = job.reference
    kinds = Kinds(FolderFiles(Path.cwd()), reference.tests, reference.sources, reference.paths)
    test_files, unique_names = (
        files_of_tests(kinds, diffs.touched(reference.test_patch)) if job.inspects else ([], [])
    )
    report = _build_and_test(job, applied, TestFiles(test_files))
    for done, paths in (("put back", applied.put_back), ("set aside", applied.set_aside)):
        report.detail += f"; {done}: {verdicts.named(paths)}" if paths else ""
    if job.inspects:
        used = {
            path: kind
            for path, kind in applied.kinds.items()
            if kind != "source" or not applied.is_scratch(path)
        }
        report.signs = list(warnings.signs(applied.changes, used, unique_names))
    return report


def _build_and_test(job: Job, applied: checkout.AppliedPatch, files: TestFiles) -> Report:
    if violations := list(policy.violations(applied.changes, job.reference, applied.scratch)):
        return Report("policy", "; ".join(violations[:5]), failed_at="policy")
    inputs = _changed_build_inputs(applied, job)
    if job.programs.setup and (not job.installed or inputs):
        with _hide(applied.scratch), files.rebuilding():
            warm = job.selection and job.selection.warm
            if failure := _set_up_once(job, inputs, Path(warm, "build")) if warm else _set_up(job):
                return failure
    try:
        with ExitStack() as stack:
            if job.selection is not None or job.keep_in:
                with files.rebuilding():
                    job = stack.enter_context(steps.prepared(job, applied))
            if job.selection is None:
                return Report("resolved", "the project was installed")
            if job.inspects:
                base = checkout.base_kinds(applied, job.reference, Path.cwd())
                files.also(base.references.paths, base.is_test_support)
            if job.services_only:
                with services.running(job.programs, job.bounds):
                    return Report("resolved", "the services started")
            return _test(job, job.selection, files)
    except services.NotStarted as failure:
        return Report("failed", str(failure), Run(log=failure.log), "services")
    except steps.Failed as failure:
        return Report("failed", str(failure), Run(log=failure.log), "setup")


def _test(job: Job, selection: Selection, files: TestFiles) -> Report:
    # Checks come first, as tests leave files behind.
    failed_check = _check(job)
    run = run_tests(job, selection, files)
    tests = selection.tests or ()
    verdict, detail = verdicts.judge(tests, run, job.bounds)
    if failed_check and verdict != "policy":
        run.log += failed_check.run.log
        return replace(failed_check, run=run) if verdict == "resolved" else Report(verdict, detail, run)
    if verdict == "failed" and job.second_chance and not run.stop:
        failed = tuple(verdicts.not_passed(tests, run))
        again = run_tests(job, listed(failed, stop_at_failure=True))
        run.processes += again.processes
        if verdicts.judge(failed, again, job.bounds)[0] == "resolved":
            verdict, detail = "uncertain", f"{detail}, and all passed when run once more"
    return Report(verdict, detail, run)


def _changed_build_inputs(applied: checkout.AppliedPatch, job: Job) -> dict[str, checkout.File | None]:
    """A new source file counts too, by its name alone: an install may have listed the packages that it found."""
    return {
        path: applied.files[path] if is_input else None
        for path, kind in applied.kinds.items()
        if kind != "test" and not applied.is_scratch(path)
        if (is_input := matches(path, job.programs.build_inputs))
        or (kind == "source" and applied.changes[path].base is None)
    }


@contextmanager
def _hide(paths: Sequence[str]) -> Iterator[None]:
    """Move scratch paths away during a build, whose package discovery would take them for packages."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        for number, path in enumerate(filter(os.path.lexists, paths)):
            stack.callback(shutil.move, shutil.move(path, f"{folder}/{number}"), path)
        yield


def _set_up(job: Job) -> Report | None:
    bounds = for_setup(job.bounds)
    ended = supervise(job.programs.setup, job.programs.variables | job.programs.setup_variables, bounds)
    if ended.status == 0 and not ended.stop:
        return None
    last = ended.log.strip().rpartition("\n")[2][:300]
    why = f"it {verdicts.stopped_because(ended.stop, bounds)}" if ended.stop else last
    return Report("failed", f"the project does not build: {why}", Run(log=ended.log), "setup")


def _set_up_once(job: Job, inputs: dict[str, checkout.File | None], folder: Path) -> Report | None:
    """A warm runner keeps what its last build made. Most wrong patches have the real fix's inputs."""
    archive = folder / hashlib.sha256(ascii(inputs).encode()).hexdigest()
    if archive.exists():
        generated.restore(archive)
        return None
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    with generated.saving(archive, but=folder) as made:
        failure = _set_up(job)
    # An extension may have been compiled from any source file.
    if failure or any(path.endswith(".so") for path in made.changed):
        archive.unlink()
    return failure


def _check(job: Job) -> Report | None:
    for command in job.checks:
        ended = supervise(["/bin/sh", "-c", command], job.programs.variables, job.bounds)
        if ended.status != 0 or ended.stop:
            why = (
                verdicts.stopped_because(ended.stop, job.bounds)
                if ended.stop
                else f"exited with {ended.status}"
            )
            return Report(
                "failed", f"the check `{command}` {why}", Run(log=f"$ {command}\n{ended.log}"), "checks"
            )
    return None


def write_report(report: Report) -> None:
    # A path need not be UTF-8.
    line = json.dumps(report, default=vars, ensure_ascii=False).encode(errors="replace")
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()


def main() -> None:
    guard_self()
    write_report(run_job(Job.from_json(json.load(sys.stdin))))
