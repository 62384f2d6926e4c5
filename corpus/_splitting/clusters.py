"""Find tasks so closely related that seeing one reveals the other's solution."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from fixmine import diffs
from fixmine.paths import classify

_PROSE_FOLDERS = frozenset({"doc", "docs", "changelog", "changelog.d", "changes", "news", "newsfragments"})
_NOT_LOGIC = re.compile(r"""#|//|/\*|\*|@|\"\"\"|'''|import |from \S+ import |__version__|\.\. |:\w+""")
_SHORTEST = 16
# A line that more tasks than this add, or remove, is an idiom of the code base.
_MOST_TASKS = 2

Line = tuple[str, str]


@dataclass(frozen=True)
class Footprint:
    """What a task touches: its fail-to-pass tests, and lines of source with their paths."""

    instance_id: str
    repo: str
    merged_at: datetime
    tests: tuple[str, ...]
    added: tuple[Line, ...]
    removed: tuple[Line, ...]


def footprint(
    instance_id: str,
    repo: str,
    merged_at: datetime,
    fail_to_pass: Iterable[str],
    patch: str,
    sources: Sequence[str] = (),
) -> Footprint:
    """A task's footprint. `sources` are the repository's own globs for what is source."""
    added: set[Line] = set()
    removed: set[Line] = set()
    for file in diffs.parse(patch):
        if classify(file.path, (), sources) != "source" or file.path.split("/")[0] in _PROSE_FOLDERS:
            continue
        edits = file.edits
        new = _distinctive(line for edit in edits for line in edit.added)
        old = _distinctive(line for edit in edits for line in edit.removed)
        # A line on both sides was only moved or indented.
        added |= {(file.path, line) for line in new - old}
        removed |= {(file.old_path or file.path, line) for line in old - new}
    tests = tuple(map(sys.intern, fail_to_pass))
    return Footprint(instance_id, repo, merged_at, tests, tuple(added), tuple(removed))


def relations(footprints: Iterable[Footprint]) -> set[frozenset[str]]:
    """Sets of instance ids that belong together. They may overlap."""
    by_test: dict[tuple[str, str], list[str]] = defaultdict(list)
    adders: dict[tuple[str, Line], list[tuple[datetime, str]]] = defaultdict(list)
    removers: dict[tuple[str, Line], list[tuple[datetime, str]]] = defaultdict(list)
    for task in footprints:
        for test in task.tests:
            by_test[task.repo, test].append(task.instance_id)
        for lines, index in ((task.added, adders), (task.removed, removers)):
            for line in lines:
                index[task.repo, line].append((task.merged_at, task.instance_id))
    related = {frozenset(ids) for ids in by_test.values()}
    for key, rewriters in removers.items():
        authors = adders.get(key, [])
        if max(len(authors), len(rewriters)) > _MOST_TASKS:
            continue
        for rewritten_at, rewriter in rewriters:
            if earlier := [author for author in authors if author[0] <= rewritten_at]:
                related.add(frozenset({max(earlier)[1], rewriter}))
    return {ids for ids in related if len(ids) > 1}


def _distinctive(lines: Iterable[str]) -> set[str]:
    """The lines of code that are distinctive enough to recognize in another patch."""
    squeezed = (" ".join(line.split()) for line in lines)
    return {
        line
        for line in squeezed
        if len(line) >= _SHORTEST
        and not _NOT_LOGIC.match(line)
        and len(re.findall(r"\w+", line)) >= 3
        and re.search(r"[-=(\[<>+*/%]|\w\.\w|^(return|if|elif|while|for|raise|yield|assert) ", line)
    }
