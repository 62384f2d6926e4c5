import textwrap
from types import SimpleNamespace

import pytest

from fixmine.environments import toolchains
from fixmine.errors import Dropped
from fixmine.languages._python.declarations.ci_services import Wanted, wanted
from fixmine.languages._python.locking.locker import Locker
from fixmine.languages._python.projects import Projects
from support.samples.node_project import subject
from support.single_fix import build_fix, published

PATH = ".github/workflows/test.yml"
WORKFLOW = """\
on: push
env:
  POSTGRES_USER: shop
  FORCE_COLOR: 1
jobs:
  test:
    services:
      db:
        image: postgres:15-alpine
        env:
          POSTGRES_USER: ${{ env.POSTGRES_USER }}
          POSTGRES_DB: orders-test
        ports: ["5433:5432"]
      cache:
        image: redis
    steps:
      - uses: actions/checkout@v4
      - run: pytest
        env:
          DATABASE_URL: postgres://shop:hunter2@db:5433/orders-test
          DB_PASSWORD: hunter2
          DB_TOKEN: ${{ secrets.TOKEN }}
          REDIS_HOST: cache
"""


def test_the_tests_find_the_workflows_servers_on_loopback_with_no_password():
    found = wanted(subject({PATH: WORKFLOW}), ["psycopg2-binary", "redis"])
    assert found.conda == ("postgresql", "redis-server")
    assert found.variables == {
        "POSTGRES_USER": "shop",
        "DATABASE_URL": "postgres://shop:unused@localhost:5433/orders-test",
        "DB_PASSWORD": "unused",
        "REDIS_HOST": "localhost",
    }
    assert "hunter2" not in repr(found)


@pytest.mark.parametrize(
    ("text", "packages"),
    [
        (WORKFLOW, ["django"]),
        (WORKFLOW.replace("postgres:15", "mysql:8"), ["psycopg"]),
        ("services: [unclosed", ["psycopg"]),
        ("jobs:\n  test:\n    services: postgres\n    steps: 3\n", ["psycopg"]),
        ("- services:\n", ["psycopg"]),
    ],
    ids=["no client", "another server", "not YAML", "odd parts", "a list"],
)
def test_no_server_is_started_without_cause(text, packages):
    assert wanted(subject({PATH: text}), packages) == Wanted()


def test_a_name_that_is_shell_text_reaches_no_command():
    text = WORKFLOW.replace("orders-test", 'x"; $(reboot)')
    assert "reboot" not in repr(wanted(subject({PATH: text}), ["psycopg"]))


def test_no_other_form_of_a_password_reaches_the_lock():
    more = "          DB_SECRET: hunter2\n          DB_URI: postgres://db/x?password=hunter2&ssl=0\n"
    found = wanted(subject({PATH: WORKFLOW + more}), ["psycopg"])
    assert found.variables["DB_URI"] == "postgres://localhost/x?password=unused&ssl=0"
    assert "hunter2" not in repr(found)


def test_redis_is_sent_no_password():
    more = "          REDIS_PASSWORD: hunter2\n          REDIS_URL: redis://:hunter2@cache/0\n"
    told = wanted(subject({PATH: WORKFLOW + more}), ["redis"]).variables
    assert (told["REDIS_PASSWORD"], told["REDIS_URL"]) == ("", "redis://:@localhost/0")


def test_a_step_for_another_database_does_not_send_the_tests_there():
    step = "      - env:\n          DATABASE_URL: mysql://root@maria/orders\n          DB_PORT: 3306\n"
    with_it, without = (wanted(subject({PATH: text}), ["psycopg"]) for text in (WORKFLOW + step, WORKFLOW))
    assert with_it == without


def test_nested_lists_are_never_written_out():
    text = WORKFLOW.replace('["5433:5432"]', '[["5433:5432"]]')
    assert wanted(subject({PATH: text}), ["psycopg"]).services[0].ready.endswith("-p 5432")


def test_a_server_that_does_not_fit_the_toolchain_is_done_without(monkeypatch):
    def solve(specs, cache):
        if "postgresql" in specs:
            raise Dropped("environment", "conda-forge cannot supply it")
        return ()

    monkeypatch.setattr(toolchains, "solve", solve)
    locker = Locker(Projects(subject({PATH: WORKFLOW})), "3.7", SimpleNamespace(cache=None))
    assert locker._servers(["psycopg"]) == Wanted()


@pytest.mark.parametrize(
    ("config", "added"),
    [({}, ("postgresql",)), ({"services": []}, ()), ({"services": [{"start": "my-database"}]}, ())],
    ids=["unset", "none", "its own"],
)
def test_a_config_that_names_the_services_gets_no_others(monkeypatch, config, added):
    monkeypatch.setattr(toolchains, "solve", lambda specs, cache: ())
    locker = Locker(Projects(subject({PATH: WORKFLOW}, **config)), "3.12", SimpleNamespace(cache=None))
    assert locker._servers(["psycopg"]).conda == added


@pytest.mark.slow
@pytest.mark.usefixtures("module_home")
def test_a_suite_gets_the_database_that_its_workflow_starts(tmp_path):
    base = {
        ".python-version": "3.12\n",
        "requirements.txt": "pg8000\n",
        PATH: WORKFLOW,
        "shop.py": 'TOTAL = "SELECT sum(1) WHERE false"\n',
    }
    test = """
        import os, pg8000.native
        from shop import TOTAL

        def test_total():
            orders = pg8000.native.Connection(os.environ["POSTGRES_USER"], port=5433, database="orders-test")
            assert orders.run(TOTAL) == [[0]]
    """
    fix = {"shop.py": 'TOTAL = "SELECT count(1) WHERE false"\n', "tests/test_total.py": textwrap.dedent(test)}
    assert published(build_fix(tmp_path, base, fix, last="derive")).FAIL_TO_PASS == (
        "tests/test_total.py::test_total",
    )
