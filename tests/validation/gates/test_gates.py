"""Build one good task and one broken task of each kind, and take them through the gates."""

import pytest

from fixmine.validation.gates import interface
from fixmine.validation.gates._fairness import check as fairness
from support.single_fix import build_fix, published

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("module_home")]

BASE = {
    ".python-version": "3.12\n",
    "shop.py": "def shipping(weight):\n    return 5\n",
    "tests/test_old.py": "from shop import shipping\n\n\ndef test_light():\n    assert shipping(1) == 5\n",
}
FIXED = "def shipping(weight):\n    if weight > 10:\n        return weight - 2\n    return 5\n"
STATEMENT = "Charge heavy parcels by weight\n\nAbove 10 kg, shipping should cost 2 less than the weight, not a flat 5."
STRONG = "assert [shipping(10), shipping(11), shipping(20)] == [5, 9, 18]"
RAISES = "def shipping(weight):\n    if weight < 0:\n        raise ValueError('parcels cannot weigh less than air')\n"
RAISES += "    return 5\n"


def suite(*bodies, head=""):
    functions = "".join(
        f"\n\ndef test_{name}():\n    {body}\n" for name, body in zip("abc", bodies, strict=False)
    )
    return f"import pytest\nimport shop\nfrom shop import shipping\n{head}{functions}"


def gated(tmp_path, source=FIXED, tests=None, message=STATEMENT, base=BASE, more=None, **tables):
    fix = {"shop.py": source, "tests/test_new.py": tests or suite(STRONG), **(more or {})}
    return build_fix(
        tmp_path, base, fix, message, **{"gates": {}, "strength": {"wrong_patches": 4}, **tables}
    )


def only(gate):
    return {"gates": {name: "off" for name in ("weak-grader", "over-strict") if name != gate}}


def review(tmp_path, built, entry):
    """Config for a review file with one entry, about the change in `built`."""
    path = tmp_path / "review.toml"
    path.write_text(f'[[task]]\nid = "{built.fix_commit[:10]}"\n{entry}\n')
    return {"review": str(path)}


@pytest.mark.parametrize("python", ["3.12", "3.11"])
def test_a_good_task_is_published_as_it_is(tmp_path, python):
    message = f"{STATEMENT} So `shipping(11)` should be 9."
    tests = suite("assert shipping(10) == 5", "assert shipping(11) == 9", "assert shipping(20) == 18")
    task = published(gated(tmp_path, tests=tests, message=message, base=BASE | {".python-version": python}))
    assert (task.problem_statement, task.flags, task.dropped_tests, task.trust) == (
        message,
        (),
        (),
        "checked",
    )
    assert (task.changed_line_coverage, task.wrong_patches_tried, task.wrong_patches_rejected) == (1, 4, 4)


def test_tests_that_run_little_of_the_fix_are_weak(tmp_path):
    steps = "".join(f"        weight += {step}\n" for step in range(1, 7))
    source = FIXED.replace("    if weight > 10", f"    if weight > 100:\n{steps}    if weight > 10")
    refusal = gated(tmp_path, source).refusal
    assert refusal.reason == "weak-grader"
    assert "run 3 of the fix's 9 executable lines" in refusal.detail
    assert refusal.fail_to_pass == ("tests/test_new.py::test_a",)


def test_tests_that_let_wrong_fixes_pass_are_weak_and_the_survivors_are_shown(tmp_path):
    loose = suite("assert shipping(50) != 5")
    refusal = gated(tmp_path / "a", tests=loose, strength={}).refusal
    assert refusal.reason == "weak-grader"
    assert any("+        return weight + 2" in line for line in refusal.evidence)

    task = published(gated(tmp_path / "b", tests=loose, strength={}, gates={"weak-grader": "flag"}))
    assert task.flags == ("all-cases-shown", "weak-grader")
    assert len(task.surviving_patches) == task.wrong_patches_tried - task.wrong_patches_rejected > 2


def test_lines_that_run_in_a_child_process_are_covered(tmp_path):
    call = "subprocess.check_output([sys.executable, '-c', 'import shop; print(shop.shipping(11))'], env={})"
    tests = suite(f"assert {call} == b'9\\n'", head="import subprocess, sys")
    assert published(gated(tmp_path, tests=tests, strength={"wrong_patches": 1})).changed_line_coverage == 1


