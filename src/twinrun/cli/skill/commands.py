"""`twinrun skill`."""

from pathlib import Path

import click

from twinrun.cli.options import json_option
from twinrun.cli.skill.bundle import NAME, build_bundle
from twinrun.cli.skill.install import AGENT_FOLDERS, inspect_copy, write_copies
from twinrun.render.json import to_json
from twinrun.render.text import counted, one_line
from twinrun.source.git import Repository
from twinrun.system.errors import InputError


@click.group()
def command() -> None:
    """Set up a coding agent to use twinrun."""


@command.command()
@click.option(
    "--agent",
    "agents",
    type=click.Choice(list(AGENT_FOLDERS)),
    multiple=True,
    help="Claude Code or Codex. Default: both.",
)
@click.option("--user", is_flag=True, help="In your home folder, for every project.")
@click.option(
    "--dir",
    "directory",
    type=click.Path(path_type=Path, file_okay=False),
    help="In this folder of skills, for any other agent.",
)
@click.option("--force", is_flag=True, help="Replace files that were edited.")
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if a copy is out of date.")
@json_option
def install(
    *,
    agents: tuple[str, ...],
    user: bool,
    directory: Path | None,
    force: bool,
    check: bool,
    as_json: bool,
) -> int:
    """Write the skill that teaches an agent to review changes and to fill in the map."""
    if directory and (agents or user):
        raise InputError("--dir names the folder, so --agent and --user cannot", "Leave them out.")
    bundle = build_bundle()
    folders = [directory.resolve() / NAME] if directory else _folders(agents, user)
    copies = [inspect_copy(folder, bundle) for folder in folders]
    if not check:
        write_copies(copies, bundle, force=force)
    if as_json:
        click.echo(to_json({"schema_version": 1, "written": not check, "copies": copies}))
    else:
        for copy in copies:
            change = (
                f"{counted(len(copy.outdated), 'file')} {'out of date' if check else 'written'}"
            )
            click.echo(f"{one_line(copy.folder)}: {change if copy.outdated else 'up to date'}")
    return int(check and any(copy.outdated for copy in copies))


def _folders(agents: tuple[str, ...], user: bool) -> list[Path]:
    try:
        top = Path.home() if user else Repository.find(Path.cwd()).root
    except InputError as error:
        raise InputError(error.message, "Run it in a repository, or add --user.") from None
    names = (AGENT_FOLDERS[agent] for agent in agents or AGENT_FOLDERS)
    # One agent's folder is often a link to the other's.
    folders = list(dict.fromkeys((top / name / NAME).resolve() for name in names))
    for folder in folders:
        if not (user or folder.is_relative_to(top)):
            raise InputError(
                f"a symbolic link leads out of the repository, to {folder}",
                "If that is meant, name the folder of skills with --dir.",
            )
    return folders
