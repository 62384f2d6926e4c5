"""Warm runs of pytest. Vitest's are with its other tests."""

import difflib
from dataclasses import replace

import pytest

from fixmine.grading._harness.job import listed
from support.single_fix import BASE, FIX, build_fix, published

pytestmark = pytest.mark.slow

# `test_tells` fails, to say which process forked it. `test_clean` passes only if no earlier run can be noticed.
TESTS = """
    import decimal, os, pathlib, subprocess
    from shop import total

    def test_adds():
        assert total([2, 3]) == 5

    def test_tells():
        raise Exception(pathlib.Path(f"/proc/{os.getppid()}/stat").read_text().split()[21])

    def test_clean():
        commands = [path.read_bytes() for path in pathlib.Path("/proc").glob("[0-9]*/cmdline")]
        assert not any(command.startswith(b"sleep") for command in commands)
        assert not hasattr(decimal, "left") and "LEFT" not in os.environ
        assert not any(map(os.path.exists, ["left", "/tmp/left"])) and os.path.exists("kept.txt")
        subprocess.Popen(["sleep", "600"], start_new_session=True)
        decimal.left = os.environ["LEFT"] = "behind"
        open("left", "w").close(), open("/tmp/left", "w").close(), os.remove("kept.txt")
"""
FILE = "tests/test_total.py"
RIGHT = FIX["shop.py"]
BOTH = {"test_adds", "test_clean"}


@pytest.fixture(scope="module", params=["3.9", "3.12"])
def run_warm(request, module_home, tmp_path_factory):
    """A function that runs the three tests warm, with this source. Python 3.12 traces in another way."""
    base = BASE | {".python-version": f"{request.param}\n", "kept.txt": "kept\n"}
    built = build_fix(tmp_path_factory.mktemp("warm"), base, {"shop.py": RIGHT, FILE: TESTS}, last="derive")
    with built.stage_runner.grader_of(published(built), "warm", afresh=True) as grader:

        def run(source, tests=("test_adds", "test_tells", "test_clean"), **options):
            lines = difflib.unified_diff(
                *(text.splitlines(True) for text in (BASE["shop.py"], source)), "a/shop.py", "b/shop.py"
            )
            selection = listed(tuple(f"{FILE}::{name}" for name in tests), **options)
            bounds = replace(grader.bounds, patience=2)
            return grader.run(
                "diff --git a/shop.py b/shop.py\n" + "".join(lines), selection, bounds, warm=True
            ).run

        # As under observation, when the hidden tests pass whatever the patch.
        lenient = replace(grader.task, test_patch=grader.task.test_patch.replace("== 5", "or 1"))
        grader.of(lenient).run(lenient.patch, listed(lenient.FAIL_TO_PASS), warm=True)
        yield run


def passed(run):
    return {test.partition("::")[2] for test in run.passed}


def test_warm_runs_share_a_process_but_see_each_patch_and_nothing_of_each_other(run_warm):
    # Of the same length, so that a stale compiled module would not be noticed by its size.
    sources = [RIGHT.replace("sum", "max"), RIGHT + "\n", RIGHT.replace("sum", "min"), RIGHT]
    runs = list(map(run_warm, sources))
    assert list(map(passed, runs)) == [{"test_clean"}, BOTH, {"test_clean"}, BOTH]
    assert len({run.messages[f"{FILE}::test_tells"] for run in runs}) == 1


def test_a_warm_run_is_traced_for_each_test(run_warm):
    run = run_warm(RIGHT, trace={"shop.py": (2,)})
    assert {test: lines for test, lines in run.lines.items() if lines} == {
        f"{FILE}::test_adds": [("shop.py", 2)]
    }


def test_a_warm_run_that_loops_for_ever_does_not_spoil_the_next(run_warm):
    looping = run_warm(RIGHT.replace("    return", "    while prices: pass\n    return"))
    assert looping.stopped == {f"{FILE}::test_adds": "timeout"}
    assert passed(run_warm(RIGHT + "\n\n")) == BOTH


BUILT = """
import os, pathlib, setuptools
pathlib.Path("stamp").write_text(os.urandom(8).hex())
setuptools.setup(name="shop", version="1", py_modules=["shop"])
"""
TELLS_BUILD = "\n\ndef test_tells():\n    raise Exception(open('stamp').read())\n"


@pytest.mark.usefixtures("module_home")
def test_a_warm_runner_builds_again_only_for_other_build_files(tmp_path):
    fix = {"shop.py": RIGHT, "setup.py": BUILT + "# fixed\n", FILE: FIX[FILE] + TELLS_BUILD}
    built = build_fix(tmp_path, BASE | {"setup.py": BUILT}, fix, last="derive")
    task, tells = published(built), f"{FILE}::test_tells"
    wrong, other = (
        task.patch.replace("+    return sum", "+    return max"),
        task.patch.replace("# fixed", "#"),
    )
    with built.stage_runner.grader_of(task, "warm", afresh=True) as grader:
        grader.run(task.patch, listed(task.FAIL_TO_PASS), warm=True)
        selection = listed((*task.FAIL_TO_PASS, tells))
        runs = [grader.run(patch, selection, warm=True).run for patch in (task.patch, wrong, other)]
    first, second, third = (run.messages[tells] for run in runs)
    assert first == second != third
    assert [bool(run.passed) for run in runs] == [True, False, True]
