from datetime import timedelta

import pytest

from fixmine.corpus._splitting.clusters import footprint, relations
from support.tasks import START, diff

LINE = "    total = round(amount * rate, places)"


def related(*patches, tests=()):
    return relations(
        footprint(str(day), "billing", START + timedelta(days=day), tests, patch)
        for day, patch in enumerate(patches)
    )


def test_a_shared_failing_test_relates_tasks_of_one_repository():
    assert related("", "", tests=["t.py::a"]) == {frozenset("01")}
    assert not relations(footprint(repo, repo, START, ["t.py::a"], "") for repo in "ab")


def test_a_rewrite_is_related_to_the_task_that_added_the_line():
    assert related(diff("a.py", [], [LINE]), diff("a.py", [LINE], ["pass"])) == {frozenset("01")}


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("a.py", "return None"),
        ("a.py", "from decimal import Decimal, getcontext"),
        ("a.py", "# rounding (half up) is what banks do"),
        ("a.py", "The amount to charge the customer for"),
        ("CHANGES.rst", LINE),
        ("docs/conf.py", LINE),
    ],
)
def test_trivial_lines_and_prose_relate_nothing(path, line):
    assert not related(diff(path, [], [line]), diff(path, [line], []))


@pytest.mark.parametrize(
    "patches",
    [
        pytest.param([diff("a.py", [], [LINE]), diff("b.py", [LINE], [])], id="another file"),
        pytest.param([diff("a.py", [], [LINE]), diff("a.py", [LINE], ["    " + LINE])], id="indented"),
        pytest.param([diff("a.py", [LINE], []), diff("a.py", [], [LINE])], id="removed first"),
        pytest.param([diff("a.py", [], [LINE]), diff("a.py", [LINE], [])] * 5, id="an idiom"),
    ],
)
def test_these_are_no_rewrites(patches):
    assert not related(*patches)
