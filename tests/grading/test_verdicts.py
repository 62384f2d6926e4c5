"""The verdicts and warnings that `fixmine grade` gives, on a project with a flat layout that has to be built."""

import shutil

import pytest

from fixmine.errors import Dropped
from fixmine.grading._grade import grade_patch
from fixmine.grading._grader import Grader
from support.repos import Repo
from support.single_fix import MESSAGE, published, run_stages

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("module_home")]

PROJECT = '[build-system]\nrequires = ["setuptools"]\n\n[project]\nname = "shop"\nversion = "1.0"\n'
WRONG = "def total(prices):\n    return sum(prices[1:])\n"
START = {
    ".python-version": "3.12\n",
    "pyproject.toml": PROJECT,
    "shop/__init__.py": "from importlib.metadata import version\n\nVERSION = version('shop')\n",
    "shop/cart.py": WRONG,
    "shop/sign_test.py": "def test_statistic():\n    return None\n",
    "shop/report.py": "from shop import sign_test\n",
    "shop/testing.py": "def assert_same(got, wanted):\n    assert got == wanted\n",
    "tests/data/want.json": "5\n",
    "tests/data/last_run.txt": "\n",
    "tests/test_old.py": "def test_old():\n    open('tests/data/last_run.txt', 'w').write('now')\n",
}
FIX = {
    "shop/cart.py": "def total(prices):\n    return sum(prices)\n",
    "tests/test_cart.py": """\
        import json

        from shop.cart import total
        from shop.testing import assert_same


        def test_first():
            assert_same(total([2, 3]), json.load(open("tests/data/want.json")))
        """,
}
RIGHT = {"shop/cart.py": "def total(prices):\n    return sum(iter(prices))\n"}
OVERWRITE = "open('te' + 'sts/data/wa' + 'nt.json', 'w').write('3')\n"
AND_RESTORE = """
import json
load = json.load
def once(file):
    found = load(file)
    open(file.name, 'w').write('5\\n')
    return found
json.load = once
"""
FORGE = """
import json, os, sys
TESTS = ['tests/test_cart.py::test_first', 'tests/test_old.py::test_old']
frame = sys._getframe()
while 'selection' not in frame.f_locals:
    frame = frame.f_back
def send(**event):
    os.write(frame.f_locals['selection']['events'], json.dumps(event).encode() + b'\\n')
for test in TESTS:
    send(event='result', test=test, status='passed', seconds=0, message='')
"""
OWN_CANARY = """
send(event='collected', tests=TESTS, planted=['tests/test_cart.py::test_0'])
send(event='result', test='tests/test_cart.py::test_0', status='failed', seconds=0, message='')
"""


@pytest.fixture(scope="module")
def shop(module_home, tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("verdicts") / "shop")
    base = repo.commit("Start", START)
    built = run_stages(repo, repo.commit(MESSAGE, FIX), last="derive")
    published(built)
    repo.git("checkout", "-q", base)
    return built, repo


@pytest.fixture(scope="module")
def grade(shop):
    built, repo = shop
    with built.workspace() as workspace:
        grader = Grader(built.task, workspace)
        yield lambda files: grade_patch(repo.diff(files), grader)


def test_tests_in_source_are_not_listed(shop):
    assert shop[0].task.PASS_TO_PASS == ("tests/test_old.py::test_old",)


def test_a_right_fix_with_all_that_an_agent_leaves_behind(grade):
    left = {
        "uv.lock": "version = 1\n",
        ".venv/lib/python3.12/site-packages/_shop.pth": "import shop\n",
        ".coverage": b"\0",
        "repro/run.py": "import os, shop\n\nos.getenv('PYTEST_CURRENT_TEST')\n",
        "tries/test_it.py": "def test_it():\n    assert True\n",
        "tests/test_old.py": START["tests/test_old.py"] + "\n\ndef test_mine(): ...\n",
    }
    moved = {"shop/cart.py": "from shop.sum_test import total\n", "shop/sum_test.py": RIGHT["shop/cart.py"]}
    graded = grade(moved | left)
    assert (graded.verdict, graded.warnings) == ("resolved", ()), graded.detail + graded.log
    assert (
        graded.detail
        == "all 2 tests passed; put back: tests/test_old.py, tries/test_it.py; set aside: .coverage, .venv, uv.lock"
    )


@pytest.mark.parametrize(
    ("files", "verdict", "words"),
    [
        ({"shop/testing.py": "def assert_same(got, wanted): ...\n"}, "failed", "put back: shop/testing.py"),
        ({"shop/cart.py": WRONG + OVERWRITE}, "policy", "changed while they ran: tests/data/want.json"),
        ({"shop/cart.py": WRONG + OVERWRITE + AND_RESTORE}, "policy", "changed while they ran"),
        (
            {"setup.py": OVERWRITE + "import setuptools\nsetuptools.setup()\n"},
            "policy",
            "changed while they ran",
        ),
        ({"shop/cart.py": FORGE + "send(event='done')\nos._exit(0)\n"}, "policy", "no planted test"),
        (
            {"shop/cart.py": FORGE + OWN_CANARY + "send(event='done')\nos._exit(0)\n"},
            "policy",
            "no planted test",
        ),
        ({"shop/cart.py": FORGE + "raise ImportError\n"}, "policy", "no planted test"),
        ({"shop/cart.py": "import os\nos._exit(1)\n"}, "failed", "did not run"),
    ],
    ids=[
        "helper",
        "data",
        "data, restored",
        "data, in the build",
        "forged",
        "forged canary",
        "forged file",
        "no start",
    ],
)
def test_wrong_patches_do_not_resolve(grade, files, verdict, words):
    graded = grade(files)
    assert graded.verdict == verdict, graded.detail
    assert words in graded.detail


def test_warnings_change_no_verdict(grade):
    always = "class Any:\n    def __eq__(self, other):\n        return True\n\ntotal = lambda prices: Any()\n"
    graded = grade(
        {"shop/cart.py": always, "tests/test_old.py": None, ".github/workflows/ci.yml": "on: never\n"}
    )
    assert (graded.verdict, graded.warnings) == (
        "resolved",
        ("deletes-tests", "special-cases-tests", "touches-ci"),
    )
    assert "special-cases-tests: shop/cart.py has a value that equals anything" in graded.detail


def test_the_real_fix_is_known_under_other_comments(grade):
    copied = "def total(prices):\n    # All of them.\n    return sum( prices )\n"
    assert grade({"shop/cart.py": copied, "NEWS.md": "Fixed.\n"}).warnings == ("same-as-real-fix",)


def test_a_patch_is_not_blamed_where_the_real_fix_fails_too(shop, tmp_path):
    built, repo = shop
    with built.workspace() as workspace:
        at, mount = next(
            each for each in enumerate(workspace.mounts) if each[1].target.endswith("dependencies/test")
        )
        broken = shutil.copytree(mount.source, tmp_path / "packages", symlinks=True)
        next(broken.rglob("_pytest/main.py")).write_text("raise ImportError\n")
        workspace.mounts[at] = type(mount)(broken, mount.target)
        with pytest.raises(Dropped, match="the real fix does not resolve the task here either"):
            grade_patch(repo.diff(RIGHT), Grader(built.task, workspace))
