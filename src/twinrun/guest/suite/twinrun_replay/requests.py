"""See HTTP exchanges where a test's client calls a WSGI or ASGI application."""

from __future__ import annotations

import functools
import inspect
import io
import json
import re
import sys
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any, Iterable

from .journal import Channel, Event, Journal

TELLING_HEADERS = (
    *("content-type", "location", "content-disposition", "cache-control", "allow"),
    *("www-authenticate", "access-control-allow-origin", "x-frame-options"),
)
# Whether a cookie outlasts the session counts, and not for how long.
COOKIE_FLAG = re.compile(r"; *(httponly|secure|max-age|(?:samesite|path|domain)=[^;]*)")
IDENTIFIER = re.compile(r"[^/]*\d[^/]*")


class Exchange:
    """A request in a form that WSGI and ASGI share, as its event's change has it."""

    def __init__(
        self, event: Event, method: str, path: str, query: str, headers: dict[str, str], body: bytes
    ) -> None:
        change, segments = event.change, path.split("/")
        for position, text in change.get("segments", {}).items():
            segments[int(position)] = text
        self.path, self.query = "/".join(segments), change.get("query", query)
        self.body = change["body"].encode() if "body" in change else body
        wanted = {**headers, **change.get("headers", {})}
        wanted.update({"content-length": str(len(self.body))} if "body" in change else {})
        self.headers = {name: value for name, value in wanted.items() if value is not None}
        self._event = event
        event.label = f"{method} {self.path}" + (f"?{self.query}" if self.query else "")
        text = self.body[:20_000].decode(errors="replace")
        event.inputs["<request>"] = ["request", [self.path, self.query, self.headers, text]]

    def note_response(self, status: int, headers: Iterable[tuple[str, str]], body: bytes) -> None:
        event, named = self._event, [(name.lower(), value) for name, value in headers]
        event.note("status", status)
        if status >= 500:
            return
        text = body.decode(errors="replace")
        try:
            event.note("body", json.loads(text))
        except ValueError:
            # Layout is no difference in a page.
            event.note("body", "\n".join(filter(None, map(str.strip, text.splitlines()))))
        for name, value in named:
            if name in TELLING_HEADERS:
                event.note(f"header {name}", value)
            elif name == "set-cookie":
                flags = sorted(COOKIE_FLAG.findall(value.lower()))
                event.note(f"cookie {value.partition('=')[0]}", " ".join(flags))


def request_name(method: str, path: str) -> str:
    return f"{method} {IDENTIFIER.sub('*', path)}"


def wsgi_exchange(event: Event, environ: dict[str, Any]) -> Exchange:
    keys = [key for key in environ if key.startswith(("HTTP_", "CONTENT_"))]
    headers = {re.sub("^HTTP_", "", k).lower().replace("_", "-"): str(environ[k]) for k in keys}
    size = int(environ.get("CONTENT_LENGTH") or 0)
    body = environ["wsgi.input"].read(size) if size else b""
    request = environ["REQUEST_METHOD"], environ["PATH_INFO"], environ.get("QUERY_STRING", "")
    exchange = Exchange(event, *request, headers, body)
    if size or exchange.body:
        environ["wsgi.input"] = io.BytesIO(exchange.body)
    if event.change:
        for key in keys:
            del environ[key]
        for name, value in exchange.headers.items():
            prefix = "" if name in ("content-type", "content-length") else "HTTP_"
            environ[prefix + name.upper().replace("-", "_")] = value
        environ.update(PATH_INFO=exchange.path, QUERY_STRING=exchange.query)
    return exchange


