"""Successive builds of one store. The fixture runs them in turn, and the tests look at what each did."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

import fixmine
from fixmine.environments.runtimes.sandbox import Sandbox
from support.single_fix import UNGATED

pytestmark = pytest.mark.slow

CONFIG = """
repository = [{url = "shop"}, {url = "till"}]
split = {holdout = 0}
validation = {repeats = 1}
strength = {wrong_patches = 2}
"""


def refactor(repo, name):
    return repo.commit(
        f"Refactor doubling for {name}\n\nThe result of `double` stays the same for every amount.",
        {
            "prices.py": (repo.path / "prices.py").read_text().replace("amount", name),
            f"tests/test_{name}.py": "import prices\n\ndef test_again():\n    assert prices.double(2) == 4\n",
        },
    )


def merge_a_feature(repo):
    repo.git("switch", "-qc", "halve")
    repo.commit(
        "Add halving of prices\n\n`prices.halve(amount)` should return half of it, rounded down: 9 gives 4.",
        {
            "prices.py": (repo.path / "prices.py").read_text()
            + "\n\ndef halve(amount):\n    return amount // 2\n",
            "tests/test_half.py": "import prices\n\ndef test_half():\n    assert prices.halve(9) == 4\n",
        },
    )
    repo.git("switch", "-q", "main")
    return repo.merge("halve", "Merge pull request #2 from acme/halve\n\nAdd halving of prices")


@pytest.fixture(scope="module")
def builds(module_cli, module_home, tmp_path_factory):
    cli, seen = module_cli, SimpleNamespace()

    def build(home=module_home):
        """The outcome, with the commands that were started in the sandbox."""
        started, run = [], Sandbox.run
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("FIXMINE_HOME", str(home))
            patch.setattr(Sandbox, "run", lambda self, command: started.append(command) or run(self, command))
            ran = cli("build", "--json")
        return SimpleNamespace(**ran.json, status=ran.status, err=ran.err, started=started)

    (cli.path / "fixmine.toml").write_text(CONFIG)
    shop, till = cli.project("shop"), cli.project("till")
    seen.docs = shop.commit("Describe the project", {"README.md": "Prices.\n"})
    seen.fix = cli.fix(shop)
    seen.first = build()
    seen.v1 = cli.files("corpus-store")
    seen.second, seen.elsewhere = build(), build(tmp_path_factory.mktemp("home"))
    seen.refactor = refactor(shop, "price")
    seen.no_new_task = build()
    seen.explained = cli("explain", seen.refactor[:8])
    seen.still_v1 = cli.files("corpus-store")
    shutil.move(shop.path, cli.path / "moved")
    seen.feature = merge_a_feature(till)
    seen.without_shop = build()
    shutil.move(cli.path / "moved", shop.path)
    seen.restored = cli("build")
    return seen


def test_first_build(builds):
    first = builds.first
    assert (first.status, first.version, first.new_version, first.tasks) == (0, "v1", True, 1)
    assert first.funnel == {"published": 1, "no-source": 1}
    assert first.test_runs > 0
    assert "shop: validating 1/1" in first.err
    assert first.err.count("note: tests run in the sandbox") == 1


def test_a_built_version_has_its_expectation_results(builds, module_cli):
    results = module_cli.path / "corpus-store/v1/expectations/results.json"
    assert '"unsuccessful_expectations": 0' in results.read_text()


@pytest.mark.parametrize("which", ["second", "elsewhere"])
def test_same_build_again_runs_nothing(builds, which):
    again = getattr(builds, which)
    assert (again.status, again.pin, again.new_version, again.tasks) == (0, builds.first.pin, False, 1)
    assert (again.test_runs, again.started) == (0, [])
    assert builds.still_v1 == builds.v1


def test_build_that_made_no_version_is_explained(builds):
    assert (builds.no_new_task.status, builds.no_new_task.new_version) == (0, False)
    assert builds.no_new_task.funnel["no-fail-to-pass"] == 1
    assert "rejected (no-fail-to-pass)" in builds.explained.out
    assert "To alter this" in builds.explained.out


def test_failed_repository_stops_no_other_and_keeps_its_tasks(builds, module_cli):
    built = builds.without_shop
    assert (built.status, built.version, built.new_version, list(built.failures)) == (1, "v2", True, ["shop"])
    assert "error: shop: " in built.err
    table = fixmine.load(module_cli.path / "corpus-store", "v2")
    assert table["fix_commit"].to_pylist() == [builds.fix, builds.feature]


def test_new_merge_is_all_that_runs(builds, module_cli):
    repo = module_cli.project("busy")
    gates = "".join(f'{gate} = "off"\n' for gate in UNGATED)
    (module_cli.path / "ungated.toml").write_text(f"{CONFIG}[gates]\n{gates}")
    at = ["build", "busy", "--store", "busy-store", "--config", "ungated.toml", "--json"]
    module_cli.fix(repo)
    assert module_cli(*at).json["version"] == "v1"
    merge_a_feature(repo)
    ran = module_cli(*at)
    assert (ran.json["version"], ran.json["tasks"]) == ("v2", 2)
    stages = [line.rpartition(" in ")[0] for line in ran.err.splitlines() if line.startswith("busy: ")]
    assert stages == [f"busy: {stage} 1/1" for stage in ("environments", "deriving tests", "validating")]


def test_funnel_for_people(builds):
    assert builds.restored.status == 0
    lines = [line.split() for line in builds.restored.out.splitlines()]
    assert ["shop:", "3", "changes", "seen"] in lines
    assert ["1", "rejected", "no-fail-to-pass", builds.refactor[:8]] in lines
    assert "No task changed; the latest is v2@" in builds.restored.out
    assert "\n0 test runs in " in builds.restored.out


def test_explain(builds, module_cli):
    skipped = module_cli("explain", builds.docs, "--json").json
    assert (skipped["outcome"], skipped["reason"]) == ("skipped", "no-source")
    assert "`sources`" in skipped["remedy"]
    published = module_cli("explain", f"shop-{builds.fix[:12]}", "--json").json
    assert (published["outcome"], published["FAIL_TO_PASS"]) == (
        "published",
        ["tests/test_five.py::test_five"],
    )
    assert "it should return 10" in module_cli("explain", builds.fix[:7].upper()).out


def test_candidates(builds, module_cli):
    rows = module_cli("candidates", "shop", "--json").json
    assert {row["fix_commit"]: row["reason"] for row in rows} == {
        builds.docs: "no-source",
        builds.fix: None,
        builds.refactor: None,
    }


def test_versions_verify_and_pull(builds, module_cli):
    listed = module_cli("versions", "--json").json
    assert [(each["version"], each["tasks"]) for each in listed] == [("v1", 1), ("v2", 2)]
    assert builds.first.pin in module_cli("versions").out
    assert module_cli("pull", builds.first.pin, "--out", "copy", "--json").json["tasks"] == 1
    assert module_cli("verify", "v1", "--store", "copy", "--json").json["ok"]
    (module_cli.path / "copy/v1/working/tasks.parquet").write_bytes(b"damaged")
    damaged = module_cli("verify", "v1", "--store", "copy", "--json")
    assert (damaged.status, damaged.json["ok"]) == (1, False)
    assert "working/tasks.parquet" in damaged.err


def test_store_holds_no_local_path(builds, module_cli):
    files = module_cli.files("corpus-store")
    assert [path for path, data in files.items() if data and bytes(module_cli.path) in data] == []


def test_load_imports_neither_dagster_nor_great_expectations(builds, module_cli):
    program = (
        "import fixmine, json, sys; table = fixmine.load('corpus-store', 'v1');"
        "print(json.dumps([table.num_rows, 'dagster' in sys.modules, 'great_expectations' in sys.modules]))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=module_cli.path)
    assert json.loads(printed) == [1, False, False]


def test_nothing_to_publish_is_a_failure(module_home, cli):
    cli.project("shop").commit("Describe the project", {"README.md": "Prices.\n"})
    ran = cli("build", "shop", "--json")
    assert (ran.status, ran.json["version"], ran.json["tasks"]) == (1, None, 0)
    assert "nothing could be published" in ran.err
    assert "interrupted" not in cli("explain", "0000").err
    assert not (cli.path / "corpus-store").exists()


def live_processes():
    """Each process's parent and command line, by its id."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            state, parent = (folder / "stat").read_text().rpartition(")")[2].split()[:2]
            if state != "Z":
                found[int(folder.name)] = (int(parent), (folder / "cmdline").read_bytes())
    return found


