import shutil

from fixmine.grading._harness.job import Programs, Reference


def test_lay_applies_a_patch_and_gives_the_changes(tmp_path, monkeypatch):
    from fixmine.validation.harness.checkout import lay

    monkeypatch.setattr("fixmine.grading._harness.patch.apply._GIT", shutil.which("git"))
    (tmp_path / "a.py").write_text("A = 1\n")
    patch = "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-A = 1\n+A = 2\n"
    change = lay(patch, Reference(), Programs((), (), {}, {}, (), (), {}), tmp_path)["a.py"]
    assert (change.base.text, change.submitted.text) == ("A = 1\n", "A = 2\n")
    assert (tmp_path / "a.py").read_text() == "A = 2\n"
