"""Work out what the review file's decisions and statements make of the latest version's tasks.

Labels are no part of this: `assemble` puts them on.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from fixmine._text.redact import for_the_store
from fixmine.corpus._audits.files import AuditFiles, ids_on_record
from fixmine.corpus._audits.findings import fingerprint
from fixmine.corpus._publishing.membership import is_removed
from fixmine.corpus._review import decisions
from fixmine.corpus._review.labels import Labels, gate_words, with_labels
from fixmine.corpus.store import PublishedTask, Store, Version
from fixmine.errors import Dropped
from fixmine.records import SPLITS, LedgerRow, RepoResult, Task, outcome_of
from fixmine.review import Review
from fixmine.validation._audit.publish import Edit, ledger_row
from fixmine.validation._audit.replay import is_restated
from fixmine.validation._review.restate import restated
from fixmine.validation._stages.runner import StageRunner
from fixmine.validation._test_lists.flakiness import known_to_vary
from fixmine.validation.gates._secrets.check import redact_demands


@dataclass(frozen=True)
class NotApplied:
    """A task that stays as it is. `reason` is a gate's or an error's, `needs-build` or `needs-statement`."""

    instance_id: str
    reason: str
    detail: str


@dataclass(frozen=True)
class Due:
    """A row that does not agree with its entry, and a version that has its snapshot and lock.

    One that an earlier entry rejected has no `split`.
    """

    row: Task
    entry: Review | None
    source: Version


class Reviser:
    """Goes by the runner's review file. `through_gates` is safe to call from several threads."""

    def __init__(self, store: Store, latest: Version, runner: StageRunner) -> None:
        self._store, self._latest, self._runner = store, latest, runner

    def due(self, repo: str | None = None) -> Iterator[Due]:
        """The latest version's rows, of one repository or of all, that are to be made again or removed."""
        reviews = self._runner.reviews
        for split in SPLITS:
            rows = self._latest.rows(split, decisions.COLUMNS)
            names = {
                row["instance_id"]
                for row in rows
                if repo in (None, row["repo"]) and decisions.is_concerned(row, reviews)
            }
            for task in self._latest.tasks(split, names) if names else ():
                entry = reviews.of(task.repo, task.fix_commit)
                if not decisions.was_gated_with(task, entry):
                    yield Due(task, entry, self._latest)

    def returning(self, ledger: Sequence[LedgerRow]) -> Iterator[Due | NotApplied]:
        """The changes that the review file no longer rejects, each as it was last published."""
        barred = self._store.withdrawn_tasks()
        for row in decisions.no_longer_rejected(ledger, self._runner.reviews):
            if row.instance_id in barred:
                continue
            if found := next(self._rows_of(row.instance_id), None):
                entry = self._runner.reviews.of(row.repo, row.fix_commit)
                yield Due(replace(found[0], split=None), entry, found[1])
            else:
                why = "it is no longer rejected, but no version has its task"
                yield _needs_build(row.instance_id, row.fix_commit, why)

    def without_running(self, due: Due) -> Edit | NotApplied | None:
        """What becomes of the row, unless the gates must say."""
        row, entry = due.row, due.entry
        if entry and entry.decision == "reject":
            return Edit(row, Dropped("review", for_the_store(entry.note or "no note says why")))
        recipe = decisions.recipe_under(row.recipe, entry)
        if not row.split and decisions.was_gated_with(row, entry):
            return self._edit(due, row, due.source)
        if entry and entry.decision and decisions.has_statement_of(row, entry):
            # It has passed the gates without being accepted.
            return self._edit(due, replace(row, recipe=recipe, review=gate_words(entry)), due.source)
        for earlier, version in self._rows_of(row.instance_id):
            if earlier.recipe == recipe and self._agrees_with_audit(earlier):
                return self._edit(due, earlier, version)
        if entry and entry.statement:
            return None
        why = "the store does not have the task as the gates make it without that decision or statement"
        if "only-model-tests" in row.flags:
            return NotApplied(
                row.instance_id, "needs-statement", f"{why}, and no build remakes it; restate it"
            )
        return _needs_build(row.instance_id, row.fix_commit, why)

    def through_gates(self, due: Due) -> Edit | NotApplied:
        """For a row that `without_running` has no answer for."""
        row, entry = due.row, due.entry
        assert entry
        self._fetch_objects(row, due.source)
        dropped = (test for each in self._published if each.repo == row.repo for test in each.dropped_tests)
        try:
            task = restated(self._store, self._runner, row, entry, known_to_vary(dropped))
        except Dropped as why:
            kept = "the task stays as it is, and your statement stays in the review file"
            if outcome_of(why.reason) != "error" and "only-model-tests" not in row.flags:
                kept += "; mend or remove it before the next build, which would drop the task"
            return NotApplied(row.instance_id, why.reason, f"{why.detail}; {kept}")
        return Edit(row, replace(task, recipe=decisions.recipe_under(row.recipe, entry)))

    def _edit(self, due: Due, task: Task, source: Version) -> Edit:
        self._fetch_objects(task, source)
        return Edit(due.row, with_labels(task, Labels()))

    @cached_property
    def _published(self) -> list[PublishedTask]:
        return self._latest.published_tasks()

    @cached_property
    def _newest_first(self) -> list[Version]:
        return self._store.versions()[::-1]

    def _rows_of(self, name: str) -> Iterator[tuple[Task, Version]]:
        return ((task, version) for version in self._newest_first if (task := version.task(name)))

    def _agrees_with_audit(self, task: Task) -> bool:
        """Whether a build that replayed the audit which is now on record would leave this earlier row."""
        audit = AuditFiles(self._store, task.instance_id, task.split).audit()
        if audit is None or is_restated(task, audit):
            return True
        return task.own_trust == audit.outcome == "audited" and audit.fingerprint == fingerprint(task)

    def _fetch_objects(self, task: Task, source: Version) -> None:
        cache = self._runner.cache
        for name in (task.environment_id, task.snapshot_id):
            if not cache.has_blob(name):
                split = next(each for each in SPLITS if name in source.manifest.objects[each])
                cache.add_blob(source.split_object(split, name))


