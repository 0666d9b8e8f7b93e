"""`twinrun api`."""

from pathlib import Path

import click
from msgspec.structs import replace

from twinrun.checks.http_api.audit import audit
from twinrun.cli.options import json_option, selection_options
from twinrun.cli.progress import progress
from twinrun.model.config import Config
from twinrun.render.json import to_json
from twinrun.render.routes import audit_lines
from twinrun.runtime.checkout import Checkout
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
    checkout = Checkout.at(Path.cwd())
    root = checkout.source.repository.root
    projects = checkout.nearest if len(checkout.nearest) == 1 else [checkout.here]
    config = replace(overrides, app=app or overrides.app)

    def read(name: str) -> bytes | None:
        # From the disk, since a generated description is often one that Git ignores.
        return userfiles.read_bytes(root / name) if (root / name).is_file() else None

    file = openapi.relative_to(root) if openapi and openapi.is_relative_to(root) else openapi
    with progress() as listener, checkout.sides(projects, config, listener.working) as [side]:
        result = redact(audit(side, file.as_posix() if file else None, read))
    click.echo(to_json(result) if as_json else "\n".join(audit_lines(result, routes)))
    return 1 if result.findings else 0
