"""Import a web application, and list its routes with what its framework says of them.

Usage: web_routes.py REQUEST ANSWER. No server starts, and no request is sent.
"""

from __future__ import annotations

import contextlib
import inspect
import json
import os
import re
import sys
import traceback
from importlib import import_module
from typing import Any, Iterator

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
ANY_METHOD = "*"
# By the name of the class that converts a path parameter. Any other accepts all text.
CONVERTED = {
    "IntConverter": {"type": "integer"},
    "IntegerConverter": {"type": "integer"},
    "FloatConverter": {"type": "number"},
    "UUIDConverter": {"type": "string", "format": "uuid"},
}


class Routes:
    def __init__(self) -> None:
        self.routes: list[dict[str, Any]] = []
        self.documents: list[dict[str, Any]] = []

    def route(self, method: str, path: str, handler: Any, **about: Any) -> None:
        handler = inspect.unwrap(handler)
        name = getattr(handler, "__qualname__", type(handler).__name__)
        about["handler"] = f"{getattr(handler, '__module__', '')}.{name}"
        with contextlib.suppress(OSError, TypeError, SyntaxError):
            lines, line = inspect.getsourcelines(handler)
            about.update(file=os.path.realpath(inspect.getfile(handler)), line=line)
            if inspect.isroutine(handler):
                about["source"] = "".join(lines)
        self.routes.append(dict(about, method=method.upper(), path=path))

    def document(self, content: Any, prefix: str = "") -> None:
        self.documents.append({"content": content, "prefix": prefix})


def is_a(value: Any, package: str, name: str) -> bool:
    kinds = (value if isinstance(value, type) else type(value)).__mro__
    return any(k.__name__ == name and k.__module__.split(".")[0] == package for k in kinds)


def explicit(methods: Any) -> list[str]:
    """Return the methods, without those that a framework answers by itself."""
    methods = {method.upper() for method in methods}
    return sorted(methods - {"HEAD", "OPTIONS"} or methods)


def converted(converters: dict[str, Any]) -> dict[str, Any]:
    return {name: CONVERTED.get(type(each).__name__, {}) for name, each in converters.items()}


def read_fastapi(app: Any, found: Routes, prefix: str = "") -> None:
    if hasattr(app, "openapi"):
        found.document(app.openapi(), prefix)
    # Newer releases keep included routers nested.
    flatten = getattr(import_module("fastapi.routing"), "iter_route_contexts", iter)
    for route in flatten(app.routes):
        original = getattr(route, "original_route", route)
        if is_a(original, "starlette", "Mount"):
            if route.routes:
                read_fastapi(route.app, found, prefix + route.path)
        elif is_a(original, "starlette", "Route"):
            if getattr(route.endpoint, "__module__", "").startswith("fastapi."):
                continue
            listed = is_a(original, "fastapi", "APIRoute") and route.include_in_schema
            for method in explicit(route.methods or [ANY_METHOD]):
                found.route(method, prefix + route.path_format, route.endpoint, listed=listed)


def read_flask(app: Any, found: Routes) -> None:
    with app.test_request_context():
        for api in app.extensions.get("flask-smorest", {}).get("apis", {}).values():
            found.document(api["ext_obj"].spec.to_dict())
        if is_a(app, "apiflask", "APIFlask"):
            found.document(app._get_spec("json"))
    for rule in app.url_map.iter_rules():
        view = app.view_functions.get(rule.endpoint)
        if view is None or rule.endpoint.rpartition(".")[2] == "static":
            continue
        path = re.sub(r"<(?:[^<>]*:)?(\w+)>", r"{\1}", rule.rule)
        listed = rule.endpoint.partition(".")[0] not in ("api-docs", "openapi")
        for method in explicit(rule.methods or [ANY_METHOD]):
            handler = getattr(getattr(view, "view_class", None), method.lower(), view)
            found.route(method, path, handler, listed=listed, typed=converted(rule._converters))


def read_django(urls: str | None, found: Routes) -> None:
    import_module("django").setup()
    patterns = list(django_patterns(import_module("django.urls").get_resolver(urls), "", {}))
    ninjas: list[Any] = [getattr(view, "keywords", {}).get("api") for _, view, _ in patterns]
    ninjas = [api for api in dict.fromkeys(ninjas) if is_a(api, "ninja", "NinjaAPI")]
    for api in ninjas:
        found.document(api.get_openapi_schema())
    rest = [view for _, view, _ in patterns if is_rest_view(view)]
    if any(is_a(view.cls.schema, "drf_spectacular", "AutoSchema") for view in rest):
        generator = import_module("drf_spectacular.generators").SchemaGenerator(urlconf=urls)
        found.document(generator.get_schema(request=None, public=True))
    for path, view, typed in patterns:
        owner = getattr(view, "func", None) or getattr(view, "view_class", view)
        if getattr(owner, "__module__", "").startswith(("django.contrib.admin", "ninja.")):
            continue
        if is_rest_view(view):
            read_rest_view(path, view, typed, found)
            continue
        for method, handler in django_handlers(view):
            # Beside an API framework, plain views are pages.
            found.route(method, path, handler, listed=not (rest or ninjas), typed=typed)


