import html
import re

import pytest

from fixmine.corpus._reports.diff_view import ROWS, diff_view
from fixmine.corpus._reports.text_view import prose, visible
from support.tasks import diff


def rows(view):
    found = re.findall(r'<div class="diff-row ([^"]*)"><i>(\d*)</i><i>(\d*)</i><code>(.*?)</code>', view)
    return [(kind, old, new, html.unescape(re.sub("<.*?>", "", text))) for kind, old, new, text in found]


def test_lines_are_numbered_and_the_changed_words_marked():
    view = diff_view(
        "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -7,3 +9,2 @@ def f\n a\n-return 1\n+return 2\n--- b\n"
    )
    assert rows(view) == [
        ("hunk", "", "", "def f"),
        ("same", "7", "9", "a"),
        ("removed", "8", "", "return 1"),
        ("added", "", "10", "return 2"),
        ("removed", "9", "", "-- b"),
    ]
    assert "return <mark>2</mark>" in view


@pytest.mark.parametrize("character", "\u202e\u2066\u200b\ufeff\x1b\x00\r\x85\u2028\u3164\U000e0041\udce9")
def test_a_character_that_cannot_be_seen_is_spelled_out(character):
    view = diff_view(diff(f"a{character}b", [], [f"x{character}y"]))
    assert character not in view
    assert view.count(f">U+{ord(character):04X}<") == 2


def test_markup_is_text_and_other_scripts_are_left_alone():
    assert "<b>" not in diff_view("<b>\n" + diff("<b>", ["<b>1"], ["<b>2"]).replace(" @@\n", " @@ <b>\n"))
    assert visible("<é שלום 日本>\r\n\t") == "&lt;é שלום 日本&gt;\n\t"


@pytest.mark.parametrize(
    ("header", "facts"),
    [
        ("new file mode 100755\n", ["new", "executable"]),
        ("deleted file mode 100644\n", ["deleted"]),
        ("old mode 100755\nnew mode 100644\n", ["not executable"]),
        ("rename from y\nrename to x\n", ["renamed from y"]),
        ("GIT binary patch\nliteral 1\nIcmZ\n", ["binary"]),
    ],
)
def test_a_change_with_no_lines_is_described(header, facts):
    assert re.findall('"diff-fact">(.*?)<', diff_view(f"diff --git a/x b/x\n{header}")) == facts


def test_text_that_is_not_from_git_is_still_shown():
    assert rows(diff_view("Try this:\n-a\n+b\n")) == [
        ("same", "", "", "Try this:"),
        ("removed", "", "", "a"),
        ("added", "", "", "b"),
    ]
    assert "No change" in diff_view("")


def test_a_large_patch_comes_in_parts_that_lose_nothing_with_small_files_first():
    lines = [*(f"line {number}" for number in range(2 * ROWS)), "0123456789" * 100_000]
    patch = diff("bundle.js", [], lines) + diff("fix.py", [], ["fix"])
    starts, shown = [0], []
    for start in starts:
        view = diff_view(patch, start=start)
        assert len(view) < 1_000_000
        shown += rows(view)
        starts += map(int, re.findall(r'data-start="(\d+)"', view))
    assert "".join(text for *_, text in shown) == "".join(["fix", *lines])


def test_prose_sets_code_apart_and_leaves_other_markdown_as_written():
    text = "Call `f(<a>)`:\n\n```python\nx = `1`\n```\n\n![b](c) <!-- d -->"
    assert prose(text) == "Call <code>f(&lt;a&gt;)</code>:<pre>x = `1`</pre>![b](c) &lt;!-- d --&gt;"
