"""A verified copy of one split of one version, which is a store by itself."""

from collections.abc import Collection
from pathlib import Path

from fixmine.corpus.manifest import COPY_TABLE, table_path
from fixmine.corpus.store import Version
from fixmine.exports import writer
from fixmine.exports.staging import StagingFolder
from fixmine.exports.writer import Export, Format, Pulled
from fixmine.records import SplitName

__all__ = ["FORMAT", "Pulled", "pull"]


def pull(
    version: Version, out: Path, split: SplitName = "working", only: Collection[str] | None = None
) -> Pulled:
    """Copy a split into `out`, which is new, empty, or an earlier pull of the same split and version.

    With `only`, the copy holds just those tasks, and its store is the folder `store` beside the table.
    """
    return writer.pull(version, out, "parquet", split, only=only)


def _write(export: Export, stage: StagingFolder) -> None:
    if export.only is None:
        writer.write_card(export, stage, COPY_TABLE, export.version.manifest.files[table_path(export.split)])
        return
    writer.write_rows(export, stage, COPY_TABLE)
    writer.write_card(export, stage, COPY_TABLE)


FORMAT = Format(_write)
