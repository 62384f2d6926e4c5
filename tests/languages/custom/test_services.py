"""Services, from the config to the verdict."""

from dataclasses import replace

import pytest

from fixmine.cache import from_json
from fixmine.environments.lock import Lock, Service
from fixmine.errors import Dropped
from fixmine.grading._grader import Grader
from fixmine.grading._workspace import Workspace
from support.single_fix import build_fix, published
from support.tasks import diff

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("module_home")]

POSTGRES = {
    "conda": ["postgresql"],
    "variables": {"PGHOST": "127.0.0.1", "PGDATABASE": "postgres"},
    "services": [
        {
            "start": 'initdb --no-sync -A trust "$SERVICE_DIR" && postgres -F -D "$SERVICE_DIR" -k "$SERVICE_DIR"',
            "ready": "pg_isready",
        }
    ],
}
QUERY = """
    import subprocess

    from shop import TOTAL


    def test_no_orders_total_zero():
        # The table would be there already if an earlier run's data were.
        script = f"CREATE TABLE orders (price int); {TOTAL}"
        assert subprocess.check_output(["psql", "-qAtc", script], text=True) == "0\\n"
"""

# The cheapest tests that there are: a shell script that asks a server for a page.
PYTHON = "/opt/fixmine/tools/bin/python"
SERVE = f'{PYTHON} -m http.server -b 127.0.0.1 -d "$SERVICE_DIR" 8000'
FETCH = f"""{PYTHON} -c "import socket; socket.create_connection(('127.0.0.1', 8000))" """
RUN = f"""
    {FETCH} && grep -q right answer.c || failure='<failure/>'
    echo "<testsuite><testcase name='served'>$failure</testcase></testsuite>" > report.xml
"""


def test_a_test_that_queries_postgresql_is_derived_and_graded(tmp_path):
    base = {".python-version": "3.12\n", "shop.py": 'TOTAL = "SELECT sum(price) FROM orders"\n'}
    fix = {"shop.py": 'TOTAL = "SELECT coalesce(sum(price), 0) FROM orders"\n', "tests/test_total.py": QUERY}
    planted = build_fix(tmp_path, base, fix, last="derive", repository=POSTGRES)
    task = published(planted)

    assert task.FAIL_TO_PASS == ("tests/test_total.py::test_no_orders_total_zero",)
    assert from_json(Lock, planted.lock).services == (Service(**POSTGRES["services"][0]),)
    assert planted.grade(task.patch).verdict == "resolved"
    empty = planted.grade("")
    assert empty.verdict == "failed"
    # Its second chance had a new server too: the query ran, and gave the wrong answer.
    assert "assert" in empty.detail
    assert empty.run.processes == 2


def test_a_service_that_does_not_start_is_an_environment_error_with_its_log(tmp_path):
    services = [{"start": "echo reading settings; echo no such database >&2; exit 3"}]
    refusal = build_fix(tmp_path, last="derive", repository={"services": services}).refusal

    assert refusal.reason == "environment"
    assert refusal.detail == "service 1 did not start: it exited with 3 (no such database)"
    assert "reading settings" in refusal.log


@pytest.fixture(scope="module")
def grade(tmp_path_factory, module_home):
    """Grades the real fix, and any more of a patch, with these services in the lock."""
    base = {"answer.c": "wrong\n", "port.txt": "8000\n", "tests/run.sh": ""}
    repository = {"test": "sh tests/run.sh", "junit": "report.xml"}
    fix = {"answer.c": "right\n", "tests/run.sh": RUN}
    planted = build_fix(tmp_path_factory.mktemp("served"), base, fix, last="prepare", repository=repository)
    task = replace(published(planted), FAIL_TO_PASS=(".::served",))

    def grade(*services, more="", **limits):
        lock = replace(from_json(Lock, planted.lock), services=services).to_bytes()
        limited = replace(task, limits=task.limits.model_copy(update=limits))
        snapshot = planted.stage_runner.cache.need_blob(task.snapshot_id)
        with Workspace(limited, lock, snapshot, planted.stage_runner.installer) as workspace:
            return Grader(limited, workspace).grade(task.patch + more)

    return grade


@pytest.mark.parametrize(
    "services",
    [
        [Service(f"sleep 0.3; {SERVE}")],
        [Service(f"sleep 0.3; {SERVE}", FETCH)],
        [Service(f"(sleep 0.3; setsid {SERVE}) &", FETCH)],
        [Service(f"{SERVE} & until {FETCH}; do sleep 0.1; done")],
        [Service(SERVE), Service(f'{FETCH} && test -z "$(ls -A "$SERVICE_DIR")"')],
    ],
    ids=["foreground", "foreground, ready", "daemon, ready", "daemon", "one after another"],
)
def test_tests_start_once_the_services_are_ready(grade, services):
    assert grade(*services).verdict == "resolved"


@pytest.mark.parametrize(
    ("service", "limits", "why"),
    [
        (Service("exit 1", "true"), {}, "exited with 1"),
        (Service("sleep 60", "false"), {"seconds": 1}, "was not ready within 1 seconds"),
        (Service("true", "sleep 60"), {"seconds": 1}, "was not ready within 1 seconds"),
        (Service("sleep 60"), {"seconds": 1}, "opened no port"),
        (Service("for n in $(seq 20); do sleep 60 & done; wait"), {"processes": 9}, "more than 9 processes"),
        (Service("yes"), {"output_mb": 1}, "printed more than 1 MB"),
    ],
)
def test_a_service_that_fails_whatever_the_patch_gives_no_verdict(grade, service, limits, why):
    with pytest.raises(Dropped, match=why):
        grade(service, **limits)


def test_a_patch_that_breaks_a_service_has_failed(grade):
    service = Service(SERVE.replace("8000", '"$(cat port.txt)"'))
    report = grade(service, more=diff("port.txt", ["8000"], ["none"]))

    assert (report.verdict, report.failed_at) == ("failed", "services")
    assert "invalid int value" in report.detail
