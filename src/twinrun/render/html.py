"""One self-contained page. It has no script, and its own policy forbids every request."""

import functools
import re
from importlib.resources import files

from jinja2 import Environment, StrictUndefined, Template
from markupsafe import Markup

from twinrun.model.finding import Change
from twinrun.model.report import Report
from twinrun.render import summary
from twinrun.render.diffview import file_views
from twinrun.render.text import counted, plain

_MOST_NEW = 2000
_MOST_OLD = 500


def render(report: Report) -> str:
    new = summary.new_findings(report)
    old = [finding for finding in report.findings if finding.change is Change.EXISTING]
    start = min((check.started for check in report.checks), default=0)
    end = max((check.started + check.seconds for check in report.checks), default=0)
    page = _template().render(
        report=report,
        summary=summary,
        new=new,
        listed=new[:_MOST_NEW],
        old=old,
        listed_old=old[:_MOST_OLD],
        views=file_views(report.source.files, new[:_MOST_NEW]),
        start=start,
        span=max(end - start, 0.001),
    )
    # In ASCII, so that it reads the same whatever the encoding of the stream that it went to.
    return page.encode("ascii", "xmlcharrefreplace").decode()


@functools.cache
def _template() -> Template:
    folder = files(__package__)
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable,
    )
    environment.filters |= {"prose": _prose, "counted": counted}
    style = Markup(folder.joinpath("page.css").read_text("utf-8"))
    return environment.from_string(
        folder.joinpath("page.html").read_text("utf-8"), {"style": style}
    )


def _printable(value: object) -> object:
    return value if isinstance(value, Markup) or not isinstance(value, str) else plain(value)


def _prose(text: str) -> Markup:
    """Escape text, and show its `quoted` parts as code."""
    parts = enumerate(re.split(r"`([^`\n]+)`", plain(text)))
    return Markup().join(Markup("<code>{}</code>").format(p) if i % 2 else p for i, p in parts)
