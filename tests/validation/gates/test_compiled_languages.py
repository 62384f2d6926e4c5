"""What a statement must give so that hidden tests in Go and Java compile. No test is run."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from fixmine.grading._harness.job import Bounds, Run
from fixmine.validation.gates._fairness.check import check_fairness
from fixmine.validation.gates._fairness.rewrites import choices
from fixmine.validation.gates._mutation.mutants import wrong_patches
from fixmine.validation.gates._scope.check import cut_to_fit
from fixmine.validation.gates.interface import with_interface
from support.parsed_fix import change_of

LOCK = SimpleNamespace(packages=SimpleNamespace(pins=()))
BASE = "func Total(n int) int { return n }\nfunc scale(n int) int { size := n; return size }\n"
MAIN, TEST = "src/main/java/a/Cart.java", "src/test/java/a/CartTest.java"


def in_go(folder, after, test):
    tests = f'package m\nimport "testing"\nfunc TestIt(t *testing.T) {{ {test} }}\n'
    return change_of(
        folder, {"m.go": f"package m\n{BASE}"}, {"m.go": f"package m\n{after}", "m_test.go": tests}
    )


def gained(task, change):
    return with_interface(task, change, LOCK).problem_statement.removeprefix(task.problem_statement)


@pytest.mark.parametrize(
    ("after", "test", "lines"),
    [
        (BASE.replace("Total(n int)", "Total(n int64)"), "Total(1)", ["`func Total(n int64) int`"]),
        (BASE.replace("Total(n int) int { return n", "Total(m int) int { return m"), "Total(1)", []),
        (BASE.replace("Total(n int)", "Total(n int64)"), "scale(1)", []),
        (BASE.replace("scale(n int)", "scale(n int64)"), "scale(1)", []),
        (
            BASE + "type Unit int\ntype Sum []Unit\ntype Other int\nfunc Add() Sum { return nil }\n",
            "Add()",
            ["`func Add() Sum`", "`type Sum []Unit`", "`type Unit int`"],
        ),
    ],
    ids=["a new type of parameter", "a new name of one", "unused", "private", "types in a signature"],
)
def test_the_interface_has_each_public_signature_that_the_tests_need(tmp_path, after, test, lines):
    added = gained(*in_go(tmp_path, after, test))
    assert [line.removesuffix(", in `m.go`") for line in added.split("\n- ")[1:]] == lines


def test_a_new_result_type_and_a_new_class_are_given_in_java(tmp_path):
    cart = "package a;\npublic class Cart {{\n  public {} total() {{ return 0; }}\n}}\n"
    after = {
        MAIN: cart.format("long"),
        "src/main/java/a/Coupon.java": "package a;\npublic class Coupon {\n  public Coupon(int off) {}\n}\n",
        TEST: "package a;\nclass CartTest {\n  @Test void adds() { new Coupon(1); new Cart().total(); }\n}\n",
    }
    added = gained(*change_of(tmp_path, {MAIN: cart.format("int")}, after))
    assert "public long total()" in added
    assert "public Coupon(int off)" in added
    assert "the module" not in added


@pytest.mark.parametrize(("test", "is_given"), [("new Cart(1);", True), ("Cart.of(1);", False)])
def test_another_constructor_is_given_if_the_tests_make_one(tmp_path, test, is_given):
    cart = "public class Cart {{\n  public Cart(int a, int b) {{}}\n{}}}\n"
    after = {
        MAIN: cart.format("  Cart(int a) {}\n  private Cart() {}\n"),
        TEST: f"class CartTest {{\n  @Test void adds() {{ {test} }}\n}}\n",
    }
    added = gained(*change_of(tmp_path, {MAIN: cart.format("")}, after))
    assert added.split("\n- ")[1:] == [f"`Cart(int a)` of `Cart`, in `{MAIN}`"] * is_given


def test_a_constant_and_an_annotation_are_mutated_though_no_test_can_be_seen_to_run_them(tmp_path):
    cart = "class Cart {{\n  static final int MOST = {};\n  @Size(max = {})\n  String name;\n}}\n"
    after = {MAIN: cart.format(5, 30), TEST: "class CartTest {}\n"}
    _, change = change_of(tmp_path, {MAIN: cart.format(4, 20)}, after)
    mutants = {each.text for each in wrong_patches(change, "") if each.is_mutant}
    assert mutants == {cart.format(6, 30), cart.format(5, 31)}


def test_a_private_name_is_tried_even_if_the_base_or_the_prose_has_the_word(tmp_path):
    task, change = in_go(tmp_path, BASE + "// size counts.\nfunc size() int { return 1 }\n", "size()")
    [choice] = choices(change, "The size is wrong")
    assert (choice.private, [splice.line for _, splice in choice.rewriting]) == (True, [5])
    assert choices(change, f"{task.problem_statement}\n\n{choice.need}") == []


@pytest.mark.parametrize("elsewhere", [(), ("other_test.go::TestOther",)])
def test_a_file_that_needs_a_private_helper_s_new_shape_is_dropped_whole_or_the_shape_is_given(
    tmp_path, elsewhere
):
    task, change = in_go(tmp_path, BASE.replace("scale(n int)", "scale(n, by int)"), "scale(1, 2)")
    task = replace(task, FAIL_TO_PASS=("m_test.go::TestIt", *elsewhere), PASS_TO_PASS=())
    grader = SimpleNamespace(task=task, bounds=Bounds(1, 1, 1, 1), run=lambda *_, **__: Run())
    checked = check_fairness(grader, change, private=True).task
    assert (elsewhere or task.FAIL_TO_PASS) == checked.FAIL_TO_PASS
    assert ("`func scale(n, by int) int`" in checked.problem_statement) == (not elsewhere)


def test_a_signature_stays_when_its_function_is_cut_from_the_statement(tmp_path):
    after = BASE.replace("return n }", "return n + 1 }") + "func Refund() int { return 2 }\n"
    task, change = in_go(tmp_path, after, "Total(1); Refund()")
    task = with_interface(
        replace(task, problem_statement="`Total` and `Refund` are a cent short."), change, LOCK
    )
    statement = cut_to_fit(task, change, {("m.go", 2)}, "Total(1)").task.problem_statement
    assert statement.startswith("`Total` is a cent short.")
    assert "`func Refund() int`" in statement
