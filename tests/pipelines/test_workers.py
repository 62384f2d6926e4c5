"""The deployment of deploy/, as plain processes: a code server, the daemon and two Celery workers."""

import importlib
import os
import shutil
import signal
import ssl
import sys
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import dagster as dg
import fsspec
import pytest

from fixmine.assets._runtime.context import BuildContext
from fixmine.cache import from_json
from fixmine.config import load_settings
from fixmine.errors import FixmineError, InputError
from fixmine.pipelines._execution.celery_config import celery_settings
from fixmine.pipelines._local.build import run_build
from fixmine.pipelines.graph import schedules
from fixmine.records import RepoResult, Task
from fixmine.validation._stages.runner import StageResult
from support.servers.processes import (
    descendants,
    free_port,
    kill_tree,
    postgresql,
    redis_server,
    running,
    until,
)
from support.servers.s3 import s3_server
from support.tasks import tasks_in

redis = pytest.importorskip("redis")
pytest.importorskip("dagster_celery")
pytestmark = pytest.mark.slow

DEPLOY = Path(__file__).parents[2] / "deploy"
PROGRAMS = Path(sys.executable).parent
DOOMED, SLOW = "derived_tasks.derive_batch[000000]", "derived_tasks.derive_batch[000002]"


class Deployment:
    def __init__(self, folder, config, warm, stack, monkeypatch):
        self.folder, self._warm, self._stack = folder, warm, stack
        (folder / "dagster").mkdir()
        shutil.copy(DEPLOY / "dagster.yaml", folder / "dagster")
        self.variables = {
            **stack.enter_context(s3_server(folder / "s3")),
            "FIXMINE_POSTGRES_URL": stack.enter_context(postgresql(folder)),
            "FIXMINE_REDIS_URL": stack.enter_context(redis_server(folder)),
            "FIXMINE_CONFIG": str(config),
            "FIXMINE_CELERY": str(DEPLOY / "celery.yaml"),
            "FIXMINE_CODE_HOST": "127.0.0.1",
            "FIXMINE_CODE_PORT": str(free_port()),
            "DAGSTER_HOME": str(folder / "dagster"),
        }
        for name, value in self.variables.items():
            monkeypatch.setenv(name, value)
        self.instance = stack.enter_context(dg.DagsterInstance.get())
        self.redis = stack.enter_context(redis.Redis.from_url(self.variables["FIXMINE_REDIS_URL"]))
        self.processes = {}
        self._events, self._cursor = [], None

    def start(self, name, program, *arguments):
        home = self._warm(self.folder / name)
        command, variables = [PROGRAMS / program, *arguments], {**os.environ, "FIXMINE_HOME": str(home)}
        process = running(command, self.folder / f"{name}.log", env=variables, cwd=home)
        self.processes[name] = self._stack.enter_context(process)

    def start_all(self):
        worker = (
            "celery",
            "--app",
            "fixmine.pipelines.worker",
            "worker",
            "--concurrency=1",
            "--loglevel=info",
        )
        for name in ("one", "two"):
            self.start(name, *worker, f"--hostname={name}@test")
        address = ("--host=127.0.0.1", f"--port={self.variables['FIXMINE_CODE_PORT']}")
        self.start("code", "dagster", "api", "grpc", *address, "--module-name=fixmine.pipelines.definitions")
        self.until(lambda: "Started Dagster code server" in self.log("code"), "the code server")
        self.until(lambda: all("@test ready." in self.log(name) for name in ("one", "two")), "both workers")
        self.start("daemon", "dagster-daemon", "run", "--workspace", DEPLOY / "workspace.yaml")

    def log(self, name):
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def until(self, condition, what, pause=0.5):
        def met():
            failed = self.instance.get_runs_count(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]))
            assert not failed, self.log("code")[-4000:]
            return condition()

        return until(met, what, *self.processes.values(), pause=pause)

    def runs(self, job=None):
        return self.instance.get_runs(dg.RunsFilter(job_name=job))

    def takers(self, run):
        """The workers that have begun each step of the run, in order."""
        news = self.instance.get_records_for_run(run.run_id, self._cursor, dg.DagsterEventType.ENGINE_EVENT)
        self._cursor = news.cursor
        self._events += [record.event_log_entry.dagster_event for record in news.records]
        takers = defaultdict(list)
        for event in self._events:
            if worker := event.engine_event_data.metadata.get("Celery worker"):
                takers[event.step_key].append(worker.value.partition("@")[0])
        return takers


