"""Grade one patch, or whole files of predictions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from fixmine._api import arguments, output_paths
from fixmine._api.arguments import Config, Progress, StrPath
from fixmine._text.phrases import counted
from fixmine.corpus._holdout import access_log
from fixmine.corpus.schema import Row
from fixmine.corpus.store import Store, Version
from fixmine.errors import FixmineError, InputError
from fixmine.grading import Verdict, grade_one
from fixmine.records import SPLITS, SplitName, Task

if TYPE_CHECKING:
    from fixmine.evaluation import EvaluationPlan
    from fixmine.evaluation._regrade import Regrading


@dataclass(frozen=True)
class EvaluationResult:
    """The verdicts on a set of predictions. `table` is the file `results` without its patches."""

    version: str
    pin: str
    results: Path
    table: pa.Table = field(repr=False)
    tasks: int
    verdicts: Counter[str]
    models: Mapping[str, Counter[str]]
    patch_warnings: Mapping[str, Mapping[str, int]]
    runtime: str
    warnings: tuple[str, ...]
    statuses: Mapping[str, Counter[str]]
    regraded: "Regrading | None" = field(default=None, kw_only=True)


def grade(
    store: StrPath,
    version: str,
    instance_id: str,
    patch: str | None,
    *,
    runtime: str = "auto",
    base_image: str | None = None,
) -> Verdict:
    """Grade one patch. The record's `verdict` is `resolved`, `failed`, `policy`, `uncertain` or `infra`."""
    source = Store(store)

    def log_use(opened: Version, task: Task) -> None:
        arguments.log_warnings([access_log.record_use(source, opened, "grade", task.split or "working", 1)])

    return grade_one(source, version, instance_id, patch or "", runtime, base_image, log_use)


def evaluate(
    store: StrPath | None,
    version: str,
    predictions: StrPath | Iterable[StrPath],
    out: StrPath,
    *,
    split: SplitName | None = None,
    only: StrPath | None = None,
    runtime: str = "auto",
    jobs: int | None = None,
    config: Config = None,
    progress: Progress | None = None,
) -> EvaluationResult:
    """Grade files of predictions, `"gold"` or `"empty"` into the folder `out`.

    The same call again resumes. With other predictions by the same models, it grades those that changed.
    """
    from fixmine.corpus._holdout.subset import read_selection
    from fixmine.evaluation import plan, run_evaluation
    from fixmine.grading._pool import default_jobs

    arguments.check_counts(jobs=jobs)
    arguments.check_choice("split", split, SPLITS)
    sources, out = arguments.to_tuple(predictions), Path(out)
    if not sources:
        raise InputError("there are no predictions to grade; name a file, `gold` or `empty`")
    output_paths.check_home()
    output_paths.check_out_folder(out)
    settings = arguments.resolve_settings(config, store)
    source = Store(settings.store)
    opened = source.version(version)
    planned = plan(
        opened, sources, split, None if only is None else read_selection(Path(only), opened, split)
    )
    outside = f"not in {only}" if only else f"not {split}"
    left_out = (
        f"{counted(planned.left_out, 'prediction')} left out as {outside}" if planned.left_out else None
    )
    warnings = [*arguments.log_warnings([*planned.warnings, left_out])]

    def log_use() -> None:
        # With no model's name, which may be a file's path or a task's id.
        if held := sum(each == "holdout" for each, _ in planned.tasks.values()):
            warnings.extend(
                arguments.log_warnings([access_log.record_use(source, opened, "grade", "holdout", held)])
            )

    def report(done: int, total: int) -> None:
        if progress:
            progress("grading", done, total)

    regraded: list[Regrading] = []

    def warn(regrading: "Regrading") -> None:
        regraded.append(regrading)
        warnings.extend(arguments.log_warnings([regrading.describe(out)]))

    try:
        table = run_evaluation(
            planned, out, runtime, jobs or default_jobs(), report, settings.docker, log_use, warn
        )
    except MemoryError:
        raise FixmineError(
            "out of memory; the verdicts so far are kept, so run again with fewer --jobs"
        ) from None
    result = evaluation_result(planned, out, table, runtime, tuple(warnings))
    return replace(result, regraded=next(iter(regraded), None))


def evaluation_result(
    planned: "EvaluationPlan", out: Path, table: pa.Table, runtime: str, warnings: tuple[str, ...]
) -> EvaluationResult:
    """Sum up the results that have been written to `out`. `runtime` is the one that was asked for."""
    from fixmine.evaluation._integrity import read_run
    from fixmine.evaluation._scoring.results import RESULTS_FILE, RUN_FILE, count_warnings

    used = read_run(out / RUN_FILE)["runtime"]
    arguments.log_runtime(runtime, used)
    by_model: dict[str, list[Row]] = defaultdict(list)
    for row in table.select(["model_name_or_path", "verdict", "warnings", "status"]).to_pylist():
        by_model[row["model_name_or_path"]].append(row)
    return EvaluationResult(
        version=planned.version.name,
        pin=planned.version.pin,
        results=(out / RESULTS_FILE).absolute(),
        table=table,
        tasks=len(table["instance_id"].unique()),
        verdicts=Counter(table["verdict"].to_pylist()),
        models={model: Counter(row["verdict"] for row in rows) for model, rows in by_model.items()},
        patch_warnings={
            model: count_warnings(row["warnings"] for row in rows) for model, rows in by_model.items()
        },
        runtime=used,
        warnings=warnings,
        statuses={
            model: Counter(row["status"] for row in rows if row["status"]) for model, rows in by_model.items()
        },
    )
