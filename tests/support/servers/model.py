"""A scripted model on loopback: Anthropic Messages, OpenAI Chat Completions and Responses, and Gemini.

with ModelServer([call("Bash", {"command": "ls"}), fail(503), say("Done.")]) as server:
    monkeypatch.setenv(KEY_ENV, KEY)
    agent = Agent(name="scripted", model="claude-sonnet-4-5", **server.table("anthropic"))
"""

import json
import re
import select
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

KEY, KEY_ENV = "planted-" + "m0del" * 6, "SCRIPTED_MODEL_KEY"
_CREATED = 1_750_000_000
_ROUTES = {
    "/messages": "messages",
    "/messages/count_tokens": "count",
    "/chat/completions": "chat",
    "/responses": "responses",
    "/responses/compact": "compact",
    "/responses/input_tokens": "count",
    "/models/.+:(generateContent|streamGenerateContent)": "gemini",
    "/models/.+:countTokens": "count",
    "/models(/[^:]+)?": "models",
}
_ERRORS = {
    400: ("invalid_request_error", "INVALID_ARGUMENT"),
    401: ("authentication_error", "UNAUTHENTICATED"),
    403: ("permission_error", "PERMISSION_DENIED"),
    404: ("not_found_error", "NOT_FOUND"),
    429: ("rate_limit_error", "RESOURCE_EXHAUSTED"),
    529: ("overloaded_error", "UNAVAILABLE"),
}


@dataclass(frozen=True)
class Turn:
    """One answer. `calls` holds (tool, arguments); arguments that are text make a custom tool call in Responses.

    `input_tokens` includes the cached ones, and `output_tokens` those of reasoning, whatever the API's own way is.
    `then` spoils a stream once its content is out: it can "hang", "drop" the connection, or send an "error" event.
    An answer that is not streamed hangs or is dropped before its first byte.
    `raw` holds pieces of a body to send as they are, each in a chunk of its own.
    """

    text: str = ""
    calls: tuple = ()
    thinking: str = ""
    input_tokens: int = 100
    output_tokens: int = 10
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    reports_usage: bool = True
    status: int = 200
    code: str | None = None
    headers: dict = field(default_factory=dict)
    then: str | None = None
    raw: tuple | None = None


def say(text, **keys):
    return Turn(text, **keys)


def call(tool, arguments, **keys):
    return Turn(calls=((tool, arguments),), **keys)


def fail(status, message="The script says to fail.", **keys):
    """Add `headers={"retry-after-ms": "1"}` for the providers' own clients to retry at once."""
    return Turn(message, status=status, **keys)


def hang():
    """No answer, until the client leaves or the server is closed."""
    return Turn(status=0, then="hang")


def drop():
    return Turn(status=0, then="drop")


def by_step(*turns, aside=None):
    """A script that any number of attempts can follow at once: each gets the turn that its conversation is at.

    With `aside`, a request that offers no tools, such as one for a title, gets that turn instead.
    """
    return lambda request: aside if aside and not request.tools else turns[min(request.step, len(turns) - 1)]


@dataclass(frozen=True)
class Request:
    """`path` has the query too. The names of `headers` are in lower case. `kind` is a value of `_ROUTES`."""

    method: str
    path: str
    headers: dict
    body: dict
    kind: str | None

    @property
    def model(self):
        named = re.search(r"/models/([^:?]+)", self.path)
        return unquote(named[1]) if named else self.body.get("model")

    @property
    def streams(self):
        return bool(self.body.get("stream")) or ":streamGenerateContent" in self.path

    @property
    def tools(self):
        """The name of each tool on offer, or else its type. Codex lists its own in the conversation."""
        items = [item for item in self.body.get("input") or () if isinstance(item, dict)]
        found = []
        for tool in (tool for holder in (self.body, *items) for tool in holder.get("tools") or ()):
            inner = tool.get("functionDeclarations") or tool.get("function_declarations") or tool.get("tools")
            for each in inner or [tool.get("function", tool)]:
                found.append(each.get("name") or each.get("type") or next(iter(each)))
        return found

    @property
    def step(self):
        """How many times the model has spoken in this conversation."""
        items = self.body.get("messages") or self.body.get("contents") or self.body.get("input") or ()
        spoke = [
            item.get("role") in ("assistant", "model")
            or item.get("type", "").endswith(("_call", "reasoning"))
            for item in items
            if isinstance(item, dict)
        ]
        return sum(now and not before for before, now in zip([False, *spoke], spoke, strict=False))


