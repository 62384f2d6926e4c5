"""Read Python tests' assertions and mocks, and cut examples from them. No test is run."""

import ast
import textwrap

import pytest

from fixmine.languages._outlines import outline

EVERY_LINE = range(1000)


def read(text):
    return outline("tests/test_shop.py", textwrap.dedent(text)).test_code


def in_test(body):
    return read("class T:\n    def test_it(self):\n" + textwrap.indent(body, " " * 8) + "\n")


def example(text, values=None, shown=(-1,), new=EVERY_LINE, others=()):
    code = read(text)
    chosen = [code.assertions[number] for number in shown]
    notes = {each: [f"Expected: {code.filled(each.expected, values or {})}".strip()] for each in chosen}
    return code.example(notes, values or {}, new, others)


@pytest.mark.parametrize(
    ("body", "reading"),
    [
        ("assert f(1) == 2", ("value", "f(1)", "", "2", "")),
        ("assert (f(1)) == 2, 'why'", ("value", "f(1)", "", "2", "")),
        ("assert 2 == f(1)", ("value", "f(1)", "", "2", "")),
        ("assert expected == got", ("value", "got", "", "expected", "")),
        ("assert f() is None", ("value", "f()", "", "None", "")),
        ("assert f() is not None", ("value", "f()", "anything but", "None", "")),
        ("assert 'a' not in log", ("value", "log", "does not contain", "'a'", "")),
        ("assert f() in (1, 2)", ("value", "f()", "one of", "(1, 2)", "")),
        ("assert f() >= 3", ("value", "f()", "at least", "3", "")),
        ("assert not f()", ("value", "f()", "a false value", "", "")),
        ("assert 1 < f() < 3", ("value", "1 < f() < 3", "a true value", "", "")),
        ("assert isinstance(f(), int)", ("value", "f()", "an instance of", "int", "")),
        ("assert f() == snapshot", ("snapshot", "f()", "", "", "")),
        ("self.assertEqual([1], f())", ("value", "f()", "", "[1]", "")),
        ("self.assertIn('a', f())", ("value", "f()", "contains", "'a'", "")),
        ("self.assertIsNone(f())", ("value", "f()", "None", "", "")),
        ("with pytest.raises(E, match='no'):\n    f()", ("raises", "f()", "", "E", "'no'")),
        ("with self.assertRaisesRegex(E, 'no') as c:\n    f()", ("raises", "f()", "", "E", "'no'")),
        ("with pytest.deprecated_call():\n    f()", ("warns", "f()", "", "DeprecationWarning", "")),
        ("sent.assert_called_once_with(1)\npass", ("runs", "sent.assert_called_once_with(1)", "", "", "")),
        ("assert(f(1)) == 2", ("value", "f(1)", "", "2", "")),
        ("with pytest.raises(expected_exception=E):\n    f()", ("raises", "f()", "", "E", "")),
        ("pytest.raises(E, f, 1)\npass", ("runs", "pytest.raises(E, f, 1)", "", "", "")),
        ("try:\n    f()\nexcept E:\n    pass\nelse:\n    self.fail()", ("raises", "f()", "", "E", "")),
        ("try:\n    f()\nexcept E:\n    pytest.fail('no')", ("runs", "f()", "", "", "")),
        ("prepare()\nf()", ("runs", "f()", "", "", "")),
    ],
)
def test_what_an_assertion_expects(body, reading):
    code = in_test(body)
    assert [(a.kind, a.subject, a.relation, a.expected, a.pattern) for a in code.assertions] == [reading]
    instrumented = code.instrumented()
    ast.parse(instrumented)
    assert (instrumented.count("\n"), instrumented.count("_fixmine.check(")) == (body.count("\n") + 3, 1)


@pytest.mark.parametrize("body", ["if x: assert y", "def inner():\n    assert y"])
def test_what_cannot_be_observed_is_no_assertion(body):
    assert not in_test(body).assertions


def test_an_example_has_only_what_its_assertion_needs():
    shown = example(
        '''
        def test_total():
            """Regression test."""
            small = Cart([1])
            assert small.total() == 1
            # The interesting one.
            large = Cart([2, 3])
            large.add(4)
            result = large.total()  # sum
            assert result == 9
            assert Cart([]).total() == 0
    ''',
        shown=[1],
    )
    assert shown.code == "large = Cart([2, 3])\nlarge.add(4)\nlarge.total()\n# Expected: 9"


def test_parameters_are_filled_in_and_their_table_stays_hidden():
    text = """
        @freeze_time("2020-01-01")
        @pytest.mark.parametrize(("args", "want"), [([1, "a"], 2), ([5], 6)])
        def test_f(args, want):
            assert f(*args) == want
    """
    shown = example(text, {"args": "[1, 'a']", "want": "2"})
    assert shown.code == "with freeze_time(\"2020-01-01\"):\n    f(1, 'a')\n    # Expected: 2"


