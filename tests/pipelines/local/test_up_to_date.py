"""A build with nothing new starts no Dagster, and any change at all does. Git and the store are real; no test runs."""

import os
import shutil
import subprocess
import sys
from contextlib import closing, nullcontext
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import dagster as dg
import pytest

from fixmine.assets._runtime import candidate_cache, yield_alerts
from fixmine.assets._runtime.context import BuildContext
from fixmine.assets._runtime.staleness import VersionedRepoResult
from fixmine.corpus._audits.files import AuditFiles
from fixmine.corpus._audits.findings import Audit
from fixmine.corpus._publishing import unpublished_ledger, withdrawal
from fixmine.environments import _disk_usage as disk_usage
from fixmine.mining._git.mirror import Mirror
from fixmine.pipelines._local import in_process, up_to_date
from fixmine.pipelines._local.build import run_build
from fixmine.pipelines._local.instance import open_instance
from fixmine.records import Candidate, Window
from fixmine.settings import Forge, Repository, Settings
from fixmine.validation._audit import remade
from fixmine.validation._data_quality import expectations
from fixmine.validation._stages import runner
from fixmine.validation._stages.runner import CachedRejection, StageResult, StageRunner
from support import tasks
from support.repos import Repo
from support.servers.forge import TOKEN, ForgeServer, Item, Project

pytestmark = pytest.mark.slow


def fix(repo, name):
    """The change ends as a task, unless `name` begins with a reason to refuse it."""
    module = name.replace("-", "_")
    files = {f"{module}.py": f"{module} = 1\n", f"tests/test_{module}.py": f"def test_{module}(): ...\n"}
    return repo.commit(f"{name} is off by one", files)


def prepare(stage_runner, key, repository, mirror):
    found = stage_runner.cache.need("candidate", key, Candidate)
    name = found.title.split()[0]
    if name in ("flaky", "timeout", "network"):
        return StageResult(found.fix_commit, refusal=CachedRejection(name, "as planted", "", (), None))
    own = {field: getattr(found, field) for field in ("instance_id", "fix_commit", "patch_id", "merged_at")}
    task = tasks.make_task(stage_runner.cache, int(found.fix_commit[:4], 16), found.repo, **own)
    return StageResult(found.fix_commit, stage_runner.cache.add("task", task))


def runtime(identity):
    return lambda *_: SimpleNamespace(name="none", identity=identity, enforced={}, interrupted=nullcontext)


class Site:
    """A shallow clone that has been built once: a task, one that is too old, a rejection and an error."""

    def __init__(self, path):
        self.path, self.repo = path, Repo(path / "origin")
        self.repo.commit("Start", {"README.md": "Prices.\n"})
        fix(self.repo, "unseen")
        self.repo.commit("Describe the project", {"README.md": "Prices, in cents.\n"})
        fix(self.repo, "old")
        self.repo.now += timedelta(days=20)
        self.flaky, self.timeout, self.task = (fix(self.repo, name) for name in ("flaky", "timeout", "rate"))
        self.repo.git("clone", "-q", "--depth=5", f"file://{self.repo.path}", str(path / "shop"))
        self.repo.path = path / "shop"

    def build(self, repository=None, options=None, **tables):
        places = {"store": str(self.path / "store"), "review": str(self.path / "review.toml")}
        listed = [Repository(url=str(self.repo.path), **(repository or {}))]
        tables = {"corpus": {"max_age_days": 10}, "split": {"holdout": 1}, "repository": listed, **tables}
        return BuildContext(Settings.model_validate(places | tables), **(options or {}))

    @property
    def store(self):
        return self.build().store


@pytest.fixture(scope="module")
def built_once(tmp_path_factory):
    root = tmp_path_factory.mktemp("up_to_date")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FIXMINE_HOME", str(root / "site/home"))
        patch.setattr(expectations, "check", lambda store, cache, draft: [])
        patch.setattr(runner, "open_runtime", runtime("one"))
        patch.setattr(StageRunner, "prepare", prepare)
        for step in ("derive", "validate"):
            patch.setattr(StageRunner, step, lambda stage_runner, key, varying=(): StageResult("", key))
        site = Site(root / "site")
        site.first = run_build(site.build())
        shutil.copytree(site.path, root / "saved")
        yield site


@pytest.fixture
def site(built_once, monkeypatch):
    shutil.rmtree(built_once.path)
    shutil.copytree(built_once.path.with_name("saved"), built_once.path)
    monkeypatch.setenv("FIXMINE_HOME", str(built_once.path / "home"))
    return built_once


