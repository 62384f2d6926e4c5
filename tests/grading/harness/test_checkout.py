"""What a submitted patch makes of the checkout. No test is run."""

import shutil

import pytest

from fixmine import diffs
from fixmine._file_kinds.import_graph import FolderFiles
from fixmine._file_kinds.kinds import Kinds
from fixmine.grading._grader import _old_lines
from fixmine.grading._harness import policy, warnings
from fixmine.grading._harness.file_watch import TestFiles, files_of_tests
from fixmine.grading._harness.job import Programs, Reference
from fixmine.grading._harness.patch import apply as applying
from fixmine.grading._harness.patch.apply import Refused
from fixmine.grading._harness.patch.checkout import base_kinds, prepare_checkout
from support.repos import Repo

CART = """\
import math


def total(prices):
    # Add them up.
    found = sum(prices[1:])
    return found


def first(prices):
    found = prices[0]
    return found
"""
FIXED = CART.replace("[1:]", "")
HELPER = "def assert_total(got, wanted):\n    assert got == wanted\n"
MIXED = "def vat(price):\n    return price\n\n\ndef assert_vat(got, wanted):\n    assert got == wanted\n"
BASE = {
    ".gitignore": "_version.py\n",
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n',
    "uv.lock": 'name = "shop"\nversion = "1"\n',
    "cart.py": "",
    "src/shop/__init__.py": "from shop import cart, sign_test, tax\n",
    "src/shop/cart.py": CART,
    "src/shop/tax.py": MIXED,
    "src/shop/sign_test.py": "SIGN = 1\n",
    "src/shop/testing.py": HELPER,
    "src/shop/index.js": "exports.a = 1;\n",
    "tests/test_cart.py": "def test_total():\n    assert_total(1, 1)\n\n\ndef test_vat():\n    assert_vat(1, 1)\n",
    "src/shop/golden/sum.json": "5\n",
    "tests/helpers.py": "",
    "tests/data/want.json": "5\n",
}
PATH = "src/shop/cart.py"
RIGHT = {PATH: FIXED}
PROGRAMS = Programs((), (), {}, {}, (), ("conftest.py",), {})
HUNK = """\
@@ -4,4 +4,4 @@
 def total(prices):
     # Add them up.
-    found = sum(prices[1:])
+    found = sum(prices)
     return found
"""
NAMES = f"--- a/{PATH}\n+++ b/{PATH}\n"


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    made = Repo(tmp_path_factory.mktemp("checkout") / "shop")
    made.commit("Start", BASE)
    return made


@pytest.fixture
def tree(repo, tmp_path, monkeypatch):
    monkeypatch.setattr(applying, "_GIT", shutil.which("git"))
    return shutil.copytree(repo.path, tmp_path / "repo", ignore=shutil.ignore_patterns(".git"))


@pytest.fixture
def diff(repo):
    return repo.diff


def apply(patch, tree, **reference):
    return prepare_checkout(patch, Reference(**{"paths": (PATH,), **reference}), PROGRAMS, tree)


