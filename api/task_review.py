"""What the task review page shows, and how each of its decisions goes into the review file."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from fixmine import diffs
from fixmine._api.tasks import read_tasks
from fixmine._storage.review_file import Values, change_entry, values_of
from fixmine.corpus._audits.files import AuditFiles
from fixmine.corpus._audits.findings import Audit, fingerprint
from fixmine.corpus._review import decisions
from fixmine.corpus._review.doubts import Doubt, doubts
from fixmine.corpus._review.labels import approval_of
from fixmine.corpus.store import Store
from fixmine.errors import FixmineError, InputError
from fixmine.paths import classify
from fixmine.records import Demand, Grounding, SplitName, Task
from fixmine.review import Review, read_reviews
from fixmine.settings import Settings
from fixmine.validation._review.notes import publishable
from fixmine.validation.gates._added import own_and_added

Action = Literal["approve", "reject", "restate", "clear", "set"]
Decision = Literal["approved", "rejected", "restated", "stale", "undecided"]


@dataclass(frozen=True)
class TaskState:
    """A task's entry as the review file has it now, and what that comes to."""

    values: Values
    decision: Decision
    pending: tuple[str, ...]


@dataclass(frozen=True)
class TaskDetail:
    """All that a reviewer reads. The statement is `own` followed by what the gates `added`."""

    task: Task
    own: str
    added: str
    # The real fix, with its source files before its docs and the like.
    fix: str
    survivors: list[str]
    doubts: list[Doubt]
    # The demands that each sentence grounds.
    demands: dict[tuple[Grounding, str], list[Demand]]
    audit: Audit | None
    # Why the audit's record may not be about this form of the task, or could not be read.
    audit_caveat: str


class TaskReview:
    """One version's tasks, the most doubtful first. The review file is read again for every request."""

    def __init__(self, settings: Settings, version: str, split: SplitName | None = None) -> None:
        self.store, self.path = Store(settings.store), Path(settings.review)
        self.version = self.store.version(version)
        reviews = read_reviews(self.path)
        # A suite's list of tests is most of a row, and is not shown.
        found = [
            replace(task, PASS_TO_PASS=()) for task in read_tasks(self.store, self.version, split, "review")
        ]

        def order(task: Task) -> tuple[int, bool, str]:
            weight = sum(each.weight for each in _doubts(task, reviews.of(task.repo, task.fix_commit)))
            return -weight, task.own_trust == "audited", task.instance_id

        self.tasks = {task.instance_id: task for task in sorted(found, key=order)}

    def states(self) -> dict[str, TaskState]:
        reviews = read_reviews(self.path)
        return {
            name: _state(task, reviews.of(task.repo, task.fix_commit)) for name, task in self.tasks.items()
        }

    def state(self, name: str) -> TaskState:
        task = self._task(name)
        return _state(task, self._entry(task))

    def detail(self, name: str) -> TaskDetail:
        task = self._task(name)
        demands: dict[tuple[Grounding, str], list[Demand]] = {}
        for demand in sorted(task.demands, key=lambda each: each.grounding == "base"):
            demands.setdefault((demand.grounding, demand.sentence), []).append(demand)
        try:
            audit = AuditFiles(self.store, name, task.split).audit()
            is_older = audit and audit.fingerprint != fingerprint(task)
            caveat = "The audit on record is of another form of this task." if is_older else ""
        except FixmineError as error:
            audit, caveat = None, f"Its audit cannot be shown: {error}"
        own, added = own_and_added(task.problem_statement)
        globs = task.rules.tests, task.rules.sources
        files = sorted(diffs.parse(task.patch), key=lambda file: classify(file.path, *globs) != "source")
        fix = "".join(file.text for file in files) or task.patch
        found = _doubts(task, self._entry(task))
        # They are stored without the line that begins a file in git's format.
        survivors = [
            re.sub(r"\A--- a/(.+)\n", r"diff --git a/\1 b/\1\n\g<0>", each) for each in task.surviving_patches
        ]
        return TaskDetail(task, own, added.strip(), fix, survivors, found, demands, audit, caveat)

    def decide(self, name: str, action: Action, values: Values, seen: Values) -> TaskState:
        """Write a decision. `seen` is the entry as the reviewer saw it, so that no edit made since is overwritten."""
        task = self._task(name)
        if action == "approve" and not decisions.has_statement_of(task, self._entry(task)):
            raise InputError(
                "Its statement is about to change. Apply the review file first, then approve the task as it comes out."
            )
        # Only a rejection gives way: an `accept` may be what keeps the task in the corpus.
        not_rejected = {"decision": None} if seen.get("decision") == "reject" else {}
        changes: dict[Action, Values] = {
            "approve": {**not_rejected, "approved": approval_of(task)},
            "reject": {"decision": "reject", "approved": None, "statement": None},
            "restate": {**not_rejected, "approved": None, "statement": values.get("statement")},
            "clear": {**not_rejected, "approved": None},
            "set": values,
        }
        change_entry(self.path, task.repo, task.fix_commit, changes[action], seen)
        return self.state(name)

    def _task(self, name: str) -> Task:
        if name not in self.tasks:
            raise InputError(f"{name} is not among the tasks of this review")
        return self.tasks[name]

    def _entry(self, task: Task) -> Review | None:
        return read_reviews(self.path).of(task.repo, task.fix_commit)


def _doubts(task: Task, entry: Review | None) -> list[Doubt]:
    return doubts(task, decisions.approval(task, entry) == "stale")


def _state(task: Task, entry: Review | None) -> TaskState:
    pending, approval = decisions.pending(task, entry and publishable(entry)), decisions.approval(task, entry)
    holds: dict[Decision, bool] = {
        "rejected": "reject" in pending,
        "restated": "restate" in pending,
        "approved": approval == "current",
        "stale": approval == "stale",
    }
    return TaskState(values_of(entry), next((name for name in holds if holds[name]), "undecided"), pending)
