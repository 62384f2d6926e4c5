"""A patch as a coloured diff in HTML, for the reports and the review pages. Its style is diff.css.jinja."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from markupsafe import Markup

from fixmine import diffs
from fixmine._text.phrases import counted
from fixmine.corpus._reports.text_view import visible

# What a browser lays out without a pause.
ROWS = 1500
# A longer line goes on in further rows, so a limit on rows is a limit on size.
_ROW_CHARACTERS = 500
# A larger file comes last, so that generated text does not push the real change out of sight.
_LARGE_FILE = 50_000
_HUNK = re.compile(r"@@ -(\d{1,9})(?:,\d+)? \+(\d{1,9})(?:,\d+)? @@ ?")
_KINDS = {"+": "added", "-": "removed", "\\": "remark", "@": "hunk"}
_MOVE = re.compile(r"(?m)^(rename|copy) from (.*)")
_MODE = re.compile(r"(?m)^new (?:file )?mode (\d+)")
_MODE_NAMES = {"100755": "executable", "120000": "symbolic link", "160000": "submodule"}


@dataclass(frozen=True, slots=True)
class _Row:
    kind: str
    text: str
    old: int | str = ""
    new: int | str = ""
    # The part of the text that differs from the line that it replaces, or that replaces it.
    changed: tuple[int, int] | None = None


def diff_view(patch: str, rows: int = ROWS, start: int = 0) -> Markup:
    """`rows` rows of a patch, from row `start`. Text that is not in git's format is coloured by its marks alone.

    If rows are left, it ends with a `.diff-rest` element, whose `data-start` is the next `start`.
    """
    files = diffs.parse(patch)
    if (before := patch[: len(patch) - sum(len(file.text) for file in files)]).strip():
        files.insert(0, diffs.FileDiff(None, None, before))
    if not files:
        return Markup('<p class="diff-empty">No change.</p>')
    parts, total = [], 0
    for file in sorted(files, key=lambda file: len(file.text) > _LARGE_FILE):
        header, lines = _split(file)
        count = max(1, sum(len(_starts(line)) for line in lines))
        first, last = max(start - total, 0), min(start + rows - total, count)
        if first < last:
            shown = _mark_changes(list(itertools.islice(_rows(lines), first, last)))
            body = "".join(map(_row_html, shown))
            parts.append(f'<div class="diff-file">{_heading(file, header, lines, first > 0)}{body}</div>')
        total += count
    if (left := total - start - rows) > 0:
        rest = f"{counted(left, 'more line')} not shown."
        parts.append(f'<p class="diff-rest" data-start="{start + rows}">{rest}</p>')
    return Markup(f'<div class="diff">{"".join(parts)}</div>')


def _split(file: diffs.FileDiff) -> tuple[str, list[str]]:
    """A file's header, and the lines of its hunks."""
    header, mark, hunks = file.text.partition("\n@@") if file.path else ("", "", file.text)
    body = (mark[1:] + hunks).removesuffix("\n")
    return header, body.split("\n") if body else []


def _starts(line: str) -> range:
    """Where each row of a line starts, after its mark."""
    return range(0, max(len(line) - 1, 1), _ROW_CHARACTERS)


def _rows(lines: list[str]) -> Iterator[_Row]:
    numbered, old, new = False, 0, 0
    for line in lines:
        kind = _KINDS.get(line[:1], "same")
        text = line[1:] if line[:1] in "+- \\" else line
        if kind == "hunk":
            starts = _HUNK.match(line)
            numbered = bool(starts)
            if starts:
                old, new, text = int(starts[1]), int(starts[2]), line[starts.end() :]
        has_old, has_new = kind in ("same", "removed"), kind in ("same", "added")
        numbers = (old if numbered and has_old else "", new if numbered and has_new else "")
        starts_at = _starts(line)
        for at in starts_at:
            piece = text[at:] if at == starts_at[-1] else text[at : at + _ROW_CHARACTERS]
            yield _Row(f"{kind} continued", piece) if at else _Row(kind, piece, *numbers)
        old, new = old + has_old, new + has_new


def _mark_changes(rows: list[_Row]) -> list[_Row]:
    """Where some lines are replaced by as many, mark what differs in each pair that is mostly alike."""
    runs = [list(run) for _, run in itertools.groupby(rows, lambda row: row.kind)]
    for removed, added in itertools.pairwise(runs):
        if (removed[0].kind, added[0].kind, len(removed)) != ("removed", "added", len(added)):
            continue
        for place, (old, new) in enumerate(zip(removed, added, strict=True)):
            head = _shared_start(old.text, new.text)
            tail = _shared_start(old.text[head:][::-1], new.text[head:][::-1])
            shorter = min(len(old.text.strip()), len(new.text.strip()))
            if 2 * (len(old.text[:head].lstrip()) + tail) >= shorter:
                removed[place] = replace(old, changed=(head, len(old.text) - tail))
                added[place] = replace(new, changed=(head, len(new.text) - tail))
    return [row for run in runs for row in run]


def _shared_start(one: str, other: str) -> int:
    return sum(1 for _ in itertools.takewhile(bool, map(str.__eq__, one, other)))


def _row_html(row: _Row) -> str:
    line = row.text.removesuffix("\r")
    start, end = row.changed or (0, 0)
    changed = f"<mark>{visible(line[start:end])}</mark>" if line[start:end] else ""
    ending = "" if line == row.text else '<span class="control ending">CR</span>'
    text = f"{visible(line[:start])}{changed}{visible(line[end:])}{ending}"
    return f'<div class="diff-row {row.kind}"><i>{row.old}</i><i>{row.new}</i><code>{text}</code></div>'


def _heading(file: diffs.FileDiff, header: str, lines: list[str], continued: bool) -> str:
    if not file.path:
        return ""
    facts = [*_facts(file, header), *(["continued"] if continued else [])]
    chips = "".join(f'<span class="diff-fact">{visible(fact[:_ROW_CHARACTERS])}</span>' for fact in facts)
    added, removed = (sum(line.startswith(mark) for line in lines) for mark in "+-")
    size = f'<span class="diff-size"><ins>+{added:,}</ins> <del>−{removed:,}</del></span>' if lines else ""
    return f'<div class="diff-name"><bdi>{visible(file.path[:_ROW_CHARACTERS])}</bdi>{chips}{size}</div>'


def _facts(file: diffs.FileDiff, header: str) -> Iterator[str]:
    """What happens to a file, other than to its lines."""
    if moved := _MOVE.search(header):
        yield f"{'renamed' if moved[1] == 'rename' else 'copied'} from {diffs.unquote(moved[2])}"
    elif not (file.old_path and file.new_path):
        yield "new" if file.new_path else "deleted"
    if (mode := _MODE.search(header)) and (mode[1] in _MODE_NAMES or file.old_path):
        yield _MODE_NAMES.get(mode[1], "not executable")
    if "\nGIT binary patch" in header or "\nBinary files " in header:
        yield "binary"
