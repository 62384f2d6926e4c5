"""Errors of logins, and of servers other than S3."""

import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from fsspec.implementations.memory import MemoryFileSystem

from fixmine._storage.filesystem import Files, Unreachable
from fixmine._storage.s3 import S3Files
from fixmine.cache import Cache
from fixmine.errors import InputError

START = "https://login.test/start"
ROLE = "sso_account_id = 123456789012\nsso_role_name = reader\n"
PORTAL = f"sso_start_url = {START}\nsso_region = us-east-1\n"
SESSION = f"sso_session = work\n{ROLE}[sso-session work]\n{PORTAL}"
ASSUMED = "role_arn = arn:aws:iam::123456789012:role/reader\nsource_profile = own\n"
OWN = "[profile own]\naws_access_key_id = key\naws_secret_access_key = secret\n"


class Refusing(BaseHTTPRequestHandler):
    """STS, as it answers a caller whom the role does not trust."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        body = b"<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>"
        self.send_response(403)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture(scope="module")
def endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    ("profile", "expired", "words"),
    [
        (PORTAL + ROLE, START, "aws sso login"),
        (SESSION, "work", "aws sso login"),
        (SESSION, "another", "aws sso login"),
        (ASSUMED, "", "check AWS_PROFILE"),
        (ASSUMED + OWN, "", "AssumeRole answered AccessDenied"),
    ],
    ids=["expired", "expired session", "never logged in", "no source profile", "role refused"],
)
def test_a_failed_login_is_not_taken_for_a_failed_server(
    endpoint, tmp_path, monkeypatch, profile, expired, words
):
    from botocore.credentials import SSOProvider
    from botocore.tokens import SSOTokenProvider

    for provider in (SSOProvider, SSOTokenProvider):
        monkeypatch.setattr(provider, "_SSO_TOKEN_CACHE_DIR", str(tmp_path))
    token = {"accessToken": "old", "expiresAt": "2020-01-01T00:00:00Z"}
    (tmp_path / f"{hashlib.sha1(expired.encode()).hexdigest()}.json").write_text(json.dumps(token))
    (tmp_path / "config").write_text(f"[default]\nregion = us-east-1\n{profile}")
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    with pytest.raises(InputError, match=words):
        S3Files("s3://corpus/store").is_file("v1/manifest.json")


class HttpError(Exception):
    def __init__(self, **status):
        super().__init__("token=hunter2")
        vars(self).update(status)


def failing_with(error, monkeypatch):
    def fail(*arguments, **keywords):
        raise error

    monkeypatch.setattr(MemoryFileSystem, "cat_file", fail)


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (OSError("Forbidden: b/corpus/o/v1\ntoken=hunter2"), PermissionError),
        (HttpError(status_code=403), PermissionError),
        (HttpError(code=401), InputError),
        (HttpError(code=503), Unreachable),
        (HttpError(), Unreachable),
    ],
)
def test_other_servers_errors_are_translated_like_those_of_s3(monkeypatch, error, kind):
    failing_with(error, monkeypatch)
    with pytest.raises(kind) as raised:
        Files("memory://corpus").open("v1/manifest.json")
    assert "hunter2" not in str(raised.value)


def test_a_forbidden_entry_of_a_cache_counts_as_absent(monkeypatch):
    failing_with(OSError("Forbidden: b/corpus/o/cache"), monkeypatch)
    assert Cache("memory://cache").get("run", "key", str) is None
