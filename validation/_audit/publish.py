"""Publish edits to a store's latest version, with no repository at hand."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import metadata

from fixmine.cache import Cache
from fixmine.corpus._audits import untested
from fixmine.corpus._publishing import unpublished_ledger
from fixmine.corpus._publishing.draft import assemble, build_ledger
from fixmine.corpus._publishing.provenance import Provenance
from fixmine.corpus._publishing.publish import publish
from fixmine.corpus._publishing.repositories import states_in
from fixmine.corpus._publishing.transaction import Superseded
from fixmine.corpus._review.labels import Labels, with_labels
from fixmine.corpus.store import Store, Version
from fixmine.errors import Dropped, FixmineError
from fixmine.records import SPLITS, LedgerRow, RepoResult, Task, outcome_of
from fixmine.review import Reviews
from fixmine.settings import Settings
from fixmine.validation._data_quality import expectations
from fixmine.validation._review.notes import publishable_reviews
from fixmine.validation._stages.runner import published_row
from fixmine.validation.gates._secrets.check import redact_demands

# The tables of the config that decide what a version holds, once its changes have their environments.
_TABLES = ("limits", "validation", "gates", "strength", "secrets", "split", "corpus")
# Each try that is lost is one that a build or another audit has won.
_TRIES = 8


@dataclass(frozen=True)
class Edit:
    """What becomes of a row: another row, or a rejection. One that is not in the latest version has no `split`."""

    was: Task
    now: Task | Dropped


def settings_of(store: Store, settings: Settings) -> Settings:
    """These settings, with the gates and the split of the latest version, or else of the build that made none."""
    latest = store.latest()
    recorded = latest.manifest.settings if latest else untested.build_settings(store)
    built = Settings.model_validate({table: recorded[table] for table in _TABLES if table in recorded})
    return settings.model_copy(update={table: getattr(built, table) for table in _TABLES})


def publish_edits(
    store: Store,
    cache: Cache,
    edits: Sequence[Edit],
    settings: Settings,
    enforced: Mapping[str, str] | None = None,
    reviews: Reviews | None = None,
) -> Version | None:
    """The new version, or None if nothing changed. An edit to a row that a build has since replaced is left out.

    `enforced` is for the manifest of a first version, which only fixes that had no test can make. With `reviews`,
    every task gets its labels from there. Without, it keeps those that it has.
    """
    for _ in range(_TRIES - 1):
        with suppress(Superseded):
            return _publish_on_latest(store, cache, edits, settings, enforced or {}, reviews)
    return _publish_on_latest(store, cache, edits, settings, enforced or {}, reviews)


def _publish_on_latest(
    store: Store,
    cache: Cache,
    edits: Sequence[Edit],
    settings: Settings,
    enforced: Mapping[str, str],
    reviews: Reviews | None,
) -> Version | None:
    parent = store.latest()
    settings = settings_of(store, settings)
    # A build that made no version has left its rows only in the cache.
    ledger = {row.instance_id: row for row in unpublished_ledger.ledger(store, cache)}
    strata = parent.manifest.strata if parent and reviews is not None else ()
    by_repository: dict[str, list[Edit]] = {stratum.repo: [] for stratum in strata}
    names = {edit.was.instance_id for edit in edits}
    tasks = (task for split in SPLITS for task in parent.tasks(split, names)) if parent else ()
    current = {task.instance_id: task for task in tasks}
    # A fix that becomes a task has no labels yet.
    on_file = publishable_reviews(settings) if reviews is None and names - current.keys() else Reviews()
    for edit in edits:
        was, row = edit.was, current.get(edit.was.instance_id)
        if (row and _identity(row)) == (was.split and _identity(was)):
            labels = Labels.on(row) if row else Labels.asked_by(on_file.of(was.repo, was.fix_commit))
            now = with_labels(edit.now, labels) if isinstance(edit.now, Task) else edit.now
            by_repository.setdefault(was.repo, []).append(Edit(was, now))
    results = [
        RepoResult(
            repo,
            ledger=tuple(ledger_row(edit, ledger.get(edit.was.instance_id)) for edit in own),
            tasks=tuple(cache.add("task", redact_demands(e.now)) for e in own if isinstance(e.now, Task)),
        )
        for repo, own in by_repository.items()
    ]
    draft = assemble(store, cache, results, settings, reviews)
    if draft.parent != (parent.pin if parent else None):
        raise Superseded(store.url)
    if not draft.changed:
        if parent and any(by_repository.values()) and not draft.tasks:
            raise FixmineError(
                f"no task would be left, and an empty corpus is never published; {parent.name} stands"
            )
        # Only a new version has a ledger, and a fix that is rejected makes none.
        if any(not edit.was.split for edit in edits):
            unpublished_ledger.record(store, cache, build_ledger(cache, draft))
        return None
    draft = replace(draft, repositories=draft.repositories | (states_in(parent.manifest) if parent else {}))
    if broken := [each for each in expectations.check(store, cache, draft) if not each.passed]:
        raise FixmineError(
            f"nothing was published, as the check {broken[0].expectation} failed: {broken[0].detail}"
        )
    if parent:
        provenance = Provenance(settings, parent.manifest.tools, {}, parent.manifest.settings)
    else:
        tools = {"fixmine": metadata.version("fixmine")}
        provenance = Provenance(settings, tools, dict(enforced), untested.build_settings(store))
    version = publish(store, cache, draft, provenance)
    placed = {row.instance_id for row in build_ledger(cache, draft) if row.outcome == "published"}
    untested.discard(store, [e.was for e in edits if not e.was.split and e.was.instance_id in placed])
    return version


def _identity(task: Task) -> tuple[str, str, str | None]:
    """With the recipe and trust, since new settings or an audit may change a row and not its `task_hash`."""
    return task.task_hash, task.recipe, task.own_trust


def ledger_row(edit: Edit, earlier: LedgerRow | None) -> LedgerRow:
    task, now = edit.was, edit.now
    title = task.problem_statement.partition("\n")[0]
    row = earlier or LedgerRow(
        task.repo, task.fix_commit, "candidate", None, "", task.change_type, task.merged_at, title
    )
    if isinstance(now, Dropped):
        outcome = outcome_of(now.reason)
        return replace(
            row, outcome=outcome, reason=now.reason, detail=now.detail, evidence=now.evidence, log=now.log
        )
    return published_row(row, now)
