"""What a statement must not reveal: the fix's new code, its internal names, and the hidden tests' names."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from fixmine import diffs, paths
from fixmine._file_kinds.source_scan import is_python
from fixmine._text.testid import TestId
from fixmine.languages._file_versions import Revision, revisions
from fixmine.languages._python import comments as python_comments
from fixmine.mining._filtering import comments
from fixmine.records import Task
from fixmine.validation.gates._leakage.names import FixNames

_TOKEN = re.compile(r"""\w+|"[^"]*"|'[^']*'|[^\w\s]""")
_STRING = r"""[rbf]{0,2}(?:"[^"]*"|'[^']*')"""
# Lines that tell no more than an interface or an expected message does.
_INTERFACE = re.compile(
    r"(?:async |export |default )*(?:def|class|function|func|interface) [A-Za-z(].*[:{(,]|def __\w+__\(.*"
    r"|(?:export )?(?:const|let|var) [\w$]+ = require\(.*|export (?:type )?[{*].*|(?:readonly )?[\w$]+\?: .*"
    r"|import .*|from \S+ import .*|@.*|\) *->.*|\*{0,2}\w+: [\w.\[\], |\"]+(?: = [^()]+)?,?"
    rf"|\w+=[\w.\"'-]+,?|{_STRING}[,)]*|[\w.]+(?:\(\))?[,:;]?"
    rf"|(?:raise |throw new )?[\w.]*(?:Error|Exception|Warning|warn)\((?:{_STRING})?[^()]*\)?;?(?: from \w+)?"
)
_TEST_NAME = re.compile(r"test_\w+|[tT]est[A-Z]\w*|[A-Z]\w+Test(?:s|Case)?")


@dataclass(frozen=True)
class LeakTerms:
    """The terms to look for in a statement. All code here has been through `squeeze`."""

    lines: frozenset[str]
    # The changed source files before and after the fix.
    before: str
    after: str
    # What the change itself tells users, in docstrings, docs and the changelog.
    published: str
    # Every word in the fix's hunks.
    nearby_names: frozenset[str]
    # Names that the fix makes up, and that no user or test needs to know.
    inner_names: frozenset[str]
    tests: frozenset[str]
    # Names that the fix edits or uses, and that the project only uses inside.
    places: frozenset[str] = frozenset()
    # Names, with their dots, that the fix starts or stops using, and that no user or test needs to know.
    means: frozenset[str] = frozenset()
    # New names that the tests use.
    interface: frozenset[str] = frozenset()
    # The names and operators that are new on the lines that the fix changes, and those lines as they were.
    written: frozenset[str] = frozenset()
    removed: str = ""
    # Functions that the fix edits, and that the hidden tests never name.
    untested: frozenset[str] = frozenset()


def squeeze(code: str) -> str:
    """Code with no white space, and one kind of quote."""
    return re.sub(r"[\s`]+", "", code).replace("'", '"')


def is_substantial(code: str) -> bool:
    """Whether a piece of code does something, and is more than a name, a signature or a message."""
    code = code.strip()
    acts = re.search(r"[(\[=<>+*/%|&^-]|^(?:if|elif|while|return)\b", code)
    return (
        bool(acts)
        and len(_TOKEN.findall(code)) >= 4
        and len(squeeze(code)) >= 8
        and not _INTERFACE.fullmatch(code)
    )


def leak_terms(task: Task, snapshot: bytes) -> LeakTerms:
    """Collect the terms from a task's patches."""
    source: list[Revision] = []
    code: list[str] = []
    prose: list[str] = []
    for revision in revisions(task.patch, snapshot):
        is_source = paths.classify(revision.path, task.rules.tests, task.rules.sources) == "source"
        numbers, lines = sorted(revision.added_lines), diffs.split_lines(revision.after)
        documented = set() if is_source else set(numbers)
        if is_source:
            source.append(revision)
            if numbers and is_python(revision.path):
                documented = python_comments.docstrings(revision.after.encode(), numbers)
        for number in numbers:
            line = "".join(lines[number - 1 : number])
            if number in documented:
                prose.append(line)
            else:
                code.append(comments.code_of(line, revision.path))
    old, new = "\n".join(each.before for each in source), "\n".join(each.after for each in source)
    before, published, added = squeeze(old), squeeze("".join(prose)), "\n".join(code)
    # Whole lines, since `sum(prices)` is new even where `sum(prices) - 1` was.
    old_lines = {
        squeeze(comments.code_of(line, each.path)) for each in source for line in each.before.split("\n")
    }
    fresh = {squeeze(line) for line in code if is_substantial(line)} - old_lines
    fresh |= {guard for guard in _short_guards(code) if guard not in before}
    names = set(re.findall(r"\w+", new))
    nearby = set(re.findall(r"\w+", "".join(each.diff.text for each in source)))
    known = FixNames(task, snapshot, source, added, "".join(prose))
    return LeakTerms(
        lines=frozenset(line.rstrip(":;,{") for line in fresh if line.rstrip(":;,{") not in published),
        before=before,
        after=squeeze(new),
        published=published,
        nearby_names=frozenset(nearby),
        inner_names=frozenset(known.made_up()),
        tests=frozenset(name for name in _test_names(task) if name not in names),
        places=frozenset(known.places(nearby)),
        means=frozenset(known.means()),
        interface=frozenset(known.interface()),
        written=frozenset(known.written()),
        removed=squeeze(
            "".join(line for each in source for edit in each.diff.edits for line in edit.removed)
        ),
        untested=frozenset(known.untested()),
    )


def _short_guards(code: list[str]) -> Iterator[str]:
    """Two lines that are each too short to count, and together are a fix: `if not rows: return None`."""
    for first, second in itertools.pairwise(line.strip() for line in code if line.strip()):
        if re.match(r"(?:if|elif|while|for|except)\b", first) and not any(
            map(is_substantial, (first, second))
        ):
            yield squeeze(first + second)


def _test_names(task: Task) -> Iterator[str]:
    for test in task.FAIL_TO_PASS:
        yield from filter(_TEST_NAME.fullmatch, TestId(test).parts)
    for file in diffs.parse(task.test_patch):
        if file.old_path is None and "/" in file.path:
            yield file.path
        if file.old_path is None and paths.is_test_module(file.path):
            yield file.path.rpartition("/")[2]
        added = "".join(line for edit in file.edits for line in edit.added)
        yield from filter(_TEST_NAME.fullmatch, re.findall(r"\b(?:def|class|func) (\w+)", added))
