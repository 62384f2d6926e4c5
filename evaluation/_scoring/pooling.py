"""Pool the runs of one agent, so that each folder's results are further attempts at its tasks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from fixmine._text.phrases import counted, some
from fixmine.cache import digest
from fixmine.evaluation._scoring.results import Attempt, Conditions, EvaluationRun, Graded

_MAY_DIFFER = {"pin": "versions", "runtime": "runtimes", "base_image": "base images", "fixmine": "graders"}


def pool_runs(runs: Sequence[EvaluationRun]) -> list[EvaluationRun]:
    """One run for each name, setup and budget. Where those split a name's runs, a note says what differs."""
    groups: dict[str, list[EvaluationRun]] = defaultdict(list)
    for run in runs:
        groups[digest(run.model, _setup(run))].append(run)
    pooled = [_merge(group) if len(group) > 1 else group[0] for group in groups.values()]
    return [replace(run, notes=(*run.notes, *_why_apart(run, pooled))) for run in pooled]


def _setup(run: EvaluationRun) -> dict[str, object]:
    """All that must match. More attempts under the same limits are what pooling is for."""
    budget = (run.conditions.budget if run.conditions else None) or {}
    stated = {**run.setup, **{f"budget.{key}": budget[key] for key in budget.keys() - {"attempts"}}}
    # An earlier release did not record a setting that has been added since.
    return {key: value for key, value in stated.items() if value not in (None, [], {})}


def _why_apart(run: EvaluationRun, runs: Sequence[EvaluationRun]) -> Iterator[str]:
    own, others = _setup(run), [_setup(other) for other in runs if other.model == run.model]
    # Only the keys, as a command or an endpoint may be secret.
    keys = {key for other in others for key in own.keys() | other.keys() if own.get(key) != other.get(key)}
    if keys:
        yield f"not pooled with the other results of that name, which differ in {some(keys, 6)}"


def _merge(runs: Sequence[EvaluationRun]) -> EvaluationRun:
    forms: dict[str, list[Graded]] = defaultdict(list)
    for run in sorted(runs, key=_version_number):
        for name, task in run.tasks.items():
            forms[name].append(task)
    tasks, changed, repeated, filled = {}, 0, 0, 0
    for name, found in sorted(forms.items()):
        # A newer form that was never tried has nothing to say.
        latest = max(reversed(found), key=lambda task: (not task.missing, task.counted > 0))
        same = [task for task in found if task.task_hash == latest.task_hash]
        made = [each for task in same for each in task.attempts if each.verdict != "missing"]
        attempts = _without_repeats(made)
        tasks[name] = replace(latest, attempts=attempts or latest.attempts)
        changed += len(same) < len(found)
        repeated += len(made) - len(attempts)
        filled += bool(made) and any(task.missing for task in same)
    counts = {
        f"{counted(repeated, 'attempt')} that other results also hold counted once": repeated,
        f"the task_hash of {counted(changed, 'task')} differs, and only attempts at the newest form count": changed,
        f"{counted(filled, 'task')} with no prediction in some results scored by the others": filled,
    }
    notes = (
        *dict.fromkeys(note for run in runs for note in run.notes),
        *(note for note, count in counts.items() if count),
        *_condition_notes(runs),
    )
    return replace(
        runs[0],
        tasks=tasks,
        conditions=_conditions(runs),
        notes=notes,
        has_warnings_column=all(run.has_warnings_column for run in runs),
        sources=tuple(dict.fromkeys(path for run in runs for path in run.sources)),
        left_out=tuple(
            {
                each.instance_id: each
                for run in runs
                for each in run.left_out
                if each.instance_id not in tasks
            }.values()
        ),
    )


def _version_number(run: EvaluationRun) -> int:
    digits = run.conditions.pin.partition("@")[0].removeprefix("v") if run.conditions else ""
    return int(digits) if digits.isdecimal() else 0


def _without_repeats(attempts: Sequence[Attempt]) -> tuple[Attempt, ...]:
    """Of the records of one attempt, keep one with a verdict, and then the one that was regraded most often."""
    kept, seen = [], set[str]()
    for place, each in sorted(
        enumerate(attempts), key=lambda pair: (pair[1].verdict == "infra", -len(pair[1].origins))
    ):
        if seen.isdisjoint(each.origins):
            kept.append(place)
        seen.update(each.origins)
    return tuple(attempts[place] for place in sorted(kept))


def _conditions(runs: Sequence[EvaluationRun]) -> Conditions | None:
    """The newest version's, with every task's limits."""
    known = [run.conditions for run in sorted(runs, key=_version_number) if run.conditions]
    if len(known) < len(runs):
        return None
    limits = {digest(limits): limits for each in known for limits in each.limits}
    return known[-1].model_copy(update={"limits": list(limits.values())})


def _condition_notes(runs: Sequence[EvaluationRun]) -> Iterator[str]:
    if not _setup(runs[0]) and len({path for run in runs for path in run.sources}) > 1:
        yield "pooled by name alone, as its results record no model, command or budget"
    for key, what in _MAY_DIFFER.items():
        values = {getattr(run.conditions, key) for run in runs if run.conditions} - {None, ""}
        if len(values) > 1:
            yield f"pooled across {what}: {some(values, 6)}"
