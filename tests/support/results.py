"""Write results folders like those of `fixmine grade`, from a string of verdict letters."""

import json

import pyarrow as pa
import pyarrow.parquet as pq

from fixmine.corpus.store import Store
from fixmine.evaluation._patch_reviews import Answer, patch_key
from fixmine.evaluation._scoring.reading import read_runs
from fixmine.evaluation._scoring.results import RESULTS, TASK_COLUMNS, VERDICTS
from fixmine.records import instance_id
from support.tasks import START, sha

LETTERS = {verdict[0]: verdict for verdict in VERDICTS}
RUN = {"pin": "v1@0123456789ab", "runtime": "sandbox", "limits": [{"seconds": 600}], "fixmine": "0.1.0"}


def task_id(number):
    return instance_id("acme/billing", sha(number))


def rows_of(model, verdicts, **columns):
    """`rf i` is a task that was resolved and then failed, and a second with `infra`.

    A column is a value, or a function of the task's number.
    """
    return [
        {
            "instance_id": task_id(number),
            "model_name_or_path": model,
            "attempt": attempt,
            "verdict": LETTERS[letter],
            **dict(zip(TASK_COLUMNS, _task_columns(number), strict=True)),
            **{name: value(number) if callable(value) else value for name, value in columns.items()},
        }
        for number, letters in enumerate(verdicts.split())
        for attempt, letter in enumerate(letters, 1)
    ]


def _task_columns(number):
    return "working", sha("hash", number), "acme/billing", "bugfix", "python", "small", START, sha(number)


def write_results(folder, rows, **run):
    folder.mkdir(parents=True)
    pq.write_table(pa.Table.from_pylist(rows, RESULTS), folder / "results.parquet")
    (folder / "run.json").write_text(json.dumps(RUN | run))
    return folder


def answer(reviewer, number, choice, patch="patch", **fields):
    """A reviewer's answer on a patch for one of the tasks of `rows_of`."""
    return Answer(reviewer, task_id(number), sha("hash", number), patch_key(patch), choice, **fields)


def runs_in(*folders, **options):
    return read_runs(folders, lambda: Store(folders[0] / "no store"), keep_rejected=True, **options)
