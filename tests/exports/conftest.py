import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from fixmine.corpus.store import Store

ROOT = Path(__file__).parents[2]
SETTINGS = """
[gates]
weak-grader = "off"
over-strict = "off"
secret = "off"

[validation]
repeats = 1
suspect_repeats = 2

[split]
holdout = 0
"""


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory):
    """One folder for all the workers of a run."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base) / "small"
    folder.mkdir(exist_ok=True)
    return folder


def made_in(folder, warm, name, *command):
    """The output of a command that is run once for all workers."""
    with FileLock(folder / f"{name}.lock"):
        if not (folder / name).exists():
            variables = {**os.environ, "FIXMINE_HOME": str(warm(folder / "home"))}
            done = subprocess.run(
                [sys.executable, *map(str, command)],
                cwd=folder,
                env=variables,
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, done.stdout + done.stderr
            (folder / name).write_text(done.stdout)
        return (folder / name).read_text()


@pytest.fixture(scope="session")
def small_store(warm, run_folder):
    """The path of a store whose working split has one Python and one TypeScript task. Do not change it."""
    generate = (
        f"import pathlib, sys; sys.path.append({str(ROOT)!r}); from demo.history import generate; "
        f"generate(pathlib.Path()); pathlib.Path('fixmine.toml').write_text({SETTINGS!r})"
    )
    made_in(run_folder, warm, "generated", "-c", generate)
    build = ("build", "invoicing", "paging", "--limit", 1, "--runtime", "sandbox")
    made_in(run_folder, warm, "built", "-m", "fixmine.cli", *build)
    store = run_folder / "corpus-store"
    assert sorted(task.language for task in Store(store).latest().tasks("working")) == [
        "python",
        "typescript",
    ]
    return store


@pytest.fixture(scope="module")
def small_images(small_store, engine, warm, run_folder):
    """The names of `small_store`'s images, by `instance_id`. They are in the engine."""
    build = ("images", "build", "latest", "--no-check", "--json")
    built = json.loads(made_in(run_folder, warm, "images", "-m", "fixmine.cli", *build))
    return {each["instance_id"]: each["image"] for each in built["images"]}
