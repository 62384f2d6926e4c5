"""Install a package that registers gates, for the length of a block."""

import sys
from contextlib import contextmanager

import pytest

from fixmine.validation.gates import _table

NO_TODO = """
def check(given):
    found = "TODO" in given.task.patch
    return Checked(given.task, (Finding("no-todo", "its fix adds a TODO"),) if found else ())

GATE = Gate("no-todo", 25, check, meaning="leaves work undone", remedy="finish the work"{keywords})
"""


@contextmanager
def gate_plugin(folder, source=NO_TODO, keywords="", version="1.0", points=("GATE",)):
    """`source` defines the names in `points`. `keywords` are more arguments for its `Gate`."""
    files = {
        "house_rules/__init__.py": "from fixmine.plugins import Checked, Finding, Gate\n"
        + source.replace("{keywords}", keywords and f", {keywords}"),
        "house_rules.dist-info/METADATA": f"Metadata-Version: 2.1\nName: house-rules\nVersion: {version}\n",
        "house_rules.dist-info/entry_points.txt": "[fixmine.gates]\n"
        + "".join(f"{name.lower()} = house_rules:{name}\n" for name in points),
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setattr(sys, "dont_write_bytecode", True)
        _forget_plugins()
        try:
            yield
        finally:
            _forget_plugins()


def _forget_plugins():
    sys.modules.pop("house_rules", None)
    _table.all_gates.cache_clear()
    _table.plugin_fingerprints.cache_clear()
