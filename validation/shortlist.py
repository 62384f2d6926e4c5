"""Which of a repository's changes a build has to work on."""

from collections.abc import Sequence
from dataclasses import replace

from fixmine.cache import digest
from fixmine.corpus.version import Standing
from fixmine.mining.candidates import Mined, mine
from fixmine.mining.duplicates import Published
from fixmine.mining.mirror import Mirror
from fixmine.records import Candidate, Harvest, Window
from fixmine.settings import Repository
from fixmine.validation.gates.secrets import fit_to_show
from fixmine.validation.steps import Workshop


def shortlist(
    mirror: Mirror, repository: Repository, window: Window, standing: Sequence[Standing], workshop: Workshop
) -> Harvest:
    """The window's candidates, and any that the review file names or named, less those published as they are."""
    published = [Published(task.fix_commit, task.patch_id) for task in standing]
    made_from = {task.fix_commit: task.recipe for task in standing}

    def recipe(from_git: Candidate) -> str:
        # A forge's text is no part of it, so that no later edit, outage or lost cache can restate a task.
        plain = workshop.recipe(from_git, repository)
        return digest(plain, "forge") if repository.hosted else plain

    def stands(from_git: Candidate) -> bool:
        return made_from.get(from_git.fix_commit) == recipe(from_git)

    def mined_in(window: Window) -> Mined:
        return mine(mirror, repository, window, workshop.settings.mining, published, workshop.cache, stands)

    mined = [mined_in(window)]
    reviewed = {
        *workshop.reviews.commits(repository.name),
        *(task.fix_commit for task in standing if task.review),
    }
    seen = {row.fix_commit for row in mined[0].ledger}
    if not window.commits and (outside := set(filter(None, map(mirror.resolve, reviewed))) - seen):
        mined.append(mined_in(Window(commits=tuple(sorted(outside)))))

    rows = {row.fix_commit: row for part in reversed(mined) for row in part.ledger}
    candidates = {
        found.fix_commit: found
        for part in mined
        for found in part.candidates
        if rows[found.fix_commit].outcome == "candidate"
    }
    from_git = {commit: found for part in mined for commit, found in part.from_git.items()}
    recipes = {commit: recipe(from_git[commit]) for commit in candidates}
    done = {task.fix_commit for task in standing if task.recipe == recipes.get(task.fix_commit)}
    return Harvest(
        repo=repository.name,
        head=mirror.head,
        ledger=tuple(
            fit_to_show(replace(row, outcome="published") if commit in done else row)
            for commit, row in rows.items()
        ),
        tasks=tuple(
            workshop.cache.add("candidate", found)
            for commit, found in candidates.items()
            if commit not in done
        ),
        recipes=recipes,
        rewritten=mined[0].rewritten,
    )
