import pytest

from fixmine.cache import Cache
from fixmine.validation._test_lists.related_tests import Scope
from support.parsed_fix import change_of

BASE = {
    "shop.py": "",
    "tests/test_walk.py": "FOLDER = HERE / 'golden'\ndef test_case(): pass\n",
    "tests/test_other.py": "'''The golden rule.'''\ndef test_other(): pass\n",
}


@pytest.fixture(scope="module")
def scope(tmp_path_factory):
    fixtures = {"tests/golden/long_line.txt": "new", "tests/golden/tabs/input.txt": "new"}
    task, _ = change_of(tmp_path_factory.mktemp("scope"), BASE, {"shop.py": "x = 1\n", **fixtures})
    return Scope(task, Cache().need_blob(task.snapshot_id))


def test_a_file_that_names_the_folder_of_a_changed_fixture_may_walk_it(scope):
    assert scope.files_iterating_fixtures == ("tests/test_walk.py",)


@pytest.mark.parametrize(
    ("name", "runs_first", "counts_as_edited"),
    [
        ("test_case[long_line]", True, True),
        ("test_case[golden/long_line.txt]", True, True),
        ("test_case[tabs]", True, True),
        ("test_case[long_line-strict]", True, False),
        ("formats tabs as spaces", True, False),
        ("test_case[long_line_2]", False, False),
        ("test_case[input]", False, False),
        ("test_tabs", False, False),
    ],
)
def test_the_cases_of_a_changed_fixture(scope, name, runs_first, counts_as_edited):
    tests = [f"tests/test_walk.py::{name}"]
    assert (bool(scope.cases(tests)), bool(scope.made_from_fixtures(tests))) == (runs_first, counts_as_edited)
