"""Trace each demand of the change's tests to the base tree or the statement. Else say it, or drop its test."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from fixmine._text.phrases import counted
from fixmine._text.testid import TestId
from fixmine.grading._grader import Grader
from fixmine.records import Demand, Grounding, Task
from fixmine.validation._test_lists.edited_tests import edited_tests
from fixmine.validation.gates._added import own_and_added
from fixmine.validation.gates._demands import section
from fixmine.validation.gates._demands.ambiguity import disambiguated
from fixmine.validation.gates._demands.behaviours import choose, second_change
from fixmine.validation.gates._demands.cases import Case, observe
from fixmine.validation.gates._demands.data import data_files, quote
from fixmine.validation.gates._demands.facts import FactFinder, Need
from fixmine.validation.gates._demands.graded_files import TestFile, home_of, test_files
from fixmine.validation.gates._demands.grounding import Prose
from fixmine.validation.gates._demands.near_misses import with_near_misses
from fixmine.validation.gates._demands.title import title_of, will_do
from fixmine.validation.gates._secrets.check import without_secrets
from fixmine.validation.gates.change import ParsedFix
from fixmine.validation.gates.finding import Checked, Finding, with_evidence, without_tests

AT_BASE = "The base tree already does this."
_IN_BASE = "The base tree has these tests."
_UNREAD = "what it demands could not be traced"
_SECOND = "it belongs to another change in the same commit, which the statement does not ask for"
_UNSAID = "what it demands does not fit in a few short examples"
# The cases of one assertion that are examined. Working out a case's example takes a few milliseconds.
_MAX_CASES, _MAX_PINNED = 150, 40
_MAX_FILES = 4
_CONSTANT = re.compile(r"""-?[\d.]+|"[^"{]*"|'[^']*'""")
_ALL_SHOWN = Finding(
    "all-cases-shown", "every case that the base fails is an example in the statement", grave=False
)


def check_demands(grader: Grader, fix: ParsedFix) -> Checked:
    """Examine the fail-to-pass tests, and the pass-to-pass ones that the change adds or edits."""
    task = grader.task
    own = edited_tests(task.PASS_TO_PASS, fix.tests).union(task.FAIL_TO_PASS)
    own |= _same_code(task)
    files = test_files(own, fix, grader.snapshot)
    is_read = any(home_of(test, files) for test in task.FAIL_TO_PASS)
    # A runner that cannot select is the user's own command, which has no probe.
    if not (is_read and grader.workspace.programs.selects):
        detail = (
            "its tests run under a command of the config's, so their assertions cannot be observed"
            if is_read
            else "its tests are in a language whose assertions cannot be read"
        )
        return Checked(replace(task, trust=None), (Finding("untraced", detail, grave=False),))
    visible = _visible(task.FAIL_TO_PASS, files, fix)
    own -= set(visible)
    tests = [test for test in task.listed_tests if test in own and home_of(test, files)]
    cases = sorted(observe(grader, fix, files, tests), key=lambda case: (case.file.path, case.assertion.test))
    cases = disambiguated([replace(case, is_old=True) if _asks_nothing(case) else case for case in cases])
    if not cases and (told := _told_by_data(task, fix)):
        return told
    finder = FactFinder(fix)
    needs = list(_needs(cases, finder))
    examined = {need.case for need in needs}
    unexamined = [case for case in cases if not case.is_old and case not in examined]
    traced = {case.test for case in cases if case.is_bystander or not case.is_old}
    bystanders = finder.bystanders(needs)
    needs = [need for need in needs if need.case not in bystanders]
    cases = [replace(case, is_old=True) if case in bystanders else case for case in cases]

    parents = {parent for test in (*visible, *traced) for parent in TestId(test).parents}
    dropped = dict.fromkeys(sorted(set(task.FAIL_TO_PASS).difference(visible, traced, parents)), _UNREAD)
    other_work = second_change(needs, task.problem_statement)
    dropped |= dict.fromkeys(_tests_of(other_work, unexamined), _SECOND)

    def cover(needs: Sequence[Need]) -> tuple[list[Need], list[Need]]:
        """The needs that are left once the tests of the unsaid ones are dropped, and those to show."""
        while True:
            dropped.update(_with_parents(dropped, task.FAIL_TO_PASS, traced))
            left = [need for need in needs if need.case.test not in dropped]
            chosen, unsaid = choose(left)
            if not unsaid:
                return left, chosen
            dropped.update(dict.fromkeys(_tests_of(unsaid, unexamined), _UNSAID))

    needs, chosen = cover(needs)
    graded = [case for case in cases if case.test not in dropped]
    pinned = [replace(finder.need(case), facts=frozenset()) for case in _pinned(graded)]
    needs, chosen = cover(with_near_misses([*needs, *pinned], chosen, graded, files, grader, fix))
    needs = [need for need in needs if need in chosen or not need.case.is_old]
    if dropped.keys() >= set(task.FAIL_TO_PASS):
        first = task.FAIL_TO_PASS[0]
        detail = f"no fail-to-pass test can be described: for {first}, {dropped[first]}"
        return Checked(task, (Finding("underspecified", detail),))
    task = without_tests(task, dropped)
    if visible:
        old = Demand(visible[0], len(visible), "tests that the change does not edit pass", "base", _IN_BASE)
        task = replace(task, demands=(*task.demands, old))
    graded = [case for case in cases if case.test not in dropped]
    checked = _said(task, graded, needs, chosen, fix)
    return replace(checked, out_of_scope=frozenset(each for need in other_work for each in need.functions))


