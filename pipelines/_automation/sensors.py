"""The sensors: one keeps the partitions in step with the config, and one carries refreshes out."""

import time
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime

import dagster as dg
from pydantic import TypeAdapter, ValidationError

from fixmine.assets._runtime import publish_guard
from fixmine.assets._runtime.context import BuildContext
from fixmine.assets._runtime.retries import redact_errors
from fixmine.assets.partitions import REPOSITORIES
from fixmine.pipelines._automation import refresh_state
from fixmine.pipelines._automation.polling import heads_of
from fixmine.pipelines._automation.refresh_state import Progress, Refresh, State, Status
from fixmine.pipelines._execution.executors import SILENCE_SECONDS
from fixmine.pipelines.jobs import check_corpus, mine_repository, publish_corpus, refresh_corpus
from fixmine.settings import Schedule

# On every run of a refresh, with its name. dagster.yaml bounds how many such runs go at once.
REFRESH_TAG = "fixmine/refresh"

_PARTITION_TAG = "dagster/partition"
_TICK_SECONDS = 15
# Dagster gives a tick 60 seconds.
_WATCH_SECONDS = 30
_RUNS_A_TICK = 100
_STATE = TypeAdapter(State)
_ENDED: Mapping[dg.DagsterRunStatus, Status] = {
    dg.DagsterRunStatus.SUCCESS: "succeeded",
    dg.DagsterRunStatus.FAILURE: "failed",
    dg.DagsterRunStatus.CANCELED: "cancelled",
}
_UNFINISHED = [status for status in dg.DagsterRunStatus if status not in _ENDED]


@dg.sensor(minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING)
@redact_errors
def configured_repositories(
    context: dg.SensorEvaluationContext, build: dg.ResourceParam[BuildContext]
) -> dg.SensorResult:
    """Adds a partition for each repository, listed or discovered, and drops those of the ones removed."""
    known = context.instance.get_dynamic_partitions(REPOSITORIES.name or "")
    new = [name for name in build.names if name not in known]
    # A UI that has no config has had nothing removed from it.
    unlisted = set(known).difference(build.names) if build.names else ()
    gone = [name for name in unlisted if _is_abandoned(context.instance, name)]
    return dg.SensorResult(
        dynamic_partitions_requests=[
            *([REPOSITORIES.build_add_request(new)] if new else []),
            *([REPOSITORIES.build_delete_request(sorted(gone))] if gone else []),
        ]
    )


def _is_abandoned(instance: dg.DagsterInstance, partition: str) -> bool:
    """Not while it is being mined, nor if its last run was a person's, such as `fixmine build REPO`."""
    runs = instance.get_runs(dg.RunsFilter(tags={_PARTITION_TAG: partition}), limit=1)
    return all(run.is_finished and REFRESH_TAG in run.tags for run in runs)


def refreshes_sensor(schedule: Schedule) -> dg.SensorDefinition:
    seconds = min(_TICK_SECONDS, (schedule.watch_minutes or _TICK_SECONDS) * 60)

    @dg.sensor(
        name="refreshes",
        jobs=[mine_repository, publish_corpus, check_corpus],
        minimum_interval_seconds=max(1, int(seconds)),
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    @redact_errors
    def sensor(context: dg.SensorEvaluationContext, build: dg.ResourceParam[BuildContext]) -> dg.SensorResult:
        """Mines the repositories that were asked for, have moved or met a fault; then publishes once."""
        return tick(context, build, time.time())

    return sensor


def tick(context: dg.SensorEvaluationContext, build: BuildContext, now: float) -> dg.SensorResult:
    state = refresh_state.limited_to(_state(context.cursor), set(build.names))
    running = _surviving(context.instance, now)
    # Runs with no refresh in the cursor are from one that was forgotten, as when the cursor is reset.
    if not state.refresh and not running:
        state = _begun(context, build, state, now)
    requests: list[dg.RunRequest] = []
    if state.refresh:
        state, requests = _advanced(context.instance, build, state, state.refresh, now)
    if refresh_state.checks_are_due(state, now):
        state, requests = (
            replace(state, checked_at=now),
            [*requests, dg.RunRequest(job_name=check_corpus.name)],
        )
    partitions = [request.partition_key for request in requests if request.partition_key]
    return dg.SensorResult(
        run_requests=requests,
        skip_reason=None if requests else _waiting_for(state, running),
        cursor=_STATE.dump_json(state, exclude_defaults=True).decode(),
        dynamic_partitions_requests=[REPOSITORIES.build_add_request(partitions)] if partitions else [],
    )


def _state(cursor: str | None) -> State:
    try:
        return _STATE.validate_json(cursor or "{}")
    except ValidationError:
        return State()


def _surviving(instance: dg.DagsterInstance, now: float) -> int:
    """How many runs of refreshes are unfinished, after failing those that have stopped giving signs of life."""
    count = 0
    for record in instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED)):
        run, silence = record.dagster_run, now - record.update_timestamp.timestamp()
        if REFRESH_TAG not in run.tags:
            continue
        if run.status != dg.DagsterRunStatus.QUEUED and silence > SILENCE_SECONDS:
            instance.report_run_failed(
                run, f"Its process has given no sign of life for {silence:.0f} seconds."
            )
        else:
            count += 1
    return count


