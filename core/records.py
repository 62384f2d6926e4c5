"""The frozen records that move between stages."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from fixmine.cache import digest
from fixmine.settings import Limits, installed_gates, slug

ChangeType = Literal["bugfix", "feature", "performance", "refactor", "other"]
Difficulty = Literal["small", "medium", "large"]
SplitName = Literal["working", "holdout"]
Trust = Literal["checked", "audited", "reviewed"]
# What tells a solver of a demand: the base tree, the statement's own text, or an example that it gained.
Grounding = Literal["base", "statement", "example"]
Outcome = Literal["candidate", "published", "skipped", "rejected", "error"]

SPLITS: tuple[SplitName, ...] = ("working", "holdout")


class Reason(NamedTuple):
    """Why a change is not a task, and the setting that would alter that."""

    outcome: Outcome
    meaning: str
    remedy: str = ""


REASONS: dict[str, Reason] = {
    "no-tests": Reason(
        "skipped",
        "changes no test",
        "`tests` in [[repository]] marks more paths as tests; `write_tests` in [audit] keeps bug fixes for an audit",
    ),
    "no-source": Reason(
        "skipped", "changes no code outside the tests", "`sources` in [[repository]] marks paths as source"
    ),
    "browser-tests": Reason("skipped", "has only browser tests for its source, or for one project's"),
    "test-support": Reason("skipped", "changes the tests' helpers or settings, and no test or test data"),
    "submodule": Reason("skipped", "adds, removes or moves a submodule, which no patch to the files can do"),
    "too-large": Reason("skipped", "is past a size limit", "raise the limit in [mining]"),
    "bot": Reason("skipped", "was made by a bot", "`bots` in [mining] lists the authors that count as bots"),
    "sync-merge": Reason(
        "skipped",
        "merges a branch whose changes are looked at one by one",
        "`long_lived_branches` in [mining] names such branches",
    ),
    "revert": Reason("skipped", "undoes an earlier change"),
    "reverted": Reason("skipped", "was undone later"),
    "duplicate": Reason("skipped", "is the same fix as another change"),
    "too-old": Reason("skipped", "is past the age limit", "`max_age_days` in [corpus]"),
    "repository-dropped": Reason(
        "skipped", "is from a repository that was dropped", "`drop_repositories` in [corpus]"
    ),
    "no-fail-to-pass": Reason(
        "rejected",
        "has no test that fails before the fix and passes after it",
        "if its tests need another Python or an optional package, set `python` or `packages` in "
        "[[repository]]",
    ),
    "fix-fails": Reason(
        "rejected",
        "has tests that fail even with the real fix",
        "`python`, `packages`, `variables` and `test_args` in [[repository]] shape the run",
    ),
    "flaky": Reason("rejected", "has only fail-to-pass tests whose result or id varies"),
    "weak-grader": Reason("rejected", "has tests that let wrong fixes pass", "`weak-grader` in [gates]"),
    "over-strict": Reason("rejected", "has tests that fail other right fixes", "`over-strict` in [gates]"),
    "underspecified": Reason(
        "rejected",
        "has no statement to work from",
        "restate it in the review file, or set `underspecified` in [gates]",
    ),
    "leak": Reason(
        "rejected",
        "has a statement that gives the fix away",
        "restate it in the review file, or set `leak` in [gates]",
    ),
    "cosmetic": Reason(
        "rejected",
        "only renames or moves code, or is mostly style, types or docs",
        "accept it in the review file, or set `cosmetic` in [gates]",
    ),
    "secret": Reason("rejected", "holds a secret", "list the file in `allow` in [secrets] if it is harmless"),
    "review": Reason("rejected", "was rejected by a person", "remove its entry from the review file"),
    "audit": Reason(
        "rejected",
        "has a defect that an audit proved, and could not mend",
        "restate it or accept it in the review file",
    ),
    "split-conflict": Reason("rejected", "is related to tasks in both splits"),
    "withdrawn": Reason("rejected", "was withdrawn, and is never published again"),
    "runtime": Reason("error", "met an error in the runtime", "the next build tries again"),
    "forge": Reason("error", "met an error at the forge", "the next build tries again"),
    "tracker": Reason("error", "met an error at the tracker", "the next build tries again"),
    "network": Reason(
        "error", "could not reach a package index, or a submodule's host", "the next build tries again"
    ),
    "internal": Reason(
        "error",
        "met a bug in fixmine, three times",
        "report it, with what `fixmine explain` shows; after an upgrade, build with --retry-errors",
    ),
    "environment": Reason(
        "error",
        "has no environment that works",
        "`fixmine check` tries the repository's newest commit; after a change to the machine, build with "
        "--retry-errors",
    ),
    "timeout": Reason("error", "has tests that run out of time", "`seconds` in [limits]"),
    "out-of-memory": Reason("error", "has tests that run out of memory", "`memory_mb` in [limits]"),
    "too-much-output": Reason("error", "has tests that print too much", "`output_mb` in [limits]"),
    "too-many-processes": Reason(
        "error", "has tests that start too many processes", "`processes` in [limits]"
    ),
}

# The detail of a `no-tests` row whose fix the store keeps.
AWAITS_TESTS = "it is a bug fix that the store keeps, and is waiting for an audit to write its tests"

# What a gate may note of a task that it lets through. A gate's reason is a flag too, where it does not reject.
FLAGS = {
    "trivial": "has a statement that leaves nothing to work out",
    "all-cases-shown": "has a statement whose examples are all the new cases that are graded",
    "untraced": "has tests whose demands could not be read",
    "survivors": "has tests that some wrong patch passes",
    "unmeasured": "has tests whose strength could not be measured in full",
    "leak": "has a statement that describes how the fix was made",
    "ungraded": "has a statement that asks for something which no test checks",
    "secret": "holds a secret, or a coverage service's upload token",
    "model-statement": "has a statement that a model wrote, in an audit",
    "model-tests": "has hidden tests that a model wrote, in an audit",
    "only-model-tests": "is a fix that came with no test, so a model wrote all that check it",
}


def find_reason(code: str | None) -> Reason | None:
    """What a reason code means. None if that is unknown here, as for the gate of a plugin that is not installed."""
    if not code or code in REASONS:
        return REASONS.get(code or "")
    if not (gate := installed_gates().get(code)):
        return None
    meaning = gate.meaning or f"did not pass the `{code}` gate"
    return Reason("rejected", meaning, gate.remedy or (f"`{code}` in [gates]" if gate.default else ""))


def outcome_of(code: str) -> Outcome:
    """The ledger's outcome for a reason code. Any code that is not listed is a gate's."""
    return REASONS[code].outcome if code in REASONS else "rejected"


# These say nothing about the change, so they are never cached.
TRANSIENT = frozenset({"runtime", "forge", "tracker", "network"})


def instance_id(repo: str, fix_commit: str) -> str:
    """The name of the task that a change becomes."""
    return f"{slug(repo)}-{fix_commit[:12]}"


@dataclass(frozen=True)
class Window:
    """The range of a repository's changes that a build looks at."""

    since: datetime | None = None
    until: datetime | None = None
    commits: tuple[str, ...] = ()
    limit: int | None = None


