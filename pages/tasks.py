"""The task review page."""

from dataclasses import asdict
from typing import Literal

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from fixmine._api.arguments import Config, StrPath, resolve_settings, shorten_path
from fixmine._api.task_review import Action, TaskReview
from fixmine._api.tasks import apply_command
from fixmine._pages.server import ReviewServer, json_endpoint, render
from fixmine._text.phrases import counted
from fixmine.records import SplitName

_Values = dict[Literal["decision", "approved", "statement", "tags", "note"], str | list[str] | None]


class _Decision(BaseModel):
    id: str
    action: Action
    values: _Values = {}
    seen: _Values


def review_tasks(
    store: StrPath | None,
    version: str,
    *,
    split: SplitName | None = None,
    port: int = 0,
    config: Config = None,
) -> ReviewServer:
    """Start serving the page on which a person reviews a version's tasks."""
    settings = resolve_settings(config, store)
    session = TaskReview(settings, version, split)
    file, command = shorten_path(str(session.path)), apply_command(store, config)

    def page(request: Request) -> Response:
        values = {"tasks": session.tasks, "states": session.states(), "version": session.version}
        return render(request, "tasks.html.jinja", **values, split=split, file=file, command=command)

    def task(request: Request) -> Response:
        name = request.path_params["name"]
        detail = session.detail(name)
        html = render(request, "task.html.jinja", **vars(detail))
        state = asdict(session.state(name))
        return JSONResponse({"html": bytes(html.body).decode(), "statement": detail.own, "state": state})

    def decide(body: _Decision) -> object:
        values, seen = ({str(key): value for key, value in each.items()} for each in (body.values, body.seen))
        return asdict(session.decide(body.id, body.action, values, seen))

    routes = [
        Route("/", page),
        Route("/tasks/{name}", task),
        Route("/decisions", json_endpoint(_Decision, decide), methods=["POST"]),
    ]
    states = session.states().values()
    undecided = sum(state.decision in ("undecided", "stale") for state in states)
    summary = (
        f"{counted(len(states), 'task')} of {session.version.pin}, {undecided:,} undecided. "
        f"Decisions go to {file}; publish them with `{command}`."
    )
    return ReviewServer(routes, summary, port)
