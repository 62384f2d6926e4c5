"""The starting point that an agent may see: the base tree as one commit, and nothing that came later."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from fixmine import snapshots
from fixmine.corpus.version import Version
from fixmine.errors import FixmineError, InputError
from fixmine.records import Task
from fixmine.validation.harness.checkout import RAW_ATTRIBUTES

_WHO = {"NAME": "fixmine", "EMAIL": "fixmine@localhost", "DATE": "2000-01-01T00:00:00Z"}


def check_out(version: Version, task: Task, out: Path) -> None:
    """Make a new repository in `out`, which is new or empty. A failure leaves nothing there."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} is not an empty folder; name a new --out")
    snapshot = version.object(task, task.snapshot_id)
    out.mkdir(parents=True, exist_ok=True)
    aside = Path(tempfile.mkdtemp(prefix=".checkout-", dir=out)).absolute()
    try:
        snapshots.unpack(snapshot, aside)
        _git(aside, "init", "--template=", "--initial-branch=main")
        # As the grader has it, so that `git diff` here gives a patch that applies there.
        (aside / ".git/info").mkdir()
        (aside / ".git/info/attributes").write_text(RAW_ATTRIBUTES)
        _git(aside, "config", "core.autocrlf", "false")
        _git(aside, "add", "--all", "--force")
        _git(
            aside, "-c", "core.logAllRefUpdates=false", "commit", "--allow-empty", "--message=Starting point"
        )
        for entry in aside.iterdir():
            entry.rename(out / entry.name)
    finally:
        shutil.rmtree(aside)


def _git(folder: Path, *arguments: str) -> None:
    variables = {
        f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in _WHO.items()
    }
    variables |= {
        "PATH": os.environ.get("PATH", ""),
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
    }
    done = subprocess.run(["git", *arguments], cwd=folder, env=variables, capture_output=True)
    if done.returncode:
        raise FixmineError(
            f"git could not make the starting point: {done.stderr.decode(errors='replace').strip()}"
        )
