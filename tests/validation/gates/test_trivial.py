from dataclasses import replace

import pytest

from fixmine.validation.gates._trivial import check_trivial
from support.parsed_fix import change_of

PYTHON = "def join(items):\n{}    return items[0] + items[1]\n"
SCRIPT = "export function join(items) {{\n{}  return items[0] + items[1]\n}}\n"
EMPTY = "    if not items:\n        return ''\n"


@pytest.mark.parametrize(
    ("path", "added", "statement", "flagged"),
    [
        ("a.py", EMPTY, "Return an empty string from `join` for an empty list", True),
        ("a.py", EMPTY, "`join` crashes\n\nExpected behaviour:\n- `join([])` should be `''`", True),
        ("a.py", EMPTY, "`join` crashes on an empty list", False),
        ("a.py", EMPTY, "An empty list should give an empty string", False),
        ("a.py", "    items = sorted(items)\n", "`join` should take its items `sorted`", True),
        ("a.py", "    items = sorted(items)\n", "`join` ignores the order of the alphabet", False),
        ("a.py", "    items = items + items\n", "`join` fails on one item", False),
        (
            "a.py",
            "    if items[0] > 9:\n        return items[0] * 7\n",
            "Above 9, `join` is 7 times more",
            False,
        ),
        ("a.py", EMPTY + "    items.sort()\n    items.pop()\n", "`join`: sort, pop, or give ''", False),
        ("a.js", "  if (!items) return null\n", "join() should be null with no items", True),
        ("a.js", "  if (!items) return null\n", "join() throws with no items", False),
    ],
)
def test_a_statement_with_the_place_and_all_that_a_tiny_fix_adds(tmp_path, path, added, statement, flagged):
    source = PYTHON if path.endswith(".py") else SCRIPT
    task, fix = change_of(tmp_path, {path: source.format("")}, {path: source.format(added)})
    findings = check_trivial(replace(task, problem_statement=statement), fix).findings
    assert [(finding.reason, finding.grave) for finding in findings] == [("trivial", False)] * flagged
