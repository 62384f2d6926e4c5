import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from fixmine.cache import Cache, digest
from fixmine.corpus.store import Store
from fixmine.environments.folders import ensure_folder, scratch
from support.tasks import build, make_tasks

pytestmark = pytest.mark.slow

MB = 1_000_000
WORKER = """
import sys
from fixmine.cache import Cache, digest
from fixmine.environments.folders import ensure_folder, scratch

cache = Cache()
with scratch() as folder:
    kept = ensure_folder("dependencies", digest("needed"), None)
    assert cache.get("run", digest("needed"), str)
    print(flush=True)
    input()
    assert folder.is_dir() and (kept / "file").is_file() and cache.get("run", digest("needed"), str)
"""


@pytest.fixture
def tasks(cli):
    cache, store = Cache(leased=False), Store(cli.path / "corpus-store")
    made = make_tasks(cache, range(4))
    build(store, cache, made[:2])
    build(store, cache, made[2:])
    return made


def age(path, days):
    os.utime(path, (time.time() - days * 86400,) * 2)


def folder(name, days=0, kind="dependencies", fill=lambda file: file.write_bytes(bytes(MB))):
    made = ensure_folder(kind, digest(name), lambda partial: fill(partial / "file"))
    age(made.with_suffix(".lock"), days)
    return made


def entry(name, days=0, kind="run", record="result"):
    cache, key = Cache(leased=False), digest(name)
    cache.put(kind, key, record)
    age(path := cache.folder / kind / key[:2] / key, days)
    return path


def test_a_withdrawal_says_what_is_left_and_every_command_says_why(cli, tasks):
    bad = tasks[0].instance_id
    done = cli("withdraw", "v2", "--reason", "counsel's\n finding", "--task", bad, "--yes")
    assert done.status == 0
    for words in (
        "The latest version is v1",
        f"published again: {bad}",
        f"v1                2  {bad}",
        "images",
    ):
        assert words in done.out
    assert cli("withdraw", "v2", "--yes", "--json").json["deleted_files"] == 0
    assert "counsel's finding" in cli("versions").out.splitlines()[2]
    listed = cli("versions", "--json").json
    assert [each["withdrawn"] and each["withdrawn"]["reason"] for each in listed] == [
        None,
        "counsel's finding",
    ]
    for arguments in (
        ("verify", listed[1]["pin"]),
        ("pull", "v2", "--out", "copy"),
        ("diff", "v1", "v2"),
        ("grade", "v2", "--predictions", "gold", "--out", "graded"),
    ):
        assert cli(*arguments).refused("v2", "withdrawn", "counsel's finding")
    assert cli("verify", "latest").status == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("v1", "--reason", "why"), "--yes"),
        (("v1", "--yes"), "--reason"),
        (("v1", "--yes", "--reason", " "), "--reason"),
        (("latest", "--yes", "--reason", "why"), "such as v2"),
        (("v3", "--yes", "--reason", "why"), "there is no v3"),
        (("v1@00000000", "--yes", "--reason", "why"), "check the pin"),
        (("v1", "--yes", "--reason", "why", "--task", "../other"), "no such task"),
    ],
)
def test_a_doubtful_withdrawal_changes_nothing(cli, tasks, arguments, words):
    before = cli.files("corpus-store")
    assert cli("withdraw", *arguments).refused(words)
    assert cli.files("corpus-store") == before


@pytest.mark.parametrize(("answer", "left"), [(b"n\n", 2), (b"y\n", 1)])
def test_a_terminal_is_asked(cli, tasks, monkeypatch, answer, left):
    keyboard, terminal = os.openpty()
    with open(keyboard, "wb", 0) as keys, open(terminal) as stdin:
        keys.write(answer)
        monkeypatch.setattr(sys, "stdin", stdin)
        assert "v1" in cli("withdraw", "v1", "--reason", "why").err
    assert len(Store(cli.path / "corpus-store").versions()) == left


