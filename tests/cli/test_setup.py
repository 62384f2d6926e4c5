import os
import re
import signal
import socket
import tomllib
from pathlib import Path

import pytest

from fixmine._api import doctor
from fixmine.config import load_settings
from fixmine.errors import Dropped
from fixmine.settings import Overrides, Repository, Section, Settings
from support.repos import Repo

TABLES = {"": Settings, "repository": Repository} | {
    name: type(field.default)
    for name, field in Settings.model_fields.items()
    if isinstance(field.default, Section)
}
KEYS = [
    (table, field.alias or name, field.default)
    for table, model in TABLES.items()
    for name, field in model.model_fields.items()
    if table or (field.alias or name) not in (*TABLES, "forge", "tracker", "agent")
]


def switched_on(path):
    path.write_text(re.sub(r"(?m)^# (?=[\w-]+ = |\[\[)", "", path.read_text()))
    return path


def test_config_as_written_changes_no_default(cli):
    assert cli("init").status == 0
    loaded = load_settings(cli.path / "fixmine.toml")
    assert loaded == Settings(store=loaded.store, review=str(cli.path / Settings().review))


@pytest.mark.parametrize("repos", [[], ["one", "two"]])
def test_every_key_can_be_switched_on_and_shows_its_default(cli, repos):
    cli("init", *repos)
    path = cli.path / "fixmine.toml"
    assert not re.findall(r"(?m)^# [\w-]+ = (?!.*  # \w).*", path.read_text()), "a key has no note"
    loaded = load_settings(switched_on(path))
    written = tomllib.loads(path.read_text())
    tables = {**written, "": written, "repository": written["repository"][0]}
    assert len(loaded.repositories) == (len(repos) or 1)
    for table, key, default in KEYS:
        value = tables[table][key]
        if default is not None and key not in ("url", "name"):
            assert (tuple(value) if isinstance(value, list) else value) == default


@pytest.mark.parametrize(
    ("files", "keys", "words"),
    [
        (
            {".python-version": "3.11", "requirements-dev.txt": "six", "tests/test_a.py": ""},
            {"python": "3.11", "requirements": ("requirements-dev.txt",)},
            "pytest",
        ),
        (
            {
                ".nvmrc": "20",
                "package.json": '{"scripts": {"test": "eslint . && c8 mocha -R dot"}}',
                "test/a.js": "",
            },
            {"node": "20", "test": "mocha"},
            "npm",
        ),
        ({"go.mod": "module a\ngo 1.23.1\n", "a_test.go": ""}, {"conda": ("go-nocgo 1.23.*",)}, "Go in ."),
        ({"a_test.rs": ""}, {}, "`junit`"),
    ],
    ids=["python", "node", "go", "rust"],
)
def test_what_was_detected_is_written_down_and_can_be_switched_on(cli, files, keys, words):
    Repo(cli.path / "shop").commit("Start", files)
    cli("init", "shop")
    path = cli.path / "fixmine.toml"
    assert words in path.read_text().partition("# Detected")[2].split("\n")[1]
    assert load_settings(path).repositories[0].overrides == Overrides()
    path.write_text(re.sub(r"(?m)^# (?=.*# detected$)", "", path.read_text()))
    assert load_settings(path).repositories[0].overrides == Overrides(**keys)


def test_docs_have_every_key():
    text = (Path(__file__).parents[2] / "docs/reference/config.md").read_text()
    sections = dict(re.findall(r"(?ms)^## `\[+(\w+)\]+`$(.*?)(?=^## |\Z)", text)) | {"": text}
    assert [(table, key) for table, key, _ in KEYS if f"| `{key}` |" not in sections.get(table, "")] == []


@pytest.mark.parametrize(
    "name", ['a "b" \\n #c', "x\n[gates]\ny", "$(a) `b`", "café 😀\x7f", "a:b", "~x", "-x"]
)
def test_any_path_stays_text(cli, name):
    (cli.path / name).mkdir()
    made = cli("init", "--config", "conf/my.toml", "--store", name, "--json", "--", name).json
    loaded = load_settings(switched_on(Path(made["config"])))
    assert [each.url for each in loaded.repositories] == [str(cli.path / name)]
    assert loaded.store == str(cli.path / name)


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ("https://me:hunter2@git.example.com/acme/shop.git", "https://git.example.com/acme/shop.git"),
        ("https://me:a/hunter2@git.example.com/acme/shop", "https://git.example.com/acme/shop"),
        ("https://git.example.com/acme/shop?token=hunter2", "https://git.example.com/acme/shop"),
        ("ssh://git:hunter2@git.example.com/acme/shop", "ssh://git@git.example.com/acme/shop"),
        ("git@git.example.com:acme/shop.git", "git@git.example.com:acme/shop.git"),
    ],
)
def test_urls_are_written_without_credentials(cli, typed, written):
    ran = cli("init", typed, "--no-detect", "--json")
    assert ran.json["repositories"] == [{"url": written, "name": "acme/shop"}]
    assert "hunter2" not in ran.err + (cli.path / "fixmine.toml").read_text()


