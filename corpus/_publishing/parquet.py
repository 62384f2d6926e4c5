"""Read and write Parquet one row group at a time, so that memory does not grow with the table."""

import io
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from datetime import UTC
from typing import IO, Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from fixmine.corpus.schema import Row

_GROUP_ROWS = 128
_GROUP_CHARACTERS = 32 << 20
T = TypeVar("T")
# Takes what a file has of the wanted columns (None for all), and supplies those that it is too old to have.
Upgrade = Callable[[pa.Table, Sequence[str] | None], pa.Table]


def _as_written(table: pa.Table, _columns: Sequence[str] | None) -> pa.Table:
    return table


def write(rows: Iterable[Row], schema: pa.Schema) -> bytes:
    """A Parquet file of these rows. The same rows give the same bytes."""
    sink = io.BytesIO()
    with _writer(sink, schema) as writer:
        for group in groups(rows, _characters, _GROUP_CHARACTERS, _GROUP_ROWS):
            writer.write_table(pa.Table.from_pylist(group, schema))
    return sink.getvalue()


def copy(source: bytes | IO[bytes], schema: pa.Schema, upgrade: Upgrade = _as_written) -> bytes:
    """A Parquet file's rows under this schema's metadata. No value passes through Python."""
    sink, file = io.BytesIO(), _open(source)
    with _writer(sink, schema) as writer:
        for index in range(file.num_row_groups):
            writer.write_table(
                upgrade(file.read_row_group(index, use_threads=False), schema.names).cast(schema)
            )
    return sink.getvalue()


def read(
    source: bytes | IO[bytes],
    columns: Sequence[str] | None = None,
    only: Container[str] | None = None,
    upgrade: Upgrade = _as_written,
) -> Iterator[Row]:
    """The rows of a Parquet file, or `only` those with these instance ids."""
    file = _open(source)
    for index in range(file.num_row_groups):
        wanted = None
        if only is not None:
            ids = file.read_row_group(index, ["instance_id"], use_threads=False).column(0).to_pylist()
            wanted = [position for position, name in enumerate(ids) if name in only]
            if not wanted:
                continue
        group = upgrade(file.read_row_group(index, columns, use_threads=False), columns)
        if wanted is None or len(wanted) == len(group):
            yield from _rows(group)
        else:
            for position in wanted:
                yield from _rows(group.slice(position, 1))


def load(
    source: bytes | IO[bytes], columns: Sequence[str] | None = None, upgrade: Upgrade = _as_written
) -> pa.Table:
    """These columns of a Parquet file, whole."""
    return upgrade(_open(source).read(columns, use_threads=False), columns)


def schema_of(source: bytes | IO[bytes]) -> pa.Schema:
    """The columns that a Parquet file really has."""
    return _open(source).schema_arrow


def metadata_of(source: bytes | IO[bytes]) -> dict[str, str]:
    """A file's own metadata; none if it is not Parquet."""
    try:
        found = schema_of(source).metadata or {}
    except (pa.ArrowException, OSError):
        return {}
    return {key.decode(errors="replace"): value.decode(errors="replace") for key, value in found.items()}


def _writer(sink: IO[bytes], schema: pa.Schema) -> pq.ParquetWriter:
    # Statistics would copy whole patches into the footer.
    return pq.ParquetWriter(sink, schema, compression="zstd", write_statistics=["instance_id"])


def _open(source: bytes | IO[bytes]) -> pq.ParquetFile:
    return pq.ParquetFile(pa.BufferReader(source) if isinstance(source, bytes) else source, pre_buffer=False)


def _rows(table: pa.Table) -> Iterator[Row]:
    columns = [_values(column) for column in table.columns]
    names = table.column_names
    return (dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True))


def _values(column: pa.ChunkedArray) -> list[Any]:
    if pa.types.is_timestamp(column.type):
        # pyarrow imports pandas to convert a moment that has a time zone.
        moments = column.cast(pa.timestamp("us")).to_pylist()
        return [moment and moment.replace(tzinfo=UTC) for moment in moments]
    return list(column.to_pylist())


def groups(items: Iterable[T], size_of: Callable[[T], int], room: int, most: int = 0) -> Iterator[list[T]]:
    """Row groups, each ending once it is larger than `room`, or has `most` items."""
    group: list[T] = []
    size = 0
    for item in items:
        group.append(item)
        size += size_of(item)
        if len(group) == most or size > room:
            yield group
            group, size = [], 0
    if group:
        yield group


def _characters(row: Row) -> int:
    text = sum(len(value) for value in row.values() if isinstance(value, str))
    # A list's entries are mostly test ids, of about a hundred characters.
    return text + sum(100 * len(value) for value in row.values() if isinstance(value, tuple | list))
