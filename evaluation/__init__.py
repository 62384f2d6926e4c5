"""Grade a set of predictions, and score the results."""

import pkgutil
from typing import TYPE_CHECKING

__all__ = ["EvaluationPlan", "plan", "run_evaluation"]

if TYPE_CHECKING:
    from fixmine.evaluation._evaluate import EvaluationPlan, plan, run_evaluation
else:
    # Imported on first use, so that scoring alone does not load the grader.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return pkgutil.resolve_name(f"{__name__}._evaluate:{name}")
