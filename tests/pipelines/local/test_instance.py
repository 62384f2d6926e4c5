"""Dagster's state under `$FIXMINE_HOME`: damaged, edited, or at an awkward path."""

import os
import shutil
import sys
from pathlib import Path

import dagster as dg
import pytest

from fixmine.errors import InputError
from fixmine.pipelines._local.instance import SETTINGS, open_instance
from fixmine.settings import Settings
from support.repos import Repo
from support.servers.processes import running

pytestmark = pytest.mark.slow


def runs_after_one_more():
    with open_instance(Settings()) as instance:
        instance.report_engine_event("Seen.", instance.add_run(dg.DagsterRun("job")))
        instance.all_instigator_state()
        return instance.get_runs_count()


@pytest.fixture(scope="module")
def used(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FIXMINE_HOME", str(path := tmp_path_factory.mktemp("used")))
        runs_after_one_more()
    return path / "dagster"


@pytest.fixture
def folder(used, home):
    return Path(shutil.copytree(used, home / "dagster"))


@pytest.mark.parametrize(
    ("name", "damage", "runs"),
    [
        ("history/runs.db", lambda data: data[: len(data) // 2], 1),
        ("history/runs.db", lambda data: b"", 1),
        ("history/runs/index.db", lambda data: data[:8192] + b"\xff" * (len(data) - 8192), 1),
        ("schedules/schedules.db", lambda data: b"no database", 1),
        ("dagster.yaml", lambda data: data[: data.index(b"limit:")], 2),
        ("dagster.yaml", lambda data: b"\0\xff" * 50, 2),
    ],
)
def test_what_is_damaged_is_made_again(folder, caplog, name, damage, runs):
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    assert runs_after_one_more() == runs
    assert f"{name} was damaged" in caplog.text
    assert list(folder.glob("*.damaged"))
    assert (folder / "dagster.yaml").read_text() == SETTINGS


def test_the_users_settings_stay_and_a_mistake_in_them_is_named(folder):
    (folder / "dagster.yaml").write_text(edited := SETTINGS.replace("limit: 2", "limit: 5"))
    assert runs_after_one_more() == 2
    assert (folder / "dagster.yaml").read_text() == edited
    (folder / "dagster.yaml").write_text(SETTINGS.replace("retention", "retension"))
    with pytest.raises(InputError, match=r"dagster\.yaml.*retension"):
        open_instance(Settings())


def test_build_from_a_virtual_environment_and_a_home_with_awkward_names(tmp_path, monkeypatch):
    awkward = tmp_path / "100% a%41?b#c é"
    awkward.mkdir()
    (awkward / "venv").symlink_to(sys.prefix)
    monkeypatch.setenv("FIXMINE_HOME", str(awkward / "home"))
    Repo(tmp_path / "shop").commit("Start", {"README.md": "Prices.\n"})
    python = awkward / "venv" / os.path.relpath(sys.executable, sys.prefix)
    with running([python, "-m", "fixmine.cli", "build", "shop"], tmp_path / "log", cwd=tmp_path) as build:
        build.wait()
    assert "nothing could be published" in build.log.read_text()
    assert (awkward / "home/dagster/history/runs.db").stat().st_size
    assert {path.name for path in tmp_path.iterdir()} == {awkward.name, "shop", "log"}
