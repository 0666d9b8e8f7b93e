"""`twinrun map`."""

import contextlib
from pathlib import Path
from typing import get_args

import click

from twinrun.cli.options import json_option
from twinrun.codemap import impact_of
from twinrun.codemap.audit import audit_instructions
from twinrun.codemap.blobs import without_cycle_collection
from twinrun.codemap.evidence import cite, read_citable
from twinrun.codemap.inventory import list_files
from twinrun.codemap.location import WriteMode, repository_path
from twinrun.codemap.operations import Map, open_map
from twinrun.codemap.status import MapStatus
from twinrun.codemap.typed_paths import files_at
from twinrun.render import codemap as text
from twinrun.render.json import to_json
from twinrun.source.git import Repository, Source
from twinrun.system import store
from twinrun.system.errors import InputError

_FILE = click.Path(path_type=Path, dir_okay=False)
_write_mode_option = click.option(
    "--write-mode",
    type=click.Choice(get_args(WriteMode)),
    help="In a separate Git worktree, or in place. Default: where the map is, else a worktree.",
)


@click.group()
def command() -> None:
    """Keep a map of the codebase in which each claim cites source, and goes stale with it.

    No command here runs the project's code or calls a model. Your coding agent answers the
    map's tasks: see `twinrun skill install`.
    """


@command.command()
@_write_mode_option
@json_option
def bootstrap(write_mode: WriteMode | None, as_json: bool) -> None:
    """Take an inventory, write the pages, and plan the tasks."""
    with _open(write_mode, create=True) as codemap:
        _show(codemap.bootstrap(), as_json)


@command.command()
@click.argument("topic", metavar="TOPIC_OR_PATH", nargs=-1, required=True)
@_write_mode_option
@json_option
def focus(topic: tuple[str, ...], write_mode: WriteMode | None, as_json: bool) -> None:
    """Plan a narrow scope, and move wider tasks to the backlog."""
    words = " ".join(topic)
    with _open(write_mode, create=True) as codemap:
        _show(codemap.focus(words, _as_path(words)), as_json)


@command.command()
@_write_mode_option
@json_option
def update(write_mode: WriteMode | None, as_json: bool) -> None:
    """Follow the source's changes, and quarantine stale claims."""
    with _open(write_mode) as codemap:
        _show(codemap.update(), as_json)


@command.command()
@click.option("--findings", type=_FILE, required=True, help="The response to one task.")
@_write_mode_option
@json_option
def apply(findings: Path, write_mode: WriteMode | None, as_json: bool) -> None:
    """Check a task's response, and add its claims."""
    with _open(write_mode) as codemap:
        _show(codemap.apply(findings), as_json)


@command.command()
@click.argument("ids", metavar="ID...", nargs=-1)
@click.option("--all", "every", is_flag=True, help="Every stale claim.")
@click.option("--reviewer", required=True, metavar="NAME", help="Who says that they still hold.")
@click.option("--dry-run", is_flag=True, help="Only show what changed, and what would follow.")
@json_option
def reaffirm(ids: tuple[str, ...], every: bool, reviewer: str, dry_run: bool, as_json: bool) -> int:
    """Bring back stale claims whose cited lines are the same. Exit 1 if one is refused."""
    if bool(ids) == every:
        raise InputError("name the claims, or give --all", "`twinrun map status` lists them.")
    if not (reviewer.strip() and reviewer.isprintable() and len(reviewer) <= 200):
        raise InputError("--reviewer needs a name", "Give one line of up to 200 characters.")
    with _open() as codemap:
        found = codemap.reaffirm(ids, reviewer, write=not dry_run)
    click.echo(to_json(found) if as_json else text.reaffirmation(found))
    return 1 if found.refused else 0


@command.command()
@click.argument("topic", metavar="[TOPIC_OR_PATH]", nargs=-1)
@click.option(
    "--tokens", type=click.IntRange(20), default=2000, show_default=True, help="The budget."
)
@json_option
def context(topic: tuple[str, ...], tokens: int, as_json: bool) -> None:
    """Print the signatures and claims that matter most there. It needs no stored map."""
    words = " ".join(topic)
    with _open(create=True) as codemap:
        found = codemap.context(words, _as_path(words), tokens)
    click.echo(to_json(found) if as_json else found.text or "There is no source to outline.")


@command.command()
@json_option
def status(as_json: bool) -> None:
    """Show freshness, tasks, gaps and the backlog."""
    with _open() as codemap:
        found = codemap.status()
    click.echo(to_json(found) if as_json else text.status(found, with_gaps=True))


@command.command()
@click.option("--strict", is_flag=True, help="Also fail while a claim is in doubt.")
@json_option
def verify(strict: bool, as_json: bool) -> int:
    """Exit 1 if the map is stale or its generated text was edited."""
    with _open() as codemap:
        found = codemap.verify(strict=strict)
    click.echo(to_json(found) if as_json else text.verification(found))
    return 0 if found.ok else 1


@command.command()
@click.argument("path")
@click.option("--start", type=int, required=True, help="The first line, counted from 1.")
@click.option("--end", type=int, required=True, help="The last line.")
@click.option("--json", is_flag=True, expose_value=False, hidden=True)
def evidence(path: str, start: int, end: int) -> None:
    """Print a citation of some lines, as JSON."""
    repository = _repository()
    name = repository_path(repository, path)
    data = read_citable(Source.of_working_tree(repository), name)
    click.echo(to_json(cite(name, data, start, end)))


@command.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@json_option
@without_cycle_collection()
def impact(paths: tuple[str, ...], as_json: bool) -> None:
    """List the files, tests and concepts that a change can reach."""
    source = Source.of_working_tree(_repository())
    found = impact_of(source, [path for typed in paths for path in files_at(source, typed)])
    click.echo(to_json(found) if as_json else text.impact(found))


@command.command()
@json_option
def audit(as_json: bool) -> None:
    """Look for faults in the files that instruct coding agents."""
    found = audit_instructions(list_files(Source.of_working_tree(_repository())))
    click.echo(to_json(found) if as_json else text.audit(found))


@command.command("import-graph")
@click.argument("file", type=_FILE)
@json_option
def import_graph(file: Path, as_json: bool) -> None:
    """Use a Graphify graph for hints, never as evidence."""
    with _open() as codemap:
        _show(codemap.import_graph(file), as_json)


@command.command("export-graph")
@click.option("--output", type=_FILE, help="Write it here instead of printing it.")
@click.option("--json", is_flag=True, expose_value=False, hidden=True)
def export_graph(output: Path | None) -> None:
    """Print the map as a Graphify node-link graph."""
    with _open() as codemap:
        graph = to_json(codemap.export_graph())
    if output:
        store.publish(output, f"{graph}\n".encode())
    else:
        click.echo(graph)


def _repository() -> Repository:
    return Repository.find(Path.cwd())


def _as_path(words: str) -> str | None:
    return repository_path(_repository(), words) if words.strip() else None


def _open(
    mode: WriteMode | None = None, *, create: bool = False
) -> contextlib.AbstractContextManager[Map]:
    return open_map(_repository(), mode, create=create)


def _show(status: MapStatus, as_json: bool) -> None:
    click.echo(to_json(status) if as_json else text.status(status))