def descendants(root):
    processes, family = live_processes(), {root: b""}
    while more := {pid: line for pid, (up, line) in processes.items() if up in family and pid not in family}:
        family |= more
    return family


def eventually(condition):
    for _ in range(3000):
        if found := condition():
            return found
        time.sleep(0.1)
    pytest.fail("it never happened")


def test_ctrl_c_leaves_no_process(module_home, cli):
    waits = "import subprocess\n\ndef test_wait():\n    subprocess.run(['sleep', '500'], start_new_session=True)\n"
    repo = cli.project("slow")
    repo.write({"tests/test_wait.py": waits})
    fix = cli.fix(repo)
    with subprocess.Popen(
        [sys.executable, "-m", "fixmine.cli", "build", "slow"],
        cwd=cli.path,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell's background job ignores Ctrl-C, and its children would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as build:

        def sleeping():
            assert build.poll() is None, build.stderr.read()
            family = descendants(build.pid)
            return family if b"sleep\x00500\x00" in family.values() else None

        try:
            family = eventually(sleeping)
            meanwhile = cli("explain", fix, "--json").json
            os.killpg(build.pid, signal.SIGINT)
            printed = build.communicate(timeout=120)[1]
        finally:
            build.kill()
    assert build.returncode == 130
    assert "Stopped." in printed
    assert "Traceback" not in printed
    eventually(lambda: not family.keys() & live_processes().keys())
    assert not (cli.path / "corpus-store").exists()
    assert (meanwhile["outcome"], meanwhile["unfinished_build"]) == ("candidate", "running")
    assert "was interrupted" in cli("explain", fix).out