def _with_parents(dropped: Mapping[str, str], failing: Sequence[str], traced: set[str]) -> dict[str, str]:
    """A test fails with any of its subtests, and so goes with it. It stays if its own assertion is what runs them."""
    found = {
        str(parent): why
        for test, why in dropped.items()
        for parent in TestId(test).parents
        if parent in failing and not (why == _UNREAD and parent in traced)
    }
    return found | dict(dropped)


def _asks_nothing(case: Case) -> bool:
    """Whether it only compares two of the test's own inputs."""
    return all(_CONSTANT.fullmatch(side) for side in (case.subject, case.expected))


def _same_code(task: Task) -> set[str]:
    """The pass-to-pass tests that another class has in common with a fail-to-pass one, as by inheriting it."""
    failing = {
        (test.file, test.function): test.parts for test in map(TestId, task.FAIL_TO_PASS) if test.parts[1:]
    }
    return {
        str(test)
        for test in map(TestId, task.PASS_TO_PASS)
        if failing.get((test.file, test.function), test.parts) != test.parts
    }


def has_dropped_tests(task: Task) -> bool:
    return any(each.why in (_UNREAD, _SECOND, _UNSAID) for each in task.dropped_tests)


def _told_by_data(task: Task, fix: ParsedFix) -> Checked | None:
    """If the change only adds cases to data files, the base's tests show how to read them."""
    files = [quote(file) for file in data_files(fix)]
    if not 0 < len(files) == len(fix.tests) <= _MAX_FILES or not all(file.is_whole for file in files):
        return None
    text = "\n\n".join(map(section.quoted, files))
    demand = Demand(task.FAIL_TO_PASS[0], len(task.FAIL_TO_PASS), "the new data passes", "example", text)
    statement = f"{task.problem_statement}\n\n{section.HEADING}\n\n{text}"
    return Checked(replace(task, problem_statement=statement, demands=(*task.demands, demand)), (_ALL_SHOWN,))


def _visible(tests: Sequence[str], files: Mapping[str, TestFile], fix: ParsedFix) -> list[str]:
    """The tests that an agent has just as they are graded. None, if that is all: the statement needs an example."""
    if data_files(fix) or not all(file.new and file.new.holds_tests for file in fix.tests):
        return []
    found = [
        test
        for test in tests
        if (file := home_of(test, files))
        and (lines := file.code.reach(TestId(test).name))
        and not any(line in file.new_lines for line in lines)
    ]
    found = sorted(set(found) - edited_tests(found, fix.tests))
    return found if len(found) < len(tests) else []


