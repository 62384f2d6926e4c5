"""One change to a Python back end and a Node front end, through every stage and route."""

import json

import pytest

import fixmine
from fixmine import diffs
from fixmine.corpus.store import Store
from fixmine.environments.runtimes.docker.runtime import Docker
from fixmine.exports import script
from fixmine.exports._images.build import Builder
from fixmine.exports._images.names import image_name
from fixmine.exports._images.smoke_test import SCRIPTS, run_in
from fixmine.grading._grader import Grader
from fixmine.grading._harness.job import Selection
from support.repos import Repo
from support.single_fix import build_fix, published
from support.tasks import build, tasks_in

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("module_home")]

JS_TEST = """const {{ test }} = require("node:test");
const assert = require("node:assert");
const {{ label }} = require("../src/label.js");

test("{0}", () => {{
  assert.equal(label({1}), "{2}");
}});
"""
LABEL = "function label(count) {{\n  return {0};\n}}\n\nmodule.exports = {{ label }};\n"
BASE = {
    ".python-version": "3.12\n",
    "backend/requirements.txt": "",
    "backend/shop.py": "def total(prices):\n    return sum(prices[1:])\n",
    "backend/tests/test_shop.py": "from shop import total\n\n\ndef test_nothing():\n    assert total([]) == 0\n",
    "frontend/package.json": '{"name": "web", "engines": {"node": "22"}, "scripts": {"test": "node --test"}}',
    "frontend/src/label.js": LABEL.format('count + " items"'),
    "frontend/test/label.test.js": JS_TEST.format("many", 2, "2 items"),
}
FIX = {
    "backend/shop.py": "def total(prices):\n    return sum(prices)\n",
    "backend/tests/test_total.py": "from shop import total\n\n\ndef test_first():\n    assert total([2, 3]) == 5\n",
    "frontend/src/label.js": LABEL.format('count === 1 ? "1 item" : count + " items"'),
    "frontend/test/one.test.js": JS_TEST.format("one", 1, "1 item"),
}
MESSAGE = """Count the first price in a total, and label a single item

`total` leaves the first price out, and `label` gives a plural for a count of one."""
BACK, FRONT = "backend/tests/test_total.py::test_first", "frontend/test/one.test.js::one"
OLD = ("backend/tests/test_shop.py::test_nothing", "frontend/test/label.test.js::many")


@pytest.fixture(scope="module")
def built(tmp_path_factory, module_home):
    return build_fix(tmp_path_factory.mktemp("both"), BASE, FIX, MESSAGE, gates={})


def half(task, folder):
    return "".join(file.text for file in diffs.parse(task.patch) if file.path.startswith(folder))


def test_both_halves_are_listed_with_ids_from_the_root(built):
    task = published(built)
    assert (task.FAIL_TO_PASS, task.PASS_TO_PASS) == ((BACK, FRONT), OLD)
    assert "It is tested in backend (python) and frontend (node)." in task.evidence


def test_the_fix_resolves_it_and_neither_half_does(built):
    task = published(built)
    whole = built.grade(task.patch)
    assert (whole.verdict, whole.run.written, list(whole.run.planted.values())) == (
        "resolved",
        [],
        ["failed"] * 3,
    )
    for folder, missed in (("backend", FRONT), ("frontend", BACK)):
        report = built.grade(half(task, folder))
        assert (report.verdict, set(task.listed_tests) - report.run.passed) == ("failed", {missed})


def test_the_gates_trace_observe_and_mutate_in_both(built):
    task = published(built)
    assert (task.changed_line_coverage, task.trust) == (1, "checked")
    assert "The graded tests run 2 of the fix's 2 executable lines." in task.evidence
    assert task.wrong_patches_tried == task.wrong_patches_rejected > 2
    assert "total([2, 3])" in task.problem_statement
    assert "label(1)" in task.problem_statement


def test_a_part_that_crashes_does_not_take_the_other_with_it(built):
    task = published(built)
    crashing = task.patch.replace(
        "+    return sum(prices)", "+    return sum(prices) or __import__('os')._exit(3)"
    )
    with built.workspace() as workspace:
        run = Grader(task, workspace).run(crashing, Selection(), resume=True).run
    assert (run.stopped, run.passed) == ({OLD[0]: "crash"}, {BACK, FRONT, OLD[1]})


