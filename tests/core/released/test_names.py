"""Programs that use a release's names get today's things, and not copies of them."""

import dataclasses
import importlib
import inspect
import pickle
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

from fixmine._released.names import RELEASED


def test_a_moved_module_is_the_same_module():
    old = importlib.import_module("fixmine.corpus.sampling")
    assert old is importlib.import_module(RELEASED["fixmine.corpus.sampling"])


def test_a_renamed_class_is_the_same_class():
    from fixmine.records import Harvest, RepoResult

    assert Harvest is RepoResult
    assert pickle.loads(b"cfixmine.records\nHarvest\n.") is RepoResult


def test_an_old_package_and_its_children_can_be_imported_in_any_form():
    import fixmine.validation.harness.job
    from fixmine.validation.harness import job
    from fixmine.validation.syntax import outline
    from fixmine.validation.syntax.outline import Outline

    assert fixmine.validation.harness.job.Job is job.Job
    assert (Outline.__name__, outline("a.py", "a = 1").parses) == ("Outline", True)


def test_old_keywords_and_attributes_lead_to_the_new():
    from fixmine.validation.grader import Grader

    grader = Grader(task="task", bench="one")
    assert (grader.bench, grader.workspace) == ("one", "one")
    assert dataclasses.replace(grader, bench="two").workspace == "two"
    assert Grader("task", workspace="one") == grader
    assert "bench" in inspect.signature(Grader).parameters


def test_a_name_that_never_was_is_still_an_error():
    with pytest.raises(ImportError):
        from fixmine.records import Harvester  # noqa: F401
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("fixmine.validation.harness.absent")


def test_the_table_has_only_released_names():
    lines = Path(__file__).parents[2].joinpath("released_names.txt").read_text().splitlines()
    places = {line.split()[0] for line in lines}
    # A module may have offered another's name as its own.
    rows = {re.match(r"[\w.]+:\w+", row)[0] for row in RELEASED if ":" in row}
    assert rows - places == {"fixmine.corpus.store:Standing", "fixmine.environments.ecosystems:Ecosystem"}
    assert all(map(pkgutil.resolve_name, rows - places))


def test_importing_fixmine_loads_nothing_that_has_moved():
    program = "import sys, fixmine; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert set(loaded).isdisjoint({*RELEASED, *RELEASED.values()})