@dataclass(frozen=True)
class LedgerRow:
    """What became of one change. The outcome is `candidate` until its tests have run."""

    repo: str
    fix_commit: str
    outcome: Outcome
    reason: str | None
    detail: str
    change_type: ChangeType
    merged_at: datetime
    title: str
    FAIL_TO_PASS: tuple[str, ...] | None = None
    evidence: tuple[str, ...] = ()
    log: str = ""

    @property
    def instance_id(self) -> str:
        return instance_id(self.repo, self.fix_commit)


@dataclass(frozen=True)
class Candidate:
    """A change to source and, unless an audit is to write them, to tests. Nothing has run yet."""

    repo: str
    base_commit: str
    fix_commit: str
    merged_at: datetime
    title: str
    patch: str
    test_patch: str
    patch_id: str
    statement: str
    change_type: ChangeType
    difficulty: Difficulty

    @property
    def instance_id(self) -> str:
        return instance_id(self.repo, self.fix_commit)

    def row(self, outcome: Outcome, detail: str = "", reason: str | None = None) -> LedgerRow:
        """This change's line in the ledger."""
        return LedgerRow(
            self.repo, self.fix_commit, outcome, reason, detail, self.change_type, self.merged_at, self.title
        )


@dataclass(frozen=True, order=True)
class DroppedTest:
    """A test that was left out of both lists, and why."""

    test: str
    why: str


