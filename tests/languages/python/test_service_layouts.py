"""Services that are not laid out as libraries, and installs that recover from a package."""

import pytest

from fixmine.cache import from_json
from fixmine.environments.lock import Lock
from fixmine.errors import Dropped
from fixmine.languages._declared.read import declared
from fixmine.languages._python.declarations import declared_requirements, django, implied_requirements
from fixmine.languages._python.locking import recovery
from fixmine.languages._python.locking.install import Request
from fixmine.languages._python.projects import Projects
from support.samples.node_project import subject
from support.single_fix import BASE, FIRST, FIX, NOTHING, build_fix, published

MANAGE = 'import django, os\nos.environ.setdefault("DJANGO_SETTINGS_MODULE", "{}")\n'
CI = ".github/workflows/ci.yml"


def project(files, test="tests/test_a.py"):
    [found] = Projects(subject(files, sources=(), tests=[test])).tested()
    return found


@pytest.mark.parametrize(
    ("files", "test", "names"),
    [
        (
            {"api/requirements/base.txt": "a", "api/requirements/local.txt": "-r base.txt\nb"},
            "api/shop/tests.py",
            "a b",
        ),
        ({"api/requirements.in": "a", "api/requirements-dev.in": "b"}, "api/tests/test_a.py", "a b"),
        (
            {
                "Dockerfile": "COPY deploy/pip.txt /x/\nRUN pip3 install -U pip \\\n -r /x/pip.txt",
                "deploy/pip.txt": "a",
            },
            "tests/test_a.py",
            "a",
        ),
        (
            {"Dockerfile": 'RUN pip install --timeout 60 -t lib poetry a "b>=1" && echo c'},
            "tests/test_a.py",
            "a b",
        ),
        ({"Dockerfile": "RUN pip install b", "requirements.txt": "a"}, "tests/test_a.py", "a"),
        (
            {
                CI: "- run: pip install -r etc/app.pip --requirement=etc/test.pip\n- run: pip install d -retc/docs.pip"
            }
            | {"etc/app.pip": "a", "etc/test.pip": "b", "etc/docs.pip": "c"},
            "tests/test_a.py",
            "a b",
        ),
    ],
    ids=["a folder", "sources", "Dockerfile's file", "Dockerfile's names", "declared first", "CI's files"],
)
def test_a_services_requirements_are_found(files, test, names):
    folder = project(files, test)
    wanted = declared_requirements.for_tests(folder, declared_requirements.for_running(folder), "3.12")
    assert {each.name for each in wanted.requirements} == set(names.split())


SITE = {"manage.py": MANAGE.format("site.settings.local"), "site/settings/local.py": ""}


@pytest.mark.parametrize(
    ("files", "module"),
    [
        (SITE | {"pytest.ini": "[pytest]\naddopts = -q"}, "site.settings.local"),
        (SITE | {"site/settings/test.py": ""}, "site.settings.test"),
        (SITE | {"site/settings/test.py": "", CI: "run: ./manage.py test"}, "site.settings.local"),
        (SITE | {"site/ci.py": "", CI: "run: ./manage.py test --settings=site.ci"}, "site.ci"),
        (
            {"manage.py": MANAGE.format("a.settings"), "a/settings.py": "", "a/test_settings.py": ""},
            "a.test_settings",
        ),
        (SITE | {"pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = other"}, None),
        (SITE | {"pytest.ini": "[pytest]\naddopts = -q", "conftest.py": "settings.configure()"}, None),
        (
            {"manage.py": "import django", "a/settings/local.py": "", "a/settings/test.py": ""},
            "a.settings.test",
        ),
        (
            {"manage.py": "import django", "a/settings/ci.py": "", "a/settings/testing.py": ""},
            "a.settings.testing",
        ),
        ({"manage.py": "import django", "a/settings/ci.py": "", "a/settings/dev.py": ""}, "a.settings.ci"),
        (
            {"manage.py": "import django", "a/settings/local.py": "", "a/b/settings.py": ""},
            "a.settings.local",
        ),
        ({"manage.py": "import flask", "tests/settings.py": ""}, None),
    ],
)
def test_djangos_settings(files, module):
    folder = project(files)
    found = django.variables(folder, [], implied_requirements.pytest_settings(folder))
    assert found.get("DJANGO_SETTINGS_MODULE") == module


def test_django_below_its_requirements_is_put_on_the_path():
    files = {"requirements.txt": "django"} | {f"web/{path}": text for path, text in SITE.items()}
    found = django.variables(project(files, "web/shop/tests.py"), ["django"], {})
    assert found == {"DJANGO_SETTINGS_MODULE": "site.settings.local", "PYTHONPATH": "/task/repo/web"}


