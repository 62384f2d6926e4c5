"""Grade a patch: apply it to a task, run the hidden tests, and give a verdict."""

import pkgutil
from typing import TYPE_CHECKING

__all__ = ["Verdict", "find_task", "grade_one", "grade_patches"]

if TYPE_CHECKING:
    from fixmine.grading._grade import Verdict, find_task, grade_one, grade_patches
else:
    # Imported on first use, so that using `_harness` alone does not load the store and the runtimes.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return pkgutil.resolve_name(f"{__name__}._grade:{name}")