def test_usage_is_by_kind_and_a_linked_file_counts_once(cli):
    first = folder("one", kind="toolchains")
    folder("two", kind="toolchains", fill=lambda file: file.hardlink_to(first / "file"))
    folder("three", kind="novelties")
    entry("four")
    shown = cli("cache", "--json").json
    assert {row["kind"]: (row["items"], row["bytes"] // MB) for row in shown["kinds"]} == {
        "toolchains": (2, 1),
        "novelties": (1, 1),
        "cache/run": (1, 0),
    }
    assert "2.0 MB in all" in cli("cache").out


def test_pruning_goes_by_last_use(cli):
    old = [folder("old", 40), entry("old", 40)]
    kept = [folder("new", 20), entry("new", 20), folder("used", 40), entry("used", 40)]
    ensure_folder("dependencies", digest("used"), pytest.fail)
    Cache(leased=False).get("run", digest("used"), str)
    foretold = cli("cache", "prune", "--older-than", 30, "--dry-run", "--json").json
    assert all(map(Path.exists, old))
    assert cli("cache", "prune", "--older-than", 30, "--json").json == {**foretold, "dry_run": False}
    assert [path.exists() for path in (*old, *kept)] == [False] * 2 + [True] * 4
    assert (folder("old") / "file").exists()


def test_a_size_is_met_by_the_least_recently_used(cli):
    oldest = folder("oldest", 9)
    linked = folder("linked", 1, fill=lambda file: file.hardlink_to(oldest / "file"))
    older, newest = folder("older", 5), folder("newest")
    assert cli("cache", "prune", "--max-size", "2.5MB", "--json").json["freed"] // MB == 1
    assert [path.exists() for path in (oldest, older, linked, newest)] == [False, False, True, True]


def test_an_output_goes_with_the_entry_that_it_names(cli):
    entry("task", 40, "task")
    broken, whole = (entry(name, 1, "output", [digest(name)]) for name in ("task", "other"))
    cli("cache", "prune", "--older-than", 30)
    assert (broken.exists(), whole.exists()) == (False, True)


def test_nothing_but_our_own_is_deleted(cli, home):
    key, outside = digest("theirs"), cli.path / "outside"
    theirs = [
        *(
            home / path
            for path in ("notes.txt", "scratch/ideas/a", "downloads/packages/a", "mirrors/mine.git/a")
        ),
        *(home / path for path in ("cache/pip/http/a", f"photos/{key[:24]}/a", "dagster/dagster.yaml")),
        *(outside / path for path in (f"{key[:2]}/{key}", f"{key[:24]}/a", f"{key[:24]}.lock")),
    ]
    for path in theirs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
        age(path.parent, 400)
    for link in ("linked", "cache/linked", f"photos/{key[::-1][:24]}", "scratch/tmpabcdefgh"):
        (home / link).symlink_to(outside)
    cache = Cache(leased=False)
    version = build(Store(home), cache, make_tasks(cache, [1]))
    ours = folder("ours", fill=lambda file: file.symlink_to(outside))
    with scratch():
        pass
    assert cli("cache", "prune", "--all", "--store", home).status == 0
    assert (ours.exists(), list(cache.entries())) == (False, [])
    assert all(map(Path.exists, theirs)) and version.verify() == []


def test_running_work_keeps_what_it_uses(cli, home):
    needed, idle = ([folder(name, 9), entry(name, 9)] for name in ("needed", "idle"))
    (mirror := home / f"mirrors/shop-{'0' * 16}.git").mkdir(parents=True)
    Path(f"{mirror}.lock").touch()
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", WORKER], stdin=pipe, stdout=pipe) as worker:
        worker.stdout.readline()
        assert "Spared 4 items" in cli("cache", "prune", "--all").out
        worker.communicate(b"\n")
    assert (worker.returncode, any(map(Path.exists, idle))) == (0, False)
    assert cli("cache", "prune", "--all", "--json").json["left"] == 0
    assert not any(map(Path.exists, [*needed, mirror]))


def test_what_killed_work_left_is_pruned(cli, home):
    program = WORKER.replace("input()", "import os; os.kill(os.getpid(), 9)")
    folder("needed"), entry("needed")
    assert subprocess.run([sys.executable, "-c", program]).returncode == -9
    assert cli("cache", "prune", "--all", "--json").json["in_use"] == 0
    assert [*(home / "scratch").iterdir(), *(home / "leases").iterdir()] == []


def test_a_configured_cache_is_included(cli):
    (cli.path / "fixmine.toml").write_text('cache = "results"\n')
    cache = Cache(str(cli.path / "results"), leased=False)
    key = cache.add_blob(b"snapshot")
    assert [row["place"] for row in cli("cache", "--json").json["kinds"]] == [cache.url]
    cli("cache", "prune", "--all")
    assert not cache.has_blob(key)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("prune",), "say what to prune"),
        (("prune", "--all", "--older-than", 30), "either --all"),
        (("--all",), "fixmine cache prune"),
        (("prune", "--older-than", -1), "0 or more"),
        (("prune", "--older-than", "nan"), "0 or more"),
        (("prune", "--max-size", "lots"), "20GB"),
    ],
)
def test_a_doubtful_pruning_deletes_nothing(cli, arguments, words):
    kept = entry("kept", 400)
    assert cli("cache", *arguments).refused(words)
    assert kept.exists()
