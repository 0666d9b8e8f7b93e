"""A web application's routes and its differences from its OpenAPI file, for the terminal."""

from collections import Counter
from collections.abc import Iterator

import click

from twinrun.checks.http_api.audit import Audit
from twinrun.render.text import counted, dotted, location, one_line


def audit_lines(result: Audit, with_routes: bool) -> Iterator[str]:
    about = (result.app, result.framework, counted(len(result.routes), "route"), result.openapi)
    yield dotted(about)
    if with_routes or result.openapi is None:
        yield ""
        width = min(max((len(each.route) for each in result.routes), default=0), 60)
        for each in result.routes:
            place = location(each.path, each.line) or each.handler or ""
            method = each.method.replace("*", "ANY")
            yield f"{one_line(method):7} {one_line(each.route):{width}}  {one_line(place)}".rstrip()
    yield ""
    for found in result.findings:
        place = location(found.path, found.line)
        lead = f"{click.style(one_line(place), bold=True)}  " if place else ""
        yield f"{lead}{click.style(found.rule, fg='cyan')}  {one_line(found.message)}"
    if result.openapi is None:
        yield "Found no OpenAPI file, so nothing was compared. Name one with --openapi FILE."
    elif rules := Counter(found.rule for found in result.findings):
        counts = ", ".join(f"{count:,} {rule}" for rule, count in sorted(rules.items()))
        yield f"\n{click.style('FAIL', fg='red', bold=True)}  {counts}"
    else:
        yield f"{click.style('PASS', fg='green', bold=True)}  the application and the file agree"
