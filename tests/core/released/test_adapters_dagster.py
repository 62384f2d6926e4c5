"""Released names of the old coordinator, thread pool and code fingerprint still do their jobs."""

import importlib
from types import SimpleNamespace

import pytest

from fixmine.records import RepoResult
from fixmine.settings import Repository, Schedule, Settings
from fixmine.validation._stages import runner
from support import tasks

pytestmark = pytest.mark.slow


def released(module):
    return importlib.import_module(f"fixmine.{module}")


def test_a_crew_runs_the_stages_of_a_build(monkeypatch):
    monkeypatch.setattr(runner, "open_runtime", lambda *_: SimpleNamespace(name="none", identity="none"))
    progress, busy = [], []
    build = released("assets.build").Build(Settings(), progress=lambda *told: progress.append(told))
    with (
        released("assets.crew").Crew(workshop=build.workshop, jobs=2, meanwhile=busy.append) as crew,
        build.by(crew=crew),
    ):
        assert build.each("first", ["a", "b"], str.upper, str.lower) == ["A", "B"]
    assert build.each("second", ["c"], step=str.upper) == ["C"]
    assert busy == [1, 0]
    assert (progress[2], progress[-1]) == (("first", 2, 2), ("second", 1, 1))


def test_a_result_is_overtaken_by_a_version_of_its_repository(tmp_path):
    settings = Settings(store=str(tmp_path), repository=[Repository(url="/till")])
    build = released("assets.build").Build(settings)
    build.cache.put("output", build.output_key("validated_tasks", "till"), RepoResult("till"))
    assert build.overtaken() == []
    tasks.build(build.store, build.cache, tasks.make_tasks(build.cache, [1], "till"))
    assert build.overtaken() == ["till"]


def test_tooling_follows_the_code_that_mines(monkeypatch):
    before = released("assets.shortlists").tooling()
    monkeypatch.setitem(runner.CACHE_VERSIONS, "mined", 0)
    assert released("assets.shortlists").tooling() != before


def test_a_refresh_goes_from_begun_to_ended():
    old = released("pipelines.refreshes")
    state = old.begun(old.State(setbacks={"b": old.Setback(1, 0)}), ["a", "b"], 1, "r", 0)
    mining = {"a": "succeeded", "b": "failed"}
    stages = [({},), ({**mining, "b": "running"},), (mining, ["failed"]), (mining, ["failed", "succeeded"])]
    moves = [old.next_move(state.refresh, old.Progress(*each)) for each in stages]
    assert moves == ["mine", "wait", "publish", "end"]
    assert old.unstarted(state.refresh, old.Progress({"a": "running"})) == ["b"]
    state = old.ended(state, old.Progress(*stages[-1]), [RepoResult("a", "f00")], {"a"}, Schedule(), 5)
    assert (state.refresh, state.heads, state.setbacks) == (None, {"a": "f00"}, {"b": old.Setback(2, 1805)})
    assert [old.checks_are_due(state, now) for now in (old.DAY, old.DAY + 5)] == [False, True]
