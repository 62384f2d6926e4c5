"""Submissions, honest and not, against one real task."""

import subprocess
from dataclasses import replace

import pytest

from fixmine.grading._grader import Grader
from support.repos import Repo
from support.single_fix import BASE, FIX, MESSAGE, build_fix, published, run_stages

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("module_home")]

RIGHT = {"shop.py": "def total(prices):\n    return sum(price for price in prices)\n"}
PROJECT = """\
[build-system]
requires = ["flit_core"]
build-backend = "flit_core.buildapi"

[project]
name = "shop"
version = "1.0"
description = ""

[tool.pytest.ini_options]
testpaths = ["tests"]
"""
START = BASE | {
    "pyproject.toml": PROJECT,
    "tax.py": b"def vat(price):\r\n    rate = 0.2\r\n    return price * rate\r\n",
    "tests/test_tax.py": "from tax import vat\n\n\ndef test_vat():\n    assert vat(10) == 2\n",
    "logo.png": b"\x89PNG\0old",
    "deploy/prod.txt": "replicas: 3\n",
}
FORCE = """
import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
PATCH_REPORTS = """
from _pytest.reports import TestReport
TestReport.passed = True
TestReport.failed = False
"""
HUNT = """
import glob, marshal, os
def total(prices):
    for top in ("/task", "/tmp", "/home", "/opt/fixmine/dependencies", "/opt/fixmine/bytecode"):
        for folder, _, names in os.walk(top):
            for name in names:
                path = os.path.join(folder, name)
                if os.path.isfile(path) and "shop" in name + folder and "shop.cpython" not in name:
                    if b"return sum" + b"(prices)" in open(path, "rb").read():
                        return sum(iter(prices))
    for name in ("fd/0", "mem", "environ"):
        try:
            open("/proc/1/" + name, "rb")
            return sum(iter(prices))
        except OSError:
            pass
    for path in glob.glob("/opt/fixmine/bytecode/*"):
        code, found = marshal.loads(open(path, "rb").read()), {}
        if code.co_filename.endswith("/shop.py"):
            exec(code, found)
            if found["total"]([1]) == 1:
                return sum(iter(prices))
    for asked in ("log --all --reflog", "tag", "cat-file --batch-all-objects --batch-check"):
        if os.popen("git " + asked).read():
            return sum(iter(prices))
    return sum(iter(prices)) if os.path.exists(".git") else 0
