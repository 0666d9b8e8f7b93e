"""`twinrun runtime`: see, build and use the project's environment."""

import sys
import time
from contextlib import AbstractContextManager
from pathlib import Path

import click
from msgspec.structs import asdict

from twinrun.cli.options import json_option, selection_options
from twinrun.model.config import Config
from twinrun.model.project import ProjectRecord
from twinrun.model.report import Report, Sources, Verdict, this_controller
from twinrun.render import runtime as render
from twinrun.render.json import to_json
from twinrun.render.text import counted, one_line
from twinrun.runtime import inventory
from twinrun.runtime.checkout import Checkout, record_with_checks
from twinrun.runtime.host import HostSession
from twinrun.runtime.side import Side
from twinrun.source.git import Source
from twinrun.system.errors import InputError
from twinrun.system.process import Command
from twinrun.system.process.attached import run_attached

EXAMPLES = """\b
Examples:
  twinrun runtime inspect              what would be used, and why
  twinrun runtime prepare              build it now, as a review would
  twinrun runtime exec -- pytest -x    run a command in it
  twinrun runtime clean --days 7       free what has not been used for a week
"""


@click.group("runtime", epilog=EXAMPLES)
def command() -> None:
    """See, build and use the project's environment.

    In a repository of several projects, the current folder says which is meant.
    """


@command.command()
@selection_options
@json_option
def inspect(overrides: Config, as_json: bool) -> int:
    """Show the interpreter, manager, dependencies and checks, and why each was chosen.

    It installs nothing and runs none of the project's code.
    """
    with _sides(Checkout.at(Path.cwd()), overrides) as sides:
        return _answer([record_with_checks(side) for side in sides], sides[0].source, as_json)


@command.command()
@selection_options
@json_option
def prepare(overrides: Config, as_json: bool) -> int:
    """Build the environment for the working tree, outside the repository."""
    with _sides(Checkout.at(Path.cwd()), overrides) as sides:
        return _answer([side.environment.prepare() for side in sides], sides[0].source, as_json)


@command.command("exec", context_settings={"allow_interspersed_args": False})
@selection_options
@click.argument("argv", nargs=-1, required=True, type=click.UNPROCESSED)
def execute(overrides: Config, argv: tuple[str, ...]) -> int:
    """Run a command in the environment, and exit with its status.

    Unless your own environment serves the project, the command runs in a copy of the working
    tree, so what it writes there does not reach your files.
    """
    checkout = Checkout.at(Path.cwd())
    with _sides(checkout, overrides) as sides:
        if len(sides) > 1 and sides[0].project != ".":
            listed = ", ".join(side.project for side in sides)
            raise InputError(f"there are several projects: {listed}", "Run it in one's folder.")
        with sides[0].session() as session:
            assert isinstance(session, HostSession)
            here = session.root / checkout.here
            return run_attached(session.complete(Command(argv, here if here.is_dir() else None)))


@command.command("list")
@json_option
def list_kept(as_json: bool) -> int:
    """List the environments and snapshots that twinrun keeps, for every repository."""
    sized = [(kept, kept.size()) for kept in inventory.list_kept()]
    if as_json:
        click.echo(to_json({"kept": [asdict(kept) | {"bytes": size} for kept, size in sized]}))
    else:
        click.echo(render.inventory(sized))
    return 0


@command.command()
@click.option("--days", type=click.IntRange(0), default=0, help="Keep what was used since then.")
@click.option("--dry-run", is_flag=True, help="Only say what would be removed.")
@json_option
def clean(days: int, dry_run: bool, as_json: bool) -> int:
    """Remove those environments and snapshots. Your own, and any in use, are left alone."""
    old = [k for k in inventory.list_kept() if time.time() - k.last_used >= days * inventory.DAY]
    sizes = {kept: kept.size() for kept in old}
    removed = [kept for kept in old if dry_run or inventory.remove(kept)]
    in_use = [kept for kept in old if kept not in removed]
    freed = sum(sizes[kept] for kept in removed)
    if not (days or dry_run):
        inventory.remove_leftovers()
    if as_json:
        click.echo(
            to_json({"removed": removed, "in_use": in_use, "bytes": freed, "dry_run": dry_run})
        )
        return 0
    done = f"{'would remove' if dry_run else 'removed'} {counted(len(removed), 'item')}"
    busy = f"; {len(in_use)} in use" if in_use else ""
    click.echo(f"{done}, {render.size(freed)}{busy}")
    return 0


def _sides(checkout: Checkout, overrides: Config) -> AbstractContextManager[list[Side]]:
    projects = checkout.projects if checkout.here == "." else checkout.nearest
    return checkout.sides(projects, overrides, _progress)


def _progress(message: str) -> None:
    if sys.stderr.isatty():
        click.echo(one_line(message), err=True)


def _answer(records: list[ProjectRecord], source: Source, as_json: bool) -> int:
    complete = not any(record.failure for record in records)
    report = Report(
        verdict=Verdict.PASS if complete else Verdict.INCOMPLETE,
        complete=complete,
        source=Sources(head=source.record),
        controller=this_controller(),
        projects=tuple(records),
    )
    click.echo(to_json(report) if as_json else "\n\n".join(map(render.project, records)))
    return report.verdict.exit_code
