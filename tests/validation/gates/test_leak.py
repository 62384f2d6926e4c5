import pytest

from fixmine.cache import Cache
from fixmine.snapshots import pack
from fixmine.validation.gates._leakage.check import check_leak
from support.tasks import Files, diff, make_task

COMMIT = "1a2b3c4d5e6f" + "7" * 28
OLD = ["def total(prices):", "    return sum(prices[1:])"]
NEW = [
    "def total(prices, tax=0):",
    '    """The same as ``round(net * (1 + tax), 2)``."""',
    "    if prices is None:",
    '        raise ValueError("no prices given")',
    "    net_sum = _add_up(prices, start=0)",
    "    return max(net_sum, 0) * (1 + tax)",
]
PROBLEM = "total() skips the first price."


@pytest.fixture
def check(tmp_path):
    def run(statement, new=NEW):
        tests = diff("tests/test_first.py", [], ["def test_counts_first(): ..."])
        task = make_task(
            Cache(str(tmp_path)),
            1,
            fix_commit=COMMIT,
            problem_statement=statement,
            patch=diff("cart.py", OLD, new),
            test_patch=tests.replace("\n---", "\nnew file mode 100644\n---"),
            FAIL_TO_PASS=("tests/test_cart.py::TestCart::test_sums[a b]",),
        )
        return check_leak(task, pack(Files({"cart.py": "\n".join([*OLD, ""]).encode()})))

    return run


@pytest.mark.parametrize(
    ("extra", "kind"),
    [
        (" Use `return max(net_sum,0)*(1+tax)` there.", "lines of the fix"),
        (" It needs `max(net_sum, 0) * (1 + tax)`.", "lines of the fix"),
        (" Write net_sum = _add_up(prices, start=0) first.", "lines of the fix"),
        (
            "\n\nLike this:\n\n```python\ndef total(prices):\n  net_sum = _add_up(\n prices, start=0)\n```",
            "lines",
        ),
        ("\n\n    return max(net_sum, 0) * (1 + tax)", "lines of the fix"),
        (" Fixed in 1A2B3C4D.", "hash"),
        (f" See https://git.example.com/a/b/commit/{COMMIT}.", "links"),
        (" See [the fix](https://git.example.com/a/b/pull/3).", "links"),
        ("\n\nAdd test_counts_first to cover the case of one price.", "hidden tests"),
        (" Covered by `tests/test_cart.py::TestCart::test_sums[a b]`.", "hidden tests"),
        ("\n\n```\npytest tests/test_first.py\n```", "hidden tests"),
    ],
)
def test_what_gives_the_fix_away_is_removed(check, extra, kind):
    checked = check(PROBLEM + extra)
    assert (checked.task.problem_statement, checked.findings) == (PROBLEM, ())
    assert kind in checked.task.evidence[-1]


@pytest.mark.parametrize(
    ("statement", "cleaned"),
    [
        ("total() skips the first price; use `return sum(prices)`.", PROBLEM),
        ("total() skips the first price (see test_sums).", PROBLEM),
        (
            "test_sums fails since the first price is skipped.",
            "A test fails since the first price is skipped.",
        ),
    ],
)
def test_the_problem_survives_in_a_sentence_that_leaks(check, statement, cleaned):
    assert check(statement, [OLD[0], "    return sum(prices)"]).task.problem_statement == cleaned


@pytest.mark.parametrize(
    "extra",
    [
        "\n\n```python\n>>> total([1, 2])\n2\n```  \n\n\nIt should be 3.",
        " The culprit is `return sum(prices[1:])`.",
        " Add `def total(prices, tax=0):`, which gives `round(net * (1 + tax), 2)`.",
        ' With `None` it should `raise ValueError("no prices given")`.',
        " It began with deadbeef1, as test_other shows.",
    ],
)
def test_a_harmless_statement_is_unchanged(check, extra):
    checked = check(PROBLEM + extra)
    assert (checked.task.problem_statement, checked.task.evidence, checked.findings) == (
        PROBLEM + extra,
        (),
        (),
    )


@pytest.mark.parametrize(
    "extra",
    [
        " Add a helper, _add_up.",
        " Keep it in `net_sum`.",
        " Replace `sum` with `max`.",
        " Do so by calling max().",
    ],
)
def test_an_account_of_the_edit_is_removed(check, extra):
    checked = check(PROBLEM + extra)
    assert (checked.task.problem_statement, checked.findings) == (PROBLEM, ())
    assert "an account of the edit" in checked.task.evidence[-1]


@pytest.mark.parametrize("statement", ["Use `return sum(prices)`", f"{PROBLEM}\n\nreturn sum(\n\nprices)"])
def test_a_statement_that_cannot_be_repaired_is_a_grave_leak(check, statement):
    checked = check(statement, [OLD[0], "    return sum(prices)"])
    assert [(finding.reason, finding.grave) for finding in checked.findings] == [("leak", True)]


def test_a_fix_made_of_slight_lines_is_removed_as_a_whole(check):
    new = [OLD[0], "    if not prices:", "        return None", OLD[1]]
    assert (
        check(f"{PROBLEM}\n\n```\nif not prices:\n    return None\n```", new).task.problem_statement
        == PROBLEM
    )
    assert check(f"{PROBLEM} It should `return None`.", new).task.evidence == ()
