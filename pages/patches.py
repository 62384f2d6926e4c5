"""The blind patch review page. A patch is known to the browser only by its place in the reviewer's list."""

import logging
import os
import threading
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from fixmine._api import arguments
from fixmine._api.arguments import Config, StrPath
from fixmine._pages.blinding import MASK
from fixmine._pages.patch_queue import WARNINGS, QueuedPatch, ShownTask, read_queue
from fixmine._pages.server import ReviewServer, json_endpoint, render
from fixmine._text.phrases import counted
from fixmine.corpus._holdout import access_log
from fixmine.corpus._reports.diff_view import diff_view
from fixmine.corpus.store import Store
from fixmine.errors import FixmineError, InputError
from fixmine.evaluation._patch_reviews import (
    REVIEWS_FOLDER,
    Answer,
    Choice,
    check_reviewer,
    read_answers,
    save_answer,
)

_LONGEST_NOTE = 10_000
_log = logging.getLogger(__name__)


def review_patches(
    results: StrPath | Iterable[StrPath],
    *,
    unresolved: bool = False,
    reviewer: str | None = None,
    port: int = 0,
    store: StrPath | None = None,
    config: Config = None,
) -> ReviewServer:
    """Start serving the page on which a person reviews patches, with no agent's name on them."""
    paths = [Path(path) for path in arguments.to_tuple(results)]
    if not paths:
        raise InputError("name the results to review: the --out folder of `fixmine run` or `grade`")
    name = check_reviewer(access_log.account() if reviewer is None else reviewer)
    source = Store(arguments.resolve_settings(config, store).store)
    page = _PatchPage(read_queue(paths, source, name, unresolved, _log.warning), source, name, unresolved)
    page.check_writable()
    page.copy_earlier_answers()
    routes = [
        Route("/", page.frame),
        Route("/patches/{number:int}", page.patch),
        Route("/patches/{number:int}/diff/{start:int}", page.more_lines),
        Route("/answers", json_endpoint(_Given, page.save), methods=["POST"]),
    ]
    return ReviewServer(routes, page.summary(), port)


class _Given(BaseModel, extra="forbid", strict=True):
    number: int
    choice: Choice
    note: str = Field("", max_length=_LONGEST_NOTE)


class _PatchPage:
    """One reviewer's page. The answers are kept on disk alone."""

    def __init__(self, queue: list[QueuedPatch], store: Store, reviewer: str, unresolved: bool) -> None:
        self._queue, self._store, self._reviewer, self._unresolved = queue, store, reviewer, unresolved
        self._folders = sorted(
            {folder for each in queue for held in each.sources.values() for folder in held}
        )
        self._logged: set[tuple[str, str]] = set()
        self._lock = threading.Lock()

    def check_writable(self) -> None:
        for folder in self._folders:
            place = folder / REVIEWS_FOLDER if os.path.lexists(folder / REVIEWS_FOLDER) else folder
            if not (place.is_dir() and os.access(place, os.W_OK | os.X_OK)):
                raise InputError(f"cannot save answers in {place}; make it a folder that you can write to")

    def copy_earlier_answers(self) -> None:
        """Give each answer to the folders that hold its patch and lack it, such as one that is new to the review."""
        saved = {folder: read_answers([folder], _log.warning) for folder in self._folders}
        for queued, answer in zip(self._queue, self._answers(), strict=True):
            if answer is None:
                continue
            for patch, folders in queued.sources.items():
                copy = replace(answer, **patch._asdict())
                lacking = [each for each in folders if saved[each].get(patch, {}).get(self._reviewer) != copy]
                save_answer(lacking, copy)

    def summary(self) -> str:
        if not self._queue:
            hint = "" if self._unresolved else " No attempt is resolved; --unresolved shows the others."
            return f"There is no patch to review.{hint}"
        answered = sum(answer is not None for answer in self._answers())
        return f"{counted(len(self._queue), 'patch', 'patches')} for {self._reviewer} to review, {answered:,} answered."

    def frame(self, request: Request) -> Response:
        try:
            answers = [each and {"choice": each.choice, "note": each.note} for each in self._answers()]
        except FixmineError as error:
            raise _without_folder(error, "Your earlier answers cannot be read") from None
        return render(
            request,
            "patches.html.jinja",
            reviewer=self._reviewer,
            answers=answers,
            unresolved=self._unresolved,
            longest_note=_LONGEST_NOTE,
        )

    def patch(self, request: Request) -> Response:
        queued = self._at(request.path_params["number"])
        task = queued.task
        self._log_use(task)
        return render(
            request,
            "patch.html.jinja",
            instance_id=task.instance_id,
            repo=task.repo,
            split=task.split,
            statement=task.text.statement,
            patch=queued.patch,
            warnings={code: meaning for code, meaning in WARNINGS.items() if code in queued.warnings},
            mask=MASK,
        )

    def more_lines(self, request: Request) -> Response:
        queued = self._at(request.path_params["number"])
        return HTMLResponse(diff_view(queued.patch, start=request.path_params["start"]))

    def save(self, given: _Given) -> dict[str, bool]:
        queued = self._at(given.number)
        with self._lock:
            answer = Answer(self._reviewer, *next(iter(queued.sources)), given.choice, given.note.strip())
            try:
                for patch, folders in queued.sources.items():
                    save_answer(sorted(folders), replace(answer, **patch._asdict()))
            except FixmineError as error:
                raise _without_folder(error, "The answer could not be written to disk") from None
        return {"saved": True}

    def _at(self, number: int) -> QueuedPatch:
        if not 1 <= number <= len(self._queue):
            raise InputError(f"there is no patch {number}")
        return self._queue[number - 1]

    def _answers(self) -> list[Answer | None]:
        """This reviewer's last answer on each patch."""
        saved = read_answers(self._folders)
        given = ([saved.get(patch, {}).get(self._reviewer) for patch in each.sources] for each in self._queue)
        return [max(filter(None, found), key=lambda answer: answer.time, default=None) for found in given]

    def _log_use(self, task: ShownTask) -> None:
        """Log a holdout task before its statement is first sent."""
        with self._lock:
            if (key := (task.instance_id, task.task_hash)) not in self._logged:
                details = {"page": "patches", "reviewer": self._reviewer}
                not_logged = access_log.record_use(
                    self._store, task.version, "review", task.split, 1, details
                )
                arguments.log_warnings([not_logged])
                self._logged.add(key)


def _without_folder(error: FixmineError, problem: str) -> FixmineError:
    """The error for the page. The cause goes to the terminal alone, as a folder may be named after its agent."""
    _log.warning("%s", error)
    return FixmineError(f"{problem}; the terminal that runs `fixmine review` says why.")
