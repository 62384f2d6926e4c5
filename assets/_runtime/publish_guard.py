"""Whether a draft may be published. Dagster runs no check for `corpus` alone, so that asset asks here."""

from collections.abc import Sequence

from fixmine.assets._runtime.context import BuildContext
from fixmine.cache import digest
from fixmine.corpus._publishing.draft import Draft
from fixmine.errors import FixmineError
from fixmine.records import RepoResult

_REMEDY = "nothing was published, so run `fixmine build` or the publish_corpus job again"


class Outdated(FixmineError):
    """Another build has changed what the draft was made from. A new draft may be published."""


def record_draft(build: BuildContext, draft: Draft, repo_results: Sequence[RepoResult]) -> None:
    build.cache.put("drafted", _key(build, draft), digest(repo_results, build.settings))


def record_check(build: BuildContext, draft: Draft, passed: bool) -> None:
    build.cache.put("checked", _key(build, draft), passed)


def assert_publishable(build: BuildContext, draft: Draft) -> None:
    """Raise unless this very draft passed the suite, and is made from the store, tasks and settings of now."""
    if not build.cache.get("checked", _key(build, draft), bool):
        raise FixmineError(f"the draft has not passed the expectation suite; {_REMEDY}")
    latest = build.store.latest()
    made_from = build.cache.get("drafted", _key(build, draft), str)
    if draft.parent != (latest.pin if latest else None):
        raise Outdated(f"the store has changed since the draft was made; {_REMEDY}")
    if made_from != digest(build.repo_results(), build.settings):
        raise Outdated(f"tasks or settings have changed since the draft was made; {_REMEDY}")


def record_included(build: BuildContext, repo_results: Sequence[RepoResult]) -> None:
    build.cache.put(
        "output", build.output_key("splits", "repositories"), [each.repo for each in repo_results]
    )


def included_repositories(build: BuildContext) -> set[str]:
    """The repositories whose harvests went into the last draft."""
    return set(build.cache.get("output", build.output_key("splits", "repositories"), list[str]) or ())


def _key(build: BuildContext, draft: Draft) -> str:
    return digest(build.store.url, draft)