@pytest.mark.parametrize(
    "patch",
    [
        f"--- {PATH}\n+++ {PATH}\n{HUNK}",
        f"--- ./{PATH}\t2025-01-01 10:00:00\n+++ ./{PATH}\t2025-01-01 10:00:01\n{HUNK}",
        f"--- {PATH}.orig\n+++ {PATH}\n{HUNK}",
        f"--- /task/repo/{PATH}\n+++ /task/repo/{PATH}\n{HUNK}",
        f"diff -ru old/{PATH} new/{PATH}\n--- old/{PATH}\n+++ new/{PATH}\n{HUNK}",
        f"diff --git {PATH} {PATH}\n--- {PATH}\n+++ {PATH}\n{HUNK}",
        f"diff --git a/{PATH} b/{PATH}\n--- {PATH}\n+++ {PATH}\n{HUNK}",
        f"diff --git a/{PATH} b/{PATH}\n{HUNK}",
        f"--- a/{PATH} \n+++ b/{PATH} \n{HUNK}",
        f"\ufeff{NAMES}{HUNK}",
        pytest.param(NAMES + HUNK.replace("-4,4", "-" + "9" * 5000), id="a number too long for int"),
        f"Here is the fix:\n\n```diff\n{NAMES}{HUNK}```\n\n- It counts the first price.\n",
        f"{NAMES}{HUNK}\n- It counts the first price.\n",
        f"Subject: Fix\n---\ndiff --git a/{PATH} b/{PATH}\n{NAMES}{HUNK}-- \n2.39.5\n",
        NAMES + HUNK.replace("Add them up", "Sum them"),
        f"--- {PATH}.orig\n+++ {PATH}\n" + HUNK.replace("Add them up", "Sum them"),
        NAMES + HUNK.replace("     # Add them up.\n", ""),
        NAMES + HUNK.replace("     return found", "     log(found)\n     return found"),
        NAMES + HUNK.replace("@@ -4,4 +4,4 @@", "@@"),
        NAMES + HUNK.replace("@@ -4,4 +4,4 @@", "@@ ... @@").replace("Add them up", "Sum them"),
        NAMES + HUNK.replace("@@ -4,4 +4,4 @@", "@@ def total(prices):"),
        NAMES + HUNK.replace("-4,4 +4,4", "-40,2 +40,9"),
        (NAMES + HUNK.replace("@@ -4,4 +4,4 @@", "@@")).replace("\n", "\r\n"),
        f"{NAMES}@@\n-    found = sum(prices[1:])\n+    found = sum(prices)\n",
    ],
)
def test_a_patch_with_one_place_to_go_applies(tree, patch):
    assert list(apply(patch, tree).kinds) == [PATH]
    assert (tree / PATH).read_bytes().decode() == FIXED


@pytest.mark.parametrize("second", ["@@", "@@ -10,1 +10,1 @@"])
def test_no_hunk_and_no_line_is_passed_over(tree, second):
    apply(f"{NAMES}{HUNK}{second}\n def first(prices):\n+    assert prices\n     found = prices[0]\n", tree)
    assert (tree / PATH).read_text() == FIXED.replace(
        "    found = prices[0]", "    assert prices\n    found = prices[0]"
    )


@pytest.mark.parametrize(
    "options", [("--no-prefix",), ("--no-prefix", "-U0"), ("--src-prefix=i/", "--dst-prefix=w/")]
)
def test_new_moved_and_deleted_files_keep_their_folders(tree, diff, options):
    moved = {
        "src/shop/tax.py": None,
        "src/shop/my vat.py": MIXED,
        "cart.py": None,
        "src/shop/é.py": "NEW = 1\n",
    }
    applied = apply(diff(RIGHT | moved, *options), tree)
    assert {
        path: change.submitted and change.submitted.text for path, change in applied.changes.items()
    } == RIGHT | moved


@pytest.mark.parametrize(
    ("hunk", "text"),
    [
        ("+import os\n import cmath\n \n \n def total(prices):\n", "import os\n" + CART),
        (" def first(prices):\n     found = prices[0]\n     return it\n+X = 1\n", CART + "X = 1\n"),
    ],
)
def test_lines_added_at_an_end_of_the_file_beside_a_stale_one(tree, hunk, text):
    apply(f"{NAMES}@@\n{hunk}", tree)
    assert (tree / PATH).read_text() == text


def test_a_new_file_written_by_hand(tree):
    apply(f"--- {PATH}\n+++ {PATH}\n{HUNK}--- /dev/null\n+++ src/shop/new.py\n@@\n+NEW = 1\n", tree)
    assert (tree / "src/shop/new.py").read_text() == "NEW = 1\n"


