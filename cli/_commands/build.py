"""`build` and `candidates`."""

import time
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

import click

from fixmine._text.phrases import counted
from fixmine._waits import waiting_for
from fixmine.cli import options, output
from fixmine.cli.options import Invocation, command
from fixmine.errors import FixmineError

if TYPE_CHECKING:
    from fixmine.pipelines._local.build import Built
    from fixmine.records import LedgerRow


@command("build")
@click.argument("repos", metavar="[REPO]...", nargs=-1)
@options.since
@options.until
@click.option(
    "--commit", "commits", metavar="SHA", multiple=True, help="Build only this change; may be repeated."
)
@click.option(
    "--limit", type=click.IntRange(1), metavar="N", help="Only each repository's newest N candidates."
)
@options.runtime
@options.jobs
@click.option("--retry-errors", is_flag=True, help="Try again the changes that ended in an error.")
def build(
    call: Invocation,
    repos: tuple[str, ...],
    since: datetime | None,
    until: datetime | None,
    commits: tuple[str, ...],
    limit: int | None,
    runtime: str,
    jobs: int | None,
    retry_errors: bool,
) -> int:
    """Mine, validate, split and publish. REPO is a path or a git URL; with none, those of the config."""
    from fixmine.cli import preflight

    started = time.monotonic()
    settings = call.settings(repos)
    window = preflight.window(settings, since, until, commits, limit)
    settings = preflight.with_forges(settings, typed=bool(repos))
    preflight.check_build(settings, window, runtime, typed=bool(repos))

    from fixmine.assets._runtime.context import BuildContext
    from fixmine.grading._pool import default_jobs
    from fixmine.pipelines._local.build import run_build

    line = output.ProgressLine()

    def progress(stage: str, done: int, total: int) -> None:
        if not line.begun:
            output.note_runtime(runtime, work.stage_runner.installer.runtime.name)
        line(stage, done, total)

    work = BuildContext(settings, window, runtime, jobs or default_jobs(), None, retry_errors, progress)
    built = run_build(work)
    for warning in built.warnings:
        output.warn(warning)
    if call.as_json:
        output.print_json(_document(built))
    else:
        _show_funnel(built.ledger)
        _show_version(built, settings.store, time.monotonic() - started)
    for repo, failure in built.draft.failures.items():
        output.error(f"{repo}: {failure}")
    if built.pin is None and not built.draft.failures:
        hint = (
            "`fixmine explain COMMIT` says why"
            if built.ledger
            else "no change is in the window; widen --since"
        )
        raise FixmineError(f"nothing could be published; {hint}")
    return 1 if built.draft.failures else 0


@command("candidates")
@click.argument("repos", metavar="[REPO]...", nargs=-1)
@options.since
@options.until
def candidates(
    call: Invocation, repos: tuple[str, ...], since: datetime | None, until: datetime | None
) -> int:
    """List the changes that could be tasks, and why the others cannot. Executes nothing."""
    from fixmine.cache import Cache
    from fixmine.cli import preflight
    from fixmine.mining._git.mirror import Mirror
    from fixmine.mining.candidates import candidate_ledger
    from fixmine.validation.gates._secrets.check import fit_to_show

    settings = call.settings(repos)
    window = preflight.window(settings, since, until)
    settings = preflight.with_forges(settings, typed=bool(repos))
    failures = preflight.check_repositories(settings, typed=bool(repos))
    rows: list[LedgerRow] = []
    for repository in settings.repositories:
        if repository.name in failures:
            continue
        published = preflight.published(settings, repository.name)
        cache = Cache(settings.cache) if repository.hosted else None
        try:
            with Mirror.sync(repository) as mirror, waiting_for(f"{repository.name}'s history to be mined"):
                rows += map(
                    fit_to_show,
                    candidate_ledger(mirror, repository, window, settings.mining, published, cache),
                )
        except FixmineError as error:
            if len(settings.repositories) == 1:
                raise
            failures[repository.name] = error
    if call.as_json:
        output.print_json([{"instance_id": row.instance_id, **vars(row)} for row in rows])
    else:
        found = [row for row in rows if row.outcome == "candidate"]
        output.table(
            (row.instance_id, f"{row.merged_at:%Y-%m-%d}", row.change_type, row.title[:70]) for row in found
        )
        _show_funnel(rows)
    for repo, failure in failures.items():
        output.error(f"{repo}: {failure}")
    return 1 if failures else 0


def _funnel(rows: Sequence["LedgerRow"]) -> list[tuple[str, str, int]]:
    order = ["published", "candidate", "skipped", "rejected", "error"]
    counts = Counter((row.outcome, row.reason or "") for row in rows)
    ranked = sorted(counts.items(), key=lambda item: (order.index(item[0][0]), -item[1], item[0][1]))
    return [(outcome, reason, count) for (outcome, reason), count in ranked]


def _show_funnel(rows: Sequence["LedgerRow"]) -> None:
    for repo in dict.fromkeys(row.repo for row in rows):
        own = [row for row in rows if row.repo == repo]
        output.say(f"\n{repo}: {counted(len(own), 'change')} seen")
        lines = []
        for outcome, reason, count in _funnel(own):
            tried = [
                row.fix_commit[:8] for row in own if row.reason == reason and outcome in ("rejected", "error")
            ]
            lines.append((count, outcome, reason, " ".join(tried[:5]) + (" ..." if tried[5:] else "")))
        output.table(lines, "  ")
        for fault in dict.fromkeys(row.detail for row in own if row.reason == "forge"):
            output.say(f"  forge: {fault}")
    if not rows:
        output.say("No change was seen.")


def _show_version(built: "Built", store: str, seconds: float) -> None:
    draft = built.draft
    if built.pin:
        sizes = ", ".join(f"{count} {split}" for split, count in draft.splits.items())
        news = (
            f"Published {built.pin}"
            if built.pin != draft.parent
            else f"No task changed; the latest is {built.pin}"
        )
        output.say(f"\n{news}: {counted(draft.tasks, 'task')} ({sizes}) in {output.nearby(store)}")
    output.say(f"{counted(built.test_runs, 'test run')} in {output.duration(seconds)}")


def _document(built: "Built") -> dict[str, object]:
    return {
        "version": built.pin and built.pin.partition("@")[0],
        "new_version": built.pin != built.draft.parent,
        "tasks": built.draft.tasks,
        "test_runs": built.test_runs,
        "pin": built.pin,
        "splits": built.draft.splits,
        "changes": len(built.ledger),
        "funnel": {reason or outcome: count for outcome, reason, count in _funnel(built.ledger)},
        "failures": built.draft.failures,
        "warnings": built.warnings,
        "seconds": built.seconds,
    }


COMMANDS = (build, candidates)
