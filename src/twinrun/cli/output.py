"""The options that say where a report goes, and in which format."""

import functools
import shutil
from pathlib import Path
from typing import Any

import click
from msgspec import Struct

from twinrun.cli.options import Decorated, json_option, stacked
from twinrun.model.report import Report
from twinrun.render import formats, terminal
from twinrun.render.github import write_step_summary
from twinrun.system.errors import InputError


class Output(Struct, frozen=True):
    format: str | None
    file: Path | None
    show_existing: bool
    show_intended: bool
    timings: bool

    def write(self, report: Report) -> None:
        """Print the report, or save it in the file and print the terminal's format."""
        name = self.format or ("json" if self.file else "terminal")
        if name == "github":
            write_step_summary(report)
        # --json promises JSON on stdout, whatever else is written.
        shown = "terminal" if self.file and self.format != "json" else name
        click.echo(self._render(report, shown, colour=True))
        if self.file:
            text = self._render(report, name, colour=False)
            self.file.write_bytes(f"{text}\n".encode(errors="backslashreplace"))

    def _render(self, report: Report, name: str, colour: bool) -> str:
        if name != "terminal":
            return formats.render(report, name)
        return terminal.render(
            report,
            colour=colour,
            show_existing=self.show_existing,
            show_intended=self.show_intended,
            timings=self.timings,
            width=shutil.get_terminal_size((terminal.WIDTH, 0)).columns,
        )


_options = stacked(
    json_option,
    click.option("--format", "format_name", type=click.Choice(formats.FORMATS), help="The format."),
    click.option(
        "--out",
        type=click.Path(path_type=Path, dir_okay=False, writable=True),
        help="Save the report in this file: as JSON, unless --format says otherwise.",
    ),
    click.option("--show-existing", is_flag=True, help="List every finding, old ones too."),
    click.option("--show-intended", is_flag=True, help="Unfold the intended differences."),
    click.option("--timings", is_flag=True, help="Say where the time went."),
)


def output_options(function: Decorated) -> Decorated:
    """Add the options, and pass them to the command as `output`."""

    @functools.wraps(function)
    def collect(
        *args: Any,
        as_json: bool,
        format_name: str | None,
        out: Path | None,
        show_existing: bool,
        show_intended: bool,
        timings: bool,
        **kwargs: Any,
    ) -> Any:
        if as_json and format_name not in (None, "json"):
            raise InputError(f"--json and --format {format_name} disagree", "Give one of them.")
        if out and not out.absolute().parent.is_dir():
            raise InputError(f"cannot write {out}: its folder does not exist", "Create the folder.")
        output = Output(
            "json" if as_json else format_name, out, show_existing, show_intended, timings
        )
        return function(*args, output=output, **kwargs)

    return _options(collect)