def with_model_tested(store: Store, runner: StageRunner, result: RepoResult) -> RepoResult:
    """A build's result, with the review file applied to the tasks that only an audit could make.

    One that the gates refuse stays as it is, since no build could bring it back.
    """
    # Such a task has an audit on record, so most stores are spared the rest.
    if not (ids_on_record(store) and (latest := store.latest())):
        return result
    reviser, rows = Reviser(store, latest, runner), {row.instance_id: row for row in result.ledger}
    # Mining finds such a fix to have no test, unless it has since been reverted, say.
    waiting = [
        row
        for row in latest.ledger()
        if row.repo == result.repo
        and (row.instance_id not in rows or rows[row.instance_id].reason == "no-tests")
    ]
    keys = list(result.tasks)
    for due in (*reviser.due(result.repo), *reviser.returning(waiting)):
        if isinstance(due, NotApplied) or "only-model-tests" not in due.row.flags:
            continue
        name = due.row.instance_id
        if is_removed(rows.get(name)):
            continue
        edit = reviser.without_running(due) or reviser.through_gates(due)
        if isinstance(edit, Edit):
            rows[name] = ledger_row(edit, rows.get(name))
            keys += [runner.cache.add("task", redact_demands(edit.now))] if isinstance(edit.now, Task) else []
    return replace(result, ledger=tuple(rows.values()), tasks=tuple(keys))


def _needs_build(name: str, fix_commit: str, why: str) -> NotApplied:
    return NotApplied(name, "needs-build", f"{why}; run `fixmine build --commit {fix_commit[:12]}`")
