"""Compare one application with its OpenAPI file: the work of `twinrun api`."""

from msgspec import Struct

from twinrun.checks.http_api.description import Read, find_descriptions, hold_to
from twinrun.checks.http_api.extract import Service, extract
from twinrun.checks.http_api.locate import App, Codebase, find_apps
from twinrun.model.check import ExecutedOn
from twinrun.model.finding import Observation
from twinrun.runtime.guests import NoAnswerError
from twinrun.runtime.side import Side
from twinrun.system.errors import InputError, UnavailableError


class Route(Struct, frozen=True):
    method: str
    route: str
    handler: str | None
    path: str | None
    line: int | None


class Problem(Struct, frozen=True):
    # "missing", "undocumented" or "mismatched".
    rule: str
    method: str
    route: str
    message: str
    path: str | None
    line: int | None


class Audit(Struct, frozen=True, kw_only=True):
    """An application's routes, and how they differ from its OpenAPI file, if it has one."""

    schema_version: str = "1.0"
    app: str
    framework: str
    openapi: str | None
    executed_on: ExecutedOn
    routes: tuple[Route, ...]
    findings: tuple[Problem, ...]


def audit(side: Side, file: str | None, read: Read) -> Audit:
    code = Codebase(side.source, side.project, side.import_roots)
    file = file or _only_description(side, code)
    service = _only_service(side, find_apps(code, side.config.app))
    operations = sorted(service.operations, key=lambda each: each.path)
    return Audit(
        app=str(service.app),
        framework=service.framework,
        openapi=file,
        executed_on=service.executed_on,
        routes=tuple(Route(e.method, e.path, e.handler, *e.place) for e in operations),
        findings=tuple(map(_problem, hold_to(file, read, operations) if file else ())),
    )


def _only_service(side: Side, apps: list[App]) -> Service:
    if not apps:
        raise UnavailableError(
            "found no FastAPI, Flask or Django application in this project",
            "Name it with --app MODULE:NAME, or run twinrun in its project's folder.",
        )
    services = [_loaded(side, app, is_alone=len(apps) == 1) for app in apps]
    # One with no route is a helper's, as for building responses.
    serving = [app for app, each in zip(apps, services, strict=True) if not each or each.operations]
    if len(serving) > 1:
        raise UnavailableError(
            f"found several applications: {', '.join(map(str, serving))}",
            f"Choose one, as in --app '{serving[0]}'.",
        )
    app = (serving or apps)[0]
    return services[apps.index(app)] or extract(side, app, side.config.check("http-api"))


def _loaded(side: Side, app: App, *, is_alone: bool) -> Service | None:
    try:
        return extract(side, app, side.config.check("http-api"))
    except NoAnswerError:
        if is_alone:
            raise
        return None


def _only_description(side: Side, code: Codebase) -> str | None:
    files = [side.path(side.config.openapi)] if side.config.openapi else find_descriptions(code)
    if len(files) > 1:
        message = f"found several OpenAPI files: {', '.join(files)}"
        raise InputError(message, "Choose one with --openapi FILE.")
    return files[0] if files else None


def _problem(found: Observation) -> Problem:
    method, _, route = (found.symbol or "").partition(" ")
    return Problem(found.rule or "", method, route, found.message, found.path, found.line)
