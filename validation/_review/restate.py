"""Take a published task through the gates again, as a build with its repository would."""

import itertools
import re
from collections.abc import Collection
from dataclasses import replace

from fixmine.corpus._audits.files import AuditFiles
from fixmine.corpus._audits.findings import Author, Repair
from fixmine.corpus._review.labels import NOTE, Labels, gate_words, with_labels
from fixmine.corpus.store import Store
from fixmine.records import Task
from fixmine.review import Review
from fixmine.validation._audit.grader import AuditGrader, task_key
from fixmine.validation._audit.remade import Replayer
from fixmine.validation._stages.runner import StageRunner
from fixmine.validation._test_lists import compare
from fixmine.validation._test_lists.flakiness import without_known_flaky

# The fields that a task has once it has an environment, and those that it then gains before the gates.
_PREPARED = (
    *("instance_id", "repo", "base_commit", "fix_commit", "patch_id", "patch", "test_patch", "merged_at"),
    *("language", "change_type", "difficulty", "version", "environment_id", "snapshot_id", "limits", "rules"),
)
_DERIVED = ("FAIL_TO_PASS", "PASS_TO_PASS", "test_scope", "dropped_tests")
# No statement brings back a test that was dropped for one of these.
_NOT_BY_A_GATE = {
    *(compare.VARIES, compare.UNSTABLE_ID, compare.DATED_ID),
    *(compare.ID_FROM_FIX, compare.SLOW, compare.FAILS_WITH_FIX),
}
# How the first line of evidence that is about the statement, or that follows the derived lists, may begin.
_FROM_THE_GATES = re.compile(
    rf"{NOTE}|Removed from the statement|The statement |Flagged |The allow list |From the row alone|An audit "
)


def restated(store: Store, runner: StageRunner, row: Task, entry: Review, varying: Collection[str]) -> Task:
    """The row with the entry's statement. Raises `Dropped`. `varying` has its repository's flaky tests.

    Its snapshot and lock must be in the runner's cache.
    """
    row = with_labels(row, Labels())
    evidence = tuple(itertools.takewhile(lambda line: not _FROM_THE_GATES.match(line), row.evidence))
    row = replace(row, evidence=evidence)
    if "only-model-tests" in row.flags:
        return _with_model_tests(store, runner, row, entry)
    cache = runner.cache
    task = without_known_flaky(_derived(runner, row), varying)
    key = task_key(runner.validate(cache.add("task", task)))
    task = cache.need("task", task_key(Replayer(store, runner, varying).replay(key)), Task)
    return replace(task, evidence=tuple(dict.fromkeys(task.evidence)), code_version=row.code_version)


def _derived(runner: StageRunner, row: Task) -> Task:
    """The task as it was before the gates. Its lists are derived again only if a gate or an audit altered them."""
    task = Task(
        **{name: getattr(row, name) for name in _PREPARED},
        problem_statement="",
        recipe="",
        evidence=row.evidence,
    )
    if not row.added_test_patch and all(each.why in _NOT_BY_A_GATE for each in row.dropped_tests):
        return replace(task, **{name: getattr(row, name) for name in _DERIVED})
    key = task_key(runner.derive(runner.cache.add("task", task)))
    return runner.cache.need("task", key, Task)


def _with_model_tests(store: Store, runner: StageRunner, row: Task, entry: Review) -> Task:
    """Any other task loses an audit's repair with its statement. This one would have no test left."""
    audit = AuditFiles(store, row.instance_id, row.split).audit()
    repair = audit.repair if audit and audit.repair else Repair(Author("an agent", None, "unknown"), "")
    row = replace(
        row,
        problem_statement=entry.statement or row.problem_statement,
        review=gate_words(entry),
        blind_attempts=0,
        blind_resolved=0,
        blind_agents=(),
    )
    return AuditGrader(runner).mend(
        row, replace(repair, statement=None, added_test_patch=row.added_test_patch)
    )
