"""List a version's tasks, and apply the review file to the store."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from fixmine._api import arguments, output_paths
from fixmine._api.arguments import Config, Progress, StrPath
from fixmine._text.phrases import counted, some
from fixmine._text.redact import without_credentials
from fixmine.cache import Cache
from fixmine.corpus._diff import edits
from fixmine.corpus._holdout import access_log
from fixmine.corpus._publishing import unpublished_ledger
from fixmine.corpus._review import decisions
from fixmine.corpus._review.labels import approval_of
from fixmine.corpus.schema import task_to_row
from fixmine.corpus.store import Store, Version
from fixmine.errors import FixmineError, InputError
from fixmine.records import SPLITS, Difficulty, LedgerRow, SplitName, Task, Trust
from fixmine.review import Review, Reviews
from fixmine.settings import Settings
from fixmine.validation._review.notes import publishable_reviews

if TYPE_CHECKING:
    from fixmine.validation._review.revise import NotApplied


@dataclass(frozen=True)
class TaskListing:
    """One task, and what the review file holds for it. `pending` is what applying that file would do to it."""

    instance_id: str
    repo: str
    split: SplitName | None
    title: str
    trust: Trust | None
    audited: bool
    flags: tuple[str, ...]
    tags: tuple[str, ...]
    difficulty: Difficulty
    blind_attempts: int
    blind_resolved: int
    task_hash: str
    fingerprint: str
    approval: decisions.Approval | None
    pending: tuple[str, ...]


@dataclass(frozen=True)
class ApplyResult:
    """`applied` says, by id, what became of each task that changed. `version` and `pin` are the latest's."""

    version: str
    pin: str
    new_version: bool
    applied: dict[str, str]
    not_applied: tuple["NotApplied", ...]
    test_runs: int
    warnings: tuple[str, ...]


def tasks(
    store: StrPath | None, version: str, *, split: SplitName | None = None, config: Config = None
) -> list[TaskListing]:
    """The tasks of one split, or of all that can be read, with their trust and their pending decisions."""
    settings = arguments.resolve_settings(config, store)
    source, reviews = Store(settings.store), publishable_reviews(settings)
    opened = source.version(version)
    listed = [
        listing(task, reviews.of(task.repo, task.fix_commit))
        for task in read_tasks(source, opened, split, "tasks")
    ]
    # The ledger is only for readers of the holdout.
    with suppress(FixmineError):
        if count := len(list(decisions.no_longer_rejected(opened.ledger(), reviews))):
            note = (
                f"{opened.name} leaves out {counted(count, 'change')} that the review file no longer rejects"
            )
            arguments.log_warnings([note])
    return listed


def listing(task: Task, entry: Review | None) -> TaskListing:
    return TaskListing(
        instance_id=task.instance_id,
        repo=task.repo,
        split=task.split,
        title=task.problem_statement.strip().partition("\n")[0].strip(),
        trust=task.trust,
        audited=task.own_trust == "audited",
        flags=task.flags,
        tags=task.tags,
        difficulty=task.difficulty,
        blind_attempts=task.blind_attempts,
        blind_resolved=task.blind_resolved,
        task_hash=task.task_hash,
        fingerprint=approval_of(task),
        approval=decisions.approval(task, entry),
        pending=decisions.pending(task, entry),
    )


def read_tasks(store: Store, version: Version, split: SplitName | None, action: str) -> Iterator[Task]:
    """The tasks that a person is about to see. The use of the holdout is logged under `action`."""
    arguments.check_choice("split", split, SPLITS)
    if (latest := store.latest()) and latest.name != version.name:
        arguments.log_warnings([f"{latest.name} is newer, and may have what is pending for {version.name}"])
    for each in [split] if split else version.splits:
        count = 0
        for task in version.tasks(each):
            count += 1
            yield task
        if count:
            arguments.log_warnings([access_log.record_use(store, version, action, each, count)])


def apply_command(store: StrPath | None, config: Config) -> str:
    """The command that applies the review file to the same store, from the same folder."""
    words = ["fixmine", "review", "latest", "--apply"]
    if isinstance(config, Settings):
        store, config = store or config.store, None
    words += [] if store is None else ["--store", without_credentials(os.fspath(store))]
    words += [] if config is None else ["--config", os.fspath(config)]
    return shlex.join(words)


