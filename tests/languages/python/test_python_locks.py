"""Environments for real projects, from the real index, as of their dates."""

import json
from datetime import UTC, datetime

import pytest

from fixmine.cache import from_json
from fixmine.environments.lock import Lock
from support.repos import Repo
from support.servers.python_index import serving, wheel
from support.single_fix import BASE, FIRST, FIX, MESSAGE, NOTHING, build_fix, published, run_stages

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("module_home")]

FLIT = """
    [build-system]
    requires = ["flit_core"]
    build-backend = "flit_core.buildapi"

    [project]
    name = "shop"
    version = "1.0"
    description = ""
"""
POETRY = """
    [tool.poetry]
    package-mode = false

    [tool.poetry.dependencies]
    python = "^3.10"
    idna = "^3.2"

    [tool.poetry.group.test.dependencies]
    six = "*"
"""
LOCKED = '[[package]]\nname = "six"\nversion = "1.15.0"\n'


def lock_of(planted):
    published(planted)
    return from_json(Lock, planted.lock)


def versions(packages):
    return dict(pin.split("==") for pin in packages.pins)


def also(test):
    """The fix, with one more test that must pass."""
    return FIX | {"tests/test_also.py": test}


ALSO = "tests/test_also.py::test_also"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"requirements.txt": "idna\n", "requirements-dev.txt": "-r requirements.txt\nsix<1.16"}, "1.15.0"),
        ({"pyproject.toml": FLIT + '    optional-dependencies.test = ["six"]\n'}, "1.17.0"),
        (
            {"pyproject.toml": FLIT + '    [dependency-groups]\n    tests = ["six"]\n', "uv.lock": LOCKED},
            "1.15.0",
        ),
        ({"pyproject.toml": POETRY, "poetry.lock": LOCKED}, "1.15.0"),
        (
            {"setup.py": "from setuptools import setup\nsetup(name='shop', tests_require=['s' + 'ix'])"},
            "1.17.0",
        ),
        ({"tox.ini": "[testenv]\ndeps =\n  py312: six==1.14.0\n  py27: six==1.0\n"}, "1.14.0"),
        ({"requirements-docs.txt": "six\nsphinx", "tests/conftest.py": "import six\n"}, "1.17.0"),
    ],
    ids=["requirements", "extras", "uv", "poetry", "setup.py", "tox", "imported"],
)
def test_test_dependencies_are_found(tmp_path, files, expected):
    lock = lock_of(build_fix(tmp_path, BASE | files, last="prepare"))
    assert versions(lock.packages)["six"] == expected
    assert "sphinx" not in versions(lock.packages)
    assert b"://" not in lock.to_bytes()


@pytest.mark.parametrize(
    "system", ["", '[build-system]\nrequires = ["poetry-core"]\nbuild-backend = "poetry.core.masonry.api"\n']
)
def test_a_poetry_service_that_is_no_package_gets_its_dependencies(tmp_path, system):
    project = (
        '[tool.poetry]\nname = "billing-service"\nversion = "1"\n[tool.poetry.dependencies]\nsix = "*"\n'
    )
    files = {"pyproject.toml": project + system, "tests/conftest.py": "import six\n"}
    assert published(build_fix(tmp_path, BASE | files, last="derive")).FAIL_TO_PASS == (FIRST,)


def test_an_old_pytest_gets_a_python_that_it_runs_on(tmp_path):
    base = {name: text for name, text in BASE.items() if name != ".python-version"}
    planted = build_fix(tmp_path, base | {"requirements.txt": "pytest==5.3.5\n"})
    assert next(each.version for each in lock_of(planted).toolchain if each.name == "python").startswith(
        "3.9."
    )


def test_a_python_under_which_a_plugin_does_not_load_is_passed_over(tmp_path):
    base = {name: text for name, text in BASE.items() if name != ".python-version"}
    base |= {"tox.ini": "[tox]\nenvlist = py312\n[testenv]\ndeps = pytest-freezegun\n  freezegun"}
    planted = build_fix(tmp_path, base, start=datetime(2025, 1, 6, tzinfo=UTC), last="derive")
    assert published(planted).FAIL_TO_PASS == (FIRST,)
    assert "No module named 'distutils'" in planted.task.evidence[0]