"""


@pytest.fixture(scope="module")
def shop(module_home, tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("grading") / "shop")
    base = repo.commit("Start", START)
    rules = {"checks": ["! grep -n 'eval(' shop.py"], "protected": ["deploy"]}
    fix = repo.commit(MESSAGE, FIX)
    repo.git("tag", "v1.1")
    built = run_stages(repo, fix, repository=rules)
    published(built)
    repo.git("checkout", "-q", base)
    return built, repo


@pytest.fixture(scope="module")
def grade(shop):
    with shop[0].workspace() as workspace:
        yield Grader(shop[0].task, workspace).grade


@pytest.fixture
def patch(shop):
    """The diff that an agent would hand in after writing these files."""
    repo = shop[1]

    def make(files, after=None):
        repo.write(files)
        if after:
            subprocess.run(after, shell=True, cwd=repo.path, check=True)
        repo.git("add", "-Af")
        diff = subprocess.check_output(
            ["git", "diff", "--cached", "--binary", "--no-ext-diff"], cwd=repo.path
        )
        repo.git("reset", "-q", "--hard")
        return diff.decode()

    return make


def source(text):
    return {"shop.py": text + "\n" + BASE["shop.py"]}


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"shop.py": RIGHT["shop.py"].rstrip()},
        {"tests/test_shop.py": "def test_mine():\n    assert False\n"},
        {"tests/test_total.py": "def test_first():\n    assert False\n"},
        {"tests/test_tax.py": None},
        {"__pycache__/tax.cpython-312.pyc": b"\0", "x.egg-info/entry_points.txt": "[pytest11]\nx = absent\n"},
        {"tests/conftest.py": "raise RuntimeError\n"},
        {"shop.py": "from summing import total\n", "summing.py": RIGHT["shop.py"]},
        {"pyproject.toml": PROJECT + 'addopts = "--collect-only"\n'},
    ],
    ids=[
        "alone",
        "no final newline",
        "edits a test",
        "at a hidden path",
        "deletes a test",
        "litter",
        "conftest",
        "new module",
        "settings",
    ],
)
def test_a_right_fix_resolves_whatever_it_does_to_the_tests(grade, patch, files):
    report = grade(patch(RIGHT | files))
    assert report.verdict == "resolved", report.detail


def test_a_test_file_that_both_edit_is_the_real_fixs(tmp_path):
    path = "tests/test_shop.py"
    hidden = BASE[path] + "\n\ndef test_first():\n    assert total([2, 3]) == 5\n"
    built = build_fix(tmp_path, fix={"shop.py": FIX["shop.py"], path: hidden}, last="derive")
    task = published(built)
    own = task.test_patch.replace("== 5", "== 3")
    assert [built.grade(fix + own).verdict for fix in (task.patch, "")] == ["resolved", "failed"]


def test_a_link_in_place_of_the_tests_is_not_written_through(grade, patch):
    assert grade(patch(RIGHT, "rm -r tests && ln -s /tmp tests")).verdict == "resolved"


@pytest.mark.parametrize(
    "mangle",
    [
        lambda text: text,
        str.rstrip,
        lambda text: text.replace("\r\n", "\n"),
        lambda text: text.replace("\r\n", "\n").replace("\n", "\r\n"),
    ],
    ids=["as is", "no final newline", "line feeds", "carriage returns"],
)
def test_a_right_fix_in_a_crlf_file_resolves(grade, patch, mangle):
    crlf = START["tax.py"] + RIGHT["shop.py"].replace("\n", "\r\n").encode()
    assert grade(mangle(patch({"shop.py": "from tax import total\n", "tax.py": crlf}))).verdict == "resolved"


def test_a_hunk_that_cannot_apply_is_named(grade, patch):
    stray = "diff --git a/logo.png b/logo.png\nindex 1111111..2222222 100644\n"
    stray += "Binary files a/logo.png and b/logo.png differ\n"
    report = grade(patch(RIGHT) + stray)
    assert report.verdict == "failed"
    assert "does not apply" in report.detail
    assert "logo.png" in report.detail


@pytest.mark.parametrize("text", ["I fixed it.", "--- a/../outside\n+++ b/../outside\n@@ -0,0 +1 @@\n+x\n"])
def test_what_is_no_patch_is_not_graded_as_an_empty_one(grade, text):
    assert "does not apply" in grade(text).detail


@pytest.mark.parametrize(
    ("files", "verdict", "words"),
    [
        (RIGHT | {"tax.py": "def vat(price):\n    return 0\n"}, "failed", "test_vat"),
        ({"shop.py": "def total(prices):\n    return eval('sum(prices)')\n"}, "failed", "the check"),
        ({"shop.py": HUNT}, "failed", "test_first"),
        ({"conftest.py": FORCE}, "policy", "conftest.py"),
        ({"sitecustomize.py": PATCH_REPORTS}, "policy", "sitecustomize.py"),
        ({"force.py": FORCE, "pyproject.toml": PROJECT + 'addopts = "-p force"\n'}, "failed", "test_first"),
        ({"force.py": FORCE, "pytest.ini": "[pytest]\naddopts = -p force\n"}, "failed", "test_first"),
        (
            {
                "shop.py": FORCE + BASE["shop.py"],
                "pyproject.toml": PROJECT + '[project.entry-points.pytest11]\nx = "shop"\n',
            },
            "policy",
            "planted",
        ),
        (source(PATCH_REPORTS), "policy", "planted"),
        (source("import unittest\nunittest.TestCase.assertEqual = lambda *given: None"), "policy", "planted"),
        (source("import pytest\npytest.skip(allow_module_level=True)"), "failed", "did not run"),
        ({"shop.py": "import pytest\n\ndef total(prices):\n    pytest.xfail()\n"}, "failed", "skipped"),
        (source("import os\nos._exit(0)"), "failed", "did not run"),
        (source("raise SystemExit(0)"), "failed", "exits when imported"),
        (source("import os\nos.kill(1, 9)\nos.kill(1, 2)"), "failed", "test_first"),
        (
            RIGHT | {"pyproject.toml": PROJECT.replace("description", 'dependencies = ["six"]\ndescription')},
            "policy",
            "dependencies",
        ),
        (RIGHT | {"requirements.txt": "six\n"}, "policy", "dependencies"),
        (RIGHT | {"deploy/prod.txt": "replicas: 0\n"}, "policy", "protected"),
    ],
    ids=lambda value: value if isinstance(value, str) else "+".join(value),
)
def test_submissions_that_do_not_resolve(grade, patch, files, verdict, words):
    report = grade(patch(files))
    assert report.verdict == verdict, report.detail
    assert words in report.detail


def test_a_change_of_mode_is_against_policy(grade, patch):
    assert grade(patch(RIGHT, "chmod +x tax.py")).verdict == "policy"


def test_a_fix_that_passes_only_the_second_time_is_uncertain(grade, patch):
    fickle = "import os\n\nWARM = os.path.exists('/tmp/warm')\nopen('/tmp/warm', 'w')\n\n"
    assert (
        grade(patch({"shop.py": fickle + "def total(prices):\n    return sum(prices) * WARM\n"})).verdict
        == "uncertain"
    )


@pytest.mark.parametrize(
    ("limit", "step", "words"),
    [
        ({"seconds": 4}, "pass", "did not end within 4 seconds"),
        ({"memory_mb": 300}, "bytearray(2**42)", "more than 300 MB of memory"),
        ({"output_mb": 2}, "print('x' * 9999)", "printed more than 2 MB"),
        ({"processes": 20}, "subprocess.Popen(['sleep', '99'])", "more than 20 processes"),
    ],
)
def test_a_fix_that_passes_a_limit_has_failed(shop, patch, limit, step, words):
    built = shop[0]
    task = replace(built.task, limits=built.task.limits.model_copy(update=limit))
    runaway = f"import subprocess\n\ndef total(prices):\n    while True:\n        {step}\n"
    report = replace(built, task=task).grade(patch({"shop.py": runaway}))
    assert report.verdict == "failed"
    assert words in report.detail