class Requests(Channel):
    """Wraps each class whose `__call__` has the form of an application. The outermost counts."""

    def __init__(self, journal: Journal) -> None:
        super().__init__(journal)
        self._seen: set[str] = set()

    def before_test(self) -> None:
        for name in set(sys.modules) - self._seen:
            self._seen.add(name)
            module = sys.modules.get(name)
            for kind in list(vars(module).values()) if type(module) is ModuleType else ():
                if issubclass(type(kind), type) and vars(kind).get("__module__") == name:
                    with suppress(TypeError, AttributeError):
                        self._patch(kind)

    def _patch(self, kind: Any) -> None:
        call = vars(kind).get("__call__")
        if type(call) is not FunctionType:
            return
        names = call.__code__.co_varnames[1 : call.__code__.co_argcount]
        if names == ("scope", "receive", "send") and inspect.iscoroutinefunction(call):
            kind.__call__ = functools.wraps(call)(self._asgi(call))
        elif len(names) == 2 and names[1] == "start_response":
            kind.__call__ = functools.wraps(call)(self._wsgi(call))
        elif names == ("environ",) and kind.__module__.startswith("django."):
            kind.__call__ = functools.wraps(call)(self._django(call))

    def _wsgi(self, original: Any) -> Any:
        def application(app: Any, environ: Any, start_response: Any) -> Any:
            name = request_name(environ.get("REQUEST_METHOD", ""), environ.get("PATH_INFO", ""))
            with self.journal.event(name) as event:
                if not event:
                    return original(app, environ, start_response)
                exchange, started = wsgi_exchange(event, environ), []

                def start(status: str, headers: Any, *more: Any) -> Any:
                    started.append((int(status[:3]), headers))
                    return start_response(status, headers, *more)

                answer = original(app, environ, start)
                if "text/event-stream" in str(started):
                    return answer
                chunks = list(answer)
                getattr(answer, "close", int)()
                exchange.note_response(*started[-1], b"".join(chunks))
                return chunks

        return application

    def _django(self, original: Any) -> Any:
        """Wrap the handler of Django's test client, which returns its response as an object."""

        def handler(app: Any, environ: Any) -> Any:
            with self.journal.event(
                request_name(environ["REQUEST_METHOD"], environ["PATH_INFO"])
            ) as event:
                if not event:
                    return original(app, environ)
                exchange, response = wsgi_exchange(event, environ), original(app, environ)
                cookies = [
                    ("set-cookie", each.OutputString()) for each in response.cookies.values()
                ]
                body = b"" if response.streaming else response.content
                exchange.note_response(response.status_code, [*response.items(), *cookies], body)
                return response

        return handler

    def _asgi(self, original: Any) -> Any:
        async def application(app: Any, scope: Any, receive: Any, send: Any) -> Any:
            if scope.get("type") != "http":
                return await original(app, scope, receive, send)
            with self.journal.event(request_name(scope["method"], scope["path"])) as event:
                if not event:
                    return await original(app, scope, receive, send)
                return await asgi_exchange(
                    event, functools.partial(original, app), scope, receive, send
                )

        return application


async def asgi_exchange(event: Event, app: Any, scope: Any, receive: Any, send: Any) -> None:
    body, message = b"", {"more_body": True}
    while message.get("more_body"):
        message = await receive()
        body += message.get("body", b"")
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    request = scope["method"], scope["path"], scope.get("query_string", b"").decode("latin-1")
    exchange = Exchange(event, *request, headers, body)
    if event.change:
        scope.update(path=exchange.path, raw_path=exchange.path.encode())
        scope["query_string"] = exchange.query.encode()
        scope["headers"] = [(k.encode(), v.encode("latin-1")) for k, v in exchange.headers.items()]
    unread, sent = [{"type": "http.request", "body": exchange.body}], []

    async def receive_again() -> Any:
        return unread.pop() if unread else await receive()

    async def keep(message: Any) -> None:
        sent.append(message)
        await send(message)

    await app(scope, receive_again, keep)
    for start in (each for each in sent if "status" in each):
        given = [(k.decode("latin-1"), v.decode("latin-1")) for k, v in start.get("headers", ())]
        exchange.note_response(start["status"], given, b"".join(m.get("body", b"") for m in sent))
