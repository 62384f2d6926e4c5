"""Move Dagster's damaged files aside, so that it creates new ones. No task or result depends on them."""

import logging
import sqlite3
from contextlib import closing
from pathlib import Path

import yaml

from fixmine.environments.folders import remove

# Those that every run uses. The others hold one finished run's log each.
_DATABASES = ("history/runs.db", "history/runs/index.db", "schedules/schedules.db")

_log = logging.getLogger(__name__)


def repair_databases(folder: Path) -> None:
    """They go together, since events and the sensors' cursors refer to runs."""
    if damaged := next((folder / name for name in _DATABASES if _is_damaged(folder / name)), None):
        _move_aside(
            damaged, [folder / "history", folder / "schedules"], "the UI's history of runs starts anew"
        )


def repair_settings(path: Path, default: str) -> None:
    """Any table that is not the start of the default is the user's own, and stays."""
    data = path.read_bytes()
    try:
        is_table = isinstance(yaml.safe_load(data), dict)
    except yaml.YAMLError:
        is_table = False
    if not is_table or default.encode().rstrip()[:-1].startswith(data):
        _move_aside(path, [path], "the default settings apply")


def _is_damaged(database: Path) -> bool:
    if not database.exists():
        return False
    try:
        with closing(sqlite3.connect(database)) as connection:
            # SQLite takes an emptied file for a new database.
            is_empty = not connection.execute("SELECT 1 FROM sqlite_master").fetchall()
            return is_empty or connection.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]
    except sqlite3.DatabaseError as error:
        # A busy database or a full disk is not damage.
        return error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


def _move_aside(damaged: Path, paths: list[Path], effect: str) -> None:
    for path in filter(Path.exists, paths):
        aside = path.with_name(f"{path.name}.damaged")
        if aside.is_dir():
            remove(aside)
        path.replace(aside)
    _log.warning("%s was damaged or cut short, so %s; the old files are kept as *.damaged", damaged, effect)
