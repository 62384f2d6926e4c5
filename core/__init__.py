"""Turn a team's merged fixes into a private, versioned corpus of coding tasks.

`load` and `grade` import what they need when they are called, and never Dagster or Great Expectations.
"""

import os
import sys
from typing import TYPE_CHECKING, Literal

from fixmine._released.importer import Finder

if TYPE_CHECKING:
    import pyarrow as pa

    from fixmine.grading._grade import Verdict

__version__ = "0.1.0"
__all__ = ["grade", "load"]

sys.meta_path.insert(0, Finder())


def load(
    store: str | os.PathLike[str], version: str, split: Literal["working", "holdout"] = "working"
) -> "pa.Table":
    """One split of a version, checked against its manifest. `version` is `v3`, `latest` or `v3@HASH`."""
    from fixmine.corpus.store import Store

    return Store(store).version(version).table(split)


def grade(
    store: str | os.PathLike[str],
    version: str,
    instance_id: str,
    patch: str | None,
    *,
    runtime: str = "auto",
    base_image: str | None = None,
) -> "Verdict":
    """Grade one patch. The record's `verdict` is `resolved`, `failed`, `policy`, `uncertain` or `infra`."""
    from fixmine.corpus.store import Store
    from fixmine.grading._grade import grade_one

    return grade_one(Store(store), version, instance_id, patch or "", runtime, base_image)
