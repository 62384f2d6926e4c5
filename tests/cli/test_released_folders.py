"""A config, a store and a results folder, as the release 45757a4 wrote them for a repository of three fixes."""

import os
import re
import subprocess
import tarfile
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import fixmine
from fixmine.cache import Cache
from fixmine.corpus._publishing.draft import assemble
from fixmine.corpus._publishing.publish import publish
from fixmine.corpus.schema import TASKS
from fixmine.corpus.store import Store
from fixmine.records import Demand
from fixmine.settings import Settings
from support.repos import Repo
from support.single_fix import BASE, FIX, MESSAGE
from support.tasks import provenance, repo_results_of, row_of, tasks_in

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


def test_the_later_columns_are_at_their_defaults(released, task):
    drawn = ("draw", PIN, "--size", 1, "--out", "drawn.parquet")
    assert released(*drawn).status == 0
    # The release's file of the same draw.
    pq.write_table(
        pq.read_table(released.path / "drawn.parquet").drop_columns(["trust", "demands", "code_version"]),
        released.path / "drawn.parquet",
    )
    assert released("pull", PIN, "--only", "drawn.parquet", "--out", "some").status == 0
    assert released("pull", PIN, "--split", "holdout", "--format", "swebench", "--out", "swe").status == 0
    assert released(*drawn).status == 0
    files = ("drawn.parquet", "some/tasks.parquet", "swe/holdout.parquet")
    loaded = [fixmine.load(released.path / store, PIN, "holdout") for store in ("store", "some", "swe")]
    for table in (*loaded, *(pq.read_table(released.path / file) for file in files)):
        assert table.select(TASKS.names).schema == TASKS
        assert table.select(["trust", "demands"]).to_pylist() == [{"trust": "checked", "demands": []}]
    assert "have not been traced; a build restates it" in released("explain", task.instance_id).out


def test_a_build_that_restates_some_tasks_says_why_and_counts_the_rest(released):
    store, cache = Store(released.path / "store"), Cache()
    before = tasks_in(store.latest())
    restated, refused = store.latest().tasks("working")
    new = replace(
        restated,
        problem_statement=f"{restated.problem_statement}\n\nExpected behaviour:\n- `initials('A B')` gives AB",
        PASS_TO_PASS=restated.PASS_TO_PASS[2:],
        demands=(Demand(restated.FAIL_TO_PASS[0], 1, "gives AB", "example", "gives AB"),),
        code_version=1,
        split=None,
        cluster_id=None,
    )
    [result] = repo_results_of(cache, [new], [replace(row_of(refused, "weak-grader"), detail="None passes")])
    draft = assemble(store, cache, [replace(result, code_version=1)], Settings())
    assert any(line.startswith("1 task(s) stay as an older fixmine made them") for line in draft.warnings)
    after = tasks_in(publish(store, cache, draft, provenance()))
    del before[refused.instance_id]
    assert after == before | {new.instance_id: replace(new, split="working", cluster_id=restated.cluster_id)}
    found = released("diff", "v1", "v2", "--json").json
    assert [(each["reason"], each["detail"]) for each in found["removed"] + found["changed"]] == [
        ("weak-grader", "None passes"),
        (
            "statement, tests, validation, upgrade",
            "restated by a newer fixmine: the statement gained Expected behaviour; 2 tests dropped; "
            "its scores do not carry over",
        ),
    ]
    assert (found["unnamed"], released("verify", "v2").status) == ([], 0)


@pytest.mark.slow
def test_the_next_build_makes_a_task_again_even_outside_its_window(released, task, warm_home):
    """The history is the store's up to its first fix, so the other two tasks cannot be made again."""
    shop = Repo(released.path / "shop")
    others = {
        "names.py": "def initials(name):\n    return name[0]\n",
        "tax.py": "def vat(price):\n    return price * 2 // 100\n",
    }
    shop.commit("Start", BASE | others)
    assert shop.commit(MESSAGE, FIX) == task.fix_commit
    shop.now = shop.now.replace(year=2026)
    shop.commit("Describe the shop", {"README.md": "A shop.\n"})
    built = released("build", "--json").json
    assert (built["version"], built["tasks"]) == ("v2", 3)
    assert any(line.startswith("2 task(s) stay as an older fixmine") for line in built["warnings"])
    again = Store(released.path / "store").latest().task(task.instance_id)
    assert (again.split, again.cluster_id) == ("holdout", task.cluster_id)
    [changed] = released("diff", "v1", "v2", "--split", "all", "--json").json["changed"]
    assert (changed["instance_id"], "by a newer fixmine" in changed["detail"]) == (task.instance_id, True)
    assert released("build", "--json").json["test_runs"] == 0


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
