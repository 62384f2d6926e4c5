"""Reading what a repository asks for. Nothing is installed."""

import hashlib
from datetime import UTC, datetime

import pytest

from fixmine.errors import Dropped
from fixmine.languages._contract.ecosystem import Subject
from fixmine.languages._python.declarations import (
    declared_requirements,
    implied_requirements,
    poetry,
    python_version,
)
from fixmine.languages._python.declarations.lock_files import pins
from fixmine.languages._python.declarations.packaging_files import Folder
from fixmine.settings import Overrides
from fixmine.snapshots import Entry


class Files:
    def __init__(self, files):
        self.files = {
            path: text if isinstance(text, bytes) else text.encode() for path, text in files.items()
        }
        self.entries = {
            p: Entry("file", hashlib.sha1(data).hexdigest(), len(data)) for p, data in self.files.items()
        }

    def read(self, path):
        return self.files[path]


def folder(files, day="2024-03-01", added=""):
    date = datetime.fromisoformat(day).replace(tzinfo=UTC)
    return Folder(Subject(Files(files), date, "1.0", (), (), Overrides(), added_to_tests=added))


@pytest.mark.parametrize(
    ("files", "best"),
    [
        ({}, "3.11"),
        ({".python-version": "3.9.4\r\n"}, "3.9"),
        ({".tool-versions": "nodejs 20\npython 3.10.1\n"}, "3.10"),
        ({"pyproject.toml": '[project]\nrequires-python = ">=3.12"'}, "3.12"),
        ({"pyproject.toml": '[project]\nrequires-python = ">=3.13"'}, "3.13"),
        ({"pyproject.toml": '[tool.poetry.dependencies]\npython = "~2.7 || ~3.9"'}, "3.9"),
        ({"setup.py": "setup(python_requires='>=3.6.*, <3.10')"}, "3.9"),
        ({"tox.ini": "[tox]\nenvlist = py3{13,12,8}, pypy39"}, "3.12"),
        ({"setup.cfg": "[metadata]\nclassifiers =\n Programming Language :: Python :: 3.10"}, "3.10"),
        ({".github/workflows/ci.yml": "python-version: ['3.8', '3.9', 'pypy-3.10']\nuses: x@v3.12"}, "3.9"),
        ({".github/workflows/ci.yml": "python-version:\n  - '3.8'\n  - '3.12'\nsteps:\n"}, "3.12"),
    ],
)
def test_the_python_that_a_repository_asks_for(files, best):
    assert python_version.choices(folder(files))[0] == best


@pytest.mark.parametrize(
    ("added", "first"),
    [
        ("@skipIf(version_info < (3, 12), 'new')", ["3.12", "3.11"]),
        ("@pytest.mark.skipif(\n    not PY313_PLUS, reason='new')", ["3.13", "3.11"]),
        ("@unittest.skipUnless(sys.version_info[:2] >= (3, 12), 'new')", ["3.12", "3.11"]),
        ("@pytest.mark.skipif(sys.version_info >= (3, 10), reason='gone')", ["3.9", "3.11"]),
        ("@skipIf(version_info < (3, 9), 'old news')", ["3.11", "3.10"]),
        ("@skipIf(version_info < (3, 15), 'far ahead')", ["3.11", "3.10"]),
        ("@skipIf(PY312_PLUS, 'one')\n@skipUnless(PY312_PLUS, 'other')", ["3.11", "3.10"]),
        ("if sys.version_info < (3, 12): pass", ["3.11", "3.10"]),
    ],
)
def test_a_python_that_would_skip_the_new_tests_comes_second(added, first):
    assert python_version.choices(folder({}, added=added))[:2] == first


def test_python_two_is_refused_by_name():
    with pytest.raises(Dropped, match="needs Python <3"):
        python_version.choices(folder({"setup.py": "setup(python_requires='<3')"}))


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("^1.2.3", ">=1.2.3,<2"),
        ("^0.2.3", ">=0.2.3,<0.3"),
        ("~1.2.3", ">=1.2.3,<1.3"),
        ("~1", ">=1,<2"),
        ("*", ""),
        ("1.2.*", "==1.2.*"),
        (">= 1.2, < 1.5", ">=1.2,<1.5"),
        ("^1.0 || ^2.0b1", ">=2.0b1,<3"),
    ],
)
def test_poetry_constraints(written, meant):
    assert poetry.specifier(written) == meant


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (
            {
                "requirements/test.txt": "a\n-r base.txt",
                "requirements/base.txt": "b",
                "requirements/dev.txt": "c",
            },
            "ab",
        ),
        (
            {
                "dev-requirements.txt": "a==1 \\\n  --hash=sha256:00 # why\n--index-url x\n-r dev-requirements.txt"
            },
            "a",
        ),
        ({"requirements.txt": "a\r\nb".encode("utf-16")}, "ab"),
        ({"tests/requirements.txt": "a", "docs/requirements.txt": "b"}, "a"),
        (
            {
                "pyproject.toml": '[dependency-groups]\ntest = ["a", {include-group = "x"}]\nx = ["b"]\ndev = ["c"]'
            },
            "ab",
        ),
        ({"pyproject.toml": '[tool.hatch.envs.default]\ndependencies = ["a"]'}, "a"),
        ({"Pipfile": '[dev-packages]\na = "*"'}, "a"),
        (
            {
                "tox.ini": "[x]\ndeps = a\n[testenv]\ndeps =\n {[x]deps}\n py{311,312}: b\n !py312: c\n lint: d"
            },
            "ab",
        ),
        ({"pyproject.toml": "not toml [", "tox.ini": "nor ini"}, ""),
    ],
)
def test_what_the_tests_need(files, names):
    wanted = declared_requirements.for_tests(folder(files), declared_requirements.Metadata(), "3.12")
    assert {requirement.name for requirement in wanted.requirements} == set(names)


def test_a_lock_with_two_versions_of_a_package_keeps_their_markers():
    entry = '[[package]]\nname = "a"\nversion = "{}"\nresolution-markers = ["python_version {} \'3.11\'"]\n'
    own = '[[package]]\nname = "shop"\nversion = "1"\nsource = { editable = "." }\n'
    found = pins(folder({"uv.lock": entry.format(1, "<") + entry.format(2, ">=") + own}))
    assert [str(pin.specifier) for pin in found if pin.marker.evaluate({"python_version": "3.12"})] == ["==2"]


def test_plugins_that_the_settings_count_on():
    settings = {"pytest.ini": "[pytest]\naddopts = --cov=shop -n auto\nasyncio_mode = auto"}
    assert implied_requirements.plugins(folder(settings)) == ["pytest-cov", "pytest-xdist", "pytest-asyncio"]


@pytest.mark.parametrize(
    ("path", "wanted"), [("shop/__init__.py", ["setuptools<81"]), ("setup.py", []), ("docs/conf.py", [])]
)
def test_code_that_imports_pkg_resources_gets_setuptools(path, wanted):
    assert (
        list(
            map(
                str,
                implied_requirements.seeded(folder({path: "from pkg_resources import get_distribution\n"})),
            )
        )
        == wanted
    )