@dataclass(frozen=True)
class Demand:
    """One thing that the hidden tests ask of a solution, and the sentence that tells a solver so."""

    # The first test that makes it, and how many graded cases do.
    test: str
    cases: int
    what: str
    grounding: Grounding
    sentence: str


@dataclass(frozen=True, order=True)
class AgentName:
    """Who made an attempt. `model` is empty if it is not known."""

    agent: str
    model: str = ""

    def __str__(self) -> str:
        return f"{self.agent} ({self.model})" if self.model else self.agent


@dataclass(frozen=True)
class Rules:
    """What the grader asks of a solution besides the tests, and the globs that settle what a test file is."""

    checks: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()


@dataclass(frozen=True)
class Task:
    """One row of a corpus. With its snapshot and its lock, this is all that grading needs."""

    instance_id: str
    repo: str
    base_commit: str
    fix_commit: str
    patch_id: str
    patch: str
    test_patch: str
    problem_statement: str
    merged_at: datetime
    language: str
    change_type: ChangeType
    difficulty: Difficulty
    # The project's version at the base, from its nearest tag; a snapshot has no tags to ask.
    version: str
    # The SHA-256 of the lock and of the base tree's archive: their names among a store's objects.
    environment_id: str
    snapshot_id: str
    # A hash of the change and the settings that made this row, then `+` and a hash of any decision or statement
    # from the review file. While it matches, no build redoes the row.
    recipe: str
    limits: Limits
    rules: Rules = Rules()
    FAIL_TO_PASS: tuple[str, ...] = ()
    PASS_TO_PASS: tuple[str, ...] = ()
    test_scope: Literal["suite", "related"] = "suite"
    dropped_tests: tuple[DroppedTest, ...] = ()
    changed_line_coverage: float | None = None
    wrong_patches_tried: int = 0
    wrong_patches_rejected: int = 0
    surviving_patches: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    # What the review file did with it, such as `accepted, restated`; empty if it has no entry there.
    review: str = ""
    evidence: tuple[str, ...] = ()
    # Set by the splits.
    split: SplitName | None = None
    cluster_id: str | None = None
    # None if the demands were not all traced, or the tests' strength was not shown.
    trust: Trust | None = "checked"
    demands: tuple[Demand, ...] = ()
    # It rises with each fixmine that may make a task differently, and is 0 in a row from before it was recorded.
    code_version: int = 0
    # New files of tests that the change did not bring. They are model-written, and applied after `test_patch`.
    added_test_patch: str = ""
    # Attempts by agents that saw only the statement and the checkout, at the task as it is now.
    blind_attempts: int = 0
    blind_resolved: int = 0
    blind_agents: tuple[AgentName, ...] = ()
    # For a task that is `reviewed`: its trust without the approval.
    trust_before_approval: Trust | None = None

    @property
    def own_trust(self) -> Trust | None:
        """Its trust, leaving aside any person's approval."""
        return self.trust_before_approval if self.trust == "reviewed" else self.trust

    @property
    def hidden_tests(self) -> str:
        """The patch that brings in every hidden test."""
        return self.test_patch + self.added_test_patch

    @property
    def listed_tests(self) -> tuple[str, ...]:
        """The tests that a solution must pass."""
        return self.FAIL_TO_PASS + self.PASS_TO_PASS

    @property
    def task_hash(self) -> str:
        """Scores on a task can be compared only if this matches."""
        return digest(
            self.problem_statement,
            self.snapshot_id,
            self.hidden_tests,
            self.FAIL_TO_PASS,
            self.PASS_TO_PASS,
            self.environment_id,
            self.limits,
            self.rules,
        )


@dataclass(frozen=True)
class RepoResult:
    """What one build found in one repository.

    `tasks` holds the cache keys (kind `task`) of the rows that this build made. A ledger row that is
    `published` and has no task here belongs to an earlier task that is still up to date.
    """

    repo: str
    head: str | None = None
    failure: str | None = None
    ledger: tuple[LedgerRow, ...] = ()
    tasks: tuple[str, ...] = ()
    # The recipe of each change that is on its way to being a task, by fix commit.
    recipes: dict[str, str] = field(default_factory=dict)
    test_runs: int = 0
    # The fix commits of published tasks that the mined branch no longer holds, as after a forced push.
    rewritten: tuple[str, ...] = ()
    # What this build gives its tasks as their `code_version`.
    code_version: int = field(default=0, kw_only=True)
