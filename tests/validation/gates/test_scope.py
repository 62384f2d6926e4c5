"""A statement asks for no more than its fail-to-pass tests exercise."""

from dataclasses import replace

import pytest

from fixmine.records import DroppedTest
from fixmine.validation.gates._scope.check import cut_to_fit
from fixmine.validation.gates._scope.cut import cut
from fixmine.validation.gates._scope.mentions import Names
from fixmine.validation.gates._scope.subjects import Subject, Use, subjects_of
from fixmine.validation.gates.interface import HEADING
from support.parsed_fix import change_of
from support.single_fix import UNGATED, build_fix, published

NAMES = Names(
    [
        *(Subject(name, Use.EXERCISED) for name in ("total", "tax", "Till.open")),
        *(Subject(name, Use.NONE) for name in ("refund", "Safe.open")),
        Subject("discount", Use.ENTERED),
        Subject("csv", Use.EXERCISED, is_option=True),
        *(Subject(name, Use.NONE, is_option=True) for name in ("yaml", "--quiet")),
    ]
)
TITLE = "Round prices to whole cents\n\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Round `total`, `refund` and `tax`.", "Round `total` and `tax`."),
        ("Round `total`, `tax`, and `refund`.", "Round `total` and `tax`."),
        ("Round both `refund()` and `total()` up.", "Round `total()` up."),
        ("Round prices in total and refund.", "Round prices in total."),
        ("`total` and `refund` are a cent short.", "`total` is a cent short."),
        ("`refund` and `total` no longer crash on None.", "`total` no longer crashes on None."),
        ("`total` and `discount` should round up.", "`total` should round up."),
        ("The `csv` and `yaml` formats have a header.", "The `csv` format has a header."),
        ("Export receipts as CSV or YAML files.", "Export receipts as CSV files."),
        ("Add csv and yaml formats.", "Add csv format."),
        ("Lock `Till.open` and `Safe.open` at night.", "Lock `Till.open` at night."),
        ("Keep the sign (total, refund)", "Keep the sign (total)"),
        ("In `tax`, `total` and `refund` lose a cent.", "In `tax`, `total` loses a cent."),
        ("Round `total` up, and add a `--quiet` flag.", "Round `total` up."),
        ("Add `--quiet`; make `total` round up.", "Make `total` round up."),
        ("`total` rounds down (and so does `refund`).", "`total` rounds down."),
    ],
)
def test_an_ungraded_name_leaves_its_list_or_takes_its_clause(before, after):
    more = "\n\nReceipts are a cent short."
    assert cut(before + more, NAMES).text == after + more


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "`total` is short. `refund` is too high. It adds a cent. Halves go up.",
            "`total` is short. Halves go up.",
        ),
        ("Cents are lost. The `yaml` format has no\nBOM at its start.", "Cents are lost."),
        ("- `refund` is high\n  - by a cent\n- `total` is short", "- `total` is short"),
        ("Halves go up.\n\nAlso:\n- `refund` is high\n- add `--quiet`", "Halves go up."),
        ("`refund` fails:\n\n```\nrefund(1)\n```\n\nHalves go up.", "Halves go up."),
        ("Halves go up. Update the docs.\n\n- Fix mypy errors", "Halves go up."),
    ],
)
def test_a_sentence_goes_with_what_depends_on_it(before, after):
    assert cut(TITLE + before, NAMES).text == TITLE + after


@pytest.mark.parametrize(
    "sentence",
    [
        "`total` should round like `refund`.",
        "A refund is a cent short.",
        "`Drawer.open` and `open` lose a cent.",
        "`receipt` shows the wrong sum.",
    ],
    ids=["compared", "English", "other class", "unchanged"],
)
def test_context_is_no_concern(sentence):
    done = cut(TITLE + sentence, NAMES)
    assert (done.text, done.removed, done.left) == (TITLE + sentence, (), ())


@pytest.mark.parametrize(
    ("statement", "left"),
    [
        ("Round `refund` up\n\n`total` is a cent short.", "refund"),
        ("Keep the sign of a price (refund)", "refund"),
        (f"{TITLE}Pass the result of `total` on to `refund`.", "refund"),
        (f"{TITLE}Add `csv` to `total` and `yaml` to `tax`.", "yaml"),
        (f"{TITLE}`total` and `refund` give 1 and 2 respectively.", "refund"),
        (f"{TITLE}`total` and `refund` round up and keep the sign.", "refund"),
        (f"{TITLE}`discount` is a cent short.", "discount"),
    ],
)
def test_nothing_is_cut_where_no_cut_is_clean(statement, left):
    done = cut(statement, NAMES)
    assert (done.text, [each.name for each in done.left]) == (statement, [left])


def traced(folder, path, before, after):
    """The task, its fix, and the lines that end in the comment `ran`."""
    task, fix = change_of(folder, {path: before}, {path: after})
    return task, fix, {(path, n) for n, line in enumerate(after.split("\n"), 1) if line.endswith(" ran")}


OLD = "def total(prices):\n    return 0\n\n\ndef refund(price):\n    return 0\n"
NEW = """\
def total(prices, fee=0, strict=False, style="plain"):  # ran
    if style == "csv":  # ran
        return ",".join(prices)  # ran
    elif style == "yaml":
        return "- ".join(prices)
    return sum(prices) + fee


def refund(price):  # ran
    return -price


def void(price):  # ran
    raise VoidError


class VoidError(Exception):  # ran
    pass
"""


def uses(fix, ran, test_code, names):
    found = subjects_of(fix, ran, test_code)
    return [max(each.use for each in found if each.name == name).name for name in names.split()]


