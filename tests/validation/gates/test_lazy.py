"""Which lazy patches are made, and which of them would be plainly wrong if they passed. No test is run."""

from dataclasses import replace

import pytest

from fixmine.grading._harness.job import Run
from fixmine.languages._outlines import outline
from fixmine.validation.gates._mutation.coverage import Coverage, wanted_lines
from fixmine.validation.gates._mutation.lazy import MOST_TRIED_FIRST, LazyPatches
from fixmine.validation.gates._mutation.mutants import wrong_patches
from support.parsed_fix import change_of


def lazy_patches(folder, path, before, after, statement, unrun=(), out_of_scope=()):
    """The fail-to-pass test runs every line of the fix but the `unrun`."""
    task, change = change_of(folder, {path: before}, {path: after})
    task = replace(task, problem_statement=statement)
    lines = [(path, line) for line in wanted_lines(change)[path] if line not in unrun]
    coverage = Coverage.of(change, Run(lines={task.FAIL_TO_PASS[0]: lines}), task, out_of_scope)
    return LazyPatches(change, task, coverage, out_of_scope)


def functions(**bodies):
    return "".join(f"def {name}(a):\n    {body}\n" for name, body in bodies.items())


OLD = functions(old="return a")
JS = "export function old(a) {\n  return a\n}\n"
BY_NAME = "if a == 'unit_price':\n        return a.price\n    return a.size"
NESTED = """if mode is UNSET:
        if a.own:
            return a.own
        else:
            return 1
    else:
        return 2"""


@pytest.mark.parametrize(
    ("after", "statement", "plain"),
    [
        (OLD + functions(total="return sum(a)"), "Add `total`", ["`total` always returns None"]),
        (OLD + functions(total="return sum(a)"), "Sum prices\n\nThe total was wrong.", []),
        (OLD + functions(_total="return sum(a)"), "Add `_total`", []),
        (OLD + functions(on_save='"""A hook."""\n    return None'), "Add `on_save`", []),
        (OLD + functions(on_save="raise NotImplementedError"), "Add `on_save`", []),
        (OLD + functions(is_open="return True"), "Add `is_open`", ["`is_open` always returns False"]),
        (functions(total="return a"), "Rename `old` to `total`", []),
        (OLD + functions(save="a.write()\n    return a.size"), "Add `save`", ["`save` does nothing"]),
        (
            OLD + functions(is_big="return a > 9"),
            "Add is_big",
            ["`is_big` always returns True", "`is_big` always returns False"],
        ),
        (
            OLD + "def fits(a) -> bool:\n    return match(a)\n",
            "Add `fits`",
            ["`fits` always returns True", "`fits` always returns False"],
        ),
        (OLD + functions(_get=BY_NAME), "Have unit_price", ["`_get` returns None in place of `a.price`"]),
        (
            "def old(a, strict):\n    if strict:\n        check(a)\n    return a\n",
            "Check only in strict mode",
            ["`strict` is taken to be true, in `old`"],
        ),
        (
            f"def old(a, mode):\n    {NESTED}\n",
            "Use the own one if no mode is given",
            [
                "`mode is UNSET` is taken to be true, in `old`",
                "`mode is UNSET` is taken to be true whenever `a.own` is, in `old`",
            ],
        ),
        ("def old(a):\n    if '!' in a:\n        shout()\n    return a\n", "Shout a greeting", []),
        ("def old(a, hook):\n    if hook:\n        a = hook.run(a)\n    return a\n", "Add a hook", []),
        ("def old(a, cached):\n    if not cached:\n        load(a)\n    return a\n", "Add cached", []),
        (
            functions(old="return a in ('no', 'off', 'zero')"),
            "Accept `no`, `off` and `zero`",
            ["a collection has `no` but not `off`, `zero`, in `old`"],
        ),
        (functions(old="return a in ('no', 'off', 'zero')"), "Accept `no`", []),
        (
            functions(old="return [b.name for b in a]"),
            "Allow several owners",
            ["the loop over `a` stops after one item, in `old`"],
        ),
        (functions(old="return [b.name for b in a]"), "Show the owner's name", []),
    ],
)
def test_a_shortcut_is_plainly_wrong_only_if_the_statement_asks_for_what_it_loses(
    tmp_path, after, statement, plain
):
    lazy = lazy_patches(tmp_path, "m.py", OLD, after, statement)
    assert list(lazy.plainly_wrong(dict.fromkeys(lazy.first, False), bool).values()) == plain
    assert not lazy.plainly_wrong(dict.fromkeys(lazy.first, True), bool)


