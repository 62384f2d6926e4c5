"""Run one fix through the real build stages, without Dagster."""

from dataclasses import dataclass

from fixmine.cache import Cache
from fixmine.grading._cached_workspace import CachedWorkspace
from fixmine.grading._grader import Grader
from fixmine.mining._git.mirror import Mirror
from fixmine.mining.candidates import mine
from fixmine.records import Task, Window
from fixmine.settings import Repository, Settings
from fixmine.validation._stages.runner import CachedRejection, StageRunner
from support.repos import Repo

UNGATED = dict.fromkeys(("weak-grader", "over-strict", "underspecified", "leak", "secret", "cosmetic"), "off")

# A service with nothing to install but pytest: the cheapest repository that there is.
BASE = {
    ".python-version": "3.12\n",
    "shop.py": "def total(prices):\n    return sum(prices[1:])\n",
    "tests/test_shop.py": "from shop import total\n\n\ndef test_nothing():\n    assert total([]) == 0\n",
}
FIX = {
    "shop.py": "def total(prices):\n    return sum(prices)\n",
    "tests/test_total.py": "from shop import total\n\n\ndef test_first():\n    assert total([2, 3]) == 5\n",
}
FIRST, NOTHING = "tests/test_total.py::test_first", "tests/test_shop.py::test_nothing"
MESSAGE = "Count the first price in a total\n\n`total([2, 3])` gives 3, as it leaves the first price out."


@dataclass
class BuiltFix:
    """The outcome of building the fix: a task, or a rejection."""

    task: Task | None
    refusal: CachedRejection | None
    stage_runner: StageRunner
    fix_commit: str

    @property
    def lock(self):
        return self.stage_runner.cache.need_blob(self.task.environment_id)

    @property
    def dropped(self):
        return {each.test: each.why for each in self.task.dropped_tests}

    def workspace(self):
        """The workspace that `fixmine grade` would use."""
        snapshot = self.stage_runner.cache.need_blob(self.task.snapshot_id)
        return CachedWorkspace(self.task, self.lock, snapshot, self.stage_runner.installer)

    def grade(self, patch):
        with self.workspace() as workspace:
            return Grader(self.task, workspace).grade(patch)


def build_fix(folder, base=BASE, fix=FIX, message=MESSAGE, start=None, **options):
    """Create a repository of two commits, and build a task from the second."""
    repo = Repo(folder / "shop", **({"start": start} if start else {}))
    repo.commit("Start", base)
    return run_stages(repo, repo.commit(message, fix), **options)


def run_stages(repo, commit, last="validate", repository=None, runtime="auto", **tables):
    """`tables` are those of the config. Unless they say otherwise, the gates are off and nothing is repeated."""
    tables = {"gates": UNGATED, "validation": {"repeats": 1, "suspect_repeats": 2}, **tables}
    source = Repository(url=str(repo.path), **(repository or {}))
    settings = Settings.model_validate({"repository": [source], **tables})
    stage_runner = StageRunner(settings, Cache(), runtime)
    with Mirror.sync(source) as mirror:
        mined = mine(mirror, source, Window(commits=(commit,)), settings.mining)
        assert mined.candidates, mined.ledger
        result = stage_runner.prepare(
            stage_runner.cache.add("candidate", mined.candidates[0]), source, mirror
        )
    for name in {"prepare": [], "derive": ["derive"], "validate": ["derive", "validate"]}[last]:
        result = getattr(stage_runner, name)(result.task) if result.task else result
    return BuiltFix(
        result.task and stage_runner.cache.need("task", result.task, Task),
        result.refusal,
        stage_runner,
        commit,
    )


def published(built):
    assert built.task, f"{built.refusal.reason}: {built.refusal.detail}\n{built.refusal.log}"
    return built.task
