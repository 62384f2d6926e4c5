"""Take a derived task through the gates. Mending comes first; strength and solvability are of the final row."""

from collections.abc import Callable
from dataclasses import replace

from fixmine.cache import Cache
from fixmine.errors import Dropped
from fixmine.grading._grader import Grader
from fixmine.grading._stats import BuildStats
from fixmine.records import Task
from fixmine.review import Review
from fixmine.settings import Settings
from fixmine.validation._test_lists.flakiness import verify_gold_patch
from fixmine.validation.gates._fairness.check import check_fairness
from fixmine.validation.gates._leakage.check import check_leak
from fixmine.validation.gates._mutation.check import check_strength
from fixmine.validation.gates._mutation.coverage import wanted_lines
from fixmine.validation.gates._secrets.check import check_secrets, without_secrets
from fixmine.validation.gates.change import ParsedFix
from fixmine.validation.gates.content import check_content
from fixmine.validation.gates.finding import Checked, noted
from fixmine.validation.gates.interface import with_interface


def validate(
    grader: Grader, settings: Settings, review: Review | None, cache: Cache, stats: BuildStats
) -> Task:
    """The row to publish. A refusal carries the evidence so far, and the fail-to-pass tests."""
    passage = _GateRunner(grader.task, settings, review, stats)
    change, snapshot = ParsedFix(grader.task, grader.snapshot), grader.snapshot
    try:
        passage.through("leak", lambda task: check_leak(task, snapshot))
        passage.through("underspecified", check_content)
        passage.task = with_interface(passage.task, change, grader.workspace.lock)
        passage.through("secret", lambda task: check_secrets(task, snapshot, settings.secrets.allow, cache))
        # Tests that vary go before the other gates run any, or they would pose as objections.
        trace = wanted_lines(change) if passage.is_on("weak-grader") else {}
        with stats.timing("solvable"):
            passage.task, traced = verify_gold_patch(grader.of(passage.task), settings.validation, trace)
        proved = passage.task
        passage.through("over-strict", lambda task: check_fairness(grader.of(task), change))
        if passage.task.dropped_tests != proved.dropped_tests:
            with stats.timing("solvable"):
                passage.task, traced = verify_gold_patch(grader.of(passage.task), settings.validation, trace)
        passage.through(
            "weak-grader", lambda task: check_strength(grader.of(task), change, traced, settings.strength)
        )
    except Dropped as why:
        why.evidence, why.fail_to_pass = why.evidence or passage.task.evidence, passage.task.FAIL_TO_PASS
        raise
    return passage.task


class _GateRunner:
    """One task on its way through the gates."""

    def __init__(self, task: Task, settings: Settings, review: Review | None, stats: BuildStats) -> None:
        self._modes: dict[str, str] = settings.gates.model_dump(by_alias=True)
        self._accepted = review is not None and review.decision == "accept"
        self._stats = stats
        self.task = _reviewed(task, review) if review else task

    def is_on(self, gate: str) -> bool:
        return self._modes[gate] != "off"

    def through(self, gate: str, check: Callable[[Task], Checked]) -> None:
        if not self.is_on(gate):
            return
        with self._stats.timing(gate):
            checked = check(self.task)
        task = checked.task
        # No one's word lets a secret out: the allow list is for those that are none.
        refuses = self._modes[gate] == "reject" and (gate == "secret" or not self._accepted)
        if refuses and (grave := [finding for finding in checked.findings if finding.grave]):
            survivors = (f"A wrong patch that passes:\n{patch}" for patch in task.surviving_patches)
            detail = "; ".join(finding.detail for finding in grave)
            raise Dropped(grave[0].reason, detail, evidence=(*task.evidence, *survivors))
        flagged = (f"Flagged {finding.reason}: {finding.detail}." for finding in checked.findings)
        flags = {*task.flags, *(finding.reason for finding in checked.findings)}
        self.task = replace(noted(task, *flagged), flags=tuple(sorted(flags)))


def _reviewed(task: Task, review: Review) -> Task:
    done = {
        "accepted": review.decision,
        "restated": review.statement,
        "tagged": review.tags,
        "noted": review.note,
    }
    summary = ", ".join(word for word, given in done.items() if given)
    statement = review.statement or task.problem_statement
    task = replace(task, problem_statement=statement, tags=review.tags, review=summary)
    return noted(task, f"The review file notes: {without_secrets(review.note)}") if review.note else task
