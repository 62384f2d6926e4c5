"""A Maven repository on loopback, which asks for a login."""

import base64
import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

USER, PASSWORD = "someone", "made-up-password"


@contextmanager
def maven_repository(files):
    """`files` are bytes by path, and may change while it runs. Gives its `url`, and what it was `asked` for."""
    login, asked = f"Basic {base64.b64encode(f'{USER}:{PASSWORD}'.encode()).decode()}", []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(path := self.path.removeprefix("/maven/"))
            data = files.get(path.removesuffix(".sha1"))
            if data and path.endswith(".sha1"):
                data = hashlib.sha1(data).hexdigest().encode()
            status = 401 if self.headers["Authorization"] != login else 200 if data else 404
            self.send_response(status)
            self.send_header("WWW-Authenticate", 'Basic realm="maven"')
            self.send_header("Content-Length", str(len(data) if status == 200 else 0))
            self.end_headers()
            if status == 200 and self.command == "GET":
                self.wfile.write(data)

        do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}/maven", asked=asked)
        finally:
            server.shutdown()
