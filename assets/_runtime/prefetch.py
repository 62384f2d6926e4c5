"""The threads that take a repository's candidates through their steps."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from typing import Self

from fixmine.validation._stages.runner import StageResult, StageRunner

StageFunction = Callable[[str], StageResult]


class StagePrefetcher:
    """Jobs that outlast a stage, so that one with nothing left to do there starts on the next.

    `meanwhile` is called on the thread that waits, after each step, with the number of jobs that are still busy.
    `finished` is called with each step's result, on the thread that took it.
    """

    def __init__(
        self,
        stage_runner: StageRunner,
        jobs: int,
        meanwhile: Callable[[int], None] | None = None,
        finished: Callable[[StageResult], None] | None = None,
    ) -> None:
        self._stage_runner = stage_runner
        self._jobs = jobs
        self._meanwhile = meanwhile
        self._finished = finished
        self._pool = ThreadPoolExecutor(jobs)
        self._ahead: dict[tuple[StageFunction, str], Future[StageResult]] = {}
        self._unfinished: set[Future[StageResult]] = set()
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def each(
        self, keys: Sequence[str], steps: Sequence[StageFunction], report: Callable[[int], None]
    ) -> list[StageResult]:
        """The first step's results, in the keys' order. The other steps are queued for later calls to collect."""
        try:
            # All at once, so that none waits behind a later step.
            with self._lock:
                futures = [self._begun(key, steps) for key in keys]
            report(0)
            for done, future in enumerate(as_completed(futures), 1):
                future.result()
                report(done)
                if self._meanwhile:
                    self._meanwhile(self._busy())
        except BaseException:
            self._stop()
            raise
        return [future.result() for future in futures]

    def _begun(self, key: str, steps: Sequence[StageFunction]) -> Future[StageResult]:
        early = self._ahead.pop((steps[0], key), None)
        return early or self._queued(key, steps)

    def _queued(self, key: str, steps: Sequence[StageFunction]) -> Future[StageResult]:
        with self._lock:
            future = self._pool.submit(self._taken, key, steps)
            self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return future

    def _taken(self, key: str, steps: Sequence[StageFunction]) -> StageResult:
        step = steps[0](key)
        if self._finished:
            self._finished(step)
        if step.task and steps[1:]:
            self._ahead[steps[1], step.task] = self._queued(step.task, steps[1:])
        return step

    def _busy(self) -> int:
        return min(self._jobs, sum(not future.done() for future in list(self._unfinished)))

    def _stop(self) -> None:
        """Whatever is still running is ended at once."""
        with self._lock:
            self._pool.shutdown(wait=False, cancel_futures=True)
        if self._busy():
            with self._stage_runner.installer.runtime.interrupted():
                self._pool.shutdown()
        self._pool.shutdown()
