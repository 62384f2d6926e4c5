"""Every gate: fixmine's own, and those that other packages register in the entry point group `fixmine.gates`."""

import functools
import hashlib
import sys
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from fixmine._entry_points import registered
from fixmine.cache import digest
from fixmine.errors import InputError
from fixmine.languages._contract.outline import provides
from fixmine.records import REASONS
from fixmine.validation.gates._added import own_and_added
from fixmine.validation.gates._contract import Gate, GateInput
from fixmine.validation.gates._cosmetic import check_cosmetic
from fixmine.validation.gates._demands.check import check_demands, has_dropped_tests
from fixmine.validation.gates._demands.mocks import check_mocks
from fixmine.validation.gates._fairness.check import check_fairness
from fixmine.validation.gates._leakage.check import check_leak
from fixmine.validation.gates._mutation.check import check_strength
from fixmine.validation.gates._scope.check import check_scope
from fixmine.validation.gates._scope.unchecked import check_unchecked
from fixmine.validation.gates._secrets.check import check_secrets
from fixmine.validation.gates._trivial import check_trivial
from fixmine.validation.gates.content import check_content
from fixmine.validation.gates.finding import Checked
from fixmine.validation.gates.interface import with_interface

GROUP = "fixmine.gates"
# What GitHub calls the merge of every security advisory's fix.
_ADVISORY_TITLE = "Merge commit from fork"


def _gets_examples(given: GateInput) -> bool:
    is_read = any(file.new and provides(file.new, "test_code") for file in given.fix.tests)
    return (
        is_read and given.grader.workspace.programs.selects and given.settings.gates.underspecified != "off"
    )


def _content(given: GateInput) -> Checked:
    """A forge withholds the title of a security fix, and the examples may yet give one. "wip" gets no such chance."""
    own = own_and_added(given.task.problem_statement)[0].strip()
    is_withheld = own in ("", _ADVISORY_TITLE) and _gets_examples(given)
    return Checked(given.task) if is_withheld else check_content(given.task)


def _content_again(given: GateInput) -> Checked:
    is_reported = "underspecified" in given.task.flags
    return Checked(given.task) if is_reported else check_content(given.task)


def _interface(given: GateInput) -> Checked:
    return Checked(with_interface(given.task, given.fix, given.grader.workspace.lock, _gets_examples(given)))


def _scope_again(given: GateInput) -> Checked:
    return check_scope(given.grader, given.fix) if has_dropped_tests(given.task) else Checked(given.task)


# Gates that repair the task come first, so that the tests' strength is measured on the final row.
BUILT_IN = (
    Gate("cosmetic", 5, lambda given: check_cosmetic(given.task, given.fix)),
    Gate("leak", 10, lambda given: check_leak(given.task, given.grader.snapshot, _gets_examples(given))),
    Gate("underspecified", 20, _content),
    Gate("interface", 30, _interface, default=None),
    Gate(
        "secret",
        40,
        lambda given: check_secrets(
            given.task, given.grader.snapshot, given.settings.secrets.allow, given.cache
        ),
        # A reviewer cannot let a secret out: `allow` in [secrets] is for what is not one.
        overridable=False,
    ),
    Gate(
        "mocks",
        44,
        lambda given: check_mocks(given.task, given.fix, given.grader.snapshot),
        under="over-strict",
    ),
    Gate(
        "over-strict", 45, lambda given: check_fairness(given.grader, given.fix, private=True), needs="tests"
    ),
    Gate("scope", 50, lambda given: check_scope(given.grader, given.fix), needs="tests", under="weak-grader"),
    Gate(
        "demands",
        55,
        lambda given: check_demands(given.grader, given.fix),
        needs="tests",
        under="underspecified",
    ),
    Gate("scope-again", 56, _scope_again, needs="tests", under="weak-grader"),
    Gate(
        "wording",
        57,
        lambda given: check_fairness(given.grader, given.fix, private=False),
        needs="tests",
        under="over-strict",
    ),
    Gate("content", 58, _content_again, under="underspecified"),
    Gate(
        "weak-grader",
        60,
        lambda given: check_strength(
            given.grader, given.fix, given.traced, given.settings.strength, given.out_of_scope
        ),
        needs="coverage",
    ),
    Gate(
        "unchecked",
        65,
        lambda given: check_unchecked(given.grader, given.fix, given.traced, given.title),
        needs="coverage",
        under="weak-grader",
    ),
    Gate("trivial", 70, lambda given: check_trivial(given.task, given.fix), default=None),
)


@functools.cache
def all_gates() -> tuple[Gate, ...]:
    """The gates, in the order in which they run."""
    gates = {gate.name: gate for gate in BUILT_IN}
    for point, gate in registered(GROUP, Gate).items():
        if gate.name in gates or gate.name in REASONS:
            raise InputError(
                f"the plugin `{point}` in {GROUP} calls its gate `{gate.name}`, which is taken; rename it"
            )
        gates[gate.name] = gate
    return tuple(sorted(gates.values(), key=lambda gate: (gate.order, gate.name)))


@functools.cache
def plugin_fingerprints() -> tuple[str, ...]:
    """A hash for each gate that a plugin adds. Unpacked into a cache key, it adds nothing if there is none."""
    all_gates()
    return tuple(sorted(map(_fingerprint, entry_points(group=GROUP))))


def _fingerprint(point: EntryPoint) -> str:
    """Covers the files of the plugin's whole package, as an editable install changes without a new version."""
    package = sys.modules[point.module.partition(".")[0]]
    files = [
        (path.relative_to(folder), path)
        for folder in getattr(package, "__path__", ())
        for path in Path(folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    ] or [(Path(), Path(str(package.__file__)))]
    hashes = {name.as_posix(): hashlib.sha256(path.read_bytes()).hexdigest() for name, path in files}
    return digest(point.value, point.dist and point.dist.version, hashes)
