"""A Celery worker for Dagster's steps: `celery -A fixmine.pipelines.worker worker`.

Redis gives a step to another worker once it has gone unacknowledged for `visibility_timeout`, whether its
worker is dead or only slow. So a worker renews its steps for as long as it lives, and the timeout can be short.
"""

import logging
import time
from typing import Any

import redis
from celery import Task, bootsteps
from celery.worker import state
from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_task

from fixmine.errors import FixmineError
from fixmine.pipelines._execution.celery_config import celery_settings

DELIVERIES = 3
_WEEK = 7 * 86400


class RenewSteps(bootsteps.StartStopStep):  # type: ignore[misc]
    """Runs in the worker's main process, which holds the messages."""

    requires = ("celery.worker.components:Timer",)
    _timer = None

    def start(self, worker: Any) -> None:
        options = worker.app.conf.broker_transport_options
        seconds = options.get("visibility_timeout", 3600) / 6
        server = redis.Redis.from_url(
            worker.app.conf.broker_url, socket_timeout=seconds, socket_connect_timeout=seconds
        )
        index = options.get("global_keyprefix", "") + options.get("unacked_index_key", "unacked_index")
        self._timer = worker.timer.call_repeatedly(seconds, _renew, (server, index))

    def stop(self, worker: Any) -> None:
        if self._timer:
            self._timer.cancel()


def _renew(server: redis.Redis, index: str) -> None:
    held = {request.message.delivery_tag: time.time() for request in list(state.reserved_requests)}
    try:
        if held:
            server.zadd(index, held, xx=True)
    except redis.RedisError as error:
        logging.getLogger(__name__).warning("Could not renew this worker's steps: %s", error)


class LimitedDeliveries(Task):  # type: ignore[misc]
    """A step that kills every worker which takes it would otherwise be delivered again for ever."""

    def before_start(self, task_id: str, args: object, kwargs: object) -> None:
        key = f"fixmine-deliveries-{task_id}"
        deliveries, _ = self.backend.client.pipeline().incr(key).expire(key, _WEEK).execute()
        if deliveries > DELIVERIES:
            raise FixmineError(
                f"{DELIVERIES} workers were lost during this step; check their memory and logs"
            )

    def after_return(self, status: str, value: object, task_id: str, *others: object) -> None:
        self.backend.client.delete(f"fixmine-deliveries-{task_id}")


app = make_app({"config_source": celery_settings()})  # type: ignore[no-untyped-call]
app.steps["worker"].add(RenewSteps)
execute_plan = create_task(app, base=LimitedDeliveries)  # type: ignore[no-untyped-call]
