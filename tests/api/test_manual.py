"""docs/api.md documents exactly the public names, and its examples work."""

import ast
import dataclasses
import inspect
import json
import pkgutil
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import fixmine
from support.repos import Repo

PAGE = (Path(__file__).parents[2] / "docs/api.md").read_text("utf-8")
SECTIONS = dict(re.findall(r"^### `(\w+)`\n(.*?)(?=^##|\Z)", PAGE, re.M | re.S))
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.M | re.S)
# Runs the script on standard input with its own `print`, so that any other output is the library's.
RUNNER = """
import gc, json, signal, sys

def process_state():
    return [signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM), gc.get_threshold(), gc.isenabled()]

before, lines = process_state(), []
exec(sys.stdin.read(), {"print": lambda *words: lines.append(" ".join(map(str, words)))})
assert process_state() == before
json.dump(lines, sys.stdout)
"""


def names_in_table(section):
    return sorted(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (.*?) \|", section, re.M))))


def test_the_page_has_a_section_for_each_public_name_and_no_other():
    assert sorted(SECTIONS) == sorted(fixmine.__all__)
    assert set(fixmine.__all__) <= set(dir(fixmine))


@pytest.mark.parametrize("name", [name for name in fixmine.__all__ if re.match("[a-z]", name)])
def test_a_function_has_its_arguments_result_errors_and_an_example(name):
    section = SECTIONS[name]
    assert names_in_table(section) == sorted(inspect.signature(getattr(fixmine, name)).parameters)
    assert "\nReturns " in section
    assert "\nRaises " in section
    assert f"fixmine.{name}(" in EXAMPLE.search(section)[1]


@pytest.mark.parametrize("name", ["Verdict", *(name for name in fixmine.__all__ if name.endswith("Result"))])
def test_a_result_is_frozen_and_has_each_field_documented(name):
    record = getattr(fixmine, name)
    assert names_in_table(SECTIONS[name]) == sorted(field.name for field in dataclasses.fields(record))
    with pytest.raises(dataclasses.FrozenInstanceError):
        object.__new__(record).warnings = ()


@pytest.mark.parametrize("name", ["Store", "Version"])
def test_the_documented_methods_exist(name):
    methods = set(re.findall(r"`([a-z_]+)\(", SECTIONS[name]))
    assert methods
    assert methods <= set(dir(getattr(fixmine, name)))


@pytest.mark.parametrize("package", ["fixmine", "fixmine.grading", "fixmine.evaluation"])
def test_type_checkers_see_the_objects_that_programs_get(package):
    module = import_module(package)
    [for_checkers] = (node for node in ast.parse(inspect.getsource(module)).body if isinstance(node, ast.If))
    seen = {
        alias.name: pkgutil.resolve_name(f"{node.module}:{alias.name}")
        for node in for_checkers.body
        for alias in node.names
    }
    assert seen == {name: getattr(module, name) for name in module.__all__ if name != "__version__"}
    assert not hasattr(module, "misspelled")


@pytest.mark.slow
def test_names_are_imported_on_first_use_and_none_brings_in_dagster():
    program = """
import sys, fixmine
assert not {"pyarrow", "pydantic", "fixmine._api"} & set(sys.modules)
from fixmine import *
assert not {"dagster", "great_expectations", "click", "rich"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.slow
def test_the_examples_work_and_the_library_prints_nothing(warm_home, tmp_path):
    repo = Repo(tmp_path / "billing")
    start = {".python-version": "3.12\n", "requirements.txt": "pytest\n"}
    repo.commit("Start", start | {"prices.py": "def double(n):\n    return n\n"})
    repo.commit(
        "Fix doubling of prices\n\n`double(5)` returns 5, but it should return 10: twice any amount.",
        {
            "prices.py": "def double(n):\n    return n * 2\n",
            "tests/test_prices.py": "import prices\n\ndef test_five():\n    assert prices.double(5) == 10\n",
        },
    )
    config = "split = {holdout = 0}\nvalidation = {repeats = 1}\nstrength = {wrong_patches = 2}\n"
    (tmp_path / "fixmine.toml").write_text(config)
    script = "\n".join(EXAMPLE.findall(PAGE))
    done = subprocess.run(
        [sys.executable, "-c", RUNNER], input=script, cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    lines = json.loads(done.stdout)
    assert set(lines) >= {
        "billing: validating 1 1",
        "built v1 1 {}",
        "drew 1 of 1",
        "exported 1",
        "graded resolved",
        "gold resolved 1 of 1",
        "my-agent resolved 0 of 1",
        "chose gold [True, False]",
        "new version: False",
        "small ('tests/test_prices.py::test_five',)",
    }
    assert any("it should return 10" in line for line in lines)
    assert lines[-1].startswith("there is no v99")
    assert (tmp_path / "work/prices.py").read_text().endswith("return n\n")
