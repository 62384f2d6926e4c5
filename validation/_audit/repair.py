"""Apply a repair to a task, and take the result through every gate."""

import re
from collections.abc import Iterator
from dataclasses import replace

from fixmine import diffs, snapshots
from fixmine._file_kinds.kinds import Kinds
from fixmine._text.phrases import counted, some
from fixmine._text.testid import file_of
from fixmine.cache import Cache
from fixmine.corpus._audits.findings import Repair
from fixmine.errors import Dropped
from fixmine.grading._grader import Grader
from fixmine.grading._harness.job import Selection
from fixmine.grading._stats import BuildStats
from fixmine.languages._contract.outline import is_private
from fixmine.languages._file_versions import Revision, revisions
from fixmine.paths import classify, matches
from fixmine.records import Task
from fixmine.review import Review
from fixmine.settings import Settings
from fixmine.validation._test_lists import compare
from fixmine.validation._test_lists.derive import derive
from fixmine.validation._test_lists.flakiness import drop_flaky_tests
from fixmine.validation.gates._added import own_and_added
from fixmine.validation.gates.change import ParsedFix
from fixmine.validation.validate import validate

_DROPPED = "an audit found that it is unfair to a right fix"
# Ways to look at how a function is written, and not at what it does.
_READS_CODE = re.compile(
    r"\bgetsource(?:lines)?\b|\b__code__\b|\bdis\.|\bast\.parse\(\s*(?:open|inspect|Path)"
)
_PLAIN_PATH = re.compile(r"[\w@+-][\w.@+-]*(?:/[\w@+-][\w.@+-]*)*")
# What a model wrote passes these, whatever the config says.
_STRICT = {"leak": "reject", "secret": "reject"}


def repaired(grader: Grader, repair: Repair, settings: Settings, cache: Cache, stats: BuildStats) -> Task:
    """The task with this repair in place of any earlier one. Raises `Dropped`, saying what is wrong with it."""
    row = grader.task
    task = _before_the_gates(row)
    if added := repair.added_test_patch:
        _check_added_files(added, grader)
        # The gates know only `test_patch`, so until they are done it holds the added tests too.
        task = _with_added_tests(
            grader.of(replace(task, test_patch=task.test_patch + added)), added, settings, cache
        )
    task = compare.without(task, dict.fromkeys(repair.dropped_tests, _DROPPED), "audit")
    statement = repair.statement and own_and_added(repair.statement)[0]
    review = Review(id=row.fix_commit, statement=statement, tags=row.tags) if statement else None
    strict = settings.model_copy(update={"gates": settings.gates.model_copy(update=_STRICT)})
    task = validate(grader.of(task), strict, review, cache, stats)
    if statement and "leak" in task.flags:
        raise Dropped("leak", "its statement tells how to make the fix, and not what is wanted")
    marks = {"model-statement": statement, "model-tests": added, "only-model-tests": not row.test_patch}
    return replace(
        task,
        test_patch=row.test_patch,
        added_test_patch=added,
        review=row.review,
        flags=tuple(sorted({*task.flags, *(flag for flag, holds in marks.items() if holds)})),
        evidence=tuple(dict.fromkeys([*row.evidence, _note(repair), *task.evidence])),
    )


def _before_the_gates(row: Task) -> Task:
    """Without what the gates and an earlier repair have added. The tests that they dropped stay dropped."""
    added = diffs.touched(row.added_test_patch)
    return replace(
        row,
        problem_statement=own_and_added(row.problem_statement)[0],
        added_test_patch="",
        FAIL_TO_PASS=tuple(test for test in row.FAIL_TO_PASS if file_of(test) not in added),
        PASS_TO_PASS=tuple(test for test in row.PASS_TO_PASS if file_of(test) not in added),
        dropped_tests=tuple(each for each in row.dropped_tests if file_of(each.test) not in added),
        surviving_patches=(),
        flags=(),
        evidence=(),
        trust="checked",
        trust_before_approval=None,
        demands=(),
    )


