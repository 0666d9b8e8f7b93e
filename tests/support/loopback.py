"""A JSON server on loopback, for fakes of remote services."""

import http.server
import json
import threading
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    # By lower-case name.
    headers: dict
    text: str

    @property
    def json(self):
        return json.loads(self.text)


@dataclass
class Reply:
    """Bytes are sent as they are, and anything else as JSON."""

    body: object = None
    status: int = 200
    headers: dict = field(default_factory=dict)


class Loopback:
    """Subclasses give `answer`. Replies put in `queued` go out first, one for each request."""

    def __init__(self):
        self.requests = []
        self.queued = []
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self.origin = f"http://127.0.0.1:{self._server.server_port}"

    def answer(self, request):
        raise NotImplementedError

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    def _serve(self):
        fake, url = self.server.fake, urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        text = self.rfile.read(int(headers.get("content-length", 0))).decode()
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), headers, text)
        fake.requests.append(request)
        reply = fake.queued.pop(0) if fake.queued else fake.answer(request)
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        usual = {"Content-Type": "application/json", "Content-Length": len(body)}
        for name, value in (usual | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = _serve

    def log_message(self, *_):
        pass