def test_two_workers_one_of_them_killed_publish_what_one_process_does(
    tmp_path, warm, warm_home, shop, quick_tables, monkeypatch
):
    repo, config = shop(tmp_path / "till"), tmp_path / "fixmine.toml"
    for _ in range(3):
        repo.merge_fix(seconds=0.5)
    written = (
        f'repository = [{{url = "till"}}]\n[schedule]\nwatch_minutes = 0.05\nbatch_size = 2\n{quick_tables}'
    )
    config.write_text(written)
    alone = BuildContext(load_settings(config, str(tmp_path / "store")))
    built = run_build(alone)
    assert built.draft.tasks == 3

    config.write_text(f'store = "s3://corpus/store"\ncache = "s3://corpus/cache"\n{written}')
    with ExitStack() as stack:
        deployed = Deployment(tmp_path, config, warm, stack, monkeypatch)
        shared, bucket = (
            BuildContext(load_settings(config)),
            fsspec.filesystem("s3", skip_instance_cache=True),
        )
        # The same day's answers from the package indexes, and no result of any test.
        for kind in ("toolchain", "resolved"):
            for path in (warm_home / "cache" / kind).glob("*/[!.]*"):
                bucket.pipe_file(f"corpus/cache/{kind}/{path.parent.name}/{path.name}", path.read_bytes())
        deployed.start_all()

        def derived():
            bucket.invalidate_cache()
            return {
                from_json(StageResult, bucket.cat_file(path)).fix_commit
                for path in bucket.glob("corpus/cache/derived/*/[!.]*")
            }

        [run] = deployed.until(lambda: deployed.runs("mine_repository"), "the sensor")
        [survivor] = deployed.until(lambda: deployed.takers(run)[SLOW], "the second batch", pause=0.2)
        [victim] = deployed.until(lambda: deployed.takers(run)[DOOMED], "the first batch", pause=0.2)
        assert victim != survivor
        # One step is held up for longer than Redis waits; the other is killed between its two tasks' ends.
        held = descendants(deployed.processes[survivor].pid)[0]
        os.kill(held, signal.SIGSTOP)
        prepared = shared.cache.need("output", shared.output_key("environments", "till"), RepoResult)
        finished = shared.cache.need("task", prepared.tasks[0], Task).fix_commit
        deployed.until(lambda: finished in derived(), "the batch's first task", pause=0.2)
        kill_tree(deployed.processes.pop(victim))
        deployed.until(lambda: deployed.redis.keys("dagster*"), "the lost step to be queued again")
        os.kill(held, signal.SIGCONT)
        deployed.until(lambda: deployed.runs("check_corpus"), "the refresh to end", pause=1)

        assert shared.store.names() == ["v1"]
        assert tasks_in(shared.store.latest()) == tasks_in(alone.store.latest())
        assert {step: workers for step, workers in deployed.takers(run).items() if workers[1:]} == {
            DOOMED: [victim, survivor]
        }
        # The runs of the task that the victim finished were counted by nobody, as nobody did them again.
        [repo_result] = shared.last_repo_results(["till"])
        assert 0 < repo_result.test_runs < built.test_runs

        urls = (deployed.variables[f"FIXMINE_{name}_URL"] for name in ("POSTGRES", "REDIS"))
        secrets = [deployed.variables["AWS_SECRET_ACCESS_KEY"], *(urlsplit(url).password for url in urls)]
        stored = [
            record for each in deployed.runs() for record in (each, *deployed.instance.all_logs(each.run_id))
        ]
        told = [*map(dg.serialize_value, stored), *map(deployed.log, ("one", "two", "code", "daemon"))]
        assert not [secret for secret in secrets if secret in "".join(told)]


@pytest.mark.parametrize(
    ("query", "check"),
    [
        ("", ssl.CERT_REQUIRED),
        ("?ssl_cert_reqs=CERT_REQUIRED", ssl.CERT_REQUIRED),
        ("?ssl_cert_reqs=optional", ssl.CERT_OPTIONAL),
        ("?ssl_ca_certs=%2Fetc%2Fca.pem&ssl_cert_reqs=CERT_NONE", ssl.CERT_NONE),
    ],
)
def test_broker_backend_and_renewal_read_one_tls_url_alike(monkeypatch, query, check):
    from celery import Celery

    monkeypatch.setenv("FIXMINE_CELERY", str(DEPLOY / "celery.yaml"))
    monkeypatch.setenv("FIXMINE_REDIS_URL", f"rediss://:secret@queue.invalid:6380/0{query}")
    app = Celery(set_as_current=False, config_source=celery_settings())
    renewal = redis.ConnectionPool.from_url(app.conf.broker_url).make_connection()
    broker, backend = app.connection().ssl, app.backend.connparams
    assert broker["ssl_cert_reqs"] == backend["ssl_cert_reqs"] == renewal.cert_reqs == check
    authority = "/etc/ca.pem" if "ca.pem" in query else None
    assert broker.get("ssl_ca_certs") == backend.get("ssl_ca_certs") == renewal.ca_certs == authority


def test_unknown_certificate_check_is_refused(monkeypatch):
    monkeypatch.setenv("FIXMINE_CELERY", str(DEPLOY / "celery.yaml"))
    monkeypatch.setenv("FIXMINE_REDIS_URL", "rediss://queue.invalid?ssl_cert_reqs=yes")
    with pytest.raises(InputError, match="ssl_cert_reqs"):
        celery_settings()


def test_step_that_keeps_losing_its_worker_fails_in_the_end(tmp_path, monkeypatch):
    with redis_server(tmp_path) as url:
        monkeypatch.setenv("FIXMINE_REDIS_URL", url)
        monkeypatch.setenv("FIXMINE_CELERY", str(DEPLOY / "celery.yaml"))
        worker = importlib.import_module("fixmine.pipelines.worker")
        for _ in range(worker.DELIVERIES):
            worker.execute_plan.before_start("doomed", (), {})
        worker.execute_plan.before_start("another", (), {})
        with pytest.raises(FixmineError, match="3 workers were lost"):
            worker.execute_plan.before_start("doomed", (), {})


def test_example_config_is_one_that_workers_can_share():
    settings = load_settings(DEPLOY / "fixmine.toml")
    assert all(place.startswith("s3://") for place in (settings.store, settings.cache))
    assert schedules(settings.schedule)
