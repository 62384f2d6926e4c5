"""Carry out one job, in the checkout that is the current folder."""

import json
import sys
from dataclasses import replace
from pathlib import Path

from fixmine.paths import classify, matches
from fixmine.validation.harness import checkout, policy, services, verdicts
from fixmine.validation.harness.job import Job, Report, Run, Selection, listed
from fixmine.validation.harness.runs import run_tests
from fixmine.validation.harness.supervisor import guard_self, supervise

# Building is not a run of the tests, so a tight limit on those does not bind it.
_SETUP_SECONDS, _SETUP_MEMORY_MB = 900, 4096


def carry_out(job: Job) -> Report:
    try:
        changes = checkout.lay(job.patch, job.reference, job.programs, Path.cwd())
    except checkout.Refused as refusal:
        return Report("failed", f"the patch does not apply: {refusal}", failed_at="patch")
    if violations := list(policy.violations(changes, job.reference)):
        return Report("policy", "; ".join(violations[:5]), failed_at="policy")
    is_due = job.programs.setup and (not job.installed or _needs_rebuild(changes, job))
    if is_due and (failure := _set_up(job)):
        return failure
    if job.selection is None:
        return Report("resolved", "the project was installed")
    try:
        if job.services_only:
            with services.running(job.programs, job.bounds):
                return Report("resolved", "the services started")
        return _test(job, job.selection)
    except services.NotStarted as failure:
        return Report("failed", str(failure), Run(log=failure.log), "services")


def _test(job: Job, selection: Selection) -> Report:
    # Checks come first, as tests leave files behind.
    failed_check = _check(job)
    run = run_tests(job, selection)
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


def _needs_rebuild(changes: dict[str, checkout.Change], job: Job) -> bool:
    """A new source file counts too: an install may have listed the packages that it found."""
    for path, change in changes.items():
        kind = classify(path, job.reference.tests, job.reference.sources)
        is_input = matches(path, job.programs.build_inputs) or (kind == "source" and change.base is None)
        if is_input and kind != "test" and change.submitted != change.base:
            return True
    return False


def _set_up(job: Job) -> Report | None:
    bounds = replace(
        job.bounds,
        seconds=max(job.bounds.seconds, _SETUP_SECONDS),
        memory_mb=max(job.bounds.memory_mb, _SETUP_MEMORY_MB),
        patience=None,
    )
    ended = supervise(job.programs.setup, job.programs.variables | job.programs.setup_variables, bounds)
    if ended.status == 0 and not ended.stop:
        return None
    last = ended.log.strip().rpartition("\n")[2][:300]
    why = f"it {verdicts.stopped_because(ended.stop, bounds)}" if ended.stop else last
    return Report("failed", f"the project does not build: {why}", Run(log=ended.log), "setup")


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


def main() -> None:
    guard_self()
    report = carry_out(Job.from_json(json.load(sys.stdin)))
    sys.stdout.write(json.dumps(report, default=vars))