def test_what_python_tests_exercise(tmp_path):
    _, fix, ran = traced(tmp_path, "shop.py", OLD, NEW)
    code = "total(['1, 2'], 3, style=FIRST_STYLE)"
    assert set(uses(fix, ran, code, "total fee style csv")) == {"EXERCISED"}
    assert set(uses(fix, ran, code, "strict yaml refund void VoidError")) == {"NONE"}


def test_what_typescript_tests_exercise(tmp_path):
    old = "export class Till {\n  open(options: Options) {\n    return 1;\n  }\n}\n"
    old += "export const close = (code: number) => {\n  return code;\n};\n"
    new = """\
export class Till {
  open(options: Options) {
    if (options.dryRun) return 0; // ran
    if (options.silent) { // ran
      mute();
    }
    return 1; // ran
  }
}
export const close = (code: number) => { // ran
  log(code); // not in the tests
  return code; // ran
};
export const lock = () => { // ran
  return true;
};
"""
    _, fix, ran = traced(tmp_path, "till.ts", old, new)
    found = uses(fix, ran, "run('--dry-run')", "Till.open Till dryRun close silent lock")
    assert found == ["EXERCISED"] * 3 + ["ENTERED", "NONE", "NONE"]


def checked(folder, statement, test_code="total([], style='csv')", **fields):
    task, fix, ran = traced(folder, "shop.py", OLD, NEW)
    return cut_to_fit(replace(task, problem_statement=statement, **fields), fix, ran, test_code)


def test_what_is_cut_is_out_of_scope_and_leaves_the_interface(tmp_path):
    signatures = f"\n\n{HEADING}\n- `def void(price)`, in `shop.py`"
    statement = "Support styles in `total`\n\nAdd `void` for mistakes." + signatures
    done = checked(tmp_path / "a", statement)
    assert (done.task.problem_statement, done.findings) == ("Support styles in `total`", ())
    assert done.out_of_scope == {("shop.py", "void")}
    assert "no longer asks for `void`" in done.task.evidence[-1]

    imported = checked(tmp_path / "b", statement, "from shop import total, void")
    assert imported.task.problem_statement == "Support styles in `total`" + signatures


def test_a_title_about_something_ungraded_is_grave(tmp_path):
    [finding] = checked(tmp_path, "Make `refund` negative\n\n`total` gains styles.").findings
    assert (finding.reason, finding.grave) == ("weak-grader", True)
    assert "`refund`" in finding.detail


def test_a_reviewer_s_statement_is_only_reported_on(tmp_path):
    statement = "Fix `total` and `refund` for styles"
    done = checked(tmp_path, statement, review="accepted, restated")
    assert (done.task.problem_statement, done.out_of_scope) == (statement, frozenset())
    assert [(each.reason, each.grave) for each in done.findings] == [("ungraded", False)]


@pytest.mark.slow
@pytest.mark.usefixtures("module_home")
def test_a_function_that_only_a_passing_test_in_the_same_file_runs_is_cut(tmp_path):
    source = "exports.total = (prices) => {{\n  return prices.length{0};\n}};\n"
    source += "exports.refund = (prices) => {{\n  return prices.length{0};\n}};\n"
    tests = "const { test } = require('node:test');\nconst assert = require('node:assert');\n"
    tests += "const shop = require('../shop.js');\n"
    tests += "test('nothing back', () => assert.equal(shop.refund([]), 0));\n"
    base = {
        "package.json": '{"name": "shop", "version": "1.0.0", "scripts": {"test": "node --test"}}\n',
        "shop.js": source.format(""),
        "test/shop.test.js": tests,
    }
    tests += "test('two each', () => assert.equal(shop.total([1, 1]), 4));\n"
    fix = {"shop.js": source.format(" * 2"), "test/shop.test.js": tests}
    tables = {"gates": UNGATED | {"weak-grader": "flag"}, "strength": {"wrong_patches": 1}}
    task = published(build_fix(tmp_path, base, fix, "Count 2 per item in `total` and `refund`", **tables))
    assert task.problem_statement == "Count 2 per item in `total`"


def test_a_flag_on_a_replaced_line_is_cut_unless_a_failing_test_spells_it(tmp_path):
    before = "def run(args):\n    return '--help' in args or '--version' in args\n"
    after = "def run(args):\n    return any(is_builtin(each) for each in args)\n"
    task, fix = change_of(tmp_path, {"cli.py": before}, {"cli.py": after})
    task = replace(task, problem_statement="Let a command have its own `--help` and `--version` flags")
    checked = cut_to_fit(task, fix, {("cli.py", 2)}, "assert not run(['--help'])")
    assert checked.task.problem_statement == "Let a command have its own `--help` flag"


@pytest.mark.parametrize("checks_warnings", [True, False])
def test_a_deprecation_is_asked_for_only_if_a_test_looks_for_a_warning(checks_warnings):
    rest = "Make `total` round halves up."
    statement = f"Deprecate the use of `sum_up`.\n\n{rest}"
    assert cut(statement, NAMES, checks_warnings).text == (statement if checks_warnings else rest)


def test_an_attribute_that_only_a_dropped_test_used_leaves_the_interface(tmp_path):
    task, fix = change_of(
        tmp_path, {"m.py": "class Till:\n    pass\n"}, {"m.py": "class Till:\n    a1 = b2 = 0\n"}
    )
    kept = f"Count coins in the till\n\n{HEADING}\n- the attribute `a1` of `Till`, in `m.py`"
    statement = f"{kept}\n- the attribute `b2` of `Till`, in `m.py`"
    task = replace(task, problem_statement=statement, dropped_tests=(DroppedTest("t.py::test_b", "why"),))
    assert cut_to_fit(task, fix, None, "assert Till().a1 == 0").task.problem_statement == kept
