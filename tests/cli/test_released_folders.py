"""A config, a store and a results folder, as the release 45757a4 wrote them for a repository of three fixes."""

import os
import re
import subprocess
import tarfile
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import fixmine
from fixmine.corpus.store import Store

TESTS = Path(__file__).parents[1]
PIN = "v1@6e031adce9ea"


@pytest.fixture
def released(cli):
    with tarfile.open(TESTS / "releases/45757a4.tar.xz") as packed:
        packed.extraction_filter = getattr(tarfile, "data_filter", None)
        packed.extractall(cli.path)
    return cli


@pytest.fixture
def task(released):
    version = Store(released.path / "store").version(PIN)
    tasks = (task for split in version.splits for task in version.tasks(split))
    return next(task for task in tasks if "shop.py" in task.patch)


def test_they_open_whole(released):
    assert released("verify", PIN).status == 0
    version = Store(released.path / "store").version(PIN)
    for split, count in (("working", 2), ("holdout", 1)):
        written = pq.read_table(released.path / f"store/v1/{split}/tasks.parquet")
        assert fixmine.load(released.path / "store", PIN, split).select(written.column_names).equals(written)
        assert [task.task_hash for task in version.tasks(split)] == written["task_hash"].to_pylist()
        assert written.num_rows == count
    assert sorted(row.outcome for row in version.ledger()) == ["published"] * 3 + ["skipped"]
    scored = released("score", "results")
    assert scored.status == 0, scored.err
    assert "100" in scored.out


@pytest.mark.slow
def test_its_run_of_grading_is_still_finished(released, warm_home):
    graded = released("grade", PIN, "--predictions", "gold", "--out", "results", "--json")
    assert graded.json["verdicts"] == {"resolved": 3}
    assert not (warm_home / "trees").exists()


@pytest.mark.slow
def test_packages_that_lost_a_file_are_installed_again(released, task, warm, home):
    (home / "dependencies").mkdir()
    warm(home)
    assert fixmine.grade(released.path / "store", PIN, task.instance_id, task.patch).verdict == "resolved"
    lost = next(home.glob("dependencies/*/lib/*/site-packages/_pytest/main.py"))
    lost.unlink()
    checks = {check["check"]: check for check in released("doctor", "--json").json["checks"]}
    assert checks["installed files"]["status"] == "advice"
    assert str(lost) in checks["installed files"]["detail"]
    assert fixmine.grade(released.path / "store", PIN, task.instance_id, task.patch).verdict == "resolved"
    assert lost.exists()


@pytest.mark.parametrize("then", ["true", "git commit -qam Fix", "git commit -qam Fix --amend"])
def test_the_manuals_recipe_takes_work_that_was_committed(released, task, then):
    manual = (TESTS.parent / "docs/guides/running.md").read_text()
    before, after = re.search(
        r"(?s)\n(git -C work [^\n]*)\n# the agent works[^\n]*\n(.*?)```", manual
    ).groups()
    assert released("checkout", task.instance_id, "--out", "work").status == 0
    agent = f"(cd work && echo 'A = 1' >> shop.py && {then} && echo 'B = 2' > new.py)"
    who = {f"GIT_{role}_{key}": "a" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
    script = "\n".join([before, agent, after])
    subprocess.run(
        ["sh", "-ec", script], cwd=released.path, env={"PATH": os.environ["PATH"], **who}, check=True
    )
    added = re.findall(r"(?m)^\+(\w.*)", (released.path / "answer.patch").read_text())
    assert added == ["B = 2", "A = 1"]
