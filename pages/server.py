"""Serve a review page on loopback. A page is a list of Starlette routes, with its templates and static files."""

import errno
import logging
import secrets
import socket
import threading
from collections.abc import Awaitable, Callable, Sequence
from typing import Self, TypeVar

from jinja2 import PackageLoader
from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from fixmine._pages.guard import Guard
from fixmine._text.redact import without_credentials
from fixmine.corpus._reports.render import environment, shared_style
from fixmine.errors import FixmineError, InputError

HOST = "127.0.0.1"
MAX_REQUEST_BYTES = 1 << 20
_SECONDS_TO_FINISH = 5
_JINJA = environment(PackageLoader("fixmine._pages"))
_log = logging.getLogger(__name__)
Body = TypeVar("Body", bound=BaseModel)


class ReviewServer:
    """A review page that is being served, from a thread, until `close` or the end of a `with` block.

    `url` includes the token. `summary` is a line that says what there is to review. Port 0 is any free one.
    """

    def __init__(self, routes: Sequence[BaseRoute], summary: str, port: int = 0) -> None:
        # It imports click, which a program that serves no page should not get.
        import uvicorn

        token = secrets.token_urlsafe(32)
        app = Starlette(
            routes=[
                Route("/static/shared.css", lambda _: Response(shared_style(), media_type="text/css")),
                Mount("/static", StaticFiles(packages=[("fixmine._pages", "static")])),
                *routes,
            ],
            exception_handlers=dict.fromkeys((FixmineError, OSError, ClientDisconnect), _error_response),
            max_body_size=MAX_REQUEST_BYTES,
        )
        app.state.token = token
        config = uvicorn.Config(
            Guard(app, token),
            # The access log would hold the token.
            access_log=False,
            log_config=None,
            log_level="error",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        listener = _listen(port)
        self.url = f"http://{HOST}:{listener.getsockname()[1]}/?token={token}"
        self.summary = summary
        self._server = uvicorn.Server(config)
        self._stopped = threading.Event()
        threading.Thread(target=self._serve, args=(listener,), daemon=True).start()

    def _serve(self, listener: socket.socket) -> None:
        try:
            with listener:
                self._server.run([listener])
        finally:
            self._stopped.set()

    def wait(self) -> None:
        """Block until Ctrl-C, or until another thread closes the server."""
        self._stopped.wait()

    def close(self) -> None:
        """Finish the requests that have begun, and free the port."""
        self._server.should_exit = True
        self.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def render(request: Request, template: str, **values: object) -> HTMLResponse:
    """A page or a part of one, from pages/templates. There, `url(path)` adds the token to a path."""

    def url(path: str) -> str:
        return f"{path}{'&' if '?' in path else '?'}token={request.app.state.token}"

    html = _JINJA.get_template(template).render(values, url=url)
    return HTMLResponse(html.encode(errors="backslashreplace"))


def json_endpoint(
    model: type[Body], handle: Callable[[Body], object]
) -> Callable[[Request], Awaitable[Response]]:
    """An endpoint that checks a JSON body, calls `handle` in a thread, and replies with its result as JSON.

    Here as in any endpoint, the message of a FixmineError or an OSError is the reply, and the page shows it.
    """

    async def endpoint(request: Request) -> Response:
        try:
            body = model.model_validate_json(await request.body())
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"{'.'.join(map(str, first['loc'])) or 'the request'}: {first['msg']}") from None
        return JSONResponse(await run_in_threadpool(handle, body))

    return endpoint


def _error_response(request: Request, error: Exception) -> Response:
    message = without_credentials(str(error)).encode(errors="backslashreplace")
    if isinstance(error, InputError | ClientDisconnect):
        return PlainTextResponse(message, 400)
    _log.warning("%s", message.decode())
    return PlainTextResponse(message, 500)


def _listen(port: int) -> socket.socket:
    if not (isinstance(port, int) and 0 <= port <= 65535):
        raise InputError(f"--port: {port!r} is not a port; give a number up to 65535")
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        why = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise InputError(f"cannot listen on port {port}: {why}; give another --port, or none") from None
