"""The server itself: threads, keep-alive connections and chunked streams."""

import json
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from nerfconsole.records import Model
from tests.servers import dialects
from tests.servers.script import Answer, Request


class Server:
    """`respond` may be replaced at any time. It is called on the request's own thread."""

    def __init__(self, respond=lambda request: "ok", *, models=("m",), key=None, record=True):
        self.respond = respond
        self.models = list(models)
        self.key = key  # when set, any other key gets a 401 that echoes it
        self.pages = {}  # a GET's path, query included, to its JSON or its Answer
        self.requests = []  # the questions
        self.lookups = []  # the GETs
        self.count = 0
        self.most_at_once = 0
        self._record = record
        self._at_once = 0
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._http = _Listener(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()

    def model(self, provider="openai-compatible", **settings):
        fields = {"name": "m", "provider": provider, "model_id": "m", "base_url": self.url}
        return Model(**fields | settings)

    def _arrive(self, request):
        with self._lock:
            request.number, self.count = self.count, self.count + 1
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
            if self._record:
                self.requests.append(request)

    def _leave(self):
        with self._lock:
            self._at_once -= 1

    def _refusal(self, request):
        if self.key is not None and request.key != self.key:
            return Answer(f"Incorrect API key provided: {request.key}.", status=401)
        return None

    def _page(self, request):
        for path in (request.path, request.path.partition("?")[0]):
            if path in self.pages:
                return self.pages[path]
        if path == "/v1/models":
            return dialects.models(request, self.models)
        return Answer("Not Found", status=404)


def closed_port_url():
    """The address of a server that is down."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"http://127.0.0.1:{listener.getsockname()[1]}/v1"


class _Listener(ThreadingHTTPServer):
    request_queue_size = 256

    def server_bind(self):
        # The default looks up the machine's name, which can take seconds on macOS.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # clients get killed, and give up
            super().handle()

    def log_message(self, *_):
        pass

    def do_GET(self):
        owner, request = self.server.owner, self._request({})
        owner.lookups.append(request)
        page = owner._refusal(request) or owner._page(request)
        if not isinstance(page, Answer):
            page = Answer(body=json.dumps(page).encode())
        self._answer(request, page)

    def do_POST(self):
        owner, length = self.server.owner, int(self.headers.get("content-length", 0))
        content = self.rfile.read(length)
        if len(content) < length or not content:
            raise ConnectionError
        request = self._request(json.loads(content))
        owner._arrive(request)
        try:
            answer = owner._refusal(request) or owner.respond(request)
            answer = answer if isinstance(answer, Answer) else Answer(answer)
            self._wait(answer.delay)
        finally:
            owner._leave()
        self._answer(request, answer)

    def _request(self, body):
        if self.server.owner._closing.is_set():  # a kept-alive connection outlives the listener
            raise ConnectionError
        headers = {name.lower(): value for name, value in self.headers.items()}
        return Request(None, self.command, self.path, headers, body)

    def _wait(self, seconds):
        if seconds and self.server.owner._closing.wait(seconds):
            raise ConnectionError

    def _answer(self, request, answer):
        if answer.body is not None:
            return self._send_body(answer, answer.body)
        if answer.status != 200 and not answer.stream_error:
            error = dialects.error(request.dialect, answer)
            return self._send_body(answer, json.dumps(error).encode())
        whole, events = dialects.reply(request, answer)
        if not (answer.stream and request.streams):
            return self._send_body(answer, json.dumps(whole).encode())
        if answer.stream_error:
            events = [*events[:-1][:2], dialects.error(request.dialect, answer)]
        return self._send_events(answer, events[:-1] if answer.cut else events)

    def _send_head(self, status, answer, headers):
        self.send_response(status)
        for name, value in (headers | answer.headers).items():
            self.send_header(name, str(value))
        self.end_headers()

    def _send_body(self, answer, body):
        headers = {"Content-Type": "application/json", "Content-Length": len(body)}
        self._send_head(answer.status, answer, headers)
        self.wfile.write(body[: len(body) // 2] if answer.cut else body)
        self.close_connection |= answer.cut

    def _send_events(self, answer, events):
        headers = {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"}
        self._send_head(200, answer, headers)
        chunks = [b"%x\r\n%b\r\n" % (len(data), data) for data in map(encoded_event, events)]
        if answer.pace:
            for chunk in chunks:
                self.wfile.write(chunk)
                self._wait(answer.pace)
            chunks = []
        self.wfile.write(b"".join(chunks) + (b"" if answer.cut else b"0\r\n\r\n"))
        self.close_connection |= answer.cut


def encoded_event(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    # Not escaped, so that characters are split between chunks as real servers split them.
    data = json.dumps(event, ensure_ascii=False, separators=(",", ":"))
    return f"{name}data: {data}\n\n".encode(errors="backslashreplace")
