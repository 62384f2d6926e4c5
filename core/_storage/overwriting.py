"""Replace a file in a user's folder only if its content shows that fixmine wrote it."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from fixmine.errors import InputError


def check_replaceable(path: Path, is_ours: Callable[[Path], bool], option: str) -> None:
    """Refuse a path that holds anything but an empty file, or one that `is_ours`. `option` named the place."""
    if os.path.lexists(path) and not (path.is_file() and (path.stat().st_size == 0 or is_ours(path))):
        raise InputError(
            f"{path} is there already, and this command did not write it or it has changed since; "
            f"move it away, or name another {option}"
        )


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes this one's place, and its permissions, once it is whole."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".fixmine-{uuid.uuid4().hex}")
    try:
        with partial.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, partial)
            yield file
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