@pytest.mark.parametrize(
    ("error", "left"),
    [
        ("Failed to build `Tool==1.0`", ("app", "psycopg2<3")),
        ("Because tool was not found in the\n package registry", ("app", "psycopg2<3")),
        ("Because there is no version of tool==9 and you", ("app", "psycopg2<3")),
        ("Failed to build `psycopg2==2.9.9`", ("app", "tool", "psycopg2-binary==2.9.9")),
        ("Failed to build `app==1.0`: Because tool was not found in the package registry", None),
        ("Because app was not found in the package registry", None),
    ],
)
def test_what_is_left_after_a_failure(error, left):
    step = recovery.after(Dropped("environment", error), {"tool"})
    assert (step and step.applied(Request(("app", "psycopg2<3", "tool"))).requirements) == left


def test_what_is_left_out_from_the_start():
    assert [step.name for step in recovery.at_the_start(["My_Tool>1"], {"uwsgi"}, ())] == ["my-tool", "uwsgi"]
    assert recovery.at_the_start([], {"uwsgi"}, {"uwsgi"}) == []


def test_a_package_is_used_if_its_module_is_imported():
    folder = project(
        {"app.py": "import MySQLdb\nfrom ldap import dn", "tests/test_a.py": "def test(mocker): ..."}
    )
    names = ["mysqlclient", "python-ldap", "pytest-mock", "mypy"]
    assert implied_requirements.unused([folder], names) == {"mypy"}


@pytest.mark.slow
@pytest.mark.usefixtures("module_home")
def test_a_django_service_in_a_folder_with_a_pytest_ini_that_names_no_settings(tmp_path):
    settings = (
        "SECRET_KEY = 'x'\nDATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': 'db'}}\n"
    )
    test = "from django.test import TestCase\nfrom shop import total\n\n\nclass Total(TestCase):\n"
    base = {
        ".python-version": "3.12\n",
        "service/requirements/base.txt": "Django<5.2\n",
        "service/requirements/local.txt": "-r base.txt\nsix==0.0.99\nidna\n",
        "service/manage.py": MANAGE.format("config.settings"),
        "service/pytest.ini": "[pytest]\naddopts = -q\n",
        "service/config/settings.py": settings,
        "service/shop/__init__.py": BASE["shop.py"],
        "service/shop/tests.py": test + "    def test_none(self):\n        self.assertEqual(total([]), 0)\n",
        "web/package.json": "{}",
    }
    fix = {
        "service/shop/__init__.py": FIX["shop.py"],
        "service/shop/test_total.py": test
        + "    def test_two(self):\n        self.assertEqual(total([2, 3]), 5)\n",
    }
    keys = {"leave_out": ["idna"], "build": "npm run build"}
    built = build_fix(tmp_path, base, fix, last="derive", repository=keys)
    assert published(built).FAIL_TO_PASS == ("service/shop/test_total.py::Total::test_two",)
    assert built.task.PASS_TO_PASS == ("service/shop/tests.py::Total::test_none",)
    lock = from_json(Lock, built.lock)
    assert [sentence.split()[0] for sentence in lock.recoveries] == ["idna", "six"]
    assert not [pin for pin in lock.packages.pins if pin.startswith(("idna", "six"))]


@pytest.mark.slow
@pytest.mark.usefixtures("module_home")
def test_a_variable_that_the_settings_require_comes_from_the_env_sample(tmp_path):
    head = "import settings\n"
    base = BASE | {
        ".env.example": "SECRET_KEY=change-me\nSHOP_REGION=eu\n",
        "settings.py": 'import os\n\nSECRET_KEY = os.environ["SECRET_KEY"]\n',
        "shop.py": head + BASE["shop.py"],
    }
    built = build_fix(tmp_path, base, FIX | {"shop.py": head + FIX["shop.py"]})
    task, lock = published(built), from_json(Lock, built.lock)
    assert (task.FAIL_TO_PASS, task.PASS_TO_PASS) == ((FIRST,), (NOTHING,))
    assert (lock.variables["SECRET_KEY"], "SHOP_REGION" in lock.variables) == ("change-me", False)
    assert "Since the variable SECRET_KEY is not set, the tests get example values." in task.evidence


def test_the_folders_that_ci_makes_for_the_code_are_made():
    script = "mkdir data && mkdir -p test-reports && mkdir /opt/x && pytest"
    files = {"requirements.txt": "", CI: f"on: push\njobs:\n  test:\n    steps:\n      - run: {script}"}
    assert [step.command for step in declared(project(files).subject, "", "python").steps] == [
        "mkdir -p data"
    ]
