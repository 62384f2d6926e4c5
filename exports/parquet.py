"""Export as Parquet: a verified copy of one split of one version, which is a store by itself."""

from fixmine.corpus.manifest import COPY_TABLE, table_path
from fixmine.exports import writer
from fixmine.exports.staging import StagingFolder
from fixmine.exports.writer import Export, Format


def _write(export: Export, staging: StagingFolder) -> None:
    if export.only is None:
        writer.write_card(
            export, staging, COPY_TABLE, export.version.manifest.files[table_path(export.split)]
        )
        return
    writer.write_rows(export, staging, COPY_TABLE)
    writer.write_card(export, staging, COPY_TABLE)


FORMAT = Format(_write)
