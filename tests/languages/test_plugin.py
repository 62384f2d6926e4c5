"""A plugin, built as a wheel, takes changes in a toy language through mining, building and grading.

Only processes that this module starts have the plugin on their path.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fixmine
from fixmine.errors import InputError
from support.repos import Repo

pytestmark = pytest.mark.slow

PLUGIN = Path(__file__).with_name("abacus_plugin")
NO_TAX = "price = 10\ntax = 2\nfee = 1\ntotal = price\n"
RIGHT = NO_TAX.replace("total = price", "total = fee + tax + price")
OLD_CLAIM = 'claim "a price is set": price is 10\n'
NEW_CLAIM = 'claim "tax and fee are added": total is 13\n'
GRADE = """
import json, sys, fixmine
store, task, patches = json.load(sys.stdin)
verdicts = {name: fixmine.grade(store, "latest", task, patch) for name, patch in patches.items()}
json.dump({name: [each.verdict, each.detail, list(each.warnings)] for name, each in verdicts.items()}, sys.stdout)
"""


def python(*arguments, plugins="", **options):
    variables = {**os.environ, "PYTHONPATH": str(plugins)}
    done = subprocess.run(
        [sys.executable, *arguments], env=variables, capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    # A copy, since setuptools leaves files where it builds.
    source = shutil.copytree(PLUGIN, tmp_path_factory.mktemp("plugin") / "source")
    python("-m", "build", "--wheel", cwd=source)
    shutil.unpack_archive(next(source.glob("dist/*.whl")), source.with_name("site"), "zip")
    return source.with_name("site")


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("work") / "shop")
    repo.commit("Start", {"shop.sum": NO_TAX, "shop.proof": OLD_CLAIM, "Beads": "needs wood\n"})
    repo.commit(
        "Fix totals that leave out tax and fee\n\n`total` is 10, but it should be 13, with the tax and the fee.",
        {"shop.sum": NO_TAX.replace("= price", "= price + tax + fee"), "shop.proof": OLD_CLAIM + NEW_CLAIM},
    )
    repo.commit(
        "Fix the missing explanation of prices\n\nIt should be clear that the price is in euros.",
        {
            "shop.sum": "; Prices are in euros.\n" + (repo.path / "shop.sum").read_text(),
            "fee.proof": 'claim "a fee is set": fee is 1\n',
        },
    )
    repo.commit(
        "Fix shipping, which is free by mistake\n\n`shipping` has no value, but it should be 4 for every order.",
        {"post.sum": "shipping = 4 ; TODO by weight\n", "post.proof": 'claim "it costs": shipping is 4\n'},
    )
    return repo


@pytest.fixture(scope="module")
def store(site, repo, module_home):
    python("-m", "fixmine.cli", "build", "shop", "--jobs", "1", plugins=site, cwd=repo.path.parent)
    return str(repo.path.with_name("corpus-store"))


@pytest.fixture(scope="module")
def task(store):
    [task] = [
        row for split in ("working", "holdout") for row in fixmine.load(store, "latest", split).to_pylist()
    ]
    return task


def test_the_plugin_imports_only_the_public_names():
    code = "".join(path.read_text() for path in PLUGIN.rglob("*.py"))
    assert set(re.findall(r"(?:from|import) (fixmine\b\S*)", code)) == {"fixmine.plugins"}


def test_a_fix_becomes_a_task_with_the_plugins_paths_and_ids(task):
    assert task["language"] == "abacus"
    assert re.findall(r"\+\+\+ b/(.*)", task["test_patch"]) == ["shop.proof"]
    assert task["FAIL_TO_PASS"] == ["shop.proof::claim <tax and fee are added>"]
    assert task["PASS_TO_PASS"] == ["shop.proof::claim <a price is set>"]


def test_a_partial_outline_gives_mutants_and_the_row_says_that_coverage_was_not_measured(task):
    assert (task["wrong_patches_tried"], task["wrong_patches_rejected"]) == (2, 2)
    assert task["changed_line_coverage"] is None
    assert "unmeasured" in task["flags"]
    assert any(line.startswith("Coverage cannot be measured") for line in task["evidence"])


def test_the_plugins_comments_and_gate_reject_changes(store, repo):
    ledger = {row.fix_commit: row for row in fixmine.Store(store).latest().ledger()}
    comment, todo = (ledger[repo.git("rev-parse", name)] for name in ("main~1", "main"))
    assert (comment.reason, comment.detail) == (
        "no-source",
        "changes only comments or docstrings in shop.sum",
    )
    assert (todo.reason, todo.detail) == ("no-todo", "its fix for claim <it costs> leaves a TODO")


def test_the_grader_follows_the_plugins_conventions(store, task, repo, site, module_home):
    work = {
        "right": {"shop.sum": RIGHT, "Beads": "for counting, needs wood\n", "Beads.pinned": "wood 1\n"},
        "edits the tests": {"shop.proof": OLD_CLAIM + NEW_CLAIM.replace("13", "10")},
        "dependency": {"shop.sum": RIGHT, "Beads": "needs wood\nneeds wire\n"},
        "runs first": {"shop.sum": RIGHT, "prelude.sum": "zero = 0\n"},
        "hook": {"shop.sum": RIGHT, "more.sum": "assume\n"},
        "detects tests": {"shop.sum": RIGHT + "proving = 1\n"},
        "only a comment": {"shop.sum": RIGHT + "; worth proving\n"},
    }
    repo.git("checkout", "-q", task["base_commit"])
    given = json.dumps([store, task["instance_id"], {name: repo.diff(files) for name, files in work.items()}])
    graded = json.loads(python("-c", GRADE, plugins=site, input=given))

    assert graded["right"][0] == "resolved"
    assert graded["right"][1].endswith("set aside: Beads.pinned")
    assert graded["edits the tests"][0] == "failed"
    assert graded["dependency"][:2] == ["policy", "it changes the dependencies in Beads"]
    assert graded["runs first"][:2] == ["policy", "it adds prelude.sum, which would run before the tests"]
    assert graded["hook"][:2] == ["policy", "it makes more.sum assume that claims hold"]
    assert (graded["detects tests"][2], graded["only a comment"][2]) == (["special-cases-tests"], [])


def test_grading_without_the_plugin_says_what_to_install(store, task, module_home):
    with pytest.raises(InputError, match="needs the language `abacus`; install the plugin"):
        fixmine.grade(store, "latest", task["instance_id"], task["patch"])