def test_repositories_get_distinct_names_and_a_missing_one_a_warning(cli):
    cli.project("a/shop")
    ran = cli("init", "a/shop", "b/shop", "a/shop/")
    assert [each.name for each in load_settings(cli.path / "fixmine.toml").repositories] == [
        "shop",
        "shop-2",
    ]
    assert ran.err.count("warning") == 1
    assert "b/shop does not exist" in ran.err


def test_path_that_is_not_utf8(cli):
    assert cli("init", os.fsdecode(b"caf\xe9")).refused()
    assert not cli.files(".")


def test_port_in_use(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert cli("ui", "--port", taken.getsockname()[1]).refused("in use", "--port")


def test_ui_imports_nothing_from_the_current_folder(cli, home, monkeypatch):
    started = {}

    def execve(program, argv, variables):
        started.update(variables, argv=argv, folder=Path.cwd(), on_interrupt=signal.getsignal(signal.SIGINT))

    monkeypatch.setattr(os, "execve", execve)
    monkeypatch.setattr(os, "dup2", lambda source, target: None)
    (cli.path / "fixmine.toml").write_text('store = "tasks"')
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    ran = cli("ui", "--json", "--port", port)
    signal.signal(signal.SIGINT, handler)
    assert ran.json == {"url": f"http://127.0.0.1:{port}"}
    assert started["on_interrupt"] != signal.SIG_IGN
    assert started["folder"] == Path(started["DAGSTER_HOME"]) == home / "dagster"
    assert started["FIXMINE_CONFIG"] == str(cli.path / "fixmine.toml")
    assert started["FIXMINE_STORE"] == str(cli.path / "tasks")
    assert started["argv"][started["argv"].index("--host") + 1] == "127.0.0.1"
    assert "enabled: false" in (home / "dagster" / "dagster.yaml").read_text()


def statuses(ran):
    assert all(check["remedy"] for check in ran.json["checks"] if check["status"] != "ok")
    return {check["check"]: check["status"] for check in ran.json["checks"]}


@pytest.mark.slow
def test_doctor_on_a_machine_that_can_build(cli, warm_home):
    ran = cli("doctor", "--json")
    assert (ran.status, ran.json["ok"]) == (0, True), ran.err
    assert {statuses(ran)[name] for name in ("git", "sandbox", "limits", "package index")} == {"ok"}
    assert not cli.files(".")


@pytest.mark.slow
def test_doctor_finds_an_index_and_limits_that_cannot_work(cli, warm_home, monkeypatch):
    (cli.path / "index").mkdir()
    (cli.path / "fixmine.toml").write_text("[limits]\ncpus = 100000")
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    for name in [name for name in os.environ if re.match("(UV|PIP)_.*(INDEX|LINKS)", name)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("UV_DEFAULT_INDEX", str(cli.path / "index"))
    ran = cli("doctor", "--json")
    assert ran.status == 1
    assert [name for name, status in statuses(ran).items() if status == "failed"] == [
        "limits",
        "package index",
    ]


def test_doctor_reports_every_problem_at_once(cli, monkeypatch):
    git = cli.path / "git"
    git.write_text("#!/bin/sh\necho git version 2.25.1\n")
    git.chmod(0o755)
    (cli.path / "fixmine.toml").write_text("stor = 1")
    monkeypatch.setenv("PATH", str(cli.path))
    monkeypatch.setenv("FIXMINE_HOME", str(git / "home"))
    ran = cli("doctor", "--json")
    assert (ran.status, ran.json["ok"]) == (1, False)
    assert [name for name, status in statuses(ran).items() if status == "failed"] == ["git", "home", "config"]
    assert statuses(ran)["sandbox"] == "skipped"


def test_doctor_with_no_network_store_or_repository(cli, monkeypatch):
    def solve(specs, cache):
        raise Dropped("network", "no answer from https://me:hunter2@mirror.example.com")

    monkeypatch.setattr(doctor.toolchains, "solve", solve)
    (cli.path / "fixmine.toml").write_text('[[repository]]\nurl = "gone"')
    ran = cli("doctor", "--store", "fixmine.toml")
    assert ran.status == 1
    assert "Fix before building: store, repository gone, conda-forge." in ran.out
    assert "FIXMINE_CONDA_CHANNEL" in ran.out
    assert "hunter2" not in ran.out