def _begun(context: dg.SensorEvaluationContext, build: BuildContext, state: State, now: float) -> State:
    # Also one that failed, or a store that is away for a minute on Monday would cost the week its version.
    statuses = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE]
    asked = dg.RunsFilter(job_name=refresh_corpus.name, statuses=statuses)
    requested = max((record.storage_id for record in context.instance.get_run_records(asked, 1)), default=0)
    state = refresh_state.watching(state, build.names, build.settings.schedule, now)
    if state.unwatched:
        answers = heads_of([build.repository(name) for name in state.unwatched], _WATCH_SECONDS)
        if faults := [f"{name}: {answer.fault}" for name, answer in answers.items() if answer.fault]:
            context.log.warning("\n".join(["These repositories could not be watched:", *faults]))
        state = refresh_state.watched(state, {name: answer.head for name, answer in answers.items()})
    name = f"{datetime.fromtimestamp(now, UTC):%Y-%m-%dT%H:%M:%S}Z"
    return refresh_state.begun(state, build.names, requested, name, now)


def _advanced(
    instance: dg.DagsterInstance, build: BuildContext, state: State, refresh: Refresh, now: float
) -> tuple[State, list[dg.RunRequest]]:
    def request(job: str, key: object, partition: str | None = None) -> dg.RunRequest:
        # Dagster starts one run for a key, even if a tick is cut short and done again.
        run_key, tags = f"{refresh.name}/{job}/{key}", {REFRESH_TAG: refresh.name}
        return dg.RunRequest(run_key, job_name=job, partition_key=partition, tags=tags)

    progress = _progress(instance, refresh)
    match refresh_state.next_move(refresh, progress):
        case "mine":
            names = refresh_state.unstarted(refresh, progress)[:_RUNS_A_TICK]
            return state, [request(mine_repository.name, name, name) for name in names]
        case "wait":
            return state, []
        case "publish":
            return state, [request(publish_corpus.name, len(progress.publishing) + 1)]
        case "end":
            repo_results, taken = (
                build.last_repo_results(refresh.repositories),
                publish_guard.included_repositories(build),
            )
            state = refresh_state.ended(state, progress, repo_results, taken, build.settings.schedule, now)
            return state, [dg.RunRequest(f"{refresh.name}/{check_corpus.name}", job_name=check_corpus.name)]


def _progress(instance: dg.DagsterInstance, refresh: Refresh) -> Progress:
    mining: dict[str, Status] = {}
    publishing: list[Status] = []
    for run in instance.get_runs(dg.RunsFilter(tags={REFRESH_TAG: refresh.name}), ascending=True):
        status = _ENDED.get(run.status, "running")
        if run.job_name == mine_repository.name:
            mining[run.tags[_PARTITION_TAG]] = status
        else:
            publishing.append(status)
    return Progress(mining, publishing)


def _waiting_for(state: State, running: int) -> str:
    if state.refresh or running:
        return f"A refresh is under way; unfinished runs: {running}."
    if state.unwatched:
        return f"Heads still to look at: {len(state.unwatched)}."
    waiting = f" To be tried again later: {', '.join(state.setbacks)}." if state.setbacks else ""
    return f"Nothing to refresh.{waiting}"
