"""Valid tasks, with their snapshots and locks, made without git or a test run."""

import hashlib
import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from fixmine.corpus._holdout import retirement
from fixmine.corpus._publishing.draft import assemble
from fixmine.corpus._publishing.publish import Provenance, publish
from fixmine.corpus.store import WITHDRAWN_TASKS
from fixmine.records import REASONS, LedgerRow, RepoResult, Task, instance_id
from fixmine.settings import Limits, Settings
from fixmine.snapshots import Entry, pack

START = datetime(2025, 1, 1, tzinfo=UTC)


class Files:
    """A tree of plain files."""

    def __init__(self, files):
        self.read = files.__getitem__
        self.entries = {path: Entry("file", sha(path), len(data)) for path, data in files.items()}


def sha(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:40]


def diff(path, removed=(), added=()):
    """A patch to one file."""
    head = f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n"
    lines = [*(f"-{line}\n" for line in removed), *(f"+{line}\n" for line in added)]
    return f"{head}@@ -1,{len(removed)} +1,{len(added)} @@\n{''.join(lines)}"


def make_task(cache, number, repo="acme/billing", **fields):
    """A task that was merged on day `number`, related to no other. Its objects go in the cache."""
    commit = sha("fix", repo, number)
    task = Task(
        instance_id=instance_id(repo, commit),
        repo=repo,
        base_commit=sha("base", repo, number),
        fix_commit=commit,
        patch_id=sha("patch", repo, number),
        patch=diff("rates.py", [f"RATE = {number}"], [f"RATE = {number + 1}"]),
        test_patch=diff("tests/test_rates.py", [], [f"def test_rate_{number}(): ..."]),
        problem_statement=f"Rate {number} of {repo} is one too low.",
        merged_at=START + timedelta(days=number),
        language="python",
        change_type="bugfix",
        difficulty="small",
        version="1.0",
        environment_id=cache.add_blob(json.dumps({"python": "3.11", "for": repo}).encode()),
        snapshot_id=cache.add_blob(pack(Files({"rates.py": f"RATE = {number}\n# {repo}\n".encode()}))),
        recipe=sha("recipe", repo, number),
        limits=Limits(),
        FAIL_TO_PASS=(f"tests/test_rates.py::test_rate_{number}",),
        PASS_TO_PASS=("tests/test_rates.py::test_import",),
    )
    return replace(task, **fields)


def make_tasks(cache, numbers, repo="acme/billing", **fields):
    return [make_task(cache, number, repo, **fields) for number in numbers]


def row_of(task, reason=None):
    """A task's line in the ledger: published, or dropped for a reason."""
    outcome = REASONS[reason].outcome if reason else "published"
    title = task.problem_statement.partition("\n")[0]
    return LedgerRow(
        task.repo,
        task.fix_commit,
        outcome,
        reason,
        "",
        task.change_type,
        task.merged_at,
        title,
        task.FAIL_TO_PASS,
    )


def repo_results_of(cache, tasks=(), rows=()):
    """One `RepoResult` for each repository, with these new tasks and these other rows."""
    rows = [*map(row_of, tasks), *rows]
    return [
        RepoResult(
            repo,
            head=sha("head", repo, len(rows)),
            ledger=tuple(row for row in rows if row.repo == repo),
            tasks=tuple(cache.add("task", task) for task in tasks if task.repo == repo),
        )
        for repo in dict.fromkeys(row.repo for row in rows)
    ]


def draft_of(store, cache, tasks=(), rows=(), **settings):
    return assemble(store, cache, repo_results_of(cache, tasks, rows), Settings(**settings))


def provenance(**settings):
    return Provenance(Settings(**settings), {"fixmine": "0.1.0"}, {"network": "none"})


def build(store, cache, tasks=(), rows=(), **settings):
    """Assemble and publish, and return the latest version."""
    return publish(store, cache, draft_of(store, cache, tasks, rows, **settings), provenance(**settings))


def tasks_in(version):
    """Every task of a version, by id."""
    return {task.instance_id: task for split in version.splits for task in version.tasks(split)}


def retire(store, *tasks, reason="it is known"):
    retirement.record(store, store.latest(), [task.instance_id for task in tasks], reason)


def withdraw_task(store, task):
    """Exclude a task from later versions, and leave the earlier ones as they are."""
    record = {"instance_id": task.instance_id, "patch_id": task.patch_id}
    store.files.write(f"{WITHDRAWN_TASKS}/{task.instance_id}.json", json.dumps(record).encode())