def _check_added_files(patch: str, grader: Grader) -> None:
    """They must be new files of tests, so that they can change no other test's result and no line of the fix."""
    task, files = grader.task, revisions(patch, grader.snapshot)
    taken = {*snapshots.paths(grader.snapshot), *diffs.touched(task.patch + task.test_patch)}
    kinds = Kinds(snapshots.SnapshotFiles(grader.snapshot), task.rules.tests, task.rules.sources)
    if not files or "".join(file.diff.text for file in files) != patch:
        raise Dropped("audit", "the added tests are not a diff of text files, as `git diff` writes one")
    for file in files:
        if file.diff.old_path or file.path in taken or not _PLAIN_PATH.fullmatch(file.path):
            raise Dropped(
                "audit", f"{file.path!r} is not a new file with a plain name; add tests only in such files"
            )
        if not _only_adds(file):
            raise Dropped("audit", f"the diff of {file.path} is not as `git diff` writes that of a new file")
        is_test = "test" in (classify(file.path, task.rules.tests, task.rules.sources), kinds.of(file.path))
        if not is_test or matches(file.path, grader.workspace.programs.runner_files):
            raise Dropped(
                "audit", f"{file.path} is not a file of tests; name it as the project names its own"
            )
        if internals := sorted(set(_internals(file, ParsedFix(task, grader.snapshot)))):
            raise Dropped("audit", f"{file.path} uses {some(internals, 5)}; test only public behaviour")


def _only_adds(file: Revision) -> bool:
    """Whatever else its part of the diff held, a program that applies it might take for a change to another file."""
    path = re.escape(file.path)
    header = (
        rf"diff --git a/{path} b/{path}\nnew file mode 100(?:644|755)\n(?:index \w+\.\.\w+\n)?"
        rf"--- /dev/null\n\+\+\+ b/{path}\n"
    )
    found, body = re.match(header, file.diff.text), diffs.hunks("", file.after)
    return found is not None and file.diff.text[found.end() :].rstrip("\n") == body.rstrip("\n")


def _internals(file: Revision, fix: ParsedFix) -> Iterator[str]:
    """The project's private names that a file of tests uses, and its ways of reading the fix's code."""
    yield from _READS_CODE.findall(file.after)
    if (parsed := file.new) is None:
        return
    texts = [text.value for text in parsed.texts]
    own = {each.name for each in parsed.definitions.values()}
    source = "\n".join(each.after for each in fix.sources)
    names = {word.name for word in parsed.words} | {
        text.rpartition(".")[2] for text in texts if text[-1:].isalnum()
    }
    # Where privacy is not in the name, only the fix's own new names are known.
    hidden = {each.name for _, each in fix.new_definitions if each.is_internal and not fix.had(each.name)}
    for name in names - own - {"_"}:
        if name in hidden or (is_private(name) and (fix.had(name) or name in source)):
            yield name
    if re.search(r"\b(?:open|read_text|read_bytes|readFile(?:Sync)?)\(", file.after):
        opened = (
            line for line in file.after.split("\n") if not re.search(r"\b(?:import|require|from)\b", line)
        )
        yield from (
            each.path for line in opened for each in fix.sources if each.path.rpartition("/")[2] in line
        )


def _with_added_tests(grader: Grader, added: str, settings: Settings, cache: Cache) -> Task:
    """Derive the lists again. Every added test must pass with the real fix, and give the same result each time."""
    before, files = grader.task, tuple(sorted(diffs.touched(added)))
    try:
        run = grader.run(before.patch, Selection(files), resume=True).run
    except Dropped as error:
        if "the task's own test patch does not apply" not in error.detail:
            raise
        raise Dropped("audit", "the added tests are not a diff that applies") from None
    if failed := {*run.failed, *run.stopped, *run.load_errors}:
        raise Dropped("audit", f"even with the real fix, these do not pass: {some(failed, 5)}", run.log)
    task = derive(grader, settings.validation, cache)
    tests = [test for test in task.listed_tests if file_of(test) in files]
    task = drop_flaky_tests(grader.of(task), tests, settings.validation.suspect_repeats)
    if lost := [each for each in task.dropped_tests if file_of(each.test) in files]:
        raise Dropped("audit", f"the added test {lost[0].test} cannot be graded, as {lost[0].why}")
    if not tests:
        raise Dropped("audit", f"the runner finds no test to run in {some(files, 5)}", run.log)
    return compare.without(task, {each.test: each.why for each in before.dropped_tests}, "audit")


def _note(repair: Repair) -> str:
    files = diffs.touched(repair.added_test_patch)
    done = [
        "a new statement" if repair.statement else "",
        f"{counted(len(files), 'file')} of added tests" if files else "",
        f"{counted(len(repair.dropped_tests), 'test')} dropped" if repair.dropped_tests else "",
    ]
    return (
        f"An audit mended it, with {' and '.join(filter(None, done))}: model-written, by {repair.author} "
        f"under prompt {repair.author.prompt_version}. The gates then ran again."
    )
