"""Grade a whole set of predictions into a folder, from which an interrupted run goes on."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from fixmine import __version__
from fixmine.cache import Cache, digest
from fixmine.corpus.results import RESULTS, RESULTS_FILE, RUN_FILE, TASK_COLUMNS
from fixmine.corpus.schema import Row
from fixmine.corpus.selection import Selection
from fixmine.corpus.version import Version
from fixmine.environments.installer import Installer
from fixmine.environments.runtimes import open_runtime
from fixmine.errors import InputError
from fixmine.records import SplitName
from fixmine.settings import Docker
from fixmine.validation import parallel
from fixmine.validation.predictions import Prediction, read_predictions
from fixmine.validation.submissions import Verdict, find_task, grade_patches

__all__ = ["RESULTS", "Campaign", "carry_out", "plan"]

# A folder holds one run: these must be the same for it to go on.
_FROZEN = {
    "manifest_sha256": "another version",
    "only_sha256": "other tasks (--only)",
    "predictions_sha256": "other predictions",
    "splits": "other splits",
    "runtime": "another runtime",
    "base_image": "another base image",
}


@dataclass(frozen=True)
class Campaign:
    """Predictions for a version. `tasks` gives the split and hash of each task that is due an answer."""

    version: Version
    predictions: list[Prediction]
    sha256: str
    tasks: dict[str, tuple[SplitName, str]]
    limits: list[dict[str, int]]
    # Predictions for tasks outside the split or the selection that was asked for.
    left_out: int
    only: Selection | None = None
    # The columns of each task that its results carry.
    described: dict[str, Row] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()


def plan(version: Version, source: str, split: SplitName | None, only: Selection | None = None) -> Campaign:
    """`source` is a file, `gold` or `empty`.

    The tasks that are due are `only` those, else the split's, else those of the splits that the file's ids are in.
    """
    split = only.split if only else split
    built_in = source in ("gold", "empty")
    columns = ["instance_id", *TASK_COLUMNS, "limits", *(["patch"] if source == "gold" else [])]
    held = [split] if split and built_in else dict.fromkeys([*version.splits, *([split] if split else [])])
    wanted = only.ids if only and built_in else None
    rows = {row["instance_id"]: row for name in held for row in version.rows(name, columns, wanted)}
    warnings: list[str] = []
    if built_in:
        given = [Prediction(name, source, 1, row.get("patch", "")) for name, row in rows.items()]
    else:
        given = read_predictions(Path(source), rows, warnings.append)
    splits = {split} if split else {rows[each.instance_id]["split"] for each in given}
    due = {name: row for name, row in rows.items() if (name in only.ids if only else row["split"] in splits)}
    kept = [each for each in given if each.instance_id in due]
    if given and not kept:
        raise InputError(
            "no prediction is for a task that --only names; check both files"
            if only
            else f"no prediction is for a {split} task; leave out --split, or name the other"
        )
    return Campaign(
        version=version,
        predictions=kept,
        sha256=_sha256(None if built_in else Path(source), given),
        tasks={name: (row["split"], row["task_hash"]) for name, row in due.items()},
        limits=list({digest(row["limits"]): row["limits"] for row in due.values()}.values()),
        left_out=len(given) - len(kept),
        only=only,
        described={name: {column: row[column] for column in TASK_COLUMNS} for name, row in due.items()},
        warnings=tuple(warnings),
    )


def _sha256(path: Path | None, given: list[Prediction]) -> str:
    # A pipe has been read, and has nothing left to hash.
    if path and path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return digest([{key: value for key, value in vars(each).items() if value is not None} for each in given])


def carry_out(
    campaign: Campaign,
    out: Path,
    runtime: str,
    jobs: int,
    report: Callable[[int, int], None],
    docker: Docker | None = None,
) -> pa.Table:
    """Write `run.json`, grade what `out` has no verdict for yet, and write `results.parquet`."""
    cache = Cache()
    installer = Installer(open_runtime(runtime, cache, docker), cache)
    out.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(out / ".grading.lock", timeout=0):
            _freeze(campaign, out, installer)
            verdicts = _grade(campaign, Cache(str(out.absolute() / ".verdicts")), installer, jobs, report)
            results = _table(campaign, verdicts)
            pq.write_table(results, out / ".results")
            (out / ".results").replace(out / RESULTS_FILE)
    except Timeout:
        raise InputError(
            f"another `fixmine grade` is writing to {out}; wait for it, or name another --out"
        ) from None
    return results


def _freeze(campaign: Campaign, out: Path, installer: Installer) -> None:
    version = campaign.version
    run = {
        "version": version.name,
        "pin": version.pin,
        "manifest_sha256": version.hash,
        "predictions_sha256": campaign.sha256,
        "only_sha256": digest(sorted(campaign.only.ids)) if campaign.only else None,
        "splits": sorted({split for split, _ in campaign.tasks.values()}),
        "tasks": len(campaign.tasks),
        "runtime": installer.runtime.name,
        "base_image": installer.runtime.enforced.get("base_image"),
        "limits": campaign.limits,
        "enforced": installer.runtime.enforced,
        "fixmine": __version__,
    }
    path = out / RUN_FILE
    if not path.exists() and not (out / RESULTS_FILE).exists():
        (out / ".run").write_text(json.dumps(run, indent=2) + "\n")
        (out / ".run").replace(path)
        return
    try:
        earlier = dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        earlier = {}
    if differing := [what for key, what in _FROZEN.items() if earlier.get(key) != run[key]]:
        raise InputError(f"{out} holds a run with {differing[0]}; name another --out, or delete it")


def _grade(
    campaign: Campaign, kept: Cache, installer: Installer, jobs: int, report: Callable[[int, int], None]
) -> dict[Prediction, Verdict]:
    verdicts: dict[Prediction, Verdict] = {}
    waiting: dict[str, list[Prediction]] = defaultdict(list)
    keys = {
        each: digest(campaign.sha256, each.instance_id, each.model, each.attempt)
        for each in campaign.predictions
    }
    for prediction, key in keys.items():
        if verdict := kept.get("verdict", key, Verdict):
            verdicts[prediction] = verdict
        else:
            waiting[prediction.instance_id].append(prediction)

    def work(attempts: list[Prediction]) -> None:
        def keep(place: int, verdict: Verdict) -> None:
            verdicts[attempts[place]] = verdict
            if verdict.verdict != "infra":
                kept.put("verdict", keys[attempts[place]], verdict)

        task = find_task(campaign.version, attempts[0].instance_id)
        grade_patches(campaign.version, task, [attempt.patch for attempt in attempts], installer, keep)

    # A task's attempts share its installed tree, unless that would leave jobs idle.
    parts = max(1, jobs // max(1, len(waiting)))
    groups = [
        attempts[start::parts] for attempts in waiting.values() for start in range(min(parts, len(attempts)))
    ]
    if groups:
        parallel.each(groups, work, jobs, installer.runtime, lambda done: report(done, len(groups)))
    return verdicts


def _table(campaign: Campaign, verdicts: dict[Prediction, Verdict]) -> pa.Table:
    answered = {(each.model, each.instance_id) for each in verdicts}
    missing = {
        Prediction(name, model, 1, ""): Verdict(name, "missing", "there is no prediction for this task")
        for model in {model for model, _ in answered}
        for name in campaign.tasks
        if (model, name) not in answered
    }
    rows = [
        {
            **vars(verdict),
            "model_name_or_path": each.model,
            "attempt": each.attempt,
            **dict(zip(("split", "task_hash"), campaign.tasks[each.instance_id], strict=True)),
            **campaign.described.get(each.instance_id, {}),
            "cost_usd": each.cost_usd,
            "seconds": each.seconds,
        }
        for each, verdict in (verdicts | missing).items()
    ]
    rows.sort(key=itemgetter("model_name_or_path", "instance_id", "attempt"))
    return pa.Table.from_pylist(rows, RESULTS)
