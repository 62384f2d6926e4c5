import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixmine.diffs import Edit, parse, split_lines, touched

HEADER = "diff --git a/f b/f\n--- a/f\n+++ b/f\n"


@given(st.text("a\n\r\f\u2028"))
def test_only_a_line_feed_ends_a_line(text):
    lines = split_lines(text)
    assert "".join(lines) == text
    assert not any("\n" in line[:-1] for line in lines)
    assert all(line.endswith("\n") for line in lines[:-1])


@pytest.mark.parametrize(
    ("hunks", "edits"),
    [
        ("@@ -1,3 +1,3 @@\n a\n-b\r\n+c\r\n d\n", [Edit(2, 2, ("b\r\n",), ("c\r\n",))]),
        ("@@ -0,0 +1 @@\n+a\n", [Edit(1, 1, (), ("a\n",))]),
        ("@@ -1 +1 @@\n-a\n\\ No newline at end of file\n+a\n", [Edit(1, 1, ("a",), ("a\n",))]),
        ("@@ -1 +0,0 @@ def f():\n-a\0\n", [Edit(1, 1, ("a\0\n",), ())]),
        ("@@ -1,2 +1 @@\n-a\n b\n\\ No newline at end of file\n", [Edit(1, 1, ("a\n",), ())]),
        ("@@ -1,2 +1,2 @@\n--- a\n b\n+c\n", [Edit(1, 1, ("-- a\n",), ()), Edit(3, 2, (), ("c\n",))]),
    ],
)
def test_edits(hunks, edits):
    assert parse(HEADER + hunks)[0].edits == edits


def test_paths_with_spaces_accents_and_renames():
    patch = (
        "diff --git a/a b/c b/a b/c\nnew file mode 100644\n"
        'diff --git "a/caf\\303\\251" "b/caf\\303\\251"\ndeleted file mode 100644\n'
        "diff --git a/old b/new name\nsimilarity index 100%\nrename from old\nrename to new name\n"
    )
    files = parse(patch)
    assert [(f.old_path, f.new_path) for f in files] == [(None, "a b/c"), ("café", None), ("old", "new name")]
    assert "".join(file.text for file in files) == patch
    assert touched(patch) == {"a b/c", "café", "old", "new name"}
