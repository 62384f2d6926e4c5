"""The guards of the server that the review pages share."""

import logging
import socket

import pytest
from pydantic import BaseModel
from starlette.routing import Route

from fixmine._pages.server import MAX_REQUEST_BYTES, ReviewServer, json_endpoint, render
from fixmine.errors import FixmineError, InputError
from support.review_pages import Client


class Note(BaseModel):
    text: str


@pytest.fixture(scope="module")
def saved():
    return []


@pytest.fixture(scope="module")
def client(saved):
    def save(note):
        if note.text == "fail":
            raise FixmineError("the disk is full")
        saved.append(note.text)

    routes = [
        Route("/", lambda request: render(request, "base.html.jinja")),
        Route("/notes", json_endpoint(Note, save), methods=["POST"]),
    ]
    with ReviewServer(routes, "") as server:
        yield Client(server.url)


def test_the_page_and_its_own_requests_are_answered(client, saved):
    own = {"Origin": client.origin, "Sec-Fetch-Site": "same-origin"}
    assert client.post("/notes", {"text": "mine"}, headers=own).ok
    assert saved.pop() == "mine"
    assert client.get("/static/review.js").ok


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "localhost:9000", "Origin": "http://localhost:9000"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
    ],
    ids=["a forwarded port", "a link in another page"],
)
def test_other_ways_to_open_the_address(client, headers):
    assert client.get(headers=headers).ok


@pytest.mark.parametrize("path", ["/", "/static/review.js", "/static/shared.css", "/notes", "/nowhere"])
@pytest.mark.parametrize("params", [{}, {"token": ""}, {"token": "wrong"}, {"token": "é"}])
def test_nothing_is_served_without_the_token(client, path, params):
    reply = client.get(path, params=params)
    assert reply.status_code == 403
    assert client.token not in reply.text


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"},
    ],
)
def test_another_site_is_refused_even_with_the_token(client, saved, headers):
    assert client.get(headers=headers).status_code == 403
    assert client.post("/notes", {"text": "theirs"}, headers=headers).status_code == 403
    assert saved == []


@pytest.mark.parametrize("options", [{}, {"path": "/nowhere"}, {"params": {}}])
def test_every_reply_has_a_strict_policy_and_sets_no_cookie(client, options):
    headers = client.get(**options).headers
    policy = headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'; ")
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert (headers["Referrer-Policy"], headers["Cache-Control"]) == ("no-referrer", "no-store")
    assert "Set-Cookie" not in headers


def test_a_large_request_is_refused(client, saved):
    assert client.post("/notes", {"text": "x" * MAX_REQUEST_BYTES}).status_code == 413
    chunks = iter([b'{"text": "', b"x" * MAX_REQUEST_BYTES, b'"}'])
    assert client.request("POST", "/notes", data=chunks).status_code == 413
    assert saved == []


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (b"{", 400, "the request: Invalid JSON"),
        (b'{"text": 1}', 400, "text: Input should be a valid string"),
        (b'{"text": "fail"}', 500, "the disk is full"),
    ],
)
def test_an_error_is_a_sentence_and_no_log_has_the_token(client, caplog, body, status, message):
    with caplog.at_level(logging.DEBUG), caplog.at_level(logging.ERROR, "urllib3"):
        caplog.handler.setLevel(logging.DEBUG)
        reply = client.request("POST", "/notes", data=body)
    assert (reply.status_code, reply.text[: len(message)]) == (status, message)
    assert client.token not in caplog.text


def test_it_listens_on_loopback_with_a_new_token_and_frees_its_port(monkeypatch):
    bound, bind = [], socket.socket.bind
    monkeypatch.setattr(socket.socket, "bind", lambda self, to: bound.append(to) or bind(self, to))
    with ReviewServer([], "") as first:
        port = Client(first.url).port
        with pytest.raises(InputError, match=f"port {port}: it is in use"):
            ReviewServer([], "", port)
    with ReviewServer([], "", port) as second:
        assert Client(second.url).token != Client(first.url).token
    assert {host for host, _ in bound} == {"127.0.0.1"}
