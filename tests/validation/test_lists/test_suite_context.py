"""Tests whose id or result depends on more than their own file: on the source, the clock or the rest of the suite."""

import json
from datetime import UTC, datetime

import pytest

from fixmine.records import DroppedTest, LedgerRow, RepoResult, Task
from fixmine.validation._test_lists import compare
from support.repos import Repo
from support.single_fix import BASE, FIRST, FIX, NOTHING, UNGATED, build_fix, published, run_stages

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("module_home")]

DATE = datetime(2026, 2, 1, tzinfo=UTC)
MODULES = """
import pkgutil, time, pytest, shop

@pytest.mark.parametrize("module", list(pkgutil.iter_modules(shop.__path__)))
def test_numbered(module): pass

@pytest.mark.parametrize("name", [module.name for module in pkgutil.iter_modules(shop.__path__)])
def test_named(name): pass

@pytest.mark.parametrize("now", [time.time_ns()])
def test_clock(now): pass
"""
TABLE = "\n@pytest.mark.parametrize('n', CASES)\ndef test_table(n): pass\n"
PYTHON_BASE = {
    ".python-version": "3.12\n",
    "shop/__init__.py": BASE["shop.py"],
    "shop/tax.py": "def rate():\n    return 1\n",
    "tests/test_a_modules.py": "import shop.tax\n" + MODULES,
    "tests/test_b_unloaded.py": "CASES = [1]\n" + MODULES + TABLE,
}
PYTHON_FIX = {
    "shop/__init__.py": FIX["shop.py"] + "ZERO = 0\n",
    "shop/_money.py": "",
    "shop/tax.py": "def rate():\n    return 2\n",
    "tests/test_b_unloaded.py": "from shop import ZERO\nCASES = [1, 2]\n" + MODULES + TABLE,
    "tests/test_rate.py": "import shop\n\ndef test_rate():\n    assert shop.tax.rate() == 2\n",
    "tests/test_total.py": FIX["tests/test_total.py"],
}
RATE = "tests/test_rate.py::test_rate"

JS_MODULES = """
for (const name of require("fs").readdirSync("src")) it(`loads ${name}`, () => {});
it(`runs at ${process.hrtime.bigint()}`, () => {});
"""
JS_TOTAL = 'it("totals", () => require("assert").equal(require("../src/shop").total, 5));\n'


def node_project(script, tests, **manifest):
    manifest = {"name": "shop", "version": "1.0.0", "scripts": {"test": script}, **manifest}
    return {
        ".nvmrc": "22\n",
        "package.json": json.dumps(manifest),
        "src/shop.js": "exports.total = 3;\n",
        **tests,
    }


def cited(task):
    [line] = [line for line in task.evidence if line.startswith("Before the fix, ")]
    return line.removeprefix("Before the fix, ")


def dropped_for(built, why):
    return {test for test, cause in built.dropped.items() if cause == why}


@pytest.fixture(scope="module")
def python(module_home, tmp_path_factory):
    built = build_fix(tmp_path_factory.mktemp("python"), PYTHON_BASE, PYTHON_FIX)
    published(built)
    return built


def test_an_id_that_the_fix_makes_is_in_neither_list(python):
    assert dropped_for(python, compare.ID_FROM_FIX) == {
        f"tests/test_{file}.py::test_{case}"
        for file in ("a_modules", "b_unloaded")
        for case in ("named[_money]", "numbered[module1]")
    }
    assert python.task.FAIL_TO_PASS == ("tests/test_b_unloaded.py::test_table[2]", RATE, FIRST)
    assert "tests/test_a_modules.py::test_named[tax]" in python.task.PASS_TO_PASS


def test_half_a_fix_fails_the_test_that_needs_an_earlier_files_import(python):
    parts = python.task.patch.split("diff --git ")[1:]
    public, half = (
        "".join(f"diff --git {part}" for part in parts if name not in part) for name in ("_money", "tax")
    )
    assert python.grade(public).verdict == "resolved"
    assert python.grade(half).run.results[RATE] == "failed"


def test_evidence_cites_a_listed_test_and_not_one_whose_id_holds_the_time(python):
    assert cited(python.task).startswith(f"{RATE} failed (AssertionError: assert 1 == 2)")
    assert {test.partition("[")[0] for test in dropped_for(python, compare.UNSTABLE_ID)} == {
        f"tests/test_{file}.py::test_clock" for file in ("a_modules", "b_unloaded")
    }