def test_a_fix_that_cannot_be_measured_is_not_taken_for_sound(tmp_path):
    base = BASE | {
        "shop.py": "def shipping(weight):\n    return int(open('data/rate.txt').read())\n",
        "data/rate.txt": "5",
    }
    tests = suite("assert shipping(1) == 6")
    given = {"source": base["shop.py"], "tests": tests, "base": base, "more": {"data/rate.txt": "6"}}
    refusal = gated(tmp_path / "a", **given).refusal
    assert refusal.reason == "weak-grader"
    assert "nothing shows that its tests reject a wrong fix" in refusal.detail

    task = published(gated(tmp_path / "b", **given, gates={"weak-grader": "flag"}))
    assert (task.changed_line_coverage, task.wrong_patches_tried, task.trust) == (None, 0, None)
    assert {"unmeasured", "weak-grader"} <= set(task.flags)


def test_a_call_site_that_can_stay_as_it_was_makes_the_tests_weak(tmp_path):
    source = "def shipping(weight):\n    return 5 * weight\n\n\ndef tax(weight):\n    return 2 * weight\n"
    fixed = source.replace("* weight", "* round(weight)")
    tests = suite("assert (shipping(1.2), shop.tax(3)) == (5, 6)")
    message = (
        "Charge by the whole kilogram\n\nEvery charge should use the weight rounded to the nearest kilogram."
    )
    refusal = gated(tmp_path, fixed, tests, message, BASE | {"shop.py": source}).refusal
    assert (refusal.reason, refusal.detail) == (
        "weak-grader",
        "its tests pass when `tax` is left as it was at shop.py:6, though they need the same change at shop.py:2",
    )


def test_a_wording_and_an_exception_type_that_the_tests_need_are_stated(tmp_path):
    tests = suite("with pytest.raises(ValueError, match='weigh less than air'): shipping(-1)")
    task = published(
        gated(tmp_path, RAISES, tests, "Refuse parcels of negative weight", **only("over-strict"))
    )
    assert task.problem_statement.endswith(
        "# Expected: raises ValueError, with a message that matches 'weigh less than air'\n```"
    )


def test_a_wording_that_no_assertion_shows_is_stated_as_far_as_the_tests_need_it(tmp_path):
    head = "\n\ndef refused(kg):\n    with pytest.raises(ValueError, match='weigh less'):\n        shipping(kg)\n"
    gates = {"weak-grader": "off", "underspecified": "off"}
    task = published(
        gated(tmp_path, RAISES, suite("refused(-1)", head=head), "Refuse negative weights", gates=gates)
    )
    needs = task.problem_statement.partition(fairness.HEADING)[2]
    assert needs == "\n- The wording `weigh less`\n- The exception `ValueError`, from `shipping`."
    assert task.trust is None


def test_a_statement_that_gives_what_the_tests_need_is_left_alone(tmp_path):
    message = "Raise ValueError from `shipping` for parcels of negative weight"
    tests = suite("with pytest.raises(ValueError): shipping(-1)")
    task = published(gated(tmp_path, RAISES, tests, message, **only("over-strict")))
    assert task.problem_statement == message
    assert [(each.grounding, each.sentence) for each in task.demands] == [("statement", message)]


def test_a_new_key_is_stated(tmp_path):
    base = BASE | {"shop.py": BASE["shop.py"] + "\n\ndef label(weight):\n    return {'kg': weight}\n"}
    source = base["shop.py"].replace("weight}", "weight, 'fee': shipping(weight)}")
    tests = suite("assert shop.label(1) == {'kg': 1, 'fee': 5}")
    task = published(
        gated(tmp_path, source, tests, "Put the shipping cost on labels", base, **only("over-strict"))
    )
    assert "shop.label(1)\n# Now: {'kg': 1}\n# Expected: {'kg': 1, 'fee': 5}" in task.problem_statement


HELPED = (
    FIXED.replace("weight > 10", "_is_heavy(weight)") + "\n\ndef _is_heavy(weight):\n    return weight > 10\n"
)


def test_a_test_of_a_new_private_helper_is_dropped(tmp_path):
    built = gated(tmp_path, HELPED, suite(STRONG, "assert shop._is_heavy(11)"), **only("over-strict"))
    assert published(built).FAIL_TO_PASS == ("tests/test_new.py::test_a",)
    assert "_is_heavy" in built.dropped["tests/test_new.py::test_b"]
    assert "_is_heavy" not in built.task.problem_statement


