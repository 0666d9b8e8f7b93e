"""Serve the file tools by the Model Context Protocol, on loopback, for the length of one call."""

import contextlib
import hmac
import http.server
import secrets
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from twinrun import __version__
from twinrun.advise.providers.file_tools import describe_tools, run_tool

_LARGEST_REQUEST = 2**20


class _Request(msgspec.Struct):
    method: str
    id: int | str | None = None
    params: dict[str, Any] = {}


@contextlib.contextmanager
def serve_files(workspace: Path) -> Iterator[str]:
    """Serve the tools, and yield the address, whose secret path keeps out other users."""
    path = f"/{secrets.token_hex(16)}"

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            if not hmac.compare_digest(self.path.encode(), path.encode()):
                return self._send(404)
            try:
                size = min(int(self.headers["Content-Length"] or 0), _LARGEST_REQUEST)
                request = msgspec.json.decode(self.rfile.read(size), type=_Request)
            except (ValueError, msgspec.DecodeError):
                return self._send(400)
            if request.id is None:  # A notification.
                return self._send(202)
            answer = {"jsonrpc": "2.0", "id": request.id, **_answer(workspace, request)}
            return self._send(200, msgspec.json.encode(answer))

        def do_GET(self) -> None:
            self._send(405 if self.path == path else 404)

        def _send(self, status: int, body: bytes = b"") -> None:
            with contextlib.suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{path}"
        finally:
            server.shutdown()


def _answer(workspace: Path, request: _Request) -> dict[str, object]:
    match request.method:
        case "initialize":
            server = {"name": "twinrun", "version": __version__}
            about = {"protocolVersion": "2025-06-18", "serverInfo": server}
            return {"result": {**about, "capabilities": {"tools": {}}}}
        case "tools/list":
            read_only = {"annotations": {"readOnlyHint": True}}
            tools = [
                {"name": name, "description": purpose, "inputSchema": schema, **read_only}
                for name, purpose, schema in describe_tools()
            ]
            return {"result": {"tools": tools}}
        case "tools/call":
            name, arguments = str(request.params.get("name")), request.params.get("arguments")
            text = run_tool(workspace, name, arguments or {})
            return {"result": {"content": [{"type": "text", "text": text}]}}
        case "ping":
            return {"result": {}}
    return {"error": {"code": -32601, "message": "Method not found"}}
