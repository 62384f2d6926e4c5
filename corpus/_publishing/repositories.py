"""Track repositories across versions: which were mined, dropped, forked or rewritten."""

import difflib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from pydantic import JsonValue

from fixmine.corpus._publishing.membership import Exclusion
from fixmine.corpus._splitting.assign_holdout import Binding, Member
from fixmine.corpus.manifest import Manifest, RepositoryState
from fixmine.records import RepoResult, instance_id
from fixmine.settings import Settings, slug


def dropped(names: Iterable[str], settings: Settings) -> set[str]:
    """Those of these repositories that the settings drop."""
    slugs = set(map(slug, settings.corpus.drop_repositories))
    return {name for name in names if slug(name) in slugs}


def states(
    parent: Manifest | None, repo_results: Sequence[RepoResult], settings: Settings
) -> dict[str, RepositoryState]:
    """Every repository that this build or an earlier one met, and what this build did with it."""
    found = {
        name: RepositoryState(state="not-mined", rewritten=earlier.rewritten)
        for name, earlier in (states_in(parent) if parent else {}).items()
    }
    for result in repo_results:
        if result.failure is None:
            found[result.repo] = RepositoryState(state="mined", rewritten=len(result.rewritten))
        else:
            rewritten = found[result.repo].rewritten if result.repo in found else 0
            found[result.repo] = RepositoryState(state="failed", rewritten=rewritten)
    found |= dict.fromkeys(dropped(found, settings), RepositoryState(state="dropped"))
    return dict(sorted(found.items()))


def states_in(manifest: Manifest) -> dict[str, RepositoryState]:
    """A version's repositories. For an old manifest that lacks them, they are inferred from its settings."""
    if manifest.repositories:
        return manifest.repositories
    mined = configured(manifest)
    return {
        name: RepositoryState(state="mined" if name in mined else "not-mined")
        for name in sorted({*manifest.heads, *(stratum.repo for stratum in manifest.strata)})
    }


def configured(manifest: Manifest) -> dict[str, JsonValue]:
    """The settings of each repository in a version's config, by name."""
    listed = manifest.settings.get("repository")
    entries = listed if isinstance(listed, list) else []
    return {str(entry.get("name")): entry for entry in entries if isinstance(entry, dict)}


def rewritten_ids(repo_results: Iterable[RepoResult]) -> set[str]:
    """The published tasks whose commits the mined branches no longer hold."""
    return {instance_id(result.repo, commit) for result in repo_results for commit in result.rewritten}


def rewritten_duplicates(
    lost: Mapping[str, tuple[str, Collection[str]]], new: Mapping[str, tuple[str, Collection[str]]]
) -> dict[str, Exclusion]:
    """Find new tasks that repeat one whose commit was rewritten. Both map an id to (repo, fail-to-pass tests).

    A fix that was amended as history was rewritten has a new `patch_id`, and is known by its tests.
    """
    first = {(repo, frozenset(tests)): name for name, (repo, tests) in sorted(lost.items(), reverse=True)}
    return {
        name: Exclusion("duplicate", f"it has the fail-to-pass tests of {twin}, whose commit was rewritten")
        for name, (repo, tests) in new.items()
        if (twin := first.get((repo, frozenset(tests))))
    }


def find_forks(offered: Iterable[Member], bindings: Iterable[Binding]) -> set[tuple[str, str]]:
    """Pairs of repositories that have a fix in common, as a fork or a renamed repository does."""
    first: dict[str, str] = {}
    tasks: list[Binding | Member] = [*sorted(bindings), *offered]
    pairs = {(first.setdefault(task.patch_id, task.repo), task.repo) for task in tasks}
    return {(one, other) for one, other in pairs if one != other}


def warnings(
    parent: Manifest | None, found: Mapping[str, RepositoryState], settings: Settings
) -> Iterator[str]:
    """Warn of history rewritten since the parent, and of `drop_repositories` names that match nothing."""
    earlier = states_in(parent) if parent else {}
    for name, now in found.items():
        if now.rewritten > (earlier[name].rewritten if name in earlier else 0):
            yield (
                f"the history of {name} was rewritten, and no longer has the commits of {now.rewritten} "
                "published task(s); that removes none, as each has its snapshot"
            )
    known = set(map(slug, found))
    for name in settings.corpus.drop_repositories:
        if slug(name) not in known:
            near = difflib.get_close_matches(name, list(found), 1, cutoff=0.4)
            hint = f"; did you mean {near[0]!r}?" if near else ""
            yield f"drop_repositories in [corpus] names {name!r}, which is no repository of this store{hint}"
