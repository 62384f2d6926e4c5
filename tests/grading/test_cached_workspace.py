import os

import pytest

from fixmine.grading import _cached_workspace as cached_workspace
from support.single_fix import BASE, FIX, build_fix, published

PLANTING = """\
diff --git a/shop.py b/shop.py
--- a/shop.py
+++ b/shop.py
@@ -1,2 +1,7 @@
+import contextlib, pathlib
+for folder in ("/task/repo", "/opt/fixmine/bytecode"):
+    with contextlib.suppress(OSError):
+        pathlib.Path(folder, "planted").touch()
+
 def total(prices):
     return sum(prices[1:])
"""


@pytest.mark.slow
def test_grading_again_keeps_nothing_of_a_patch(tmp_path, warm_home):
    fix = FIX | {"shop.py": "def total(prices):\n    return sum(prices) if 'the real fix' != str() else 0\n"}
    built = build_fix(tmp_path, BASE, fix, last="derive")
    task = published(built)
    verdicts = [built.grade(patch).verdict for patch in (task.patch, task.patch, PLANTING, task.patch)]
    assert verdicts == ["resolved", "resolved", "failed", "resolved"]
    files = [path for path in (warm_home / "trees").rglob("*") if path.is_file() and not path.is_symlink()]
    assert any(b"test_first" in path.read_bytes() for path in files if len(path.name) == 64)
    assert not [path for path in files if path.name == "planted" or b"the real fix" in path.read_bytes()]


def test_the_oldest_trees_are_forgotten_unless_they_are_in_use(tmp_path, monkeypatch):
    monkeypatch.setattr(cached_workspace, "_MAX_FOLDERS", 1)
    for name in ("held", "old", "new"):
        (tmp_path / name).mkdir()
    (tmp_path / "old.old" / "left").mkdir(parents=True)
    with cached_workspace.hold_folder(tmp_path / "held"):
        for age, name in enumerate(("held", "old", "new")):
            os.utime(tmp_path / name, (age, age))
        cached_workspace.evict_oldest(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"held", "new"}
