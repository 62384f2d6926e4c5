"""Executors that run steps in the run's own process or on Celery workers, and send a heartbeat."""

import contextlib
import threading
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, cast

import dagster as dg

from fixmine.pipelines._execution.celery_config import celery_settings

# A run that has been silent for this long is taken to have died with its machine.
SILENCE_SECONDS = 300
ALIVE_TAG = "fixmine/alive"
_BEAT_SECONDS = 30


class HeartbeatExecutor(dg.Executor):
    """Updates a tag on the run while another executor works. Dagster cannot tell if a run that it forked is alive."""

    def __init__(self, inner: dg.Executor, seconds: float = _BEAT_SECONDS) -> None:
        self._inner = inner
        self._seconds = seconds

    def __getattr__(self, name: str) -> Any:
        """An executor finds its own settings through the run's context, which holds this one."""
        return getattr(self._inner, name)

    @property
    def retries(self) -> Any:
        return self._inner.retries

    @property
    def step_dependency_config(self) -> Any:
        return self._inner.step_dependency_config

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        over = threading.Event()

        def beat() -> None:
            while not over.wait(self._seconds):
                # A database that is away for one beat may be back for the next.
                with contextlib.suppress(Exception):
                    now = datetime.now(UTC).isoformat(timespec="seconds")
                    plan_context.instance.add_run_tags(plan_context.run_id, {ALIVE_TAG: now})

        heart = threading.Thread(target=beat, daemon=True)
        heart.start()
        try:
            yield from self._inner.execute(plan_context, execution_plan)
        finally:
            over.set()
            heart.join()


@dg.executor(name="in_process", config_schema=cast(Any, dg.in_process_executor.config_schema))
def on_this_machine(context: dg.InitExecutorContext) -> dg.Executor:
    """One step at a time, which spreads its batch over the machine's cores by itself."""
    create = dg.in_process_executor.executor_creation_fn
    assert create
    return HeartbeatExecutor(create(context))


@dg.executor(name="celery", requirements=dg.multiple_process_executor_requirements())
def on_workers(context: dg.InitExecutorContext) -> dg.Executor:
    """Each step on a Celery worker. It takes no config, as Dagster would store the broker's password."""
    from dagster_celery import celery_executor

    settings = celery_settings()
    config = {
        "broker": settings["broker_url"],
        "backend": settings["result_backend"],
        "config_source": settings,
        "retries": {"enabled": {}},
    }
    create = celery_executor.executor_creation_fn
    assert create
    configured = dg.InitExecutorContext(context.job, context.executor_def, config, context.instance)
    return HeartbeatExecutor(create(configured))