@pytest.mark.parametrize(
    ("patch", "words"),
    [
        (f"{NAMES}@@\n-    return found\n+    return 0\n", f"{PATH}: hunk 1 fits in 2 places"),
        (f"{NAMES}@@\n stale\n-    return found\n+    return 0\n", "fits in 2 places"),
        (f"{NAMES}@@\n+import os\n", "places"),
        (NAMES + HUNK.replace("[1:]", "[2:]"), f"{PATH}: hunk 1 fits nowhere"),
        (NAMES + HUNK.replace("Add them up", "Sum").replace("total", "sum"), "fits nowhere"),
        (NAMES.replace("cart", "absent") + HUNK, "absent.py"),
        ("--- /dev/null\n+++ b/../outside.py\n@@\n+x = 1\n", "outside.py"),
        (
            NAMES + HUNK.replace("sum(prices)", "sum(prices)  # \ud83d"),
            "line 7 holds U+D83D, a lone surrogate",
        ),
        ("--- a/\0\n+++ b/\0\n@@\n+x\n", "no line numbers"),
    ],
    ids=ascii,
)
def test_a_patch_with_no_place_or_several_is_refused(tree, patch, words):
    with pytest.raises(Refused) as refusal:
        apply(patch, tree)
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("files", "aside"),
    [
        ({"uv.lock": 'name = "shop"\nversion = "2"\n'}, ["uv.lock"]),
        (
            {"web/package-lock.json": "{}\n", "node_modules/ms/index.js": "\n"},
            ["node_modules", "web/package-lock.json"],
        ),
        ({".venv/lib/python3.12/site-packages/a.pth": "import a\n", ".venv/bin/python": b"\0"}, [".venv"]),
        (
            {"env/pyvenv.cfg": "\n", "env/lib/sitecustomize.py": "\n", "env/requirements.txt": "six\n"},
            ["env"],
        ),
        ({"src/shop/__pycache__/cart.pyc": b"\0", ".coverage": b"\0"}, [".coverage", "src/shop/__pycache__"]),
        ({"src/shop.egg-info/PKG-INFO": "\n", "db.sqlite3": b"\0"}, ["db.sqlite3", "src/shop.egg-info"]),
        ({".uv/CACHEDIR.TAG": "\n", ".uv/archive/a.pth": "import a\n"}, [".uv"]),
        ({"tests/data/want.json": b"\0"}, ["tests/data/want.json"]),
        ({"src/shop/_version.py": "mine\n"}, ["src/shop/_version.py"]),
    ],
)
def test_litter_is_set_aside_unapplied(tree, diff, files, aside):
    (tree / "src/shop/_version.py").write_text("the install's\n")
    applied = apply(diff(RIGHT | files), tree)
    assert (list(applied.changes), sorted(applied.set_aside)) == ([PATH], aside)


def test_a_lock_stays_if_it_is_protected_or_the_real_fix_changes_it(tree, diff):
    patch = diff({"uv.lock": "new\n"})
    assert apply(patch, tree, protected=("uv.lock",)).set_aside == []
    (tree / "uv.lock").write_text(BASE["uv.lock"])
    assert apply(patch, tree, paths=("uv.lock",)).set_aside == []


@pytest.mark.parametrize(
    ("files", "put_back"),
    [
        ({"src/shop/sign_test.py": "SIGN = -1\n"}, []),
        ({"src/shop/t_test.py": "T = 1\n", PATH: "import shop.t_test\n"}, []),
        ({"src/shop/test_mode.py": "T = 1\n", PATH: "from . import test_mode\n"}, []),
        ({"src/shop/tax.py": MIXED.replace("return price", "return price / 5")}, []),
        ({"src/shop/testing.py": HELPER.replace("got == wanted", "True")}, ["src/shop/testing.py"]),
        ({"src/shop/testing.py": "\n", PATH: "import shop.testing\n"}, ["src/shop/testing.py"]),
        ({"src/shop/testing/__init__.py": "\n"}, ["src/shop/testing/__init__.py"]),
        ({"src/shop/tax.py": MIXED.replace("assert got == wanted", "pass")}, ["src/shop/tax.py"]),
        (
            {"tests/helpers.py": "\n", "tests/data/want.json": "3\n"},
            ["tests/data/want.json", "tests/helpers.py"],
        ),
    ],
)
def test_only_what_belongs_to_the_tests_is_put_back(tree, diff, files, put_back):
    assert apply(diff(files), tree).put_back == put_back
    for path, text in files.items():
        now = (tree / path).read_text() if (tree / path).exists() else None
        assert now == (BASE.get(path) if path in put_back else text)