def apply_review(
    store: StrPath | None,
    version: str = "latest",
    *,
    runtime: str = "auto",
    jobs: int | None = None,
    config: Config = None,
    progress: Progress | None = None,
) -> ApplyResult:
    """Publish the review file's decisions as the next version, with no repository. Only restating runs tests."""
    from fixmine.grading import _pool
    from fixmine.validation._audit.publish import Edit, publish_edits, settings_of
    from fixmine.validation._review.revise import Due, NotApplied, Reviser
    from fixmine.validation._stages.runner import StageRunner

    arguments.check_counts(jobs=jobs)
    settings = arguments.resolve_settings(config, store)
    source = Store(settings.store)
    source.version(version)
    if not Path(settings.review).exists():
        # Taken for an empty one, it would undo every decision in the store.
        raise InputError(
            f"there is no review file at {settings.review}; make decisions with `fixmine review {version}`, "
            "or give the --config that names the file"
        )
    output_paths.check_home()
    runner = StageRunner(settings_of(source, settings), Cache(settings.cache), runtime)
    reviews, before = runner.reviews, source.version("latest")
    source.check_writable()
    reviser, ledger = Reviser(source, before, runner), unpublished_ledger.ledger(source, runner.cache)
    ends: list[Edit | NotApplied] = []
    gated: list[Due] = []
    for due in (*reviser.due(), *reviser.returning(ledger)):
        if isinstance(due, NotApplied):
            ends.append(due)
        elif end := reviser.without_running(due):
            ends.append(end)
        else:
            gated.append(due)
    warnings = list(_about_other_changes(reviews, ledger))
    if gated:
        report = progress or (lambda *_: None)
        ends += _pool.each(
            gated,
            reviser.through_gates,
            jobs or _pool.default_jobs(),
            runner.installer.runtime,
            lambda done: report("restating", done, len(gated)),
        )
    made = [end for end in ends if isinstance(end, Edit)]
    published = publish_edits(source, runner.cache, made, runner.settings, reviews=reviews)
    after = published or source.version("latest")
    not_applied = {end.instance_id: end for end in ends if isinstance(end, NotApplied)}
    was, now = (
        _concerned(each, reviews, {edit.was.instance_id for edit in made}) for each in (before, after)
    )
    for name in (edit.was.instance_id for edit in made):
        if was.get(name) == now.get(name):
            not_applied[name] = _left_out(name, after)
    entries = {name: reviews.of(task.repo, task.fix_commit) for name, task in (was | now).items()}
    if stale := [name for name, task in now.items() if decisions.approval(task, entries[name]) == "stale"]:
        warnings.append(decisions.stale_warning(stale))
    applied = {
        name: _describe(was.get(name), now.get(name), entries[name])
        for name in sorted(entries)
        if published and was.get(name) != now.get(name)
    }
    return ApplyResult(
        after.name,
        after.pin,
        published is not None,
        applied,
        tuple(not_applied[name] for name in sorted(not_applied)),
        runner.stats.test_runs,
        arguments.log_warnings(warnings),
    )


def _concerned(version: Version, reviews: Reviews, edited: set[str]) -> dict[str, Task]:
    """The tasks that were edited, and those that the review file names or did."""
    rows = (row for split in SPLITS for row in version.rows(split, decisions.COLUMNS))
    names = edited | {row["instance_id"] for row in rows if decisions.is_concerned(row, reviews)}
    return {task.instance_id: task for split in SPLITS for task in version.tasks(split, names)}


def _left_out(name: str, version: Version) -> "NotApplied":
    """For an edit that the next version did not take."""
    from fixmine.validation._review.revise import NotApplied

    row = next((row for row in version.ledger() if row.instance_id == name), None)
    if row and row.reason not in (None, "review"):
        return NotApplied(name, row.reason or "", row.detail)
    why = (
        "it has since been withdrawn, has become too old or a duplicate, or was changed by a build meanwhile"
    )
    return NotApplied(name, "left-out", why)


def _describe(was: Task | None, now: Task | None, entry: Review | None) -> str:
    if not (was and now):
        return "undo reject" if now else "reject"
    done = [verb for verb in decisions.pending(was, entry) if verb not in decisions.pending(now, entry)]
    # Without its cause, which is always the review file.
    rows = [task_to_row(task) | {"review": "", "evidence": ()} for task in (was, now)]
    return ": ".join(filter(None, (", ".join(done), edits.describe(*rows))))


def _about_other_changes(reviews: Reviews, ledger: Sequence[LedgerRow]) -> Iterator[str]:
    for name in reviews.unmatched(ledger):
        yield f"the review file names {name}, which is no known change"
    unpublished = [
        row.instance_id
        for row in ledger
        if row.outcome != "published" and row.reason != "review"
        if (entry := reviews.for_gates(row.repo, row.fix_commit)) and entry.decision != "reject"
    ]
    if unpublished:
        yield (
            f"the review file accepts or restates {some(unpublished, 5)}, of which the store has no task; "
            "only `fixmine build` can make one"
        )