def _needs(cases: Sequence[Case], finder: FactFinder) -> Iterator[Need]:
    alike: dict[object, list[Case]] = defaultdict(list)
    for case in (case for case in cases if not case.is_old):
        alike[case.file, case.assertion].append(case)
    for members in alike.values():
        # A spread of a long table, with every set of the fix's lines that its cases run.
        spread = {
            *members[:: -(-len(members) // _MAX_CASES)],
            *{case.lines: case for case in members[::-1]}.values(),
        }
        yield from (finder.need(case) for case in members if case in spread)


def _pinned(cases: Sequence[Case]) -> list[Case]:
    """Some of the cases that the base meets, that run the fix, and whose assertions an agent cannot see."""
    found = [
        case
        for case in cases
        if case.is_old and case.lines and case.is_reached and case.assertion.lines[0] in case.file.new_lines
    ]
    return found[:: -(-len(found) // _MAX_PINNED) or 1]


def _tests_of(needs: Sequence[Need], unexamined: Sequence[Case]) -> list[str]:
    """The cases that were passed over go with the others of their assertion."""
    assertions = {(need.case.file, need.case.assertion) for need in needs}
    alike = (case.test for case in unexamined if (case.file, case.assertion) in assertions)
    return [*(need.case.test for need in needs), *alike]


def _said(
    task: Task, cases: Sequence[Case], needs: Sequence[Need], chosen: Sequence[Need], fix: ParsedFix
) -> Checked:
    """The task with an example of each behaviour that its statement does not give, and with its demands."""
    changes = [need for need in chosen if not need.case.is_old]
    title = title_of(changes, fix)
    task = _retitled(task, title, will_do(task.problem_statement.partition("\n")[0], needs, fix))
    prose, behaviours = (
        Prose(task.problem_statement.removeprefix(title)),
        Counter(need.entry for need in changes),
    )
    passages = {need: prose.grounding(need, behaviours[need.entry] == 1) for need in chosen}
    grounds: dict[Need, tuple[Grounding, str]] = {
        need: ("statement", text) for need, text in passages.items()
    }
    if shown := [need for need in chosen if not passages[need]]:
        text, examples = section.write(shown, fix, task.problem_statement)
        grounds |= {need: ("example", code) for need, code in examples.items()}
        task = replace(task, problem_statement=f"{task.problem_statement}\n\n{text}")
    note = (
        f"Its own tests make {counted(len(cases), 'demand')}. The base tree meets {sum(c.is_old for c in cases)}; "
        f"the others come down to {counted(len(changes), 'behaviour')}, and the statement gained an example of "
        f"{sum(need in changes for need in shown)}."
    )
    task = with_evidence(replace(task, demands=(*task.demands, *_demands(cases, needs, grounds))), note)
    visible = {(need.case.subject, need.case.expected, need.code) for need in shown}
    if needs and all((need.case.subject, need.case.expected, need.code) in visible for need in needs):
        return Checked(task, (_ALL_SHOWN,), title=title)
    return Checked(task, title=title)


def _retitled(task: Task, title: str, own_will_do: bool) -> Task:
    """With examples to come, a title that says little can go, and so can a statement that only tells the edit."""
    own, added = own_and_added(task.problem_statement)
    rest = own.partition("\n")[2]
    if not title or "restated" in task.review:
        return task
    if "leak" in task.flags:
        task = replace(task, problem_statement=title + added, flags=tuple(sorted({*task.flags} - {"leak"})))
        return with_evidence(
            task, "The statement told how the fix was made, and now gives the symptom instead."
        )
    if own_will_do:
        return task
    task = replace(task, problem_statement=f"{title}\n{rest}".rstrip() + added)
    return with_evidence(task, "The title did not say what is wanted, and now gives the symptom instead.")


def _demands(
    cases: Sequence[Case], needs: Sequence[Need], grounds: Mapping[Need, tuple[Grounding, str]]
) -> Iterator[Demand]:
    """One for each assertion and grounding. A hidden case is grounded by the told case that is most like it."""
    ground_of = {
        need.case: grounds.get(need)
        or grounds[max(grounds, key=lambda told: (told.aspect == need.aspect, len(told.facts & need.facts)))]
        for need in needs
    }
    alike: dict[tuple[object, Grounding, str], list[Case]] = defaultdict(list)
    for case in cases:
        if case.is_old or case in ground_of:
            grounding, sentence = ground_of.get(case, ("base", AT_BASE))
            alike[(case.file, case.assertion), grounding, sentence].append(case)
    for (_, grounding, sentence), members in alike.items():
        first = members[0]
        what = (
            f"`{' '.join(first.subject.split())[:200]}`: {' '.join(section.expectation(first).split())[:200]}"
        )
        yield Demand(first.test, len(members), without_secrets(what), grounding, sentence)