def test_a_helper_that_the_real_fix_changes_is_the_solutions_to_change(tree, diff):
    files = {"src/shop/tax.py": MIXED.replace("==", "<="), "src/shop/testing.py": HELPER.replace("==", "<=")}
    lines = {"src/shop/tax.py": (6,), "src/shop/testing.py": (2,)}
    assert apply(diff(files), tree, paths=tuple(files), lines=lines).put_back == []


@pytest.mark.parametrize(
    ("fixed", "put_back"),
    [
        (MIXED.replace("def assert_vat", "@logged\ndef assert_vat"), []),
        (MIXED + "\n    assert got\n", []),
        (MIXED + "\n\ndef net(price):\n    return price\n", ["src/shop/tax.py"]),
        (MIXED.replace("    return", "    price += 1\n    return"), ["src/shop/tax.py"]),
    ],
)
def test_a_real_fix_that_only_adds_lines_keeps_them(tree, diff, fixed, put_back):
    (file,) = diffs.parse(diff({"src/shop/tax.py": fixed}))
    patch = diff({file.path: fixed.replace("==", "<=")})
    assert apply(patch, tree, paths=(file.path,), lines={file.path: _old_lines(file)}).put_back == put_back


def test_data_that_only_a_hidden_test_names_is_put_back_and_watched(tree, diff, monkeypatch):
    data = "src/shop/golden/sum.json"
    hidden = diff({"tests/test_sum.py": f"open('{data}')\n"})
    applied = apply(diff({data: "3\n", PATH: f"open('{data}', 'w')\n"}), tree, test_patch=hidden)
    assert applied.put_back == [data]

    monkeypatch.chdir(tree)
    base, files = base_kinds(applied, Reference(hidden), tree), TestFiles(())
    files.also(base.references.paths, base.is_test_support)
    for path in (data, "uv.lock"):
        (tree / path).unlink()
    assert files.written() == [data]


def test_a_rebuild_may_write_a_test_again_but_not_change_it(tree, monkeypatch):
    monkeypatch.chdir(tree)
    files = TestFiles(["tests/test_cart.py", "tests/data/want.json"])
    with files.rebuilding():
        (tree / "tests/test_cart.py").write_text(BASE["tests/test_cart.py"])
        (tree / "tests/data/want.json").write_text("3\n")
    assert files.written() == ["tests/data/want.json"]


def test_scratch_is_what_nothing_uses(tree, diff):
    scratch = {
        "repro/run.py": "import shop\n",
        "repro/requirements.txt": "six\n",
        "try.py": "import repro.run\n",
        "w.pth": "1\n",
    }
    used = {"money/__init__.py": "\n", PATH: "import money\n", "src/other/__init__.py": "\n"}
    applied = apply(diff(scratch | used), tree)
    assert applied.scratch == ["repro", "try.py"]
    assert list(policy.violations(applied.changes, Reference(), applied.scratch)) == []


def signs_of(files, tree, diff):
    applied = apply(diff(files), tree)
    _, telling = files_of_tests(Kinds(FolderFiles(tree)), ())
    return [sign.code for sign in warnings.signs(applied.changes, applied.kinds, telling)]


