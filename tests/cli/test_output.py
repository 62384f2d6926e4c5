"""Tables and progress, in a pipe and on a terminal."""

import io
import sys
from contextlib import closing

import pytest

from fixmine.cli import output

MARKUP = "[bold]x[/red] :smile: {y}"
HIDE_CURSOR, SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def use_terminal(monkeypatch):
    """A function, since pytest puts its own streams back between a fixture and its test."""
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "70")

    def replace(stream):
        monkeypatch.setattr(sys, stream, Terminal())
        return getattr(sys, stream)

    return replace


def test_a_table_in_a_pipe_is_plain_aligned_lines(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "20")
    long = "word " * 100 + "end"
    output.table([("a", 5, MARKUP), ("b\x1b[2J", 1200, long), ("c", 0, "")], "  ", header=("[i]", "n", ""))
    output.table([])
    assert capsys.readouterr().out.splitlines() == [
        "  [i]      n",
        f"  a        5  {MARKUP}",
        f"  b[2J  1200  {long}",
        "  c        0",
    ]


def test_a_table_on_a_terminal_wraps_and_loses_nothing(use_terminal):
    terminal = use_terminal("stdout")
    output.table([(MARKUP, "z" * 200)])
    lines = terminal.getvalue().splitlines()
    assert max(map(len, lines)) <= 70
    assert MARKUP in lines[0]
    assert "".join(lines).count("z") == 200


def test_a_narrow_terminal_wraps_words_and_not_ids(use_terminal):
    terminal = use_terminal("stdout")
    output.table([("i" * 50, "word " * 30)])
    assert "i" * 50 in terminal.getvalue()
    assert terminal.getvalue().count("word") == 30


@pytest.mark.parametrize(
    ("interval", "lines"), [(3600, ["3/3 in"]), (0, ["1/3, about", "2/3, about", "3/3 in"])]
)
def test_progress_in_a_log_is_a_plain_line_at_intervals(capsys, monkeypatch, interval, lines):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setattr(output, "_SECONDS_BETWEEN_LOG_LINES", interval)
    progress = output.ProgressLine()
    for done in range(4):
        progress(MARKUP, done, 3)
    printed = capsys.readouterr().err.splitlines()
    assert [line.partition(" 0:")[0] for line in printed] == [f"{MARKUP} {line}" for line in lines]


def test_a_live_bar_lets_other_lines_through_and_gives_the_cursor_back(use_terminal):
    terminal = use_terminal("stderr")
    with pytest.raises(KeyboardInterrupt), closing(output.ProgressLine()) as progress:
        progress(MARKUP, 1, 3)
        output.warn(MARKUP)
        raise KeyboardInterrupt
    before, _, after = terminal.getvalue().partition(f"warning: {MARKUP}\n")
    assert all(MARKUP in bar and "1/3" in bar for bar in (before, after))
    assert HIDE_CURSOR in before
    assert SHOW_CURSOR in after
