"""The formats. Each is a module with `render(report)`, imported only when it is asked for."""

from importlib import import_module

from twinrun.model.report import Report

FORMATS = (
    "terminal",
    "json",
    "sarif",
    "code-scanning",
    "github",
    "gitlab",
    "junit",
    "markdown",
    "html",
    "agent",
)


def render(report: Report, name: str) -> str:
    text: str = import_module(f"twinrun.render.{name.replace('-', '_')}").render(report)
    return text