def test_a_task_whose_only_test_needs_an_undescribed_helper_is_over_strict(tmp_path):
    refusal = gated(tmp_path, HELPED, suite("assert shop._is_heavy(11)")).refusal
    assert refusal.reason == "over-strict"
    assert "_is_heavy" in refusal.detail


def test_a_test_that_mocks_a_reshaped_helper_is_dropped(tmp_path):
    base = BASE | {"shop.py": "def _rate():\n    return 5\n\n\ndef shipping(weight):\n    return _rate()\n"}
    source = "def _rate(weight):\n    return weight - 2 if weight > 10 else 5\n"
    source += "\n\ndef shipping(weight):\n    return _rate(weight)\n"
    mocked = "with mock.patch('shop._rate', lambda weight: 1): assert shipping(3) == 1"
    built = gated(
        tmp_path,
        source,
        suite(STRONG, mocked, head="from unittest import mock"),
        base=base,
        **only("over-strict"),
    )
    assert published(built).FAIL_TO_PASS == ("tests/test_new.py::test_a",)


def test_a_new_public_function_and_a_new_dependency_are_named(tmp_path):
    source = "import six\n" + BASE["shop.py"]
    source += "\n\ndef insured(value: int, *, rate=2) -> int:\n    return value * rate\n"
    more = {"requirements.txt": "six\n"}
    built = gated(
        tmp_path,
        source,
        suite("assert shop.insured(3) == 6"),
        "Offer insurance for parcels",
        more=more,
        **only(None),
    )
    appended = published(built).problem_statement.partition(interface.HEADING)[2]
    assert "`def insured(value: int, *, rate=2) -> int`, in `shop.py`" in appended
    assert "`six`" in appended


def test_a_statement_with_no_content_is_refused_until_it_is_restated(tmp_path):
    built = gated(tmp_path / "a", message="wip", **only(None))
    assert built.refusal.reason == "underspecified"
    entry = review(tmp_path, built, 'statement = "Parcels above 10 kg should cost by weight."')
    task = published(gated(tmp_path / "b", message="wip", **only(None), **entry))
    assert task.problem_statement.startswith(
        "Parcels above 10 kg should cost by weight.\n\nExpected behaviour:"
    )
    assert task.review == "restated"


def test_a_person_can_accept_or_reject(tmp_path):
    built = gated(tmp_path / "a", message="wip", **only(None))
    accepted = gated(
        tmp_path / "b", message="wip", **only(None), **review(tmp_path, built, 'decision = "accept"')
    )
    assert (published(accepted).flags, accepted.task.trust) == (("all-cases-shown", "underspecified"), None)
    entry = review(tmp_path, built, 'decision = "reject"\nnote = "Too easy."')
    refusal = gated(tmp_path / "c", message="wip", **entry).refusal
    assert (refusal.reason, refusal.detail) == ("review", "Too easy.")


def test_lines_of_the_fix_are_taken_out_of_the_statement(tmp_path):
    message = f"{STATEMENT}\n\n```python\n    if weight > 10:\n        return weight - 2\n```"
    message += "\n\nSee test_a in tests/test_new.py."
    statement = published(gated(tmp_path, message=message, **only(None))).problem_statement
    assert "Above 10 kg" in statement
    assert "weight - 2" not in statement
    assert "test_new" not in statement


def test_a_secret_is_refused_by_its_place_and_no_review_lets_it_out(tmp_path):
    token = "ghp" + "_" + "q8ZrT2mVx9LkP4wYb7NcJ3hDf6GsA1eU5oRi"
    base = BASE | {"carrier.py": f"import os\n\nTOKEN = '{token}'\n"}
    built = gated(tmp_path / "a", base=base, **only(None))
    assert built.refusal.reason == "secret"
    assert "carrier.py:3" in built.refusal.detail
    assert token not in repr(built.refusal)
    assert (
        gated(tmp_path / "b", base=base, **review(tmp_path, built, 'decision = "accept"')).refusal.reason
        == "secret"
    )
    published(gated(tmp_path / "c", base=base, secrets={"allow": ["carrier.py"]}, **only(None)))
