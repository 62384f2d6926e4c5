"""Finding languages, and the names that plugins use."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from fixmine import plugins
from fixmine._file_kinds.conventions import Conventions, known
from fixmine.errors import InputError
from fixmine.languages import _registry
from fixmine.plugins import Language, Paths


def with_plugin(monkeypatch, language):
    """The languages as they would be. It goes past the cache, so that no other test sees the plugin."""
    monkeypatch.setattr(_registry, "registered", lambda group, kind: {"toy": language})
    return [each.name for each in _registry.languages.__wrapped__()]


@pytest.mark.parametrize(
    ("priority", "order"),
    [(0, "custom node python toy others projects"), (1, "custom toy node python others projects")],
)
def test_languages_go_by_priority_and_then_by_name(monkeypatch, priority, order):
    found = with_plugin(monkeypatch, Language("toy", priority=priority))
    assert [name for name in found if name in order.split()] == order.split()


@pytest.mark.parametrize(
    ("language", "error"),
    [
        (Language("python"), "a second language called python"),
        (Language("toy", paths=Paths(test_files="*.toy")), "bad pattern.*nothing to repeat"),
        (Language("toy", paths=Paths(test_files="(?i)check")), "bad pattern.*global flags"),
    ],
)
def test_a_plugin_that_cannot_work_is_named(monkeypatch, language, error):
    with pytest.raises(InputError, match=f"the plugin `toy`.*{error}"):
        with_plugin(monkeypatch, language)


def test_conventions_reach_the_grader_whole():
    for conventions in known():
        sent = json.dumps(conventions, default=vars)
        received = Conventions.from_json(json.loads(sent))
        assert json.dumps(received, default=vars) == sent
        assert list(received.policy.hooks) == list(conventions.policy.hooks)


def test_classifying_a_path_loads_no_parser_or_environment():
    code = "import sys, fixmine.plugins, fixmine.paths as paths; paths.classify('a.py'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "fixmine.languages._python.language" in loaded
    assert not re.search(r"tree_sitter|fixmine\.(environments|validation)", loaded)


def test_every_public_name_exists_and_is_documented():
    page = (Path(__file__).parents[2] / "docs/plugins.md").read_text()
    for name in plugins.__all__:
        assert getattr(plugins, name)
        assert re.search(rf"`{name}\b", page), name
    assert not hasattr(plugins, "Workspace")
