"""`twinrun api`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click
from msgspec.structs import replace

from twinrun.checks.http_api.audit import Audit, audit
from twinrun.cli.options import json_option, selection_options
from twinrun.cli.progress import progress
from twinrun.model.config import Config, read_project_config
from twinrun.render.json import to_json
from twinrun.render.text import counted, one_line
from twinrun.runtime.monorepo import affected_projects, project_of
from twinrun.runtime.side import Side
from twinrun.runtime.workspace import Workspace
from twinrun.source.git import Repository, Source
from twinrun.system import userfiles
from twinrun.system.redact import redact

EXAMPLES = """\b
Examples:
  twinrun api                                 find the application and its OpenAPI file
  twinrun api --app shop.main:app --openapi docs/openapi.yaml
  twinrun api --routes                        list the routes too
  twinrun review --check http-api             what a change breaks for clients

\b
Exit status: 0 they agree or there is no file, 1 they differ, 2 usage error, 3 it could not load.
"""


@click.command(epilog=EXAMPLES)
@click.option(
    "--app", metavar="MODULE:NAME", help="The application, or the function that makes it."
)
@click.option(
    "--openapi",
    type=click.Path(path_type=Path, exists=True, dir_okay=False, resolve_path=True),
    help="Its description, as YAML or JSON.",
)
@click.option("--routes", is_flag=True, help="List every route.")
@json_option
@selection_options
def command(
    app: str | None, openapi: Path | None, routes: bool, as_json: bool, overrides: Config
) -> int:
    """Check a FastAPI, Flask or Django application against its OpenAPI description."""
    repository = Repository.find(Path.cwd())
    source, root = Source.of_working_tree(repository), repository.root
    projects = affected_projects(source, None)
    here = Path.cwd().resolve().relative_to(root).as_posix()
    project = project_of(here, projects) or (projects[0] if len(projects) == 1 else here)
    config = replace(overrides, app=app or overrides.app)
    config = config.over(read_project_config(source.read, project))

    def read(name: str) -> bytes | None:
        # From the disk, since a generated description is often one that Git ignores.
        return userfiles.read_bytes(root / name) if (root / name).is_file() else None

    file = openapi.relative_to(root) if openapi and openapi.is_relative_to(root) else openapi
    with progress() as listener, Workspace(source, "head", progress=listener.working) as workspace:
        result = redact(
            audit(Side(workspace, project, config), file.as_posix() if file else None, read)
        )
    click.echo(to_json(result) if as_json else "\n".join(_lines(result, routes)))
    return 1 if result.findings else 0


def _lines(result: Audit, with_routes: bool) -> Iterator[str]:
    about = (result.app, result.framework, counted(len(result.routes), "route"), result.openapi)
    yield one_line(" · ".join(filter(None, about)))
    if with_routes or result.openapi is None:
        yield ""
        width = min(max((len(each.route) for each in result.routes), default=0), 60)
        for each in result.routes:
            place = f"{each.path}:{each.line}" if each.path else each.handler or ""
            method = each.method.replace("*", "ANY")
            yield f"{one_line(method):7} {one_line(each.route):{width}}  {one_line(place)}".rstrip()
    yield ""
    for found in result.findings:
        place = ":".join(str(part) for part in (found.path, found.line) if part)
        lead = f"{click.style(one_line(place), bold=True)}  " if place else ""
        yield f"{lead}{click.style(found.rule, fg='cyan')}  {one_line(found.message)}"
    if result.openapi is None:
        yield "Found no OpenAPI file, so nothing was compared. Name one with --openapi FILE."
    elif rules := Counter(found.rule for found in result.findings):
        counts = ", ".join(f"{count:,} {rule}" for rule, count in sorted(rules.items()))
        yield f"\n{click.style('FAIL', fg='red', bold=True)}  {counts}"
    else:
        yield f"{click.style('PASS', fg='green', bold=True)}  the application and the file agree"
