import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import pytest

from fixmine.environments.folders import write_files
from fixmine.grading._pool import Pool, each, free_memory_mb, most_tasks
from fixmine.grading._stats import BuildStats

# No test waits this long unless it fails.
PATIENCE = 60


def test_results_keep_the_order_of_the_items():
    second_done, reports = threading.Event(), []

    def work(item):
        assert item != "first" or second_done.wait(PATIENCE)
        return item.upper()

    def report(done):
        reports.append(done)
        if done:
            second_done.set()

    assert each(["first", "second"], work, 2, None, report) == ["FIRST", "SECOND"]
    assert reports == [0, 1, 2]


def test_an_error_is_raised_and_leaves_nothing_running():
    begun, stopped, ended = threading.Event(), threading.Event(), []

    @contextmanager
    def interrupted():
        stopped.set()
        yield

    def work(item):
        if item == "broken":
            assert begun.wait(PATIENCE)
            raise OSError("the disk is full")
        begun.set()
        ended.append(stopped.wait(PATIENCE))

    with pytest.raises(OSError, match="disk is full"):
        each(["slow", "broken"], work, 2, SimpleNamespace(interrupted=interrupted), lambda done: None)
    assert ended == [True]


def started_at_once(pool, *batches):
    """Bring each batch of 12 items from a thread of its own, and count those that start before any ends."""
    release, started = threading.Event(), []

    def work(item):
        started.append(item)
        assert release.wait(PATIENCE)

    with ThreadPoolExecutor() as threads:
        for each_stats in batches:
            waiting = threading.Event()
            pool._changed.wait = partial(wait_and_tell, pool._changed, waiting)
            threads.submit(pool.each, range(12), work, None, lambda done: None, each_stats)
            assert waiting.wait(PATIENCE)
        count = len(pool._started)
        release.set()
    assert len(started) == 12 * len(batches)
    return count


def wait_and_tell(condition, waiting, seconds):
    waiting.set()
    threading.Condition.wait(condition, seconds)


@pytest.mark.parametrize(
    ("most", "batches", "count"),
    [
        pytest.param(8, [BuildStats(0, 0)], 2, id="nothing has run yet"),
        pytest.param(8, [BuildStats(19, 1)], 2, id="tests that hardly sleep"),
        pytest.param(8, [BuildStats(1, 1)], 4, id="tests that sleep half the time"),
        pytest.param(8, [BuildStats(1, 26)], 8, id="tests that only sleep"),
        pytest.param(5, [BuildStats(1, 26)], 5, id="too little memory"),
        pytest.param(8, [BuildStats(1, 0), BuildStats(1, 26)], 2, id="another repository has the cores"),
    ],
)
def test_two_cores_take_more_tasks_the_more_their_tests_sleep(most, batches, count):
    assert started_at_once(Pool(2, most), *batches) == count


@pytest.mark.parametrize(
    ("jobs", "free_mb", "most"), [(1, 99_000, 1), (2, 99_000, 8), (2, 21_000, 5), (2, 0, 2), (8, 16_000, 8)]
)
def test_tasks_beyond_the_jobs_fit_in_memory(jobs, free_mb, most):
    assert most_tasks(jobs, 4096, free_mb) == most


@pytest.mark.parametrize(
    ("groups", "limits", "free_mb"),
    [
        ("0::/a/b", {"a/b/memory.max": "max"}, 8),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": str(2 << 20)}, 2),
        ("4:memory:/a\n3:cpu:/c", {"memory/memory.limit_in_bytes": str(3 << 20)}, 3),
    ],
)
def test_free_memory_is_within_a_containers_limit(tmp_path, groups, limits, free_mb):
    assert free_memory_mb(tmp_path) == 0
    files = {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}
    write_files(tmp_path, {"proc/meminfo": "MemAvailable:  8192 kB\n", "proc/self/cgroup": groups, **files})
    assert free_memory_mb(tmp_path) == free_mb


def test_an_error_in_a_shared_pool_ends_only_its_own_items():
    pool, tried = Pool(1, 1), []

    def work(item):
        tried.append(item)
        return 1 // item

    with pytest.raises(ZeroDivisionError):
        pool.each([0, 2], work, None, lambda done: None)
    assert (pool.each([1], work, None, lambda done: None), tried) == ([1], [0, 1])
