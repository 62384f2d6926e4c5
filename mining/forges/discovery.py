"""Add the repositories of each forge's organisation to those that the config lists."""

import fnmatch
import logging
from collections.abc import Iterator, Sequence

from fixmine.cache import Cache, digest
from fixmine.errors import FixmineError, InputError
from fixmine.mining._git.remote import EmptyRepository, Origin
from fixmine.mining.forges import open_forge
from fixmine.mining.forges._client import ForgeError, Project, Refused
from fixmine.settings import Forge, Repository, Settings, slug

_log = logging.getLogger(__name__)


def discover_repositories(settings: Settings, cache: Cache) -> Settings:
    """The settings with the organisations' repositories added. One that is there already stays as it is.

    If a forge fails, its cached listing is used. Raises FixmineError if there is none.
    """
    known = {slug(repository.name): repository for repository in settings.repositories}
    taken = {*known, *map(slug, settings.corpus.drop_repositories)}
    places = {place for each in settings.repositories for place in _forge_paths(each, settings.forges)}
    for forge in settings.forges:
        for repository in discovered(forge, cache):
            name, place = slug(repository.name), (forge.address, repository.name.lower())
            if place in places or name in taken:
                continue
            if name in known:
                raise InputError(
                    f"two discovered repositories are called {repository.name!r}; "
                    "`exclude` one, or list it as a [[repository]] with another `name`"
                )
            known[name] = repository
            places.add(place)
    return settings.model_copy(update={"repositories": tuple(known.values())})


def discovered(forge: Forge, cache: Cache) -> Iterator[Repository]:
    """The repositories of a forge's organisation that match its patterns, sorted by name."""
    for project in sorted(_listing(forge, cache), key=lambda project: project.path):
        unwanted = (project.archived and not forge.archived) or (project.fork and not forge.forks)
        if unwanted or not _matches(project, forge.include) or _matches(project, forge.exclude):
            continue
        url = project.ssh_url if forge.clone == "ssh" and project.ssh_url else project.https_url
        repository = Repository(url=url, name=project.path).on(forge, project.path, listed=True)
        if not (project.unused and _is_empty(repository)):
            yield repository


def _listing(forge: Forge, cache: Cache) -> list[Project]:
    if not forge.organisation:
        return []
    key = digest(forge.address, forge.organisation.lower(), forge.token_env, forge.installation_id)
    last = cache.get("forge-projects", key, list[Project])
    try:
        projects = open_forge(forge).projects(forge.organisation)
    except ForgeError as error:
        problem = f"cannot list {forge.organisation}: {error}"
        if last is not None:
            _log.warning("%s; using the last listing", problem)
            return last
        if isinstance(error, Refused):
            raise InputError(
                f"{problem}; check `organisation`, `url`, and that the token may read it"
            ) from None
        raise ForgeError(problem) from None
    if projects != last:
        cache.put("forge-projects", key, projects)
    return projects


def _forge_paths(repository: Repository, forges: Sequence[Forge]) -> set[tuple[str, str]]:
    if hosted := repository.hosted:
        return {(hosted.forge.address, hosted.project.lower())}
    return {(forge.address, path.lower()) for forge in forges if (path := forge.project_at(repository.url))}


def _matches(project: Project, patterns: Sequence[str]) -> bool:
    """A pattern may leave out the organisation, or any leading groups."""
    parts = project.path.lower().split("/")
    below = ["/".join(parts[start:]) for start in range(1, len(parts))]
    return any(
        fnmatch.fnmatchcase(name, pattern.lower())
        for pattern in patterns
        # Or `acme*` would match every project of acme.
        for name in ([*below, project.path.lower()] if "/" in pattern else parts[-1:])
    )


def _is_empty(repository: Repository) -> bool:
    try:
        Origin.of(repository).refs()
    except FixmineError as error:
        return isinstance(error, EmptyRepository)
    return False
