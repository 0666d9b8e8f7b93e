"""`twinrun skill`."""

from pathlib import Path

import click

from twinrun.cli.options import json_option
from twinrun.cli.skill.bundle import NAME, build_bundle
from twinrun.cli.skill.hooks import plan_hook, write_hook
from twinrun.cli.skill.install import inspect_copy, write_copies
from twinrun.project.agents import AGENTS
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
    type=click.Choice(list(AGENTS)),
    multiple=True,
    help="Claude Code, Codex or Cursor. Default: the first two.",
)
@click.option("--user", is_flag=True, help="In your home folder, for every project.")
@click.option(
    "--dir",
    "directory",
    type=click.Path(path_type=Path, file_okay=False),
    help="In this folder of skills, for any other agent.",
)
@click.option("--hooks", is_flag=True, help="Also review each time that the agent stops.")
@click.option("--force", is_flag=True, help="Replace files that were edited.")
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if a copy is out of date.")
@json_option
def install(
    *,
    agents: tuple[str, ...],
    user: bool,
    directory: Path | None,
    hooks: bool,
    force: bool,
    check: bool,
    as_json: bool,
) -> int:
    """Write the skill that teaches an agent to review changes and to fill in the map."""
    if directory and (agents or user or hooks):
        raise InputError("--dir goes with none of --agent, --user and --hooks", "Leave them out.")
    bundle, chosen = build_bundle(), [AGENTS[name] for name in agents or ("claude", "codex")]
    if directory:
        folders = [directory.resolve() / NAME]
    else:  # One agent's folder is often a link to another's.
        folders = list(dict.fromkeys(_place(f"{agent.skills}/{NAME}", user) for agent in chosen))
    copies = [inspect_copy(folder, bundle) for folder in folders]
    edits = [plan_hook(agent, _place(agent.settings, user)) for agent in chosen if hooks]
    if not check:
        write_copies(copies, bundle, force=force)
        for edit in edits:
            write_hook(edit)
    if as_json:
        settings = [{"file": str(edit.file), "outdated": bool(edit.content)} for edit in edits]
        answer = {"schema_version": 1, "written": not check, "copies": copies, "hooks": settings}
        click.echo(to_json(answer))
    else:
        for copy in copies:
            change = (
                f"{counted(len(copy.outdated), 'file')} {'out of date' if check else 'written'}"
            )
            click.echo(f"{one_line(copy.folder)}: {change if copy.outdated else 'up to date'}")
        for edit in edits:
            state = "is there" if not edit.content else "is missing" if check else "was added"
            click.echo(f"{one_line(str(edit.file))}: the stop hook {state}")
    is_outdated = any(copy.outdated for copy in copies) or any(edit.content for edit in edits)
    return int(check and is_outdated)


def _place(name: str, user: bool) -> Path:
    try:
        top = Path.home() if user else Repository.find(Path.cwd()).root
    except InputError as error:
        raise InputError(error.message, "Run it in a repository, or add --user.") from None
    place = (top / name).resolve()
    if not (user or place.is_relative_to(top)):
        raise InputError(
            f"a symbolic link leads out of the repository, to {place}",
            "If that is meant, name the folder of skills with --dir.",
        )
    return place
