"""Repositories share a build's pool. Git, Dagster and the store are real; no test runs."""

import logging
import signal
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from fixmine.assets._runtime.context import BuildContext
from fixmine.mining._git.mirror import Mirror
from fixmine.pipelines._local import in_process
from fixmine.pipelines._local.build import run_build
from fixmine.records import Candidate, Task
from fixmine.settings import Repository, Settings
from fixmine.validation._data_quality import expectations
from fixmine.validation._stages import runner
from fixmine.validation._stages.runner import StageResult, StageRunner
from support import tasks

pytestmark = pytest.mark.slow

# No test waits this long unless it fails.
PATIENCE = 60
FIXES = {"till": 2, "cart": 1}


class Site:
    """Two repositories. `during` is called with the stage and the repository, for each change."""

    def __init__(self, path):
        self.path, self.stopped, self.progress = path, threading.Event(), []
        self.during = lambda stage, repo: None

    def build(self, jobs):
        listed = [Repository(url=str(self.path / name)) for name in FIXES]
        settings = Settings(store=str(self.path / f"store-{jobs}"), repository=listed)
        return BuildContext(settings, jobs=jobs, progress=lambda *told: self.progress.append(told))

    @contextmanager
    def interrupted(self):
        self.stopped.set()
        yield


@pytest.fixture
def site(tmp_path, shop, monkeypatch):
    site = Site(tmp_path)
    for name, count in FIXES.items():
        repo = shop(tmp_path / name)
        for _ in range(count):
            repo.merge_fix()

    def prepare(stage_runner, key, repository, mirror):
        found = stage_runner.cache.need("candidate", key, Candidate)
        own = {name: getattr(found, name) for name in ("instance_id", "fix_commit", "patch_id", "merged_at")}
        task = tasks.make_task(stage_runner.cache, int(found.fix_commit[:4], 16), found.repo, **own)
        return StageResult(found.fix_commit, stage_runner.cache.add("task", task))

    def stage(name):
        def work(stage_runner, key, varying=()):
            stage_runner.stats.add(1)
            site.during(name, stage_runner.cache.need("task", key, Task).repo)
            return StageResult("", key)

        return work

    runtime = SimpleNamespace(name="none", identity="none", enforced={}, interrupted=site.interrupted)
    monkeypatch.setattr(runner, "open_runtime", lambda *_: runtime)
    monkeypatch.setattr(expectations, "check", lambda store, cache, draft: [])
    monkeypatch.setattr(StageRunner, "prepare", prepare)
    for name in ("derive", "validate"):
        monkeypatch.setattr(StageRunner, name, stage(name))
    return site


def test_repositories_run_together_and_publish_what_one_job_does(site):
    serial, seen = site.build(jobs=1), []
    site.during = lambda *step: seen.append(step)
    alone = run_build(serial)
    assert seen == [
        (stage, repo) for repo in FIXES for stage in ("derive", "validate") for _ in range(FIXES[repo])
    ]

    told, all_three = sorted(site.progress), threading.Barrier(3, timeout=PATIENCE)
    site.during, site.progress = lambda *_: all_three.wait(), []
    shared = site.build(jobs=3)
    together = run_build(shared)
    assert tasks.tasks_in(shared.store.latest()) == tasks.tasks_in(serial.store.latest())
    assert (together.ledger, together.test_runs, sorted(site.progress)) == (alone.ledger, 6, told)
    assert [result.test_runs for result in shared.last_repo_results(FIXES)] == [4, 2]


def test_a_failure_does_not_stop_the_other_repository(site):
    all_three = threading.Barrier(3, timeout=PATIENCE)

    def during(stage, repo):
        if stage == "derive":
            all_three.wait()
        if repo == "cart":
            raise OSError("as planted")

    site.during = during
    built = run_build(site.build(jobs=3))
    assert (list(built.draft.failures), built.draft.tasks, site.stopped.is_set()) == (["cart"], 2, False)


def test_ctrl_c_stops_one_repositorys_tests_and_anothers_fetch(site, monkeypatch):
    testing, ended, sync = threading.Event(), [], Mirror.sync

    def hanging(repository):
        if repository.name == "till":
            return sync(repository)
        try:
            signal.raise_signal(signal.SIGINT)
        finally:
            ended.append(threading.current_thread() is threading.main_thread())

    def during(stage, repo):
        testing.set()
        ended.append(site.stopped.wait(PATIENCE))

    site.during = during
    monkeypatch.setattr(Mirror, "sync", hanging)
    build, real = site.build(jobs=2), in_process._mine
    monkeypatch.setattr(
        in_process, "_mine", lambda *args: (args[-1] == "till" or testing.wait(PATIENCE)) and real(*args)
    )
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run_build(build)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert ended[1:]
    assert all(ended)
    assert not build.store.latest()
    assert not [told for told in site.progress if "validating" in told[0]]


def test_logging_is_not_configured_again_while_runs_may_be_logging(site, monkeypatch):
    """Configuring takes logging's own lock and then each handler's. A run's event takes them the other way round."""
    callers = []
    monkeypatch.setattr(logging, "shutdown", lambda *_: callers.append(threading.current_thread()))
    run_build(site.build(jobs=3))
    assert callers == [threading.main_thread()]
