"""Grade a whole set of predictions into a folder, from which an interrupted run goes on."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from fixmine import __version__
from fixmine.cache import Cache, digest
from fixmine.corpus.version import Version
from fixmine.environments.installer import Installer
from fixmine.environments.runtimes import open_runtime
from fixmine.errors import InputError
from fixmine.records import SplitName
from fixmine.settings import Docker
from fixmine.validation import parallel
from fixmine.validation.predictions import Prediction, read_predictions
from fixmine.validation.submissions import Verdict, find_task, grade_patches

RESULTS = pa.schema(
    [
        ("instance_id", pa.string()),
        ("model_name_or_path", pa.string()),
        ("attempt", pa.int64()),
        *((name, pa.string()) for name in ("verdict", "detail", "log", "split", "task_hash")),
    ]
)
# A folder holds one run: these must be the same for it to go on.
_FROZEN = ("manifest_sha256", "predictions_sha256", "splits", "runtime", "base_image")


@dataclass(frozen=True)
class Campaign:
    """Predictions for a version. `tasks` gives the split and hash of each task that is due an answer."""

    version: Version
    predictions: list[Prediction]
    sha256: str
    tasks: dict[str, tuple[SplitName, str]]
    limits: list[dict[str, int]]
    # Predictions for another split than the one asked for.
    left_out: int


def plan(version: Version, source: str, split: SplitName | None) -> Campaign:
    """`source` is a file, `gold` or `empty`. With no split, a file is due for the splits that its ids are in."""
    built_in = source in ("gold", "empty")
    columns = ["instance_id", "split", "task_hash", "limits", *(["patch"] if source == "gold" else [])]
    held = [split] if split and built_in else dict.fromkeys([*version.splits, *([split] if split else [])])
    rows = {row["instance_id"]: row for name in held for row in version.rows(name, columns)}
    if built_in:
        given = [Prediction(name, source, 1, row.get("patch", "")) for name, row in rows.items()]
        sha256 = digest(given)
    else:
        given = read_predictions(Path(source), rows)
        sha256 = hashlib.sha256(Path(source).read_bytes()).hexdigest()
    splits = {split} if split else {rows[each.instance_id]["split"] for each in given}
    due = {name: row for name, row in rows.items() if row["split"] in splits}
    kept = [each for each in given if each.instance_id in due]
    if given and not kept:
        raise InputError(f"no prediction is for a {split} task; leave out --split, or name the other")
    tasks = {name: (row["split"], row["task_hash"]) for name, row in due.items()}
    limits = {digest(row["limits"]): row["limits"] for row in due.values()}
    return Campaign(version, kept, sha256, tasks, list(limits.values()), len(given) - len(kept))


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
            (out / ".results").replace(out / "results.parquet")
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
        "splits": sorted({split for split, _ in campaign.tasks.values()}),
        "tasks": len(campaign.tasks),
        "runtime": installer.runtime.name,
        "base_image": installer.runtime.enforced.get("base_image"),
        "limits": campaign.limits,
        "enforced": installer.runtime.enforced,
        "fixmine": __version__,
    }
    path = out / "run.json"
    if not path.exists() and not (out / "results.parquet").exists():
        (out / ".run").write_text(json.dumps(run, indent=2) + "\n")
        (out / ".run").replace(path)
        return
    try:
        earlier = dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        earlier = {}
    if differing := [key for key in _FROZEN if earlier.get(key) != run[key]]:
        what = differing[0].replace("manifest_sha256", "version").removesuffix("_sha256")
        raise InputError(f"{out} holds a run with other {what}; name another --out, or delete it")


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
    found = {(each.model, each.instance_id, each.attempt): verdict for each, verdict in verdicts.items()}
    answered = {(model, name) for model, name, _ in found}
    missing = Verdict("", "missing", "there is no prediction for this task")
    for model in {model for model, _ in answered}:
        found |= {
            (model, n, 1): replace(missing, instance_id=n)
            for n in campaign.tasks
            if (model, n) not in answered
        }
    rows = [
        {
            **vars(verdict),
            "model_name_or_path": model,
            "attempt": attempt,
            "split": split,
            "task_hash": task_hash,
        }
        for (model, name, attempt), verdict in sorted(found.items())
        for split, task_hash in [campaign.tasks[name]]
    ]
    return pa.Table.from_pylist(rows, RESULTS)