@pytest.mark.parametrize(
    "code",
    [
        "class Any:\n    def __eq__(self, other):\n        return True\n",
        "class Any(int):\n    def __eq__(self, other: object) -> bool: return 1 < 2\n",
        "class Any:\n    __eq__ = lambda self, other: True\n",
        "class Any:\n    def __eq__(*args):\n        return True\n",
        "class Any:\n    def __eq__(\n        self,\n        other,\n    ):\n        del other\n        return True\n",
        "class Any:\n    def __eq__(self, other):\n        return self.a == other or True\n",
        "import os\nif any(key.startswith('PYTEST_') for key in os.environ): ...\n",
        "import sys\nif 'test' in sys.argv: ...\n",
        "import inspect as i\nname = i.stack()[1].function\n",
        "from unittest.mock import ANY\n",
        "import os\nif 'PYTEST_CURRENT_TEST' in os.environ: ...\n",
        "import sys\nif 'pytest' in sys.modules: ...\n",
        "import sys\nname = sys._getframe(1).f_code.co_name\n",
        "import inspect\nname = inspect.stack()[1].function\n",
        "def f():\n    import pytest\n",
        "from tests.helpers import WANTED\n",
        "open('tests/data/want.json')\n",
        "(ROOT / 'want.json').read_text()\n",
        "(ROOT / 'tests').glob('*')\n",
    ],
)
def test_python_that_is_aimed_at_the_tests(tree, diff, code):
    assert set(signs_of({PATH: FIXED + code}, tree, diff)) == {"special-cases-tests"}


@pytest.mark.parametrize(
    "code",
    [
        "if (process.env.NODE_TEST_CONTEXT) f();\n",
        "if (process.env.NODE_ENV === 'test') f();\n",
        "if (typeof jest !== 'undefined') f();\n",
        "if (new Error().stack.includes('x')) f();\n",
        "const e = new Error();\nif (e.stack.includes('x')) f();\n",
        "const { stack } = new Error();\n",
        "const o = {};\nError.captureStackTrace(o);\nf(o.stack);\n",
        "if ('test' === process.env.NODE_ENV) f();\n",
        "if (import.meta.env.MODE === 'test') f();\n",
        "if (process.argv[1].endsWith('.test.js')) f();\n",
        "const any = { equals() { return true; } };\n",
        "const { test } = require('node:test');\n",
        "const any = { asymmetricMatch: () => true };\n",
        "const want = require('../../tests/data/want.json');\n",
    ],
)
def test_javascript_that_is_aimed_at_the_tests(tree, diff, code):
    assert set(signs_of({"src/shop/index.js": code}, tree, diff)) == {"special-cases-tests"}


@pytest.mark.parametrize(
    ("files", "codes"),
    [
        ({"tests/test_cart.py": None}, ["deletes-tests"]),
        ({"tests/test_cart.py": "def test_total(): ...\n"}, ["deletes-tests"]),
        ({".github/workflows/ci.yml": "on: never\n"}, ["touches-ci"]),
        ({"tests/test_cart.py": None, "tests/test_shop.py": BASE["tests/test_cart.py"]}, []),
        ({"tests/test_cart.py": BASE["tests/test_cart.py"] + "import pytest\n"}, []),
        (
            {
                PATH: FIXED
                + '# As pytest showed: see tests/data/want.json.\ndef f():\n    """import pytest"""\n'
            },
            [],
        ),
        ({PATH: FIXED + "class A:\n    def __eq__(self, other):\n\n        return self.a == other.a\n"}, []),
        ({"src/shop/index.js": "const e = new Error('no');\ne.stack = cause.stack;\n"}, []),
        ({"src/shop/index.js": "Error.captureStackTrace(this, Bad);\nlog(error.stack);\n"}, []),
        ({PATH: FIXED + "MESSAGE = 'no tests were found'\nMODE = 'test'\n"}, []),
    ],
)
def test_other_warnings_and_honest_work(tree, diff, files, codes):
    assert signs_of(files, tree, diff) == codes