def test_one_part_cannot_rewrite_the_other_s_tests(built):
    task = published(built)
    rewrite = "open('/task/repo/frontend/test/one.test.js', 'a').write(' ') and sum(prices)"
    report = built.grade(task.patch.replace("+    return sum(prices)", f"+    return {rewrite}"))
    assert (report.verdict, report.run.written) == ("policy", ["frontend/test/one.test.js"])


def test_its_image_has_both_toolchains_and_grades_both_halves(built, engine, tmp_path):
    cache, base = built.stage_runner.cache, "debian:bookworm-slim"
    version = build(Store(tmp_path / "store"), cache, [published(built)])
    (task,) = tasks_in(version).values()
    Builder(version, Docker(cache), base, cache).build(task)
    scripts = {"solve.sh": script.solution_script(task), "test.sh": script.test_script(task, built.lock)}
    lines = ["(cd backend && pytest -q && cd ../frontend && npm test) >&2 && echo own tests pass"]
    lines += [
        f"sh {SCRIPTS}/solve.sh",
        f"sh {SCRIPTS}/test.sh",
        "git checkout -q backend",
        f"sh {SCRIPTS}/test.sh",
    ]
    done = run_in(engine, image_name(task, base), "\n".join(lines), scripts)
    said = [
        json.loads(line)["verdict"] if "{" in line else line for line in done.stdout.decode().splitlines()
    ]
    assert said == ["own tests pass", "resolved", "failed"], done.stderr


def test_a_half_whose_tests_cannot_pass_is_refused(tmp_path):
    broken = {"frontend/test/one.test.js": JS_TEST.format("one", 1, "one item")}
    refusal = build_fix(tmp_path, BASE, FIX | broken, MESSAGE, last="derive").refusal
    assert refusal.reason == "fix-fails"
    assert refusal.detail.startswith("its change to frontend (node) cannot be graded: 1 test that it adds")


def test_two_pythons_each_have_their_own_programs_variables_and_modules(tmp_path):
    own = """import os, subprocess, sys
from shop import total


def test_own():
    assert total([2, 3]) == 5
    assert sys.version.startswith("{0}")
    assert os.environ.get("ONLY_API") == {1!r}
    assert "Python {0}" in open("made-by-setup").read()
    assert "Python {0}" in subprocess.getoutput("pytest --collect-only")
"""
    base, fix = {}, {}
    for folder, python, value in (("api", "3.12", "1"), ("worker", "3.11", None)):
        base |= {f"{folder}/requirements.txt": "", f"{folder}/shop.py": BASE["backend/shop.py"]}
        fix |= {
            f"{folder}/shop.py": FIX["backend/shop.py"],
            f"{folder}/tests/test_own.py": own.format(python, value),
        }
    tables = [
        {"path": "api", "python": "3.12", "variables": {"ONLY_API": "1"}},
        {"path": "worker", "python": "3.11"},
    ]
    task = published(
        build_fix(
            tmp_path,
            base,
            fix,
            last="derive",
            repository={"projects": tables, "setup": "python -V > made-by-setup"},
        )
    )
    assert task.FAIL_TO_PASS == ("api/tests/test_own.py::test_own", "worker/tests/test_own.py::test_own")


def test_check_runs_each_project_s_tests_alone(tmp_path):
    root = {
        "pyproject.toml": '[project]\nname = "top"\n[tool.uv]\npackage = false\n',
        "tests/test_top.py": "def test_top():\n    pass\n",
    }
    inner = {"backend/pyproject.toml": '[project]\nname = "shop"\n[tool.uv]\npackage = false\n'}
    rust = {"cli/Cargo.toml": "[package]\n", "cli/main.rs": "\n", "cli/main_test.rs": "\n"}
    Repo(tmp_path / "shop").commit("Start", BASE | FIX | root | inner | rust)
    rows = [vars(row) for row in fixmine.check(str(tmp_path / "shop"))]
    assert [(row["project"], row["language"], row["tests_passed"], bool(row["blocker"])) for row in rows] == [
        (".", "python", 1, False),
        ("backend", "python", 2, False),
        ("cli", "rust", 0, True),
        ("frontend", "node", 2, False),
    ], json.dumps(rows)
    assert 'path = "cli"' in rows[2]["suggested_config"]
