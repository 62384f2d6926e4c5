"""Select the changes that a build has to work on."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from fixmine._text.redact import for_the_store
from fixmine.cache import digest
from fixmine.corpus._review.decisions import recipe_under
from fixmine.corpus._review.labels import has_gate_words
from fixmine.corpus.version import PublishedTask
from fixmine.mining._git.mirror import Mirror
from fixmine.mining._history.duplicates import Published
from fixmine.mining.candidates import Mined, mine
from fixmine.records import Candidate, LedgerRow, RepoResult, Window
from fixmine.review import Reviews
from fixmine.settings import Repository
from fixmine.validation._stages.runner import StageRunner
from fixmine.validation._stages.untested import waiting
from fixmine.validation.gates._secrets.check import redact_title, without_secrets


def pending_candidates(
    mirror: Mirror,
    repository: Repository,
    window: Window,
    published_tasks: Sequence[PublishedTask],
    stage_runner: StageRunner,
    kept: Mapping[str, str] | None = None,
) -> RepoResult:
    """The window's candidates, less those published as they are.

    Outside the window, a change counts too if the review file brings it in, or an older fixmine made its task.
    `kept` has the recipe of each fix with no test that the store holds, by its commit.
    """
    kept = kept or {}
    from_audits = {task.fix_commit for task in published_tasks if "only-model-tests" in task.flags}
    published = [Published(task.fix_commit, task.patch_id) for task in published_tasks]
    made_from = {task.fix_commit: task.recipe for task in published_tasks}

    trackers = stage_runner.settings.trackers
    # The keys that decide which tickets are used. A new token or account restates nothing.
    ticket_rules = sorted(
        (each.url, sorted(each.projects), each.restricted, each.max_changes) for each in trackers
    )

    def hash_of(from_git: Candidate, entry: object = None) -> str:
        # Text from a forge or a tracker is left out, so that no later edit, outage or lost cache changes a statement.
        plain = stage_runner.recipe(from_git, repository, entry)
        hosted = digest(plain, "forge") if repository.hosted else plain
        return digest(hosted, "tracker", ticket_rules) if trackers else hosted

    def recipe(from_git: Candidate) -> str:
        return recipe_under(hash_of(from_git), stage_runner.reviews.of(from_git.repo, from_git.fix_commit))

    def is_current(made: str | None, from_git: Candidate) -> bool:
        if made == recipe(from_git):
            return True
        # An older fixmine put the whole entry into the one hash.
        entry = stage_runner.reviews.of(from_git.repo, from_git.fix_commit)
        return entry is not None and made == hash_of(from_git, entry.model_dump(exclude={"approved"}))

    def is_published(from_git: Candidate) -> bool:
        commit = from_git.fix_commit
        if not from_git.test_patch:
            return commit in made_from or is_current(kept.get(commit), from_git)
        return is_current(made_from.get(commit), from_git)

    def stored_row(row: LedgerRow) -> LedgerRow:
        """For a fix with no test that is in the store, and that no stage will work on."""
        review = stage_runner.reviews.of(row.repo, row.fix_commit)
        if review and review.decision == "reject":
            detail = for_the_store(without_secrets(review.note or "no note says why"))
            return replace(row, outcome="rejected", reason="review", detail=detail)
        if row.fix_commit in made_from:
            return replace(row, outcome="published", reason=None, detail="")
        return waiting(row)

    def mine_window(window: Window) -> Mined:
        return mine(
            mirror,
            repository,
            window,
            stage_runner.settings.mining,
            published,
            stage_runner.cache,
            is_published,
            trackers,
            untested=stage_runner.settings.audit.write_tests,
            kept=kept,
        )

    mined = [mine_window(window)]
    due = _due_for_review(repository.name, published_tasks, stage_runner.reviews)
    if window.limit is None:
        older = (task for task in published_tasks if task.code_version < stage_runner.code_version)
        # A commit that a forced push took off the branch can no longer be mined as the change that it was.
        due |= {task.fix_commit for task in older}.difference(mined[0].rewritten, from_audits)
    seen = {row.fix_commit for row in mined[0].ledger}
    if not window.commits and (outside := set(filter(None, map(mirror.resolve, due - seen))) - seen):
        mined.append(mine_window(Window(commits=tuple(sorted(outside)))))

    rows = {row.fix_commit: row for part in reversed(mined) for row in part.ledger}
    from_git = {commit: found for part in mined for commit, found in part.from_git.items()}
    stored = {
        commit for commit in from_audits.union(kept) if commit in rows and rows[commit].reason == "no-tests"
    }
    stored |= {
        commit
        for commit, found in from_git.items()
        if rows[commit].outcome == "candidate" and not found.test_patch and is_published(found)
    }
    rows |= {commit: stored_row(rows[commit]) for commit in stored}
    candidates = {
        found.fix_commit: found
        for part in mined
        for found in part.candidates
        if rows[found.fix_commit].outcome == "candidate"
    }
    recipes = {commit: recipe(from_git[commit]) for commit in candidates}
    done = {commit for commit in candidates if is_current(made_from.get(commit), from_git[commit])}
    return RepoResult(
        repo=repository.name,
        head=mirror.head,
        ledger=tuple(
            redact_title(replace(row, outcome="published") if commit in done else row)
            for commit, row in rows.items()
        ),
        tasks=tuple(
            stage_runner.cache.add("candidate", found)
            for commit, found in candidates.items()
            if commit not in done
        ),
        recipes=recipes,
        rewritten=mined[0].rewritten,
        code_version=stage_runner.code_version,
    )


def _due_for_review(repo: str, published_tasks: Sequence[PublishedTask], reviews: Reviews) -> set[str]:
    """The commits that the review file has a build look at. A published task gets its labels without that."""
    labelled = {reviews.of(repo, task.fix_commit) for task in published_tasks}
    entries = (
        entry for entry in reviews.entries if entry.alters_gates or not (entry in labelled or entry.approved)
    )
    gated = (task for task in published_tasks if has_gate_words(task.review))
    return {*Reviews(task=tuple(entries)).commits(repo), *(task.fix_commit for task in gated)}
