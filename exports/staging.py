"""Write an export to a staging folder, and move its files into place only once all are complete."""

import contextlib
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from fixmine.corpus.schema import Row
from fixmine.corpus.store import cause
from fixmine.errors import FixmineError, InputError

_PREFIX = ".pulling-"
# A row may hold a script, patches and thousands of test ids.
_GROUP_ROWS = 32


class StagingFolder:
    """A temporary folder whose files are later moved into place, in the order in which they were added."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.paths: list[str] = []

    def place(self, path: str) -> Path:
        """Where to write the file that will be at `path`."""
        self.paths.append(path)
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        return self.folder / path

    def text(self, path: str, text: str, *, executable: bool = False) -> None:
        """UTF-8, with its line endings as they are."""
        file = self.place(path)
        file.write_bytes(text.encode())
        if executable:
            file.chmod(0o755)

    def table(self, path: str, rows: Iterable[Row], schema: pa.Schema) -> None:
        """Parquet, with a few rows in memory at a time."""
        rest = iter(rows)
        with pq.ParquetWriter(self.place(path), schema, compression="zstd", write_statistics=False) as writer:
            while group := list(islice(rest, _GROUP_ROWS)):
                writer.write_table(pa.Table.from_pylist(group, schema))


def is_vacant(out: Path) -> bool:
    """Whether a folder is new, empty, or holds only what a killed pull left."""
    return not out.exists() or all(map(_is_staging_folder, out.iterdir()))


def unwritable(out: Path, error: OSError) -> InputError:
    """The error for an output folder that cannot be written."""
    return InputError(f"cannot write to {out}: {cause(error)}; choose another --out")


@contextlib.contextmanager
def staged(out: Path) -> Iterator[StagingFolder]:
    """A staging folder whose files reach `out` when the block ends. A failure leaves nothing new there."""
    staging = StagingFolder(out / f"{_PREFIX}{uuid.uuid4().hex}")
    made: list[Path] = []
    try:
        try:
            made = [folder for folder in (out, *out.parents) if not folder.exists()]
            staging.folder.mkdir(parents=True)
        except OSError as error:
            raise unwritable(out, error) from None
        yield staging
        _move_in(staging, out)
    except OSError as error:
        raise FixmineError(f"could not pull into {out}: {cause(error)}; fix that and pull again") from error
    finally:
        shutil.rmtree(staging.folder, ignore_errors=True)
        for folder in made:
            with contextlib.suppress(OSError):
                folder.rmdir()
    for killed in filter(_is_staging_folder, list(out.iterdir())):
        shutil.rmtree(killed, ignore_errors=True)


def _is_staging_folder(path: Path) -> bool:
    return bool(re.fullmatch(rf"{re.escape(_PREFIX)}[0-9a-f]{{32}}", path.name))


def _move_in(staging: StagingFolder, out: Path) -> None:
    tops = {path.partition("/")[0] for path in staging.paths}
    new = [out / top for top in tops if not (out / top).exists()]
    try:
        for path in staging.paths:
            (out / path).parent.mkdir(parents=True, exist_ok=True)
            (staging.folder / path).replace(out / path)
    except BaseException:
        for top in new:
            shutil.rmtree(top, ignore_errors=True)
            top.unlink(missing_ok=True)
        raise
