import pytest

from fixmine.validation._test_lists.edited_tests import edited_tests
from support.parsed_fix import change_of

PYTHON = "class TestA:\n    def test_old(self):\n        one()\n        two()\n\n"
PYTHON += "    def test_same(self):\n        pass\n"


@pytest.mark.parametrize(
    ("path", "before", "after", "edited", "others"),
    [
        (
            "tests/test_a.py",
            PYTHON,
            PYTHON.replace("one", "three"),
            ["tests/test_a.py::TestA::test_old[1]"],
            ["tests/test_a.py::TestA::test_same"],
        ),
        (
            "tests/test_a.py",
            PYTHON,
            PYTHON.replace("        two()\n", ""),
            ["tests/test_a.py::TestA::test_old"],
            ["tests/test_b.py::TestA::test_old"],
        ),
        (
            "a_test.go",
            "func TestOld() {}\n",
            "func TestOld() {}\nfunc TestNew() {}\n",
            ["a::TestNew/case"],
            ["a::TestOld"],
        ),
        ("tests/cases.txt", "a\n", "a\ntest_old\n", [], ["tests/test_a.py::test_old"]),
    ],
    ids=["a line changed", "a line removed", "another language", "a fixture"],
)
def test_the_tests_that_a_change_edits(tmp_path, path, before, after, edited, others):
    change = change_of(tmp_path, {path: before}, {path: after})[1]
    assert edited_tests(edited + others, change.tests) == set(edited)
