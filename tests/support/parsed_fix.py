"""Build the `ParsedFix` that the gates read from two sets of files."""

import subprocess

from fixmine import diffs, snapshots
from fixmine.cache import Cache
from fixmine.mining._git.mirror import Mirror
from fixmine.paths import classify
from fixmine.settings import Repository
from fixmine.validation.gates.change import ParsedFix
from support.repos import Repo
from support.tasks import make_task


def change_of(folder, before, after):
    """The task, and its `ParsedFix`."""
    repo = Repo(folder / "repo")
    base, fix = repo.commit("Before", before), repo.commit("After", after)
    with Mirror.sync(Repository(url=str(repo.path))) as mirror:
        snapshot = snapshots.pack(mirror.tree(base))
    diff = subprocess.check_output(["git", "diff-tree", "-p", "-M", base, fix], cwd=repo.path).decode()
    parts = {True: "", False: ""}
    for file in diffs.parse(diff):
        parts[classify(file.path) == "test"] += file.text
    fields = {"patch": parts[False], "test_patch": parts[True], "snapshot_id": Cache().add_blob(snapshot)}
    task = make_task(Cache(), 1, **fields)
    return task, ParsedFix(task, snapshot)