def test_ids_from_the_fix_or_the_clock_are_not_failing_tests(tmp_path):
    tests = PYTHON_BASE["tests/test_a_modules.py"] + "\ndef test_passes(): pass\n"
    broken = {"tests/test_b_unloaded.py": MODULES + MODULES.replace("clock(now): pass", "late(now): 1 / 0")}
    fix = {"shop/_money.py": "CENT = 1\n", "tests/test_a_modules.py": tests}
    refusal = build_fix(tmp_path, PYTHON_BASE | broken, fix).refusal
    assert refusal.reason == "no-fail-to-pass"
    assert "also passed before" in refusal.detail


def test_a_test_that_needs_an_earlier_file_can_still_object_to_other_words(tmp_path):
    fix = {
        "shop/tax.py": "def rate():\n    raise ValueError('no rate has been set')\n",
        "tests/test_rate.py": "import pytest, shop\n\ndef test_rate():\n"
        "    with pytest.raises(ValueError, match='no rate has been set'):\n        shop.tax.rate()\n",
    }
    task = published(build_fix(tmp_path, PYTHON_BASE, fix, gates=UNGATED | {"over-strict": "reject"}))
    assert "no rate has been set" in task.problem_statement


def test_a_lone_file_of_node_tests_is_the_suite_and_lists_only_its_own_ids(tmp_path):
    old = 'const { it } = require("node:test");\n' + JS_MODULES
    base = node_project("node --test", {"test/shop.test.js": old})
    fix = {"src/shop.js": "exports.total = 5;\n", "src/_money.js": "", "test/shop.test.js": old + JS_TOTAL}
    built = build_fix(tmp_path, base, fix, start=DATE, last="derive")
    task = published(built)
    assert (task.FAIL_TO_PASS, task.PASS_TO_PASS, task.test_scope) == (
        ("test/shop.test.js::totals",),
        ("test/shop.test.js::loads shop.js",),
        "suite",
    )
    assert dropped_for(built, compare.ID_FROM_FIX) == {"test/shop.test.js::loads _money.js"}
    assert cited(task).startswith("test/shop.test.js::totals failed")


def test_a_mocha_file_that_loads_only_after_another_is_listed_and_measured(tmp_path):
    first = 'global.shop = require("../src/shop");\nit("loads", () => {});\n'
    base = node_project("mocha", {"test/a.test.js": first}, devDependencies={"mocha": "11.7.5"})
    tests = 'const { total } = shop;\nit("totals", () => require("assert").equal(total, 5));\n'
    fix = {"src/shop.js": "exports.total = 5;\n", "test/b.test.js": tests}
    gates = UNGATED | {"weak-grader": "flag"}
    task = published(build_fix(tmp_path, base, fix, start=DATE, gates=gates, strength={"wrong_patches": 1}))
    assert (task.FAIL_TO_PASS, task.wrong_patches_rejected) == (("test/b.test.js::totals",), 1)


def test_strength_is_measured_again_without_a_test_that_varied_in_another_task(tmp_path):
    varied = "tests/test_tax.py::test_tax"
    repo = Repo(tmp_path / "shop")
    repo.commit("Start", BASE | {"tax.py": "def tax():\n    return 2\n"})
    repo.commit(
        "Test", {"tests/test_tax.py": "from tax import tax\n\ndef test_tax():\n    assert tax() == 2\n"}
    )
    commit = repo.commit("Count the first price", FIX | {"tax.py": "def tax():\n    return 1 + 1\n"})
    built = run_stages(repo, commit, gates=UNGATED | {"weak-grader": "flag"}, strength={"wrong_patches": 2})
    first, cache = published(built), built.stage_runner.cache
    row = LedgerRow(first.repo, commit, "candidate", None, "", "bugfix", first.merged_at, "")
    repo_result = RepoResult(
        first.repo, ledger=(row,), tasks=(cache.add("task", first),), recipes={commit: "made"}
    )

    [key] = built.stage_runner.finish(repo_result, [DroppedTest(varied, compare.VARIES)]).tasks
    final = cache.need("task", key, Task)
    assert (first.changed_line_coverage, final.changed_line_coverage) == (1, 0.5)
    assert (varied in first.PASS_TO_PASS, varied in final.PASS_TO_PASS) == (True, False)
    assert sum(line.startswith("The graded tests run") for line in final.evidence) == 1


def test_a_test_that_is_known_to_vary_is_left_out_before_the_row_first_runs(tmp_path):
    built = build_fix(tmp_path, last="prepare")
    runner = built.stage_runner
    derived = runner.derive(runner.cache.add("task", built.task), {NOTHING, FIRST})
    task = runner.cache.need("task", derived.task, Task)
    assert (task.FAIL_TO_PASS, task.PASS_TO_PASS) == ((FIRST,), ())
    assert task.dropped_tests == (DroppedTest(NOTHING, compare.VARIES),)
