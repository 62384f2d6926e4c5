"""The Parquet schemas of a corpus, and conversion between rows and records."""

from collections.abc import Mapping, Sequence
from dataclasses import MISSING, fields
from datetime import UTC
from typing import Any

import pyarrow as pa
from pydantic import TypeAdapter

from fixmine.records import LedgerRow, Task

Row = dict[str, Any]

# In the metadata of a version's tables, and of drawn files.
CANARY_KEY = "fixmine.canary"

_TEXT = pa.string()
_TEXTS = pa.list_(pa.string())
_MOMENT = pa.timestamp("us", tz="UTC")
_LIMITS = pa.struct([(key, pa.int64()) for key in ("memory_mb", "seconds", "cpus", "processes", "output_mb")])
_RULES = pa.struct([(key, _TEXTS) for key in ("checks", "protected", "tests", "sources")])
_DEMAND = pa.struct(
    [("test", _TEXT), ("cases", pa.int64()), ("what", _TEXT), ("grounding", _TEXT), ("sentence", _TEXT)]
)

TASKS = pa.schema(
    [
        # SWE-bench's columns, in its order.
        ("repo", _TEXT),
        ("instance_id", _TEXT),
        ("base_commit", _TEXT),
        ("patch", _TEXT),
        ("test_patch", _TEXT),
        ("problem_statement", _TEXT),
        ("hints_text", _TEXT),
        ("created_at", _TEXT),
        ("version", _TEXT),
        ("FAIL_TO_PASS", _TEXTS),
        ("PASS_TO_PASS", _TEXTS),
        ("environment_setup_commit", _TEXT),
        # Ours.
        ("patch_id", _TEXT),
        ("task_hash", _TEXT),
        ("fix_commit", _TEXT),
        ("merged_at", _MOMENT),
        ("language", _TEXT),
        ("change_type", _TEXT),
        ("difficulty", _TEXT),
        ("split", _TEXT),
        ("cluster_id", _TEXT),
        ("environment_id", _TEXT),
        ("changed_line_coverage", pa.float64()),
        ("wrong_patches_tried", pa.int64()),
        ("wrong_patches_rejected", pa.int64()),
        ("surviving_patches", _TEXTS),
        ("flags", _TEXTS),
        ("snapshot_id", _TEXT),
        ("recipe", _TEXT),
        ("limits", _LIMITS),
        ("rules", _RULES),
        ("test_scope", _TEXT),
        ("dropped_tests", pa.list_(pa.struct([("test", _TEXT), ("why", _TEXT)]))),
        ("tags", _TEXTS),
        ("review", _TEXT),
        ("evidence", _TEXTS),
        # A new column goes last, and its field in `Task` has a default: see `with_later_columns`.
        ("trust", _TEXT),
        ("demands", pa.list_(_DEMAND)),
        ("code_version", pa.int64()),
        ("added_test_patch", _TEXT),
        ("blind_attempts", pa.int64()),
        ("blind_resolved", pa.int64()),
        ("blind_agents", pa.list_(pa.struct([("agent", _TEXT), ("model", _TEXT)]))),
        ("trust_before_approval", _TEXT),
    ]
)

LEDGER = pa.schema(
    [
        ("repo", _TEXT),
        ("fix_commit", _TEXT),
        ("outcome", _TEXT),
        ("reason", _TEXT),
        ("detail", _TEXT),
        ("change_type", _TEXT),
        ("FAIL_TO_PASS", _TEXTS),
        ("instance_id", _TEXT),
        ("merged_at", _MOMENT),
        ("title", _TEXT),
        ("evidence", _TEXTS),
        ("log", _TEXT),
    ]
)

BINDINGS = pa.schema([(name, _TEXT) for name in ("instance_id", "patch_id", "repo", "split")])

_TASK = TypeAdapter(Task)
_LEDGER_ROW = TypeAdapter(LedgerRow)
_DEFAULTS = {field.name: field.default for field in fields(Task) if field.default is not MISSING}


def with_later_columns(table: pa.Table, wanted: Sequence[str] | None = None) -> pa.Table:
    """Tasks, with each column that was added since they were written at its default. Or just the `wanted` ones."""
    for name in TASKS.names if wanted is None else wanted:
        if name in _DEFAULTS and name not in table.column_names:
            column = TASKS.field(name)
            table = table.append_column(column, pa.array([_DEFAULTS[name]] * len(table), column.type))
    return table if wanted is None else table.select(wanted)


def task_to_row(task: Task) -> Row:
    """A task's fields, with the columns that follow from them."""
    return {
        **_TASK.dump_python(task),
        "hints_text": "",
        "created_at": task.merged_at.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "environment_setup_commit": task.fix_commit,
        "task_hash": task.task_hash,
    }


def task_from_row(row: Mapping[str, Any]) -> Task:
    """The task in a row. Raises ValueError if a value has the wrong type."""
    return _TASK.validate_python(row)


def ledger_to_row(entry: LedgerRow) -> Row:
    """A ledger row's fields, with its `instance_id`."""
    return {**_LEDGER_ROW.dump_python(entry), "instance_id": entry.instance_id}


def ledger_from_row(row: Mapping[str, Any]) -> LedgerRow:
    """The record in a row of the ledger."""
    return _LEDGER_ROW.validate_python(row)