def test_overrides_win(tmp_path):
    chosen = {"python": "3.11", "packages": ["six==1.12.0"], "variables": {"MODE": "a b; $c"}}
    test = "import os, six, sys\n\ndef test_also():\n"
    test += "    assert (sys.version_info[1], six.__version__) == (11, '1.12.0')\n"
    test += "    assert os.environ['MODE'] == 'a b; $c'\n"
    planted = build_fix(
        tmp_path, BASE | {"requirements.txt": "six==1.16.0"}, also(test), repository=chosen, last="derive"
    )
    assert ALSO in published(planted).PASS_TO_PASS


@pytest.mark.parametrize(
    ("files", "chosen", "words"),
    [
        ({"requirements.txt": "six>=99"}, {}, "six>=99"),
        ({}, {"extras": ["tset"]}, "'tset'"),
        ({"setup.py": "raise RuntimeError('no compiler')"}, {}, "no compiler"),
    ],
)
def test_an_environment_that_cannot_be_built_says_why(tmp_path, files, chosen, words):
    refusal = build_fix(tmp_path, BASE | files, repository=chosen).refusal
    assert refusal.reason == "environment"
    assert words in refusal.detail


def test_an_old_project_gets_the_python_dependencies_and_back_end_of_its_day(tmp_path):
    setup = "from setuptools import setup\nsetup(name='shop', packages=['shop'], package_dir={'': 'lib'},"
    setup += " install_requires=['markupsafe'], entry_points={'console_scripts': ['shop = shop:main']})"
    # MarkupSafe 2.1 took this name away.
    head = "from markupsafe import soft_unicode\n\ndef main():\n    print(total([2, 3]))\n\n"
    test = "import subprocess\n\ndef test_script():\n    assert subprocess.check_output('shop') == b'5\\n'\n"
    base = {"setup.py": setup, "lib/shop/__init__.py": head + BASE["shop.py"]}
    fix = {"lib/shop/__init__.py": head + FIX["shop.py"], "tests/test_cli.py": test}
    planted = build_fix(tmp_path, base, fix, start=datetime(2021, 3, 1, tzinfo=UTC))
    lock = lock_of(planted)
    assert planted.task.FAIL_TO_PASS == ("tests/test_cli.py::test_script",)
    assert versions(lock.packages)["markupsafe"] == "1.1.1"
    assert versions(lock.projects[0].build)["setuptools"] == "54.0.0"
    assert next(each.version for each in lock.toolchain if each.name == "python").startswith("3.8.")


def test_an_old_back_end_builds_again_when_the_fix_raises_the_version(tmp_path):
    setup = "from setuptools import setup\nsetup(name='shop', version='1', py_modules=['shop'])"
    base = {name: text for name, text in BASE.items() if name != ".python-version"} | {"setup.py": setup}
    fix = FIX | {"setup.py": setup.replace("'1'", "'2'")}
    planted = build_fix(tmp_path, base, fix, start=datetime(2018, 6, 1, tzinfo=UTC), last="derive")
    assert published(planted).FAIL_TO_PASS == (FIRST,)


def test_an_extension_is_built_afresh_when_only_its_header_changes(tmp_path):
    # distutils builds in place, and passes over an extension that is no older than its listed sources.
    setup = """
        from setuptools import Extension, setup
        from distutils.command.build_ext import build_ext

        setup(name="shop", ext_modules=[Extension("rate", ["rate.c"])], cmdclass={"build_ext": build_ext})
    """
    source = '#include "rate.h"\nint rate(void) { return RATE; }\n'
    test = """
        import ctypes, glob

        def test_also():
            assert ctypes.CDLL(*glob.glob("./rate.*.so")).rate() == 2
    """
    base = BASE | {"setup.py": setup, "rate.c": source, "rate.h": "#define RATE 1\n"}
    fix = also(test) | {"rate.h": "#define RATE 2\n"}
    assert ALSO in published(build_fix(tmp_path, base, fix, last="derive")).FAIL_TO_PASS


