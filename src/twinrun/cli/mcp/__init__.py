"""`twinrun mcp`."""

import importlib.util
from pathlib import Path

import click

from twinrun.system.errors import UnavailableError


@click.command()
@click.option(
    "--repository",
    type=click.Path(path_type=Path, exists=True, file_okay=False, resolve_path=True),
    default=".",
    help="The folder to work in. By default, the current one.",
)
def command(repository: Path) -> None:
    """Serve review, compare, reproduce and the map's queries by the Model Context Protocol.

    It speaks on stdin and stdout. No tool can allow a script to run outside the sandbox.
    """
    if importlib.util.find_spec("mcp") is None:
        raise UnavailableError(
            "the server needs the package `mcp`",
            "Install twinrun again with that extra, as in `uv tool install '.[mcp]'` in its clone.",
        )
    from twinrun.cli.mcp.server import build_server

    build_server(repository).run("stdio")
