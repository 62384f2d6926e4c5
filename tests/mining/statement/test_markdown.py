from hypothesis import given
from hypothesis import strategies as st

from fixmine.mining._statement import markdown

PIECES = [
    *"`\n\r\t #:()[]!<>-+=\\a\u00a0",
    "```",
    "<!--",
    "-->",
    "    ",
    "- ",
    ">>> ",
    "f(",
    "](/a)",
    "--- a/",
]
TEXTS = st.lists(st.sampled_from(PIECES)).map("".join)


@given(TEXTS)
def test_spans_add_up_to_the_text(text):
    assert "".join(span.text for span in markdown.spans(text)) == text


@given(TEXTS)
def test_blocks_are_whole_lines_in_order(text):
    lines, end = text.split("\n"), 0
    for block in markdown.blocks(text):
        assert end <= block.lines.start < block.lines.stop
        assert block.text.split("\n") == lines[block.lines.start : block.lines.stop]
        end = block.lines.stop


def test_prose_is_what_a_forge_reads_for_references():
    text = "a <!-- b --> `c`\n\n<!-- d\n\ne -->\n~~~\nf\n~~~\n\n    g\n\nAn open <!-- h"
    assert markdown.prose(text).split() == ["a", "An", "open", "<!--", "h"]
