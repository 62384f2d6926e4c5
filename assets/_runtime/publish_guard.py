"""Refuse to publish an unchecked or stale draft. Dagster skips the check if `corpus` is materialized alone."""

from collections.abc import Sequence

from fixmine.assets._runtime.context import BuildContext
from fixmine.assets._runtime.staleness import changed_inputs, record_inputs
from fixmine.cache import digest
from fixmine.corpus._publishing.draft import Draft
from fixmine.errors import FixmineError
from fixmine.records import RepoResult

_REMEDY = "nothing was published, so run `fixmine build` or the publish_corpus job again"


class Outdated(FixmineError):
    """Another build has changed what the draft was made from. A new draft may be published."""


def record_draft(build: BuildContext, draft: Draft, repo_results: Sequence[RepoResult]) -> None:
    record_inputs(build.cache, "drafted", _key(build, draft), **_inputs(build, draft.parent, repo_results))


def record_check(build: BuildContext, draft: Draft, passed: bool) -> None:
    build.cache.put("checked", _key(build, draft), passed)


def assert_publishable(build: BuildContext, draft: Draft) -> None:
    """Raise unless this draft passed the suite, and was made from the current store, tasks and settings."""
    if not build.cache.get("checked", _key(build, draft), bool):
        raise FixmineError(f"the draft has not passed the expectation suite; {_REMEDY}")
    latest = build.store.latest()
    inputs = _inputs(build, latest.pin if latest else None, build.repo_results())
    if changed := changed_inputs(build.cache, "drafted", _key(build, draft), **inputs):
        what = "the store has" if "store" in changed else "tasks or settings have"
        raise Outdated(f"{what} changed since the draft was made; {_REMEDY}")


def record_included(build: BuildContext, repo_results: Sequence[RepoResult]) -> None:
    build.cache.put(
        "output", build.output_key("splits", "repositories"), [each.repo for each in repo_results]
    )


def included_repositories(build: BuildContext) -> set[str]:
    """The repositories whose results went into the last draft."""
    return set(build.cache.get("output", build.output_key("splits", "repositories"), list[str]) or ())


def _inputs(build: BuildContext, pin: str | None, repo_results: Sequence[RepoResult]) -> dict[str, object]:
    return {"store": pin, "results": repo_results, "settings": (build.settings, build.stage_runner.reviews)}


def _key(build: BuildContext, draft: Draft) -> str:
    return digest(build.store.url, draft)
