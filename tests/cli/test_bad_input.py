import http.server
import os
import threading

import pytest

from fixmine.cache import Cache
from fixmine.corpus.store import Store
from support.repos import Repo
from support.tasks import build, make_tasks


@pytest.fixture(scope="module")
def fixmine(module_cli, tmp_path_factory):
    """A folder with a store, a sound repository, and things that are neither."""
    path = module_cli.path
    module_cli.fix(module_cli.project("shop"))
    module_cli.project("other/shop")
    Repo(path / "empty")
    (path / "plain").mkdir()
    (path / "file").write_text("text")
    for name, text in {
        "key": "[limits]\nsecnds = 5",
        "syntax": "store = corpus",
        "time": '[split]\nby = "time"',
        "cache": 'cache = "nowhere://x"',
        "cache-file": 'cache = "file/cache"',
        "branch": '[[repository]]\nurl = "shop"\nbranch = "trunk"',
        "review": 'review = "file"',
    }.items():
        (path / f"{name}.toml").write_text(text)
    cache = Cache(str(tmp_path_factory.mktemp("cache")))
    build(Store(path / "corpus-store"), cache, make_tasks(cache, range(3)))
    return module_cli


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("build", ["no repository"]),
        ("build nowhere", ["nowhere", "does not exist"]),
        ("build shop nowhere", ["nowhere", "does not exist"]),
        ("build plain", ["not a git repository"]),
        ("build file", ["not a git repository"]),
        ("build shop/tests", ["give its root"]),
        ("build empty", ["empty repository"]),
        ("build shop other/shop", ["both called 'shop'"]),
        ("build shop --since yesterday", ["--since", "YYYY-MM-DD"]),
        ("build shop --since 01/02/2025", ["--since", "YYYY-MM-DD"]),
        ("build shop --until 2025-02-30", ["--until", "YYYY-MM-DD"]),
        ("build shop --since 2025-07-01 --until 2025-01-01", ["swap"]),
        ("build shop --commit 0123abc", ["0123abc", "no such commit"]),
        ("build shop --limit 0", ["--limit"]),
        ("build shop --runtime chroot", ["--runtime"]),
        ("build shop --sinse 2025-01-01", ["--since"]),
        ("build shop --config key.toml", ["secnds", "`seconds`"]),
        ("build shop --config syntax.toml", ["line 1", "quotes"]),
        ("build shop --config absent.toml", ["absent.toml"]),
        ("build shop --config plain", ["cannot read plain"]),
        ("build shop --config time.toml", ["cutoff"]),
        ("build shop --config cache.toml", ["cannot open the cache"]),
        ("build shop --config cache-file.toml", ["is not a folder"]),
        ("build shop --config review.toml", ["not valid TOML"]),
        ("build --config branch.toml", ["no branch 'trunk'"]),
        ("build shop --store file", ["cannot write to the store"]),
        ("build shop --store file/below", ["cannot write to the store"]),
        ("build shop --store nowhere://x", ["cannot open the store"]),
        ("build shop --store=", ["no address"]),
        ("candidates nowhere", ["does not exist"]),
        ("explain 0123abc", ["no build has looked at"]),
        ("explain 0123abc --store plain", ["no build is known"]),
        ("explain 0123abc --config cache.toml", ["cannot open the cache"]),
        ("verify v7", ["no v7", "v1"]),
        ("verify v1@00000000", ["check the pin"]),
        ("pull newest --out copy", ["not a version"]),
        ("pull v1 --out shop", ["shop"]),
        ("pull v1", ["--out"]),
        ("init --config key.toml", ["exists"]),
        ("init --config file/new.toml", ["is not a folder"]),
        ("ui --config key.toml", ["`seconds`"]),
        ("ui --port 70000", ["--port"]),
        ("bild", ["bild"]),
    ],
)
def test_one_message_and_nothing_changes(fixmine, command, words):
    before = fixmine.files(".")
    assert fixmine(*command.split(), "--json").refused(*words)
    assert fixmine.files(".") == before


@pytest.mark.parametrize("login", ["", "me:hunter2@", "me:hun/ter2@"])
def test_url_that_needs_a_password(fixmine, login, monkeypatch):
    class Locked(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            self.end_headers()

        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    before = fixmine.files(".")
    with http.server.HTTPServer(("127.0.0.1", 0), Locked) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        ran = fixmine("build", f"http://{login}127.0.0.1:{server.server_port}/acme/shop.git")
        server.shutdown()
    assert ran.refused("needs a password", "credential helper")
    assert "ter2" not in ran.err
    assert fixmine.files(".") == before


def test_home_that_cannot_be_written(fixmine, monkeypatch):
    monkeypatch.setenv("FIXMINE_HOME", str(fixmine.path / "file" / "home"))
    assert fixmine("build", "shop").refused("FIXMINE_HOME")


def test_a_path_cannot_drive_the_terminal(fixmine):
    assert "\x1b" not in fixmine("build", "a\x1b]0;title\x07").err


@pytest.mark.parametrize("window", ["--since 0001-01-01", "--until 9999-12-31"])
def test_dates_at_the_ends_of_the_calendar(fixmine, window):
    assert [row["outcome"] for row in fixmine("candidates", "shop", "--json", *window.split()).json] == [
        "candidate"
    ]


def test_window_before_any_history(fixmine):
    assert fixmine("candidates", "shop", "--json", "--until", "0001-01-02").json == []
