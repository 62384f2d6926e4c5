"""Let through only the requests that carry the token and come from the page itself."""

import hmac
import re

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any other name could be one that another site has pointed at this machine. The port may be a forwarded one.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]{1,5})?")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Guard:
    """ASGI middleware. The token is never a cookie, which a browser would send to every port of this machine."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(Request(scope))
        app = PlainTextResponse(refusal, 403) if refusal else self._app
        await app(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> str | None:
        headers = request.headers
        host = headers.get("host", "").lower()
        if not _LOOPBACK_HOST.fullmatch(host):
            return "This page answers only at 127.0.0.1 or localhost."
        # The printed address may be a link in another page, such as a terminal in the browser.
        is_opened = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        is_own_site = headers.get("sec-fetch-site", "none") in ("same-origin", "none")
        if headers.get("origin", f"http://{host}") != f"http://{host}" or not (is_own_site or is_opened):
            return "This page answers no other site."
        given = request.query_params.get("token", "")
        if not hmac.compare_digest(given.encode(errors="replace"), self._token.encode()):
            return "Open the whole address that `fixmine review` printed. It has a new token each time it starts."
        return None
