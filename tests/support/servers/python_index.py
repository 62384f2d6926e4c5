"""A private Python package index on loopback."""

import base64
import io
import json
import tarfile
import threading
import zipfile
from collections import namedtuple
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# `uploaded` is the day that the index gives, if it gives one.
File = namedtuple("File", "name data uploaded", defaults=[None])

# A build back end that hands over the wheel which a source package carries.
BACKEND = """
import glob, shutil

def build_wheel(folder, *arguments, **options):
    [wheel] = glob.glob("*.whl")
    shutil.copy(wheel, folder)
    return wheel
"""


def wheel(name, version, made="1980-01-01", uploaded=None, requires=(), files=None):
    """`made` is the day of the entries in the archive."""
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    entries = {
        f"{stem}.dist-info/METADATA": metadata + "".join(f"Requires-Dist: {each}\n" for each in requires),
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{stem}.dist-info/RECORD": "",
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, text in ((files or {}) | entries).items():
            archive.writestr(zipfile.ZipInfo(path, datetime.fromisoformat(made).timetuple()[:6]), text)
    return File(f"{stem}-py3-none-any.whl", packed.getvalue(), uploaded)


def source(name, version, made, backend, uploaded=None, files=None):
    """A source package whose metadata is known only once `backend`, a package with `BACKEND`, has built it."""
    stem, built = f"{name.replace('-', '_')}-{version}", wheel(name, version, files=files)
    system = f'[build-system]\nrequires = ["{backend}"]\nbuild-backend = "{backend}"\n'
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for path, data in {"pyproject.toml": system.encode(), built.name: built.data}.items():
            entry = tarfile.TarInfo(f"{stem}/{path}")
            entry.size, entry.mtime = len(data), datetime.fromisoformat(f"{made}T12:00Z").timestamp()
            archive.addfile(entry, io.BytesIO(data))
    return File(f"{stem}.tar.gz", packed.getvalue(), uploaded)


def _page(files, form):
    if form == "json":
        listed = [
            {"filename": file.name, "url": f"../../files/{file.name}", "hashes": {}}
            | ({"upload-time": f"{file.uploaded}T00:00:00Z"} if file.uploaded else {})
            for file in files
        ]
        page = json.dumps({"meta": {"api-version": "1.0"}, "files": listed})
        return "application/vnd.pypi.simple.v1+json", page.encode()
    dates = [f' data-upload-time="{file.uploaded}T00:00:00Z"' if file.uploaded else "" for file in files]
    links = (f'<a href="/files/{f.name}"{date}>{f.name}</a>' for f, date in zip(files, dates, strict=True))
    return "text/html", "".join(links).encode()


@contextmanager
def serving(files, form="html", login=""):
    """Yields the index's URL. `login` is the `user:password` that it wants."""
    projects = {}
    for file in files:
        projects.setdefault(file.name.partition("-")[0].lower().replace("_", "-"), []).append(file)
    pages = {f"/simple/{name}/": _page(its, form) for name, its in projects.items()}
    pages |= {f"/files/{file.name}": ("application/octet-stream", file.data) for file in files}
    wanted = "Basic " + base64.b64encode(login.encode()).decode()

    class Index(BaseHTTPRequestHandler):
        def do_GET(self):
            allowed = not login or self.headers["Authorization"] == wanted
            kind, body = pages[self.path] if allowed and self.path in pages else ("text/html", b"")
            # Not every server answers with a part of a file, so only one of the two forms does.
            start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if form == "json" else 0
            whole, body = len(body), body[start:]
            self.send_response(206 if start else 200 if body else 404 if allowed else 401)
            if start:
                self.send_header("Content-Range", f"bytes {start}-{whole - 1}/{whole}")
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Index) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/simple"
        finally:
            server.shutdown()
