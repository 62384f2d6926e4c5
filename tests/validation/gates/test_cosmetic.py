"""Changes that only rename or move code, or are mostly style, types or docs."""

from dataclasses import replace

import pytest

from fixmine.validation.gates._cosmetic import check_cosmetic
from fixmine.validation.gates._upkeep import is_upkeep
from support.parsed_fix import change_of

SUM = "def {}(prices, {}=0):\n    kept = [price for price in prices if price]\n    return sum(kept) + {}\n"
TOTAL, AMOUNT = SUM.format("total", "fee", "fee"), SUM.format("amount", "fee", "fee")
TEST = "from shop import total\n\n\ndef test_total():\n    assert total([2, 3], fee=1) == 6\n"
PYTHON = {"shop.py": TOTAL, "tests/test_shop.py": TEST}
RENAMED = TEST.replace("total", "amount")
WARNS = "\n\ndef total(prices):\n    warnings.warn('use amount')\n    return amount(prices)\n"
CHECKS_WARNING = "\n\ndef test_old_name():\n    with pytest.warns(UserWarning):\n        shop.total([])\n"
SCRIPT = {
    "src/shop.js": "export function total(prices) {\n  return prices.reduce((a, b) => a + b, 0);\n}\n",
    "test/shop.test.js": "import { total } from '../src/shop.js';\n\n"
    "it('total adds', () => {\n  expect(total([2, 3])).toBe(5);\n});\n",
}


def verdict(folder, before, after, statement="Tidy the shop's names"):
    task, fix = change_of(folder, before, after)
    return [each.detail for each in check_cosmetic(replace(task, problem_statement=statement), fix).findings]


@pytest.mark.parametrize(
    ("before", "after", "name"),
    [
        (PYTHON, {"shop.py": AMOUNT, "tests/test_shop.py": RENAMED}, "amount"),
        (PYTHON, {"shop.py": f"{AMOUNT}\n\ntotal = amount\n", "tests/test_shop.py": RENAMED}, "amount"),
        # Nothing checks the warning.
        (PYTHON, {"shop.py": AMOUNT + WARNS, "tests/test_shop.py": RENAMED}, "amount"),
        (
            PYTHON,
            {"shop.py": SUM.format("total", "tip", "tip"), "tests/test_shop.py": TEST.replace("fee", "tip")},
            "tip",
        ),
        (
            PYTHON,
            {"shop.py": None, "till.py": TOTAL, "tests/test_shop.py": TEST.replace("shop", "till")},
            "till",
        ),
        (
            PYTHON | {"till.py": "OPEN = True\n"},
            {
                "shop.py": "NAME = 'shop'\n",
                "till.py": f"OPEN = True\n{TOTAL}",
                "tests/test_shop.py": "import till\n\n\ndef test_total():\n    assert till.total([2, 3], fee=1) == 6\n",
            },
            "total",
        ),
        (SCRIPT, {path: text.replace("total", "amount") for path, text in SCRIPT.items()}, "amount"),
        (
            SCRIPT,
            {
                "src/shop.js": None,
                "src/money/till.js": SCRIPT["src/shop.js"],
                "test/shop.test.js": SCRIPT["test/shop.test.js"].replace("src/shop", "src/money/till"),
            },
            "till",
        ),
    ],
    ids=["function", "alias", "wrapper", "parameter", "module", "moved", "script", "moved script"],
)
def test_tests_that_fail_only_for_a_name_are_refused(tmp_path, before, after, name):
    [detail] = verdict(tmp_path, before, after)
    assert "only because of a new name or place" in detail
    assert f"`{name}`" in detail


@pytest.mark.parametrize(
    "after",
    [
        {"shop.py": AMOUNT + WARNS, "tests/test_shop.py": RENAMED + CHECKS_WARNING},
        {"shop.py": AMOUNT.replace("+ fee", "- fee"), "tests/test_shop.py": RENAMED.replace("6", "4")},
        {"shop.py": AMOUNT, "tests/test_shop.py": RENAMED, "tests/prices.json": "[1]\n"},
        {"shop.py": f"{TOTAL}\n\ndef amount(prices, fee):\n    return 6\n", "tests/test_shop.py": RENAMED},
    ],
    ids=["deprecation is checked", "other result", "other data", "new function"],
)
def test_a_rename_that_comes_with_graded_behaviour_is_kept(tmp_path, after):
    assert verdict(tmp_path, PYTHON, after) == []


LABELS = "".join(f"LABEL_{n} = 'the shop\\'s label {n}'\n" for n in range(12))
REQUOTED = "".join(f'LABEL_{n} = "the shop\'s label {n}"\n' for n in range(12))
DOCUMENTED = TOTAL.replace(":\n", ':\n    """Add up.\n' + "\n    More on prices." * 20 + '\n    """\n', 1)
REWRITTEN = "".join(f"LABEL_{n} = str({n})\n" for n in range(12))


@pytest.mark.parametrize(
    ("source", "statement", "is_refused"),
    [
        (REQUOTED + TOTAL, "style: upgrade the formatter", True),
        (LABELS + DOCUMENTED, "Improve typing for `total`; improve docs", True),
        (LABELS + DOCUMENTED, "Subtract the fee from a total\n\nUpdate the docs.", False),
        (LABELS + DOCUMENTED, "Update docs and subtract the fee", False),
        (REWRITTEN + TOTAL, "style: tidy the labels", False),
    ],
)
def test_upkeep_is_refused_if_both_the_title_and_the_lines_say_so(tmp_path, source, statement, is_refused):
    after = {"shop.py": source.replace("+ fee", "- fee"), "tests/test_shop.py": TEST.replace("6", "4")}
    found = verdict(tmp_path, PYTHON | {"shop.py": LABELS + TOTAL}, after, statement)
    assert ["style, types or docs" in detail for detail in found] == [True] * is_refused


def test_a_changelog_entry_does_not_make_a_small_fix_cosmetic(tmp_path):
    after = {"shop.py": TOTAL.replace("+ fee", "- fee"), "tests/test_shop.py": TEST.replace("6", "4")}
    assert not verdict(tmp_path, PYTHON, after | {"CHANGES.md": "- A line.\n" * 9}, "Fix typo in `total`")


@pytest.mark.parametrize(
    "sentence",
    [
        "docs: explain rounding",
        "chore(deps): move on to the next major",
        "fix(types): narrow the result of `total`",
        "Narrow the result of `total` (types)",
        "Add type hints to the till.",
        "Also update the README and fix typos.",
        "Use `ruff` for linting",
        "Bump requests from 2.1 to 2.32.0",
        "Fix mypy errors",
        "Drop support for Python 3.8.",
        "attrs>=24.1 is required.",
    ],
)
def test_upkeep(sentence):
    assert is_upkeep(sentence)


@pytest.mark.parametrize(
    "sentence",
    [
        "Fix content type detection",
        "Fix crash on an empty docstring",
        "Fix docstring parsing for properties",
        "Add a `--docs` flag",
        "Add limits and docs for them",
        "Use type hints when a field has no converter.",
        "The docs say that a fee is optional.",
        "Fix typo; reject a negative fee",
    ],
)
def test_behaviour(sentence):
    assert not is_upkeep(sentence)
