import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from filelock import FileLock

from fixmine._waits import USUAL_SECONDS, locked, waiting_for
from fixmine.assets._runtime.journal import Journal
from fixmine.cli._notices import REPEAT_SECONDS, WaitLines
from fixmine.cli.output import ProgressLine
from fixmine.environments.folders import ensure_folder
from support.servers.processes import running, until

HOUR = 3600


def subjects(lines, now):
    return [line.removeprefix("waiting for ").rpartition(" (")[0] for line in lines.due(now)]


def test_a_wait_is_reported_once_it_is_long_and_then_at_intervals():
    lines, before = WaitLines(), time.monotonic()
    with waiting_for("a clone of https://dev:hunter2@git.invalid/shop"):
        long = time.monotonic() + USUAL_SECONDS
        reported = [subjects(lines, now) for now in (before, long, long + 1, long + REPEAT_SECONDS + 1)]
    assert [len(each) for each in reported] == [0, 1, 0, 1]
    assert "git.invalid/shop" in reported[1][0]
    assert "hunter2" not in reported[1][0]
    assert subjects(lines, long + HOUR) == []


def test_each_thread_reports_its_innermost_long_wait_and_equal_ones_share_a_line():
    lines, inside, over = WaitLines(), threading.Barrier(3), threading.Event()

    def job():
        with waiting_for("an environment"), waiting_for("an install"), waiting_for("a test", 2 * HOUR):
            inside.wait()
            over.wait()

    with ThreadPoolExecutor(2) as pool:
        for _ in range(2):
            pool.submit(job)
        inside.wait()
        reported = subjects(lines, time.monotonic() + HOUR)
        over.set()
    assert reported == ["an install"]


def test_a_lock_is_waited_for_only_until_it_is_held(tmp_path):
    lines = WaitLines()

    def take():
        with locked(tmp_path / "lock", "its holder"):
            return subjects(lines, time.monotonic() + 2 * HOUR)

    with ThreadPoolExecutor(1) as pool, FileLock(tmp_path / "lock"):
        taken = pool.submit(take)
        reported = until(lambda: subjects(lines, time.monotonic() + HOUR), "the wait", pause=0.01)
    assert (reported, taken.result()) == (["its holder"], [])


def test_a_second_build_says_that_it_waits_for_the_first(cli, tmp_path):
    cli.project("shop")
    lock = Journal(str(cli.path / "corpus-store")).lock
    command = [sys.executable, "-m", "fixmine.cli", "build", "shop"]
    with FileLock(lock), running(command, tmp_path / "log", cwd=cli.path) as second:
        line = f"waiting for another build of {cli.path}/corpus-store to finish"
        until(lambda: line in second.log.read_text(), "the line", second, pause=0.1)


def test_an_install_is_a_wait(home):
    lines, reported = WaitLines(), []
    ensure_folder(
        "toolchains", "key", lambda folder: reported.extend(subjects(lines, time.monotonic() + HOUR))
    )
    assert reported == [f"toolchains to be installed in {home}"]


def test_a_stage_that_finishes_nothing_is_a_wait():
    lines, progress, reported = WaitLines(), ProgressLine(), []
    for done in range(3):
        progress("grading", done, 2)
        reported.append(subjects(lines, time.monotonic() + HOUR))
    assert reported == [["grading 1/2"], ["grading 2/2"], []]