def test_a_build_that_imports_the_project_gets_its_dependencies(tmp_path):
    files = {
        "pyproject.toml": '[project]\nname = "shop"\ndynamic = ["version"]\ndependencies = ["six"]\n',
        "setup.py": "import about, setuptools\nsetuptools.setup(version=about.VERSION, py_modules=['shop'])",
        "about.py": "import six\nVERSION = '1'\n",
    }
    assert "six" in versions(lock_of(build_fix(tmp_path, BASE | files, last="prepare")).projects[0].build)


def test_a_dependency_on_the_project_itself_is_met_by_the_checkout(tmp_path):
    # python-dateutil depends on six, which this project claims to be.
    project = FLIT.replace('"shop"', '"six"') + '    optional-dependencies.test = ["python-dateutil"]\n'
    test = """
        import glob, six

        def test_also():
            assert six.__file__ == "/task/repo/six.py"
            assert not glob.glob("/opt/fixmine/**/six.py", recursive=True) + glob.glob("/usr/lib/py*/*/six.py")
    """
    planted = build_fix(tmp_path, BASE | {"pyproject.toml": project, "six.py": ""}, also(test), last="derive")
    assert {"python-dateutil", "six"} & set(versions(lock_of(planted).packages)) == {"python-dateutil"}
    assert ALSO in planted.task.PASS_TO_PASS


@pytest.mark.parametrize(
    "backend",
    [
        'requires = ["setuptools", "setuptools-scm"]\nbuild-backend = "setuptools.build_meta"\n'
        '[tool.setuptools_scm]\n[tool.setuptools]\npy-modules = ["shop"]',
        'requires = ["hatchling", "hatch-vcs"]\nbuild-backend = "hatchling.build"\n'
        '[tool.hatch.version]\nsource = "vcs"\n[tool.hatch.build]\ninclude = ["shop.py"]',
    ],
    ids=["setuptools-scm", "hatch-vcs"],
)
def test_a_version_from_tags_is_that_of_the_base(tmp_path, backend):
    repo = Repo(tmp_path / "shop")
    repo.commit(
        "Start",
        BASE
        | {"pyproject.toml": f'[project]\nname = "shop"\ndynamic = ["version"]\n[build-system]\n{backend}'},
    )
    repo.git("tag", "v2.4.0")
    test = (
        "from importlib.metadata import version\n\ndef test_also():\n    assert version('shop') == '2.4.0'\n"
    )
    commit = repo.commit(MESSAGE, also(test))
    repo.git("tag", "v2.5.0")
    assert ALSO in published(run_stages(repo, commit, last="derive")).PASS_TO_PASS


def test_a_pytest_plugin_has_its_assertions_rewritten_as_if_it_were_installed(tmp_path):
    plugin = "def check(left, right):\n    assert left == right\n"
    files = {
        "pyproject.toml": FLIT
        + '[project.entry-points.pytest11]\nshop = "checks.plugin"\n[tool.flit.module]\nname = "checks"',
        "requirements-test.txt": "pytest-timeout\n",
        "src/checks/__init__.py": "",
        "src/checks/plugin.py": plugin,
    }
    test = """
        import pytest
        from checks.plugin import check

        def test_also():
            with pytest.raises(AssertionError, match="assert 1 == 2"):
                check(1, 2)
    """
    assert (
        ALSO
        in published(
            build_fix(
                tmp_path, BASE | files, also(test), start=datetime(2024, 6, 1, tzinfo=UTC), last="derive"
            )
        ).PASS_TO_PASS
    )


def test_changes_share_an_environment_until_the_lock_differs(tmp_path):
    repo = Repo(tmp_path / "shop")
    repo.commit("Start", BASE)
    commits = [
        repo.commit(MESSAGE, {name: f"{text}\nSTEP = {step}\n" for name, text in FIX.items()} | more)
        for step, more in enumerate([{}, {"requirements.txt": "# none yet\n"}, {"requirements.txt": "six\n"}])
    ]
    first, second, third = (published(run_stages(repo, c, last="prepare")).environment_id for c in commits)
    assert first == second != third


