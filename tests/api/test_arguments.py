"""What a program may pass to the public functions, and what it gets back besides the result."""

import logging
from datetime import date
from pathlib import Path

import pytest

import fixmine
from fixmine._api import preflight
from fixmine.cache import Cache
from support.repos import Repo
from support.tasks import build, make_tasks


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def tasks(tmp_path):
    made = make_tasks(Cache(), range(4))
    build(fixmine.Store(tmp_path / "store"), Cache(), made, split={"holdout": 0})
    return made


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fixmine.build("shop", jobs=0), "--jobs: 0"),
        (lambda: fixmine.build("shop", limit="5"), "--limit: '5'"),
        (lambda: fixmine.build("shop", since="soon"), "--since: 'soon'"),
        (lambda: fixmine.build("shop", runtime="chroot"), "no chroot runtime"),
        (lambda: fixmine.build("shop", config="absent.toml"), "cannot read absent.toml"),
        (lambda: fixmine.build("shop", config=fixmine.Settings()), "pass them to load_settings"),
        (lambda: fixmine.build(Path("shop")), "shop.* does not exist"),
        (lambda: fixmine.draw("store", "v1", 0, "out"), "--size: 0"),
        (lambda: fixmine.draw("store", "v1", 1, "out", allocation="even"), "proportional, equal"),
        (lambda: fixmine.export("store", "v1", "out", split="test"), "working, holdout"),
        (lambda: fixmine.export("store", "v1", "out", format="csv"), "no format 'csv'"),
        (lambda: fixmine.evaluate("store", "v1", [], "out"), "no predictions"),
        (lambda: fixmine.checkout("store", "v1", "shop-1", "out"), "no versions"),
    ],
)
def test_a_bad_argument_is_refused_and_nothing_is_written(call, message, tmp_path):
    with pytest.raises(fixmine.InputError, match=message):
        call()
    assert list(tmp_path.iterdir()) == []


def test_dates_paths_and_single_values_are_taken_in_any_form(tasks):
    options = {"split": "working", "seed": 3}
    first = fixmine.draw("store", "v1", 2, "a.parquet", after="2025-01-02", repo="acme/billing", **options)
    second = fixmine.draw(
        Path("store"), "v1", 2, Path("b.parquet"), after=date(2025, 1, 2), repo=["acme/billing"], **options
    )
    assert set(first.ids) == {task.instance_id for task in tasks[2:]}
    assert first.out.read_bytes() == second.out.read_bytes()


def test_the_store_argument_wins_over_the_config(tasks):
    Path("other.toml").write_text('store = "store"')
    for config in ("other.toml", fixmine.load_settings("other.toml")):
        assert fixmine.export(None, "v1", "copy", config=config).tasks == 4
        with pytest.raises(fixmine.InputError, match=r"no versions in .*elsewhere"):
            fixmine.export("elsewhere", "v1", "copy", config=config)


def test_a_warning_is_returned_and_logged_but_not_printed(tasks, caplog, capsys):
    sample = fixmine.draw("store", "v1", 2, "a.parquet", split="working")
    copy = fixmine.export("store", "v1", "copy", only=sample.out)
    [warning] = fixmine.draw(copy.store, "v1", 1, "b.parquet", split="working").warnings
    assert "holds a selection" in warning
    assert caplog.messages == [warning]
    assert capsys.readouterr() == ("", "")


@pytest.mark.slow
def test_a_build_returns_what_was_logged_and_does_not_raise_for_an_empty_corpus(tmp_path, monkeypatch):
    repo = Repo(tmp_path / "shop")
    repo.commit("Start", {"prices.py": ""})
    repo.commit("Describe the project", {"README.md": "Prices.\n"})
    log = logging.getLogger("fixmine.mining")
    monkeypatch.setattr(
        preflight, "check_home", lambda: log.warning("retrying https://me:hunter2@git.invalid")
    )
    built = fixmine.build(repo.path)
    assert (built.pin, built.funnel, built.failures) == (None, {"no-source": 1}, {})
    [notice] = built.notices
    assert "git.invalid" in notice
    assert "hunter2" not in notice
