"""A private npm registry on loopback."""

import base64
import hashlib
import io
import json
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


def _archive(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


@contextmanager
def serving(releases, token):
    """Yields the address. Each release is its day, its manifest and its other files.

    A package whose releases have no day has no `time`, as at GitLab and GitHub.
    """
    pages, archives = {}, {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = unquote(self.path).removeprefix("/npm/")
            body = json.dumps(pages[path]).encode() if path in pages else archives.get(path, b"")
            allowed = self.headers.get("Authorization") == f"Bearer {token}"
            self.send_response((200 if body else 404) if allowed else 401)
            self.send_header(
                "Content-Type", "application/json" if path in pages else "application/octet-stream"
            )
            self.send_header("Content-Length", str(len(body) if allowed else 0))
            self.end_headers()
            self.wfile.write(body if allowed else b"")

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        address = f"http://127.0.0.1:{server.server_port}/npm/"
        for day, manifest, files in releases:
            name, version = manifest["name"], manifest["version"]
            path = f"{name}/-/{name.rpartition('/')[2]}-{version}.tgz"
            data = archives[path] = _archive({"package.json": json.dumps(manifest), **files})
            dist = {
                "tarball": address + path,
                "shasum": hashlib.sha1(data).hexdigest(),
                "integrity": "sha512-" + base64.b64encode(hashlib.sha512(data).digest()).decode(),
            }
            page = pages.setdefault(name, {"name": name, "versions": {}})
            page["versions"][version] = {**manifest, "dist": dist}
            if day:
                page.setdefault("time", {}).update(
                    dict.fromkeys((version, "modified"), f"{day}T00:00:00.000Z")
                )
            page["dist-tags"] = {"latest": version}
        thread = threading.Thread(target=server.serve_forever)
        thread.start()
        try:
            yield address
        finally:
            server.shutdown()
            thread.join()
