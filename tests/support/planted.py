"""Take one planted change through the real steps, with no Dagster around them."""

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

UNGATED = dict.fromkeys(("weak-grader", "over-strict", "underspecified", "leak", "secret"), "off")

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
class Planted:
    """What became of the change: a task, or a refusal."""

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
        """As `fixmine grade` has it."""
        snapshot = self.stage_runner.cache.need_blob(self.task.snapshot_id)
        return CachedWorkspace(self.task, self.lock, snapshot, self.stage_runner.installer)

    def grade(self, patch):
        with self.workspace() as workspace:
            return Grader(self.task, workspace).grade(patch)


def plant(folder, base=BASE, fix=FIX, message=MESSAGE, start=None, **options):
    """A repository of two commits, and what the steps make of the second."""
    repo = Repo(folder / "shop", **({"start": start} if start else {}))
    repo.commit("Start", base)
    return through_steps(repo, repo.commit(message, fix), **options)


def through_steps(repo, commit, last="validate", repository=None, runtime="auto", **tables):
    """`tables` are those of the config. Unless they say otherwise, the gates are off and nothing is repeated."""
    tables = {"gates": UNGATED, "validation": {"repeats": 1, "suspect_repeats": 2}, **tables}
    source = Repository(url=str(repo.path), **(repository or {}))
    settings = Settings.model_validate({"repository": [source], **tables})
    stage_runner = StageRunner(settings, Cache(), runtime)
    with Mirror.sync(source) as mirror:
        mined = mine(mirror, source, Window(commits=(commit,)), settings.mining)
        assert mined.candidates, mined.ledger
        step = stage_runner.prepare(stage_runner.cache.add("candidate", mined.candidates[0]), source, mirror)
    for name in {"prepare": [], "derive": ["derive"], "validate": ["derive", "validate"]}[last]:
        step = getattr(stage_runner, name)(step.task) if step.task else step
    return Planted(
        step.task and stage_runner.cache.need("task", step.task, Task), step.refusal, stage_runner, commit
    )


def published(planted):
    assert planted.task, f"{planted.refusal.reason}: {planted.refusal.detail}\n{planted.refusal.log}"
    return planted.task
