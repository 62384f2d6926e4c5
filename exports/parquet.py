"""A verified copy of one split of one version, which is a store by itself."""

import contextlib
import os
import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path

from fixmine.corpus.manifest import COPY_MARK, COPY_TABLE, MANIFEST, CopyMark, object_path, table_path
from fixmine.corpus.store import Damaged, Store, Version, cause
from fixmine.errors import FixmineError, InputError
from fixmine.records import SplitName

_ASIDE = ".pulling-"


@dataclass(frozen=True)
class Pulled:
    """Where a copy is, and what it holds."""

    folder: Path
    version: str
    split: SplitName
    tasks: int
    table: Path


def pull(version: Version, out: Path, split: SplitName = "working") -> Pulled:
    """Copy a split into `out`, which is new, empty, or an earlier pull of the same split and version."""
    tasks = version.table(split, ["instance_id"]).num_rows
    out = Path(os.path.realpath(os.path.expanduser(out)))
    mark = CopyMark(pin=version.pin, split=split)
    aside = out / f"{_ASIDE}{uuid.uuid4().hex}"
    made: list[Path] = []
    try:
        try:
            _check_room(version, out, mark)
            made = [folder for folder in (out, *out.parents) if not folder.exists()]
            aside.mkdir(parents=True)
        except OSError as error:
            raise InputError(f"cannot write to {out}: {cause(error)}; choose another --out") from None
        _move_in(_fetch(version, mark, aside), aside, out)
    except OSError as error:
        raise FixmineError(f"could not pull into {out}: {cause(error)}; mend that and pull again") from error
    finally:
        shutil.rmtree(aside, ignore_errors=True)
        for folder in made:
            with contextlib.suppress(OSError):
                folder.rmdir()
    for killed in out.glob(f"{_ASIDE}*"):
        shutil.rmtree(killed, ignore_errors=True)
    return Pulled(out, version.pin, split, tasks, out / COPY_TABLE)


def _move_in(paths: list[str], aside: Path, out: Path) -> None:
    new = [out / top for top in {path.partition("/")[0] for path in paths} if not (out / top).exists()]
    try:
        for path in paths:
            (out / path).parent.mkdir(parents=True, exist_ok=True)
            (aside / path).replace(out / path)
    except BaseException:
        for top in new:
            shutil.rmtree(top, ignore_errors=True)
            top.unlink(missing_ok=True)
        raise


def _check_room(version: Version, out: Path, mark: CopyMark) -> None:
    source = Path(version.store_url)
    if source in out.parents and _is_the_stores(out.relative_to(source).parts[0]):
        raise InputError(f"{out} is among the store's own files; choose another --out")
    if not out.exists():
        return
    if not out.is_dir():
        raise InputError(f"{out} is a file; give --out a new or empty folder")
    if all(path.name.startswith(_ASIDE) for path in out.iterdir()):
        return
    try:
        earlier = Store(out).copy_mark()
    except Damaged:
        earlier = None
    if earlier != mark:
        holds = f"holds the {earlier.split} split of {earlier.pin}" if earlier else "is not empty"
        raise InputError(f"{out} {holds}; give --out a new or empty folder")


def _is_the_stores(name: str) -> bool:
    return name == "objects" or (name.startswith("v") and name[1:].isdigit())


def _fetch(version: Version, mark: CopyMark, aside: Path) -> list[str]:
    """Write the copy's files, and list them in the order to move them: the mark first, the manifest last."""
    paths = []

    def place(path: str) -> Path:
        paths.append(path)
        (aside / path).parent.mkdir(parents=True, exist_ok=True)
        return aside / path

    place(COPY_MARK).write_text(mark.model_dump_json(indent=2) + "\n")
    for object_id in version.manifest.objects[mark.split]:
        place(object_path(mark.split, object_id)).write_bytes(version.split_object(mark.split, object_id))
    for path in filter(mark.holds, version.manifest.files):
        with version.open(path) as source, place(f"{version.name}/{path}").open("wb") as target:
            shutil.copyfileobj(source, target)
    shutil.copyfile(aside / version.name / table_path(mark.split), place(COPY_TABLE))
    place(f"{version.name}/{MANIFEST}").write_bytes(version.manifest_bytes)
    return paths
