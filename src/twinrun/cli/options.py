"""Options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from twinrun.model.config import Config, ManagerName, read_config_file
from twinrun.system.errors import InputError

Decorated = Callable[..., Any]

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def stacked(*options: Callable[[Decorated], Decorated]) -> Callable[[Decorated], Decorated]:
    """Return one decorator that adds the options in the order given."""
    return lambda function: functools.reduce(lambda f, add: add(f), reversed(options), function)


_selection = stacked(
    click.option(
        "--project-config",
        type=click.Path(path_type=Path, dir_okay=False),
        help="Configuration that beats the repository's own.",
    ),
    click.option("--python", metavar="VERSION|PATH", help="The project's interpreter."),
    click.option(
        "--manager", type=click.Choice(get_args(ManagerName)), help="The project's manager."
    ),
    click.option("--environment", metavar="NAME|PATH", help="A manager's or an existing one."),
    click.option("--group", "groups", metavar="NAME", multiple=True, help="A dependency group."),
    click.option("--extra", "extras", metavar="NAME", multiple=True, help="An extra."),
    click.option(
        "--as-of",
        type=click.DateTime(["%Y-%m-%d"]),
        metavar="YYYY-MM-DD",
        callback=lambda _context, _option, moment: moment and moment.date(),
        help="Install what nothing pins as it was on that day.",
    ),
    click.option("--profile", metavar="NAME", help="An installed project profile."),
    click.option("--project-runtime", hidden=True),
)


def selection_options(function: Decorated) -> Decorated:
    """Add the flags that select a runtime, and pass them to the command as `overrides`."""

    @functools.wraps(function)
    def collect(
        *args: Any, project_config: Path | None, project_runtime: str | None, **kwargs: Any
    ) -> Any:
        if project_runtime is not None:
            raise InputError(
                "--project-runtime has been replaced by --project-config",
                'Put `python = "..."` or `environment = "..."` in a TOML file, and pass that file '
                "with --project-config.",
            )
        keys = ("python", "manager", "environment", "groups", "extras", "as_of", "profile")
        flags: dict[str, Any] = {key: kwargs.pop(key) or None for key in keys}
        overrides = Config(**flags)
        if project_config:
            overrides = overrides.over(read_config_file(project_config))
        return function(*args, overrides=overrides, **kwargs)

    return _selection(collect)
