"""Replay the audits that the store has on record for the tasks that a build remakes."""

from collections.abc import Collection
from functools import cached_property

from fixmine.corpus._audits.files import AuditFiles, ids_on_record
from fixmine.corpus._audits.findings import Repair
from fixmine.corpus.store import Store
from fixmine.records import Task
from fixmine.validation._audit.grader import AuditGrader
from fixmine.validation._audit.replay import replay
from fixmine.validation._stages.runner import StageResult, StageRunner, failed_result
from fixmine.validation._test_lists.flakiness import without_known_flaky


class Replayer:
    """Takes the cache keys of validated tasks. `varying` has the tests that are flaky in their repository."""

    def __init__(self, store: Store, runner: StageRunner, varying: Collection[str] = ()) -> None:
        self._store, self._cache, self._grader = store, runner.cache, _GraderWithoutFlaky(runner, varying)

    @cached_property
    def _ids(self) -> set[str]:
        return ids_on_record(self._store)

    def has_record(self, key: str) -> bool:
        return bool(self._ids) and self._cache.need("task", key, Task).instance_id in self._ids

    def replay(self, key: str) -> StageResult:
        """The task as its audit left it, its rejection, or an error, which leaves a published task as it is."""
        task = self._cache.need("task", key, Task)
        try:
            if audit := AuditFiles(self._store, task.instance_id, task.split).audit():
                task = replay(task, audit, self._grader)
        except Exception as error:
            # One audit that cannot be replayed must not cost the repository its other tasks.
            return failed_result(task.fix_commit, error)
        return StageResult(task.fix_commit, self._cache.add("task", task))


class _GraderWithoutFlaky(AuditGrader):
    """A repair that adds tests has the lists derived again, which can bring in a test that varied in another task."""

    def __init__(self, runner: StageRunner, varying: Collection[str]) -> None:
        super().__init__(runner)
        self._varying = varying

    def mend(self, task: Task, repair: Repair) -> Task:
        return without_known_flaky(super().mend(task, repair), self._varying)