def test_a_project_in_a_subfolder_uses_its_sibling_from_the_checkout(tmp_path):
    # idna is on the index too, and the checkout's must win.
    base = {
        ".python-version": "3.12\n",
        "libs/idna/pyproject.toml": FLIT.replace('"shop"', '"idna"'),
        "libs/idna/idna.py": BASE["shop.py"],
        "apps/shop/pyproject.toml": FLIT + '    dependencies = ["idna"]\n',
        "apps/shop/shop.py": "from idna import total\n",
    }
    fix = {"libs/idna/idna.py": FIX["shop.py"], "apps/shop/tests/test_total.py": FIX["tests/test_total.py"]}
    planted = build_fix(tmp_path, base, fix)
    assert (f"apps/shop/{FIRST}",) == published(planted).FAIL_TO_PASS
    assert "idna" not in versions(lock_of(planted).packages)


def test_a_fix_may_keep_the_dependency_and_the_back_end_that_the_real_one_drops(tmp_path):
    setup = (
        "from setuptools import setup\nsetup(name='shop', py_modules=['shop'], install_requires=['six'])\n"
    )
    base = BASE | {"setup.py": setup, "shop.py": "import six\n" + BASE["shop.py"]}
    planted = build_fix(tmp_path, base, FIX | {"setup.py": None, "pyproject.toml": FLIT}, last="derive")
    assert (published(planted).FAIL_TO_PASS, planted.task.PASS_TO_PASS) == ((FIRST,), (NOTHING,))
    repo = Repo(tmp_path / "other")
    repo.commit("Start", base)
    repo.write({"setup.py": setup + "# Built again.\n", "shop.py": "import six\n" + FIX["shop.py"]})
    assert planted.grade(repo.git("diff") + "\n").verdict == "resolved"


def test_the_bases_versions_hold_where_the_fix_allows_them(tmp_path):
    base = BASE | {"requirements.txt": "six<1.16\nidna<3\niniconfig==1.1.1\nmdurl==0.1.0\npytest-timeout\n"}
    planted = build_fix(tmp_path, base, FIX | {"requirements.txt": "six\nidna>=3\n"}, last="prepare")
    found = versions(lock_of(planted).packages)
    assert [found[name] for name in ("six", "idna", "iniconfig", "mdurl")] == [
        "1.15.0",
        "3.10",
        "1.1.1",
        "0.1.0",
    ]
    assert "pytest-timeout" not in found
    assert "asks for idna<3, which" in planted.task.evidence[0]


def test_a_private_index_is_used_and_its_password_is_in_no_result(tmp_path, monkeypatch, private_index):
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", private_index)
    planted = build_fix(tmp_path / "a", BASE | {"requirements.txt": "shop-internal"}, last="prepare")
    assert versions(lock_of(planted).packages)["shop-internal"] == "1.0"
    refusal = build_fix(tmp_path / "b", BASE | {"requirements.txt": "shop-internal>1"}).refusal
    for text in (planted.lock.decode(), json.dumps(vars(refusal))):
        assert "hunter2" not in text
        assert "127.0.0.1" not in text


def test_a_package_with_no_release_left_from_the_day_gets_an_early_one(tmp_path, monkeypatch, private_index):
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", private_index)
    files = BASE | {"requirements.txt": "shop-moved\nsix"}
    planted = build_fix(tmp_path, files, start=datetime(2024, 6, 1, tzinfo=UTC), last="prepare")
    found = versions(lock_of(planted).packages)
    assert (found["shop-moved"], found["six"]) == ("1.0", "1.16.0")


@pytest.fixture
def private_index():
    """An index that wants a password. It gives no date for shop-internal, and late ones for shop-moved."""
    files = [
        wheel("shop-internal", "1.0"),
        wheel("shop-moved", "1.0", uploaded="2025-01-01"),
        wheel("shop-moved", "2.0", uploaded="2026-01-01"),
    ]
    with serving(files, login="me:hunter2") as url:
        yield url.replace("://", "://me:hunter2@")