def test_a_loop_gives_way_to_the_values_of_one_turn():
    text = """
        def test_f():
            for text, n in [("a", 1), ("bb", 2)]:
                with self.subTest(text):
                    assert size(text) == n
    """
    assert example(text, {"text": "'bb'", "n": "2"}).code == "size('bb')\n# Expected: 2"


def test_a_caught_exception_keeps_its_with_when_it_is_examined():
    text = """
        def test_f():
            with pytest.raises(E) as caught:
                f()
            assert caught.value.code == 2
    """
    assert example(text, shown=[0]).code == "f()\n# Expected: E"
    assert example(text).code == "with pytest.raises(E) as caught:\n    f()\ncaught.value.code\n# Expected: 2"


def test_a_call_whose_effect_is_examined_is_kept():
    text = "def test_f():\n    assert load() is True\n    assert os.environ['A'] == 'b'\n"
    assert example(text).code == "load()\nos.environ['A']\n# Expected: 'b'"


def test_a_string_of_several_lines_keeps_its_text():
    text = "def test_f():\n    text = '''a\n    b\n\n'''\n    assert f(text) == 1\n"
    assert example(text).code == "text = '''a\n    b\n\n'''\nf(text)\n# Expected: 1"


HELPED = """
    @pytest.fixture
    def cart():
        return Cart()

    def filled(cart):
        cart.add(1)
        return cart

    class TestCart:
        def setUp(self):
            self.rate = 2

        def test_total(self, cart, customer, tmp_path):
            assert filled(cart).total(self.rate, customer, tmp_path) == 2
"""


def test_helpers_that_an_agent_can_see_are_named_and_new_ones_are_shown():
    old = example(HELPED, new=())
    assert old.code.startswith("cart = Cart()\nrate = 2\nfilled(cart).total(rate, customer, tmp_path)")
    assert old.borrowed == ("customer", "filled")
    conftest = read("@fixture\ndef customer():\n    return Customer('a')\n")
    new = example(HELPED, others=[(conftest, EVERY_LINE)])
    assert "def filled(cart):\n    cart.add(1)" in new.code
    assert ("customer = Customer('a')" in new.code, new.borrowed) == (True, ())


def test_mocks_are_found_in_a_test_and_in_what_it_uses():
    code = read("""
        @pytest.fixture
        def clock(monkeypatch):
            monkeypatch.setattr(shop, "now", lambda: 1)
            monkeypatch.setenv("A", "b")

        @mock.patch("shop.os.lstat")
        def test_a(lstat, clock):
            with mock.patch.dict(os.environ, {}):
                f()

        def test_b():
            with patch.object(log, "debug"):
                f()
    """)
    assert {mock.name for mock in code.mocks if mock.line in code.reach("test_a[1]")} == {"now", "lstat"}
    assert {mock.name for mock in code.mocks if mock.line in code.reach("test_b")} == {"debug"}


@pytest.mark.parametrize(
    ("call", "names"),
    [
        ('patch("sys.stdin", given)', []),
        ("mock.patch('shop.cli.sys.stdout')", []),
        ('patch.object(sys, "argv", ["shop"])', []),
        ('monkeypatch.setattr(os, "environ", {})', []),
        ('patch("sys.exit")', ["exit"]),
        ('patch("sys.stdin.readline")', ["readline"]),
        ('patch.object(child, "stdin")', ["stdin"]),
        ('monkeypatch.setattr("shop.argv", "sys.argv")', ["argv"]),
        ("patch.object(shop, name)", []),
    ],
)
def test_the_arguments_streams_and_environment_of_the_process_are_not_mocks(call, names):
    assert [mock.name for mock in read(f"def test_a():\n    {call}\n").mocks] == names


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (
            "def test_f():\n    try:\n        f(1)\n    except E as e:\n        assert e.code == 2\n",
            "try:\n    f(1)\nexcept E as e:\n    e.code\n    # Expected: 2",
        ),
        (
            "def test_f():\n    q = Q([1, 2])\n    assert q.pop() == 1\n    assert q.pop() == 2\n",
            "q = Q([1, 2])\nq.pop()\nq.pop()\n# Expected: 2",
        ),
        (
            "def test_f():\n    r = R()\n    x = r.add(1)\n    n = len(r)\n    assert n == 2\n",
            "r = R()\nx = r.add(1)\nlen(r)\n# Expected: 2",
        ),
        (
            "from shop import total as t, label\ndef test_f():\n    assert t(1) == 2\n",
            "from shop import total as t\nt(1)\n# Expected: 2",
        ),
        (
            "@fixture\ndef fast():\n    os.environ['A'] = '1'\ndef test_f(fast):\n    assert f() == 2\n",
            "@fixture\ndef fast():\n    os.environ['A'] = '1'\n# With the fixture fast\nf()\n# Expected: 2",
        ),
    ],
)
def test_an_example_keeps_what_its_result_depends_on(text, code):
    assert example(text).code == code


def test_a_parameter_that_is_a_function_of_its_own_name_is_not_assigned():
    text = "def test_a(parse):\n    assert parse('a') == parse('b')\n"
    assert "parse = " not in example(text, {"parse": "parse"}).code
