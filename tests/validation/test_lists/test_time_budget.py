import pytest

from fixmine.grading._harness.job import Run
from fixmine.grading._stats import BuildStats
from fixmine.validation._test_lists import compare
from fixmine.validation._test_lists.time_budget import first_tests, slow_tail
from support.single_fix import BASE, FIRST, FIX, NOTHING, build_fix, published

WALKER = """
    import pathlib, time, pytest
    from shop import total

    CASES = sorted((pathlib.Path(__file__).parent / "functional").rglob("*.txt"))

    @pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
    def test_case(path):
        time.sleep(0.2)
        *prices, expected = map(int, path.read_text().split())
        assert total(prices) == expected
"""
NEW_CASE = {"shop.py": FIX["shop.py"], "tests/functional/t/two_prices.txt": "2 3 5"}
# Neither name tells that one of these files uses the changed source, through another module, and the other does not.
CHECKOUT = {
    "till.py": "from shop import total\n\n\ndef due(prices):\n    return total(prices)\n",
    "tests/test_paying.py": "from till import due\n\n\ndef test_free():\n    assert due([0]) == 0\n",
}
FREE = "tests/test_paying.py::test_free"


def sleepers(count, seconds, body="pass"):
    return (
        f"import time, pytest\n\n@pytest.mark.parametrize('n', range({count}))\n"
        f"def test_wait(n):\n    time.sleep({seconds})\n    {body}\n"
    )


@pytest.mark.parametrize(
    ("durations", "excess", "left_out"),
    [
        pytest.param([0.1] * 50 + [20, 4], 10, [20], id="the slowest is enough"),
        pytest.param([0.1] * 50 + [15, 14, 13], 10, [15, 14, 13], id="alike tests go together"),
        pytest.param([0.1] * 50 + [15], 0, [], id="nothing to save"),
        pytest.param([0.1] * 600, 10, None, id="no slow test"),
        pytest.param([0.1] * 600 + [5], 10, None, id="too much else"),
        pytest.param([0.0001] * 50 + [0.02] * 600, 10, None, id="noise is no gap"),
    ],
)
def test_slow_tests_are_cut_at_a_gap_that_noise_cannot_move(durations, excess, left_out):
    seconds = {f"t{n}": took for n, took in enumerate(durations)}
    found = slow_tail(seconds, excess)
    assert (found if found is None else sorted(map(seconds.get, found), reverse=True)) == left_out


@pytest.mark.parametrize(("finished", "kept"), [(0, 0), (1, 1), (64, 64), (100, 64), (127, 64)])
def test_a_run_that_was_cut_short_keeps_a_round_number_of_tests(finished, kept):
    tests = [f"t{n}" for n in range(finished)]
    run = Run(results=dict.fromkeys(tests, "passed") | {"last": "failed"}, stopped={"last": "timeout"})
    assert first_tests(run) == tests[:kept]


@pytest.mark.slow
@pytest.mark.usefixtures("module_home")
def test_a_suite_that_fits_without_its_slowest_tests_is_listed_without_them_after_one_run_of_each(
    tmp_path, monkeypatch
):
    runs, add_run = [], BuildStats.add_run
    monkeypatch.setattr(BuildStats, "add_run", lambda stats, run: (runs.append(run), add_run(stats, run)))
    base = BASE | {"tests/test_heavy.py": sleepers(3, 1.5), "tests/test_many.py": sleepers(100, 0)}
    built = build_fix(tmp_path, base, last="derive", validation={"suite_seconds": 3})
    task, slow = published(built), [f"tests/test_heavy.py::test_wait[{n}]" for n in range(3)]
    assert (task.test_scope, len(task.PASS_TO_PASS)) == ("suite", 101)
    assert built.dropped == dict.fromkeys(slow, compare.SLOW)
    # The budget ran out in the middle of their file.
    assert [list(run.results) for run in runs if not run.results.keys().isdisjoint(slow)] == [slow]


@pytest.mark.slow
@pytest.mark.usefixtures("module_home")
def test_a_test_that_needs_a_file_from_before_the_budget_ran_out_is_still_listed(tmp_path):
    base = BASE | {
        "tests/test_early.py": "import os\n\ndef test_open():\n    os.environ['SHOP'] = 'open'\n",
        "tests/test_heavy.py": sleepers(2, 1.4),
        "tests/test_late.py": "import os\n\ndef test_buy():\n    assert os.environ['SHOP']\n",
    }
    built = build_fix(tmp_path, base, last="derive", validation={"suite_seconds": 2})
    listed = ("tests/test_early.py::test_open", "tests/test_late.py::test_buy", NOTHING)
    assert listed == published(built).PASS_TO_PASS


@pytest.mark.slow
@pytest.mark.usefixtures("module_home")
@pytest.mark.parametrize("sleeping", [20, 999], ids=["every test is traced", "only the nearest are"])
def test_past_the_budget_the_tests_that_run_the_changed_file_are_listed(tmp_path, sleeping):
    # One related file runs before the budget is spent, and one after.
    base = BASE | CHECKOUT | {"tests/test_resting.py": sleepers(sleeping, 0.1)}
    task = published(build_fix(tmp_path, base, last="derive", validation={"suite_seconds": 1}))
    assert (task.test_scope, task.PASS_TO_PASS) == ("related", (FREE, NOTHING))


@pytest.mark.slow
@pytest.mark.usefixtures("module_home")
def test_past_the_budget_a_new_test_may_still_need_a_related_file(tmp_path):
    base = BASE | {
        "tests/test_far.py": sleepers(10, 0.2),
        "tests/test_shop.py": "import os\nos.environ['SHOP'] = 'open'\n" + BASE["tests/test_shop.py"],
    }
    fix = FIX | {"tests/test_total.py": FIX["tests/test_total.py"] + "    __import__('os').environ['SHOP']\n"}
    task = published(build_fix(tmp_path, base, fix, last="derive", validation={"suite_seconds": 1}))
    assert (task.FAIL_TO_PASS, task.PASS_TO_PASS, task.test_scope) == ((FIRST,), (NOTHING,), "related")


@pytest.mark.slow
@pytest.mark.usefixtures("module_home")
def test_a_changed_case_is_found_in_a_file_that_is_too_slow_to_run_whole(tmp_path):
    base = (
        BASE | {"tests/test_walk.py": WALKER} | {f"tests/functional/a/empty_{n}.txt": "0" for n in range(99)}
    )
    task = published(build_fix(tmp_path, base, NEW_CASE, last="derive", validation={"suite_seconds": 1}))
    assert (task.FAIL_TO_PASS, task.test_scope) == (("tests/test_walk.py::test_case[two_prices]",), "related")
    assert "tests/test_walk.py::test_case[empty_0]" in task.PASS_TO_PASS
    assert len(task.PASS_TO_PASS) < 40
