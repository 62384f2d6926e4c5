"""The `leak` gate tells an account of the edit from a request for behaviour by reading the fix."""

from dataclasses import replace

import pytest

from fixmine.cache import Cache
from fixmine.snapshots import pack
from fixmine.validation.gates._leakage.check import check_leak
from support.tasks import Files, diff, make_task

PROBLEM = "A sheet with a leading mark loses its first column."
PYTHON = (
    "sheets.py",
    "class Scanner:\n    def __init__(self, file):\n        self.text = file.read()\n"
    "def load(file):\n    return Scanner(file).text",
    "class Scanner:\n    def __init__(self, file):\n        self.text = _unmarked(file.read())\n        file.close()\n"
    "def load(file, keep_mark=False):\n    return Scanner(file).text\n"
    "def _unmarked(text):\n    return text.lstrip(MARK)",
)
SCRIPT = (
    "sheets.js",
    "function scanText(file) {\n  return file.read()\n}\nexport function load(file) {\n  return scanText(file)\n}",
    "function dropMark(text) {\n  return text.trimStart()\n}\nfunction scanText(file) {\n"
    "  return dropMark(file.read())\n}\n"
    "export function load(file, keep_mark) {\n  return scanText(file)\n}",
)
BOUND = (
    "sheets.py",
    "def fits(size, bits):\n    return not size > 2 ** bits",
    "def fits(size, bits):\n    return not size >= 2 ** bits",
)


@pytest.fixture
def check(tmp_path):
    def run(statement, fix, gets_examples=False):
        path, old, new = fix
        task = replace(
            make_task(Cache(str(tmp_path)), 1),
            problem_statement=statement,
            patch=diff(path, old.split("\n"), new.split("\n")),
            test_patch=diff("tests/test_sheets.py", [], ["load(sheet, keep_mark=True)"]),
        )
        return check_leak(task, pack(Files({path: f"{old}\n".encode()})), gets_examples)

    return run


@pytest.mark.parametrize(
    ("fix", "sentence", "left"),
    [
        (PYTHON, "This adds an explicit file.close() call in the constructor.", ""),
        (PYTHON, "- Add _unmarked method called during load", ""),
        (PYTHON, "Use `lstrip` on the text. This is simpler.", ""),
        (PYTHON, "This is achieved by trimming the text once.", ""),
        (PYTHON, "Strip the mark in Scanner.__init__.", "Strip the mark."),
        (PYTHON, "Use `lstrip` so that headers match their names.", "Wanted: headers match their names."),
        (PYTHON, "Call `file.close()` to prevent a warning at exit.", "Prevent a warning at exit."),
        (PYTHON, "Accept marked headers by calling `lstrip`.", "Accept marked headers."),
        (PYTHON, "Use lstrip instead. The old path is then never taken.", ""),
        (PYTHON, "Changing to text.lstrip() mends it.\n\nMarks are common.", "Marks are common."),
        (PYTHON, "Use `lstrip` so it also trims.", ""),
        (BOUND, "The guard had 'size > 2 ** bits', which lets one more in.", ""),
        (BOUND, "Use '>=' there.", ""),
        (BOUND, "fits() now takes the size in bytes.", ""),
        (SCRIPT, "The text goes through `dropMark` first.", ""),
        (SCRIPT, "Apply the trimming before scanText() returns.", ""),
        (SCRIPT, "Trimming the text first fixes it.", ""),
        (SCRIPT, "Move the trimming into scanText().", ""),
        (SCRIPT, "Headers no longer match; use `trimStart()` there.", "Headers no longer match."),
    ],
)
def test_the_edit_goes_and_the_behaviour_stays(check, fix, sentence, left):
    checked = check(f"{PROBLEM}\n\n{sentence}", fix)
    assert (checked.task.problem_statement, checked.findings) == (f"{PROBLEM}\n\n{left}".strip(), ())


@pytest.mark.parametrize("fix", [PYTHON, SCRIPT])
@pytest.mark.parametrize(
    "sentence",
    [
        "Return an empty string from `load` for an empty file.",
        "Strip the mark in `load`.",
        "Add a `keep_mark` option to `load`.",
        "Pass `keep_mark=True` to keep it.",
        "1. Call `load(file)`.\n2. Use `print` on the result.",
        "`Scanner` and scanText() read the mark as part of the name.",
        "Fix a crash in `Scanner` or `scanText`.",
    ],
)
def test_a_symptom_or_a_request_for_public_behaviour_is_no_leak(check, fix, sentence):
    statement = f"{PROBLEM}\n\n{sentence}"
    assert check(statement, fix).task.problem_statement == statement


def test_a_title_that_leaks_gives_way_to_the_description(check):
    assert check(f"Use `lstrip` in Scanner.__init__\n\n{PROBLEM}", PYTHON).task.problem_statement == PROBLEM


@pytest.mark.parametrize(
    ("title", "statement", "findings"),
    [
        ("Use `lstrip` in Scanner.__init__", "", [("leak", True)]),
        ("Use a sentinel for missing marks", "Use a sentinel for missing marks", [("leak", False)]),
        ("Convert marks to spaces in `Scanner`", "Convert marks to spaces", []),
        ("Replace marks with spaces in `load`", "Replace marks with spaces in `load`", []),
    ],
)
def test_a_title_with_nothing_else(check, title, statement, findings):
    checked = check(title, PYTHON)
    assert checked.task.problem_statement == statement
    assert [(finding.reason, finding.grave) for finding in checked.findings] == findings


def test_a_title_that_examples_will_replace_costs_no_task(check):
    [finding] = check("Use `lstrip` in Scanner.__init__", PYTHON, gets_examples=True).findings
    assert (finding.reason, finding.grave) == ("leak", False)


@pytest.mark.parametrize("gets_examples", [True, False])
def test_no_sentence_is_cut_at_a_minus_sign(check, gets_examples):
    sentence = "The most that fits is 2 ** bits - 1, but the guard had 'size > 2 ** bits'."
    assert check(f"{PROBLEM}\n\n{sentence}", BOUND, gets_examples).task.problem_statement == PROBLEM


def test_a_diagnosis_and_the_remedy_after_it_go_if_examples_follow(check):
    account = "scanText() reads the mark too. So it stays.\n\nTrim it as the other branch does. That is all."
    symptom = "Headers should match."
    statement = f"{PROBLEM}\n\n{account}\n\n{symptom}"
    assert check(statement, SCRIPT, gets_examples=True).task.problem_statement == f"{PROBLEM}\n\n{symptom}"
