"""Leave out the tasks that the store has rejected or withdrawn since a run's version."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from fixmine._text.phrases import counted
from fixmine.corpus._publishing import parquet
from fixmine.corpus._publishing.draft import moves_in
from fixmine.corpus._publishing.membership import RETIRED
from fixmine.corpus.manifest import LEDGER_FILE
from fixmine.corpus.store import Store, Version
from fixmine.errors import FixmineError
from fixmine.evaluation._scoring.results import EvaluationRun, LeftOut
from fixmine.records import find_reason, outcome_of

# These take a task out of the corpus, or of its split, and find no fault with it.
_NO_FAULT = ("split-conflict", RETIRED)
UNCHECKED = "could not check whether a later version rejected any task"


def without_rejected(runs: Sequence[EvaluationRun], store: Callable[[], Store]) -> list[EvaluationRun]:
    """Each run with such tasks moved to `left_out`, or with a note on why that could not be checked."""
    history = _History(store, {name for run in runs for name in run.tasks})
    return [_without_rejected(run, history) for run in runs]


def describe_left_out(run: EvaluationRun) -> Iterator[str]:
    """A note that names no task."""
    if reasons := Counter(each.reason for each in run.left_out):
        why = ", ".join(f"{reason}: {count:,}" for reason, count in reasons.most_common())
        yield f"{counted(len(run.left_out), 'task')} left out, as since rejected or withdrawn ({why})"


class _History:
    """What a store's versions say of some tasks. Each file is read at most once."""

    def __init__(self, store: Callable[[], Store], ids: Collection[str]) -> None:
        self.store, self._ids = cache(store), ids
        self.versions = cache(lambda: self.store().history())
        self.hashes, self.faults = cache(self._hashes), cache(self._faults)
        self.withdrawn = cache(self._withdrawn)

    def _hashes(self, version: Version) -> dict[str, str]:
        rows = (version.rows(split, ["instance_id", "task_hash"], self._ids) for split in version.splits)
        return {row["instance_id"]: row["task_hash"] for split in rows for row in split}

    def _faults(self, version: Version) -> dict[str, str]:
        if "holdout" in version.splits:
            with version.open(LEDGER_FILE) as file:
                rows = parquet.read(file, ["instance_id", "reason"], self._ids)
                reasons = {row["instance_id"]: row["reason"] for row in rows}
        else:
            reasons = moves_in(version)
        return {
            name: reason
            for name, reason in reasons.items()
            if reason and reason not in _NO_FAULT and outcome_of(reason) == "rejected"
        }

    def _withdrawn(self) -> set[str]:
        # A reader of working may not see these records, and learns of them from the next version.
        with suppress(FixmineError):
            if barred := self.store().withdrawn_tasks():
                return barred | {
                    each.instance_id for each in self.store().bindings() if each.patch_id in barred
                }
        return set()


def _without_rejected(run: EvaluationRun, history: _History) -> EvaluationRun:
    pin = run.conditions.pin if run.conditions else ""
    try:
        later = _later_versions(run, pin, history)
        found = [] if later is None else list(_rejected(run, later, history))
    except FixmineError:
        return replace(run, notes=(*run.notes, f"{UNCHECKED}: the store cannot be read"))
    if later is None:
        return replace(run, notes=(*run.notes, f"{UNCHECKED}; give --store the store that published them"))
    is_blind = any("holdout" not in version.splits for version in later)
    if is_blind and any(task.split != "working" for task in run.tasks.values()):
        run = replace(run, notes=(*run.notes, f"{UNCHECKED} in the holdout, for want of access to it"))
    gone = {each.instance_id for each in found}
    tasks = {name: task for name, task in run.tasks.items() if name not in gone}
    return replace(run, tasks=tasks, left_out=tuple(found))


def _later_versions(run: EvaluationRun, pin: str, history: _History) -> list[Version] | None:
    """Oldest first. None if this is not the run's store, or is a pulled copy, which gets no later version."""
    versions = history.versions()
    if not versions or history.store().copy_mark():
        return None
    name, _, digits = pin.partition("@")
    for place, version in enumerate(versions):
        if not version.withdrawal and not pin and not history.hashes(version).keys().isdisjoint(run.tasks):
            return [each for each in versions[place:] if not each.withdrawal]
        if version.name == name and version.hash.startswith(digits):
            return [each for each in versions[place + 1 :] if not each.withdrawal]
    return None


def _rejected(run: EvaluationRun, later: Sequence[Version], history: _History) -> Iterator[LeftOut]:
    """A rejection stands until a version takes the task back as it was. A mended task is another task."""
    for name, task in run.tasks.items():
        fault: tuple[str, str | None] | None = None
        for version in later:
            if reason := history.faults(version).get(name):
                fault = fault if fault and fault[0] == reason else (reason, version.name)
            elif fault and (now := history.hashes(version).get(name)) and task.task_hash in (None, now):
                fault = None
        if fault is None and name in history.withdrawn():
            fault = "withdrawn", None
        if fault:
            known = find_reason(fault[0])
            meaning = known.meaning if known else f"did not pass the `{fault[0]}` gate"
            yield LeftOut(name, task.split != "working", fault[0], f"it {meaning}", fault[1])
