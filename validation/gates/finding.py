"""What a gate gives back."""

from dataclasses import dataclass, replace

from fixmine.records import Task


@dataclass(frozen=True)
class Finding:
    """A fault that was not mended. One that is not `grave` is only ever a flag. `reason` is its code."""

    reason: str
    detail: str
    grave: bool = True


@dataclass(frozen=True)
class Checked:
    """A task after one gate: mended, and with that gate's evidence."""

    task: Task
    findings: tuple[Finding, ...] = ()


def with_evidence(task: Task, *evidence: str) -> Task:
    """The task with more lines of evidence. Each is a sentence that `explain` shows."""
    return replace(task, evidence=(*task.evidence, *evidence))