@pytest.mark.parametrize(
    ("after", "statement", "written"),
    [
        (JS + "export const total = (a) => a.reduce(add)\n", "Add `total`", "(a) => undefined as any"),
        (JS + "export function save(a) {\n  a.write()\n}\n", "Add `save`", "save(a) {}"),
        (JS.replace("(a) {", "(a, strict) {\n  if (strict) check(a)"), "Add `strict`", "if (true as any)"),
        (JS.replace("return a", "return ['no', 'off'].includes(a)"), "Take `no` and `off`", "['no',]"),
        (JS.replace("return a", "return a.map(name)"), "Name each owner", "Array.from(a).slice(0, 1).map"),
        (JS.replace("return a", "for (const b of a) b.end()"), "End all", "of Array.from(a).slice(0, 1))"),
    ],
)
def test_the_shortcuts_of_typescript(tmp_path, after, statement, written):
    [patch] = lazy_patches(tmp_path, "m.ts", JS, after, statement).first
    assert written in patch.text
    assert outline("m.ts", patch.text).parses


BOTH = functions(load="return isfile(a)", find="return isfile(a)")
HELPER = functions(_usable="return isfile(a) or isfifo(a)")
FIXED = functions(load="return _usable(a)", find="return _usable(a)", keep="pass") + HELPER
KEEP = functions(keep="pass")


def is_plainly_wrong_to_leave_find(lazy, breaks_old_tests=False):
    """When the tests need the change to `load`, and not that to `find`."""
    rejected = {patch: not patch.says.startswith("`find`") for patch in lazy.first}
    return bool(lazy.plainly_wrong(rejected, lambda patch: breaks_old_tests))


@pytest.mark.parametrize(
    ("before", "after", "statement", "unrun", "is_plain"),
    [
        (BOTH + KEEP, FIXED, "Read from pipes", (), True),
        (BOTH + KEEP, FIXED, "Let load read from pipes", (), False),
        (BOTH + KEEP, FIXED, "Read from pipes", (4,), False),
        (BOTH + KEEP, FIXED, "Read from pipes\n\nSo should `find`.", (4,), True),
        # The helper is taken out of `find`, which was right.
        (
            functions(load="return isfile(a)", find="return isfile(a) or isfifo(a)") + KEEP,
            FIXED,
            "Pipes",
            (),
            False,
        ),
        (BOTH, functions(load="return isfile(a.strip())", find="return isfile(a.strip())"), "Trim", (), True),
        (BOTH, functions(load="return isfile(a, True)", find="return isfile(a, False)"), "Follow", (), False),
        (
            BOTH,
            functions(load="return isfile(a.strip())", find="b = a\n    return isfile(b)"),
            "Fix load and find",
            (),
            False,
        ),
        (
            BOTH,
            functions(load="return isfile(a.strip())", find="return isfile(str(a))"),
            "Fix load and find",
            (),
            True,
        ),
        (
            BOTH,
            functions(load="return isfile(a.strip())", find="return isfile(str(a))"),
            "Fix load",
            (),
            False,
        ),
    ],
)
def test_a_place_that_is_left_as_it_was(tmp_path, before, after, statement, unrun, is_plain):
    lazy = lazy_patches(tmp_path, "m.py", before, after, statement, unrun)
    assert is_plainly_wrong_to_leave_find(lazy) == is_plain


def test_a_change_that_old_tests_need_only_follows_a_new_name(tmp_path):
    lazy = lazy_patches(tmp_path, "m.py", BOTH, BOTH.replace("isfile", "is_file"), "Read from pipes")
    assert is_plainly_wrong_to_leave_find(lazy)
    assert not is_plainly_wrong_to_leave_find(lazy, breaks_old_tests=True)


def test_edits_that_share_a_new_variable_are_left_out_together(tmp_path):
    before = "".join(f"function {name}(a) {{\n  one()\n  return a - now()\n}}\n" for name in ("load", "find"))
    after = before.replace("  one()", "  const today = inZone(a)\n  one()").replace("now()", "today")
    lazy = lazy_patches(tmp_path, "m.js", before, after, "Respect time zones")
    assert [patch.text.count("today") for patch in lazy.first] == [2, 2]
    assert is_plainly_wrong_to_leave_find(lazy)


def test_lazy_patches_are_bounded(tmp_path):
    before = functions(**{f"f{number}": "return a" for number in range(20)})
    lazy = lazy_patches(tmp_path, "m.py", before, before.replace("return a", "return a.strip()"), "Trim")
    assert len(lazy.first) == MOST_TRIED_FIRST


def test_a_function_that_is_out_of_scope_is_not_measured(tmp_path):
    after, out = BOTH.replace("isfile(a)", "isfile(a.strip())"), {("m.py", "find")}
    assert not lazy_patches(tmp_path / "a", "m.py", BOTH, after, "Fix load and find", out_of_scope=out).first
    task, change = change_of(tmp_path, {"m.py": BOTH}, {"m.py": after})
    assert Coverage.of(change, Run(lines={"": [("m.py", 2)]}), task, out).share == 1
    assert {patch.text.splitlines()[-1] for patch in wrong_patches(change, "0", out)} == {
        after.splitlines()[-1]
    }
