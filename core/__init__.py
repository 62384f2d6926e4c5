"""Turn a team's merged fixes into a private, versioned corpus of coding tasks.

docs/api.md documents the names in `__all__`. Each is imported on first use, so `import fixmine` is quick.
"""

import pkgutil
import sys
from typing import TYPE_CHECKING

from fixmine._released.importer import Finder

__version__ = "0.1.0"
__all__ = [
    "ApplyResult",
    "AuditResult",
    "BuildResult",
    "CheckResult",
    "CheckoutResult",
    "DecisionResult",
    "DrawResult",
    "EvaluationResult",
    "ExportResult",
    "FixmineError",
    "InputError",
    "ReviewServer",
    "RunResult",
    "Settings",
    "Store",
    "Task",
    "TaskListing",
    "Verdict",
    "Version",
    "__version__",
    "apply_review",
    "audit",
    "build",
    "check",
    "checkout",
    "decide",
    "draw",
    "evaluate",
    "export",
    "grade",
    "load",
    "load_settings",
    "review_patches",
    "review_tasks",
    "run",
    "tasks",
]

sys.meta_path.insert(0, Finder())

if TYPE_CHECKING:
    from fixmine._agents.audit.run import AuditResult
    from fixmine._api.arguments import load_settings
    from fixmine._api.audit import audit
    from fixmine._api.build import BuildResult, build
    from fixmine._api.check import check
    from fixmine._api.decide import decide
    from fixmine._api.export import CheckoutResult, ExportResult, checkout, export, load
    from fixmine._api.grade import EvaluationResult, evaluate, grade
    from fixmine._api.holdout import DrawResult, draw
    from fixmine._api.run import RunResult, run
    from fixmine._api.tasks import ApplyResult, TaskListing, apply_review, tasks
    from fixmine._pages.patches import review_patches
    from fixmine._pages.server import ReviewServer
    from fixmine._pages.tasks import review_tasks
    from fixmine.corpus.store import Store, Version
    from fixmine.errors import FixmineError, InputError
    from fixmine.evaluation._decision.decision import DecisionResult
    from fixmine.grading import Verdict
    from fixmine.records import Task
    from fixmine.settings import Settings
    from fixmine.validation._stages.check import CheckResult
else:
    # Hidden from type checkers, which would otherwise accept any misspelled name.
    _NAMES_BY_MODULE = {
        "_api.arguments": ("load_settings",),
        "_agents.audit.run": ("AuditResult",),
        "_api.audit": ("audit",),
        "_api.build": ("BuildResult", "build"),
        "_api.check": ("check",),
        "validation._stages.check": ("CheckResult",),
        "_api.decide": ("decide",),
        "evaluation._decision.decision": ("DecisionResult",),
        "_api.holdout": ("DrawResult", "draw"),
        "_api.export": ("CheckoutResult", "ExportResult", "checkout", "export", "load"),
        "_api.grade": ("EvaluationResult", "evaluate", "grade"),
        "_api.run": ("RunResult", "run"),
        "_api.tasks": ("ApplyResult", "TaskListing", "apply_review", "tasks"),
        "_pages.patches": ("review_patches",),
        "_pages.server": ("ReviewServer",),
        "_pages.tasks": ("review_tasks",),
        "corpus.store": ("Store", "Version"),
        "errors": ("FixmineError", "InputError"),
        "grading": ("Verdict",),
        "records": ("Task",),
        "settings": ("Settings",),
    }

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                return pkgutil.resolve_name(f"{__name__}.{module}:{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