class ModelServer:
    """`script` is a list of turns, after which the model says "Done.", or a function from a `Request` to a turn.

    `requests` holds all that came, and `asked` those that took a turn. With `key=None`, no key is needed.
    """

    def __init__(self, script=(), key=KEY, prefix="", tls=None):
        self.script, self.key = script if callable(script) else list(script), key
        self.requests, self.asked, self.prefix = [], [], prefix
        # Released each time that an answer starts to hang, and each time that its client leaves.
        self.hanging, self.left = threading.Semaphore(0), threading.Semaphore(0)
        self.closed, self._lock = threading.Event(), threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}{prefix}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()

    def endpoint(self, api):
        return f"{self.url}/v1" if api == "openai" else self.url

    def table(self, api):
        """The keys of an `[[agent]]` that lead to this server."""
        return {"api": api, "endpoint": self.endpoint(api)} | ({"key_env": KEY_ENV} if self.key else {})

    def take_turn(self, request):
        """The turn, and its number."""
        with self._lock:
            self.asked.append(request)
            number = len(self.asked)
            if not callable(self.script):
                return self.script.pop(0) if self.script else say("Done."), number
        return self.script(request), number


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(OSError):
            super().handle()

    def do_POST(self):
        server = self.server.model
        data = self.rfile.read(int(self.headers.get("content-length", 0)))
        path, start = urlsplit(self.path).path, re.escape(server.prefix) + "/v1(beta|alpha)?"
        kind = next((kind for route, kind in _ROUTES.items() if re.fullmatch(start + route, path)), None)
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, json.loads(data or "{}"), kind)
        server.requests.append(request)
        keys = [headers.get(name) for name in ("x-api-key", "x-goog-api-key", "api-key")]
        if server.key and server.key not in keys and headers.get("authorization") != f"Bearer {server.key}":
            self._answer(request, fail(401, "The key is not valid.", code="invalid_api_key"))
        elif kind is None:
            self._answer(request, fail(404, "There is no such route."))
        elif kind == "count":
            self._send(200, {"totalTokens" if ":count" in path else "input_tokens": len(data) // 4})
        elif kind == "models":
            self._send(200, {"object": "list", "data": [], "models": [], "has_more": False})
        else:
            self._answer(request, *server.take_turn(request))

    do_GET = do_DELETE = do_POST

    def _answer(self, request, turn, number=0):
        if turn.raw is not None:
            self._send_pieces(turn, "text/event-stream" if request.streams else "application/json", turn.raw)
        elif turn.status not in (0, 200):
            self._send(turn.status, _error(request, turn.status, turn.text, turn.code), turn.headers)
        elif turn.status and request.streams:
            events, last = _WRITERS[request.kind](request, turn, number)[1:]
            failure = [_error_event(request)] if turn.then == "error" else []
            events += failure if turn.then else last
            if request.kind == "gemini" and "alt=sse" not in request.path:
                self._send(200, events, turn.headers)
            else:
                self._send_pieces(turn, "text/event-stream", _framed(request, events))
        elif turn.then in ("hang", "drop"):
            self._leave(turn)
        else:
            self._send(200, _WRITERS[request.kind](request, turn, number)[0], turn.headers)

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _send(self, status, body, headers=None):
        data = json.dumps(body).encode()
        self._start(
            status, {"content-type": "application/json", "content-length": len(data), **(headers or {})}
        )
        self.wfile.write(data)

    def _send_pieces(self, turn, kind, pieces):
        self._start(turn.status, {"content-type": kind, "transfer-encoding": "chunked", **turn.headers})
        try:
            for piece in pieces:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        except OSError:
            # The client may leave before the last piece, and a test may be waiting to hear of that.
            if turn.then == "hang":
                self.server.model.left.release()
            raise
        if turn.then in ("hang", "drop"):
            self._leave(turn)
        else:
            self.wfile.write(b"0\r\n\r\n")

    def _leave(self, turn):
        server, self.close_connection = self.server.model, True
        if turn.then == "hang":
            server.hanging.release()
            while not server.closed.is_set():
                if select.select([self.connection], [], [], 0.05)[0]:
                    server.left.release()
                    break


def _framed(request, events):
    end = "\r\n\r\n" if request.kind == "gemini" else "\n\n"
    for number, event in enumerate(events):
        name = f"event: {event['type']}\n" if request.kind in ("messages", "responses") else ""
        data = event | {"sequence_number": number} if request.kind == "responses" else event
        yield f"{name}data: {data if isinstance(data, str) else json.dumps(data)}{end}".encode()


def _error(request, status, message, code=None):
    kind, name = _ERRORS.get(status, ("api_error", "UNAVAILABLE"))
    if "/messages" in request.path:
        return {"type": "error", "error": {"type": code or kind, "message": message}}
    if re.search(r"/models/.+:", request.path):
        return {"error": {"code": status, "message": message, "status": code or name}}
    kind = "server_error" if status >= 500 else kind
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def _error_event(request):
    if request.kind != "responses":
        return _error(request, 529 if request.kind == "messages" else 503, "Overloaded")
    error = {"code": "server_error", "message": "Overloaded"}
    return {"type": "response.failed", "response": {"status": "failed", "error": error, "output": []}}


def _halves(text):
    return [piece for piece in (text[: len(text) // 2], text[len(text) // 2 :]) if piece]


# Each writer gives the whole answer, the events of its content, and the events that end its stream.


def _messages(request, turn, number):
    blocks = [{"type": "thinking", "thinking": turn.thinking, "signature": "c2lnbmVk"}] * bool(turn.thinking)
    blocks += [{"type": "text", "text": turn.text}] * bool(turn.text)
    for index, (name, arguments) in enumerate(turn.calls):
        blocks.append({"type": "tool_use", "id": f"toolu_{number}_{index}", "name": name, "input": arguments})
    usage = {
        "input_tokens": turn.input_tokens - turn.cache_read_tokens - turn.cache_write_tokens,
        "cache_creation_input_tokens": turn.cache_write_tokens,
        "cache_read_input_tokens": turn.cache_read_tokens,
        "output_tokens": turn.output_tokens,
    }

    def used(counts):
        return {"usage": counts} if turn.reports_usage else {}

    stop = {"stop_reason": "tool_use" if turn.calls else "end_turn", "stop_sequence": None}
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": request.model}
    start = head | dict.fromkeys(stop) | {"content": []} | used(usage | {"output_tokens": 1})
    events = [{"type": "message_start", "message": start}, {"type": "ping"}]
    for index, block in enumerate(blocks):
        if (kind := block["type"]) == "tool_use":
            empty = {"input": {}}
            pieces = ["", *_halves(json.dumps(block["input"]))]
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        else:
            empty = {key: "" for key in block if key != "type"}
            deltas = [{"type": f"{kind}_delta", kind: piece} for piece in _halves(block[kind])]
            deltas += [{"type": "signature_delta", "signature": block["signature"]}] if kind != "text" else []
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    last = [
        {"type": "message_delta", "delta": stop} | used({"output_tokens": turn.output_tokens}),
        {"type": "message_stop"},
    ]
    return head | stop | {"content": blocks} | used(usage), events, last


def _chat(request, turn, number):
    calls = [
        {
            "id": f"call_{number}_{index}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(given)},
        }
        for index, (name, given) in enumerate(turn.calls)
    ]
    message = {"role": "assistant", "content": turn.text or None}
    message |= {"reasoning_content": turn.thinking} if turn.thinking else {}
    message |= {"tool_calls": calls} if calls else {}
    usage = {
        "prompt_tokens": turn.input_tokens,
        "completion_tokens": turn.output_tokens,
        "total_tokens": turn.input_tokens + turn.output_tokens,
        "prompt_tokens_details": {"cached_tokens": turn.cache_read_tokens},
        "completion_tokens_details": {"reasoning_tokens": turn.reasoning_tokens},
    }
    head = {"id": f"chatcmpl-{number}", "created": _CREATED, "model": request.model}
    reason = "tool_calls" if calls else "stop"

    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return head | {"object": "chat.completion.chunk", "choices": [choice]}

    deltas = [{"role": "assistant", "content": None}]
    deltas += [{"reasoning_content": piece} for piece in _halves(turn.thinking)]
    deltas += [{"content": piece} for piece in _halves(turn.text)]
    for index, each in enumerate(calls):
        function = each["function"]
        deltas.append({"tool_calls": [each | {"index": index, "function": function | {"arguments": ""}}]})
        for piece in _halves(function["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    last = [chunk({}, reason)]
    if turn.reports_usage and (request.body.get("stream_options") or {}).get("include_usage"):
        last.append(chunk({}) | {"choices": [], "usage": usage})
    whole = head | {"object": "chat.completion"} | ({"usage": usage} if turn.reports_usage else {})
    whole["choices"] = [{"index": 0, "message": message, "finish_reason": reason}]
    return whole, [chunk(delta) for delta in deltas], [*last, "[DONE]"]


def _responses(request, turn, number):
    events, items = [], []

    def add(item, empty, stem, key, text, part=None):
        """`part` is the stem of the events around the text, the name of their index, and the part itself."""
        item = {"id": f"item_{number}_{len(items)}"} | item
        place = {"output_index": len(items), "item_id": item["id"]} | ({part[1]: 0} if part else {})
        inner = [{"type": f"response.{stem}.delta", "delta": piece} for piece in _halves(text)]
        inner.append({"type": f"response.{stem}.done", key: text})
        if part:
            inner.insert(0, {"type": f"response.{part[0]}.added", "part": part[2] | {"text": ""}})
            inner.append({"type": f"response.{part[0]}.done", "part": part[2]})
        events.append(
            {"type": "response.output_item.added", "output_index": len(items), "item": item | empty}
        )
        events.extend(event | place for event in inner)
        events.append({"type": "response.output_item.done", "output_index": len(items), "item": item})
        items.append(item)

    if turn.thinking:
        part = {"type": "summary_text", "text": turn.thinking}
        around = ("reasoning_summary_part", "summary_index", part)
        item = {"type": "reasoning", "summary": [part]}
        add(item, {"summary": []}, "reasoning_summary_text", "text", turn.thinking, around)
    if turn.text:
        part = {"type": "output_text", "text": turn.text, "annotations": []}
        item = {"type": "message", "role": "assistant", "status": "completed", "content": [part]}
        empty = {"content": [], "status": "in_progress"}
        add(item, empty, "output_text", "text", turn.text, ("content_part", "content_index", part))
    for index, (name, given) in enumerate(turn.calls):
        kind, key = (
            ("custom_tool_call", "input") if isinstance(given, str) else ("function_call", "arguments")
        )
        text = given if isinstance(given, str) else json.dumps(given)
        item = {
            "type": kind,
            "call_id": f"call_{number}_{index}",
            "name": name,
            key: text,
            "status": "completed",
        }
        add(item, {key: "", "status": "in_progress"}, f"{kind}_{key}", key, text)
    usage = {
        "input_tokens": turn.input_tokens,
        "input_tokens_details": {"cached_tokens": turn.cache_read_tokens},
        "output_tokens": turn.output_tokens,
        "output_tokens_details": {"reasoning_tokens": turn.reasoning_tokens},
        "total_tokens": turn.input_tokens + turn.output_tokens,
    }
    head = {"id": f"resp_{number}", "object": "response", "created_at": _CREATED, "model": request.model}
    head |= {"error": None, "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    start = head | {"status": "in_progress", "output": [], "usage": None}
    whole = head | {"status": "completed", "output": items, "usage": usage if turn.reports_usage else None}
    opening = [{"type": f"response.{stage}", "response": start} for stage in ("created", "in_progress")]
    return whole, opening + events, [{"type": "response.completed", "response": whole}]


def _compact(request, turn, number):
    whole = _responses(request, turn, number)[0]
    item = {"id": f"cmp_{number}", "type": "compaction", "encrypted_content": "c3VtbWFyeQ=="}
    kept = {key: whole[key] for key in ("id", "created_at", "usage")}
    return kept | {"object": "response.compaction", "output": [item]}, [], []


def _gemini(request, turn, number):
    usage = {
        "promptTokenCount": turn.input_tokens,
        "cachedContentTokenCount": turn.cache_read_tokens,
        "candidatesTokenCount": turn.output_tokens - turn.reasoning_tokens,
        "thoughtsTokenCount": turn.reasoning_tokens,
        "totalTokenCount": turn.input_tokens + turn.output_tokens,
    }

    def answer(parts, is_last):
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0}
        counts = (
            usage if is_last else dict.fromkeys(("promptTokenCount", "totalTokenCount"), turn.input_tokens)
        )
        return {
            "candidates": [candidate | ({"finishReason": "STOP"} if is_last else {})],
            **({"usageMetadata": counts} if turn.reports_usage else {}),
            "modelVersion": request.model,
            "responseId": f"response-{number}",
        }

    def parts(split):
        thoughts = [{"text": piece, "thought": True} for piece in split(turn.thinking) if piece]
        calls = [{"functionCall": {"name": name, "args": given}} for name, given in turn.calls]
        return [*thoughts, *({"text": piece} for piece in split(turn.text) if piece), *calls]

    events = [answer([part], False) for part in parts(_halves)]
    return answer(parts(lambda text: [text]), True), events, [answer([{"text": ""}], True)]


_WRITERS = {
    "messages": _messages,
    "chat": _chat,
    "responses": _responses,
    "compact": _compact,
    "gemini": _gemini,
}
