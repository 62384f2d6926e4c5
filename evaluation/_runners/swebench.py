"""Read the swebench harness's report, MODEL.RUN_ID.json, and the logs that it wrote beside it."""

import re
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from fixmine.evaluation._runners.trials import (
    Batch,
    Runner,
    Trial,
    parse_object,
    read_if_there,
    reading,
    starts_with_key,
    unresolved,
)

_LOGS = "logs/run_evaluation"
NO_LOGS = f"its {_LOGS} was not found, so `policy`, `uncertain` and `infra` count as `failed`"
_OUTCOME = re.compile(rb'(?m)^\{"verdict":.*')
# An export of the first release has no such line, and ends its log with the verdict.
_VERDICT = re.compile(rb"(?m)^\| (failed|policy|uncertain): ")


class _Report(BaseModel):
    resolved_ids: list[str]
    unresolved_ids: list[str]
    error_ids: list[str]
    empty_patch_ids: list[str]
    incomplete_ids: list[str] = []


def _find(path: Path) -> list[Path]:
    files = sorted(path.glob("*.json")) if path.is_dir() else [path]
    return [file for file in files if starts_with_key(file, "total_instances")]


def _read(path: Path) -> Batch:
    with reading(path, "a report of the swebench harness"):
        report = _Report.model_validate_json(path.read_bytes())
    logs = _logs_of(path)
    model = (logs.name if logs else path.stem.rpartition(".")[0] or path.stem).replace("__", "/")
    unsolved = [*report.unresolved_ids, *report.error_ids]
    run = [
        *(Trial(name, model, "resolved", "finished") for name in report.resolved_ids),
        *(Trial(name, model, "failed", "finished") for name in unsolved),
    ]
    trials = [
        *(_graded(logs / each.instance_id, each) if logs else each for each in run),
        *(Trial(name, model, "failed", "no-patch") for name in report.empty_patch_ids),
        *(Trial(name, model, "missing", None) for name in report.incomplete_ids),
    ]
    return Batch(trials, notes=(NO_LOGS,) if unsolved and not logs else ())


def _logs_of(report: Path) -> Path | None:
    """They are in the folder where the harness ran, which --report_dir is usually below. Both names may have dots."""
    names = [
        (report.stem[: dot.start()], report.stem[dot.end() :]) for dot in re.finditer(r"\.", report.stem)
    ]
    places = (top / _LOGS / run / model for top in report.resolve().parents for model, run in names)
    return next(filter(Path.is_dir, places), None)


def _graded(folder: Path, trial: Trial) -> Trial:
    """The trial, with what fixmine's grader said of it. Each line that the tests printed is quoted."""
    log = read_if_there(folder / "test_output.txt")
    trial = replace(trial, task=parse_object(b"".join(_OUTCOME.findall(log)[-1:])))
    if trial.verdict == "resolved":
        return trial
    if b'"tests_status"' in read_if_there(folder / "report.json"):
        said = trial.task.get("verdict") or b"".join(_VERDICT.findall(log)[-1:]).decode()
        return replace(trial, verdict=unresolved(said))
    is_refused = b">>>>> Patch Apply Failed" in read_if_there(folder / "run_instance.log")
    return replace(trial, verdict="failed" if is_refused else "infra")


RUNNER = Runner("swebench", _find, _read)