def quickly(build):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(in_process, "run_jobs", lambda build: pytest.fail("Dagster was started"))
        return run_build(build)


def explained(build):
    return unpublished_ledger.ledger(build.store, build.cache)


def test_it_reports_and_explains_what_the_assets_would(site, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(
            candidate_cache, "pending_candidates", lambda *_: pytest.fail("the history was mined again")
        )
        quick, told = quickly(site.build()), explained(site.build())
    assert (quick.pin, quick.draft.parent, quick.test_runs) == (site.first.pin, site.first.pin, 0)
    assert {row.reason for row in quick.ledger} >= {None, "too-old", "flaky", "timeout"}
    shutil.rmtree(site.path / "home/cache")
    assert (run_build(site.build()), explained(site.build())) == (quick, told)
    assert quickly(site.build()) == quick


def test_any_error_in_finding_out_is_left_to_the_assets(site, monkeypatch):
    monkeypatch.setattr(
        up_to_date, "cached_pending_candidates", lambda *_: {}["a field that a forge left out"]
    )
    assert up_to_date.draft_if_up_to_date(site.build()) is None


def test_finding_out_imports_no_dagster():
    program = (
        "import sys, fixmine.cli.main, fixmine.pipelines._local.build; sys.exit('dagster' in sys.modules)"
    )
    subprocess.run([sys.executable, "-P", "-c", program], check=True)


def test_another_branch_and_the_number_of_jobs_start_nothing(site):
    site.repo.git("switch", "-qc", "idea")
    fix(site.repo, "unmerged")
    assert quickly(site.build(options={"jobs": 7})).pin == site.first.pin


def test_a_corpus_still_goes_stale(site, monkeypatch):
    assert quickly(site.build()).warnings == []
    later = datetime.now(UTC) + timedelta(days=40)
    monkeypatch.setattr(yield_alerts, "datetime", SimpleNamespace(now=lambda zone: later))
    assert quickly(site.build()).warnings == ["the corpus is stale: its latest version, v1, is 40 days old"]


def mined_by_the_ui(site, patch):
    build = site.build()
    [last] = build.last_repo_results(["shop"])
    build.cache.put("output", build.output_key("validated_tasks", "shop"), replace(last, ledger=()))


def published_elsewhere(site, patch):
    task = site.store.latest().task(f"shop-{site.task[:12]}")
    tasks.build(site.store, site.build().cache, [replace(task, recipe="another")])


def lost(kind):
    return lambda site, patch: shutil.rmtree(site.path / "home/cache" / kind)


def built_with(**arguments):
    return lambda site, patch: site.build(**arguments)


CHANGES = {
    "a commit": lambda site, patch: site.repo.commit("Say more", {"README.md": "More.\n"}),
    "a forced push": lambda site, patch: site.repo.git("reset", "-q", "--hard", "HEAD~"),
    "a deeper clone": lambda site, patch: site.repo.git("fetch", "-q", "--unshallow"),
    "a lost repository": lambda site, patch: shutil.rmtree(site.repo.path),
    "a window": built_with(options={"window": Window(limit=2)}),
    "--retry-errors": built_with(options={"retry_errors": True}),
    "a limit": built_with(limits={"seconds": 5}),
    "an age limit": built_with(corpus={}),
    "an override": built_with(repository={"python": "3.9"}),
    "a review": lambda site, patch: (site.path / "review.toml").write_text(
        f'[[task]]\nid = "{site.flaky}"\ndecision = "accept"\n'
    ),
    "a runtime": lambda site, patch: patch.setattr(runner, "open_runtime", runtime("another")),
    "a platform": lambda site, patch: patch.setattr(up_to_date, "this_platform", lambda: "another"),
    "an upgrade": lambda site, patch: patch.setattr(up_to_date, "installed_tools", lambda: "another"),
    "new mining code": lambda site, patch: patch.setitem(runner.CACHE_VERSIONS, "mined", 0),
    "a retirement": lambda site, patch: tasks.retire(site.store, *site.store.latest().tasks("holdout")),
    "a withdrawal": lambda site, patch: withdrawal.withdraw(
        site.store, withdrawal.plan(site.store, "v1", "it leaked", ())
    ),
    "a deleted store": lambda site, patch: shutil.rmtree(site.path / "store"),
    "a damaged store": lambda site, patch: (site.path / "store/v1/working/tasks.parquet").write_text("torn"),
    "another machine's version": published_elsewhere,
    "a run in the UI": mined_by_the_ui,
    "a pruned cache": lambda site, patch: disk_usage.prune(disk_usage.survey(), max_bytes=0),
    "a lost task": lost("task"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_any_change_starts_the_assets(site, monkeypatch, change):
    made = CHANGES[change](site, monkeypatch)
    assert up_to_date.draft_if_up_to_date(made if isinstance(made, BuildContext) else site.build()) is None


def test_each_stage_works_once_and_only_while_its_own_asset_is_running(site, monkeypatch):
    fix(site.repo, "tax")
    build, seen = site.build(options={"jobs": 2}), []

    def spy(stage):
        def work(stage_runner, key, varying=()):
            [run] = instance.get_runs(limit=1)
            started = instance.all_logs(run.run_id, dg.DagsterEventType.STEP_START)
            seen.append((stage, key, started[-1].step_key.partition("[")[0]))
            return StageResult("", key)

        return work

    for stage in ("derive", "validate"):
        monkeypatch.setattr(StageRunner, stage, spy(stage))
    with open_instance(build.settings) as instance:
        run_build(build)
    assert len(seen) == len(set(seen))
    assert {(stage, step) for stage, _, step in seen} == {
        ("derive", "derived_tasks.derive_batch"),
        ("validate", "validated_tasks.validate_batch"),
    }


def test_batches_share_the_replays_and_the_last_one_makes_the_row(site, monkeypatch):
    build, steps = site.build(options={"batch_size": 1}, limits={"seconds": 5}), []
    name = f"shop-{site.task[:12]}"
    AuditFiles(build.store, name).save_audit(Audit(name, "audited", "", ""))

    def replay(task, audit, bench):
        [run] = instance.get_runs(limit=1)
        started = instance.all_logs(run.run_id, dg.DagsterEventType.STEP_START)
        steps.append(started[-1].step_key.partition("[")[0])
        return replace(task, trust="audited")

    monkeypatch.setattr(remade, "replay", replay)
    with open_instance(build.settings) as instance:
        run_build(build)
    assert steps == ["validated_tasks.validate_batch", "validated_tasks.gather_validated"]
    assert build.store.latest().task(name).trust == "audited"


def test_a_transient_error_is_tried_again(site):
    fix(site.repo, "network")
    assert "network" in {row.reason for row in run_build(site.build()).ledger}
    assert up_to_date.draft_if_up_to_date(site.build()) is None


def test_a_forge_is_asked_once_and_its_changes_are_noticed(site, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("FORGE_TOKEN", TOKEN)
    with closing(ForgeServer("github")) as server:
        project = server.projects["acme/shop"] = Project(site.repo.path)
        forge = Forge(kind="github", url=server.url, token_env="FORGE_TOKEN")
        hosted = {"repository": {"project": "acme/shop"}, "forge": [forge]}
        run_build(site.build(**hosted))
        server.log.clear()
        quickly(site.build(**hosted))
        assert len(server.log) == 1
        now = site.repo.now
        project.add(Item(1, "Keep the cents of a refund in totals", "", now, now, now, commit=site.flaky))
        assert up_to_date.draft_if_up_to_date(site.build(**hosted)) is None


def test_cached_candidates_follow_a_named_branch_and_are_mined_again_if_lost(site):
    def listed():
        build = site.build(options={"window": Window(commits=("idea",))})
        with Mirror.sync(build.repository("shop")) as mirror:
            found = candidate_cache.cached_pending_candidates(build, VersionedRepoResult("shop", mirror.head))
        return [build.cache.need("candidate", key, Candidate).fix_commit for key in found.tasks]

    site.repo.git("switch", "-qc", "idea")
    for name in ("first", "second"):
        commit = fix(site.repo, name)
        assert listed() == [commit]
    shutil.rmtree(site.path / "home/cache/candidate")
    assert listed() == [commit]


def test_new_mining_code_mines_again_and_remakes_no_published_task(site, monkeypatch):
    mined, real = [], candidate_cache.pending_candidates
    monkeypatch.setattr(
        candidate_cache, "pending_candidates", lambda *given: mined.append(real(*given)) or mined[-1]
    )
    monkeypatch.setitem(runner.CACHE_VERSIONS, "mined", 0)
    candidate_cache.cached_pending_candidates(site.build(), VersionedRepoResult("shop", site.task))
    [found] = mined
    assert [row.outcome for row in found.ledger if row.fix_commit == site.task] == ["published"]


def test_installing_a_package_changes_the_installed_tools(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    before = candidate_cache.installed_tools.__wrapped__()
    (tmp_path / "new-1.dist-info").mkdir()
    assert candidate_cache.installed_tools.__wrapped__() != before
