import pytest

from fixmine.cache import Cache
from fixmine.grading._harness.job import Run
from fixmine.validation._test_lists import compare, derive
from fixmine.validation._test_lists.time_budget import Budget, slow_tests
from support.single_fix import BASE, FIX, NOTHING, build_fix, published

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


def overrun(quick, slow=(), hung=0, unreached=0):
    """A run that was cut short after tests of these durations."""
    seconds = {f"quick{n}": took for n, took in enumerate(quick)} | {
        f"slow{n}": t for n, t in enumerate(slow)
    }
    stopped = dict.fromkeys([*(f"hung{n}" for n in range(hung)), "last"], "timeout")
    results = dict.fromkeys(seconds, "passed") | dict.fromkeys(stopped, "failed")
    collected = [*results, *(f"later{n}" for n in range(unreached))]
    return Run(True, collected, results, seconds, stopped=stopped, stop="timeout")


@pytest.mark.parametrize(
    ("run", "left_out"),
    [
        (overrun([0.1] * 200, [15, 4], hung=1, unreached=100), {"slow0", "slow1", "hung0"}),
        (overrun([0.1] * 200, [15, 4], hung=1, unreached=2000), None),
        (overrun([0.1] * 600), None),
        (overrun([0.1] * 20, [5] * 11), None),
        (overrun([], [19] * 3), None),
    ],
    ids=["a slow tail", "too much else", "no slow test", "too many slow", "all slow"],
)
def test_a_few_slow_tests_are_left_out_only_if_the_rest_would_fit(run, left_out):
    assert slow_tests(run, 60) == left_out


def test_what_one_task_learns_holds_until_the_suite_is_clearly_smaller(tmp_path):
    def budget(size=1000):
        return Budget(Cache(str(tmp_path)), "0" * 64, size, 60)

    budget().overran(overrun([0.1] * 200, [19, 19]))
    assert (budget().left_out, budget().allowed, budget(700).allowed) == (("slow0", "slow1"), 120, 60)
    budget().fitted(Run(stopped={"hung": "timeout", "greedy": "out-of-memory"}))
    assert budget().left_out == ("hung", "slow0", "slow1")
    budget().overran(overrun([0.1] * 200, [19, 19]))
    assert (budget().left_out, budget(800).left_out, budget(700).left_out) == (None, None, ())


def test_tests_that_hang_in_one_commit_do_not_cost_the_others_their_suite(tmp_path):
    first = Budget(Cache(str(tmp_path)), "0" * 64, 1000, 60)
    first.overran(overrun([0.1] * 5, hung=2))
    assert first.left_out is None
    assert Budget(Cache(str(tmp_path)), "0" * 64, 1000, 60).left_out == ()


@pytest.mark.slow
@pytest.mark.usefixtures("module_home")
def test_a_suite_that_fits_without_its_slowest_tests_is_listed_without_them(tmp_path):
    many = "import pytest\n\n@pytest.mark.parametrize('n', range(100))\ndef test_quick(n): pass\n"
    slow = (
        "import time, pytest\n\n@pytest.mark.parametrize('n', range(3))\ndef test_slow(n): time.sleep(99)\n"
    )
    base = BASE | {"tests/test_many.py": many, "tests/test_slow.py": slow}
    built = build_fix(tmp_path, base, last="derive", validation={"suite_seconds": 12})
    task = published(built)
    assert (task.test_scope, len(task.PASS_TO_PASS), NOTHING in task.PASS_TO_PASS) == ("suite", 101, True)
    assert built.dropped == {f"tests/test_slow.py::test_slow[{n}]": compare.SLOW for n in range(3)}


@pytest.mark.slow
@pytest.mark.usefixtures("module_home")
def test_a_changed_case_is_found_in_a_file_that_is_too_slow_to_run_whole(tmp_path):
    base = (
        BASE | {"tests/test_walk.py": WALKER} | {f"tests/functional/a/empty_{n}.txt": "0" for n in range(99)}
    )
    task = published(build_fix(tmp_path, base, NEW_CASE, last="derive", validation={"suite_seconds": 5}))
    assert (task.FAIL_TO_PASS, task.test_scope) == (("tests/test_walk.py::test_case[two_prices]",), "related")
    assert "tests/test_walk.py::test_case[empty_0]" in task.PASS_TO_PASS
    assert len(task.PASS_TO_PASS) < 10


@pytest.mark.slow
@pytest.mark.usefixtures("module_home")
def test_a_changed_case_that_was_slow_for_another_task_is_not_also_dropped(tmp_path, monkeypatch):
    changed, other = (f"tests/test_walk.py::test_case[{name}]" for name in ("two_prices", "empty"))

    def taught(*arguments):
        budget = Budget(*arguments)
        budget.left_out = (changed, other)
        return budget

    monkeypatch.setattr(derive, "Budget", taught)
    base = BASE | {"tests/test_walk.py": WALKER, "tests/functional/a/empty.txt": "0"}
    built = build_fix(tmp_path, base, NEW_CASE, last="derive")
    assert (published(built).FAIL_TO_PASS, built.dropped) == ((changed,), {other: compare.SLOW})