def django_patterns(resolver: Any, prefix: str, typed: Any) -> Iterator[tuple[str, Any, Any]]:
    simplify = import_module("django.contrib.admindocs.views").simplify_regex
    for entry in resolver.url_patterns:
        written = prefix + str(entry.pattern).lstrip("^")
        known = {**typed, **converted(getattr(entry.pattern, "converters", {}))}
        if hasattr(entry, "url_patterns"):
            if entry.app_name != "admin":
                yield from django_patterns(entry, written, known)
        elif not re.search(r"[<:]format>", written):
            path = simplify(written).replace("\\", "")
            yield re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", path), entry.callback, known


def django_handlers(view: Any) -> list[tuple[str, Any]]:
    kind = getattr(view, "view_class", None)
    if kind:
        names = [name for name in kind.http_method_names if hasattr(kind, name)]
        return [(name, own_or(getattr(kind, name.lower()), kind)) for name in explicit(names)]
    layer = view
    while inspect.isfunction(layer):
        # What `require_http_methods` was given.
        allowed = inspect.getclosurevars(layer).nonlocals.get("request_method_list")
        if allowed:
            return [(method, view) for method in explicit(allowed)]
        layer = getattr(layer, "__wrapped__", None)
    return [(ANY_METHOD, view)]


def own_or(handler: Any, kind: type) -> Any:
    """Return the handler, or the view's class where the handler is the framework's."""
    if inspect.isfunction(handler) and handler.__qualname__.startswith("api_view."):
        return inspect.getclosurevars(handler).nonlocals.get("func", kind)
    return kind if handler.__module__.split(".")[0] in ("django", "rest_framework") else handler


def is_rest_view(view: Any) -> bool:
    return is_a(getattr(view, "cls", None), "rest_framework", "APIView")


def read_rest_view(path: str, view: Any, typed: Any, found: Routes) -> None:
    kind = view.cls
    actions = getattr(view, "actions", None) or {m.lower(): m.lower() for m in METHODS}
    allowed = view.initkwargs.get("http_method_names", kind.http_method_names)
    listed = kind.schema is not None and not kind.__module__.startswith("drf_")
    for method, action in actions.items():
        if method.upper() in METHODS and method in allowed and hasattr(kind, action):
            handler = own_or(getattr(kind, action), kind)
            operation = None
            # A view that cannot name its serializer without a real request stays undescribed.
            with contextlib.suppress(Exception):
                operation = rest_operation(view, method, action, handler is kind)
            found.route(method, path, handler, listed=listed, typed=typed, operation=operation)


def rest_operation(callback: Any, method: str, action: str, is_stock: bool) -> Any:
    """Describe a REST framework operation from its serializer.

    The framework's own generator needs packages that it does not bring.
    """
    if method == "delete" or not (is_stock or action in ("list", "create", "retrieve", "update")):
        return None
    view = callback.cls(**callback.initkwargs)
    request = import_module("django.http").HttpRequest()
    request.method = method.upper()
    view.request = import_module("rest_framework.request").Request(request)
    view.action, view.format_kwarg, view.args, view.kwargs = action, None, (), {}
    schema = (
        import_module("rest_framework.schemas.openapi")
        .AutoSchema()
        .map_serializer(view.get_serializer())
    )
    sent = dict(schema, required=[]) if method == "patch" else schema
    is_detail = action == "retrieve" or (action == "get" and not hasattr(view, "list"))
    if method == "get" and not is_detail:
        schema = {"type": "array", "items": schema}
        if view.paginator:
            schema = view.paginator.get_paginated_response_schema(schema)
    status = "201" if method == "post" else "200"
    operation: Any = {"responses": {status: {"content": {"application/json": {"schema": schema}}}}}
    if method != "get":
        operation["requestBody"] = {"content": {"application/json": {"schema": sent}}}
    return operation


def read(request: dict[str, Any], found: Routes) -> str:
    """Read the application's routes into `found`, and return its framework's name."""
    if request["settings"]:
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", request["settings"])
    if request["name"] in ("", "urlpatterns"):
        read_django(request["module"] if request["name"] else None, found)
        return "Django"
    # A factory may be given with its arguments, as Flask and Gunicorn allow.
    app = eval(request["name"], vars(import_module(request["module"])))
    if inspect.isfunction(app):
        app = app()
    for _ in range(20):
        if is_a(app, "fastapi", "FastAPI"):
            read_fastapi(app, found)
            return "FastAPI"
        if is_a(app, "flask", "Flask"):
            read_flask(app, found)
            return "Flask"
        if is_a(app, "django", "BaseHandler"):
            read_django(None, found)
            return "Django"
        # Middleware keeps what it wraps.
        app = getattr(app, "app", None) or getattr(app, "application", None)
    raise TypeError(f"{request['name']} is not a FastAPI, Flask or Django application")


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        request = json.load(file)
    answer_path = sys.argv[2]
    del sys.argv[1:]
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [*request["roots"], *(p for p in sys.path if p != here), *request["fallbacks"]]
    found = Routes()
    answer: dict[str, Any]
    try:
        framework = read(request, found)
        answer = {"framework": framework, "routes": found.routes, "documents": found.documents}
    except BaseException as error:
        traceback.print_exc()
        answer = {"error": f"{type(error).__name__}: {error}"}
    with open(answer_path, "w", encoding="utf-8") as file:
        json.dump(answer, file, default=str)
    sys.stderr.flush()
    # The application may have started threads that never end.
    os._exit(0)


if __name__ == "__main__":
    main()
