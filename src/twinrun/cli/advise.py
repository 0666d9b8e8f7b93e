"""`twinrun advise`."""

from pathlib import Path
from typing import Any

import click

from twinrun.advise import AdviceRequest, Mode, Preferences, advise, archive, terminal
from twinrun.advise.providers import PROVIDERS
from twinrun.advise.providers.protocol import Auth
from twinrun.advise.replies import read_replies, read_reply
from twinrun.cli.options import json_option, stacked
from twinrun.render.json import to_json
from twinrun.render.text import one_line
from twinrun.system.errors import InputError
from twinrun.system.redact import redact

EXAMPLES = """\b
Examples:
  twinrun advise --dry-run                               verify the sources; call no model
  twinrun advise --provider claude --budget-usd 5        this branch's commits
  twinrun advise 42 --provider codex --budget-usd 5      a pull request
  twinrun advise --provider local --base-url http://127.0.0.1:8080/v1 --model NAME

\b
Costs are estimates, not a billing limit.
Exit status: 0 every selected rubric answered, whatever it advised; 2 usage error; else 3.
"""

_PATH = click.Path(path_type=Path)

_source_options = stacked(
    click.option("--tooling", metavar="SHA", help="The context commit; labelled prospective."),
    click.option("--base", metavar="SHA", help="The base. By default, the default branch."),
    click.option("--head", metavar="SHA", help="The commit to advise on. By default, HEAD."),
    click.option("--local-sources", is_flag=True, help="Make no GitHub query and no fetch."),
    click.option("--source-repo", type=_PATH, help="A Git store that holds the commits."),
    click.option("--dependencies-dir", type=_PATH, help="A folder of the dependencies' stores."),
    click.option("--repo", "github_repository", metavar="OWNER/NAME", help="The one on GitHub."),
)
_model_options = stacked(
    click.option("--provider", metavar="NAME", help=f"One of {', '.join(PROVIDERS)}."),
    click.option("--model", metavar="NAME", help="A model other than the provider's default."),
    click.option("--base-url", metavar="URL", help="The server, for `local` or a gateway."),
    click.option(
        "--auth",
        type=click.Choice([auth.value for auth in Auth]),
        help="Your subscription's login, which is the default, or an API key.",
    ),
    click.option("--budget-usd", type=float, metavar="N", help="What this run may spend."),
    click.option("--daily-cap-usd", type=float, metavar="N", help="What a day's runs may spend."),
    click.option("--jobs", "-j", type=click.IntRange(1, 10), metavar="N", help="Calls at a time."),
    click.option("--operator-config", type=_PATH, help="Your provider, budget and storage."),
)
_round_options = stacked(
    click.option("--rubrics", metavar="A,B", multiple=True, help="Ask just these rubrics."),
    click.option(
        "--mode",
        type=click.Choice([mode.value for mode in Mode]),
        help="auto: ask what has no current verdict. manual: ask again. reply: answer the author.",
    ),
    click.option("--reply-rubric", metavar="RUBRIC", help="The rubric that the author contests."),
    click.option("--reply-file", type=_PATH, help="The author's contest."),
    click.option("--replies-json", type=_PATH, help="Contests of several rubrics."),
    click.option("--shadow", metavar="LABEL", help="Run a fresh arm, for comparison."),
    click.option("--shadow-budget-usd", type=float, metavar="N", help="What that arm may spend."),
    click.option("--checks/--no-checks", default=True, help="Run the change in the sandbox."),
    click.option("--dry-run", is_flag=True, help="Verify the sources and estimate; call no model."),
    click.option("--show-prompts", is_flag=True, help="With --dry-run: print the prompts."),
)
_output_options = stacked(
    click.option("--output", type=_PATH, help="A new folder for the results."),
    click.option("--keep-workspace", is_flag=True, help="Keep the files that the model was given."),
    click.option("--post", is_flag=True, help="Publish the record on the pull request."),
    click.option("--read-records", is_flag=True, help="Show the records published for this head."),
    click.option("--costs", is_flag=True, help="List what has been spent, and stop."),
    click.option("--compare", nargs=2, metavar="ARM ARM", help="Compare two arms, and stop."),
    click.option(
        "--label",
        type=(str, click.Choice(["right", "wrong"])),
        multiple=True,
        metavar="ID right|wrong",
        help="Say whether a finding was right, and stop.",
    ),
    json_option,
)


@click.command(epilog=EXAMPLES)
@click.argument(
    "pull_request", metavar="[PR_NUMBER]", type=click.IntRange(1, 2**31), required=False
)
@_source_options
@_model_options
@_round_options
@_output_options
def command(
    *,
    costs: bool,
    compare: tuple[str, str] | None,
    label: tuple[tuple[str, str], ...],
    as_json: bool,
    **flags: Any,
) -> int:
    """Ask a model what running the code cannot answer, and test its claims before showing them."""
    request = _request(**flags)
    if costs:
        rows = archive.costs(request.preferences.storage_dir)
        click.echo(to_json(rows) if as_json else terminal.costs(rows))
        return 0
    if label:
        given = [archive.grade(Path.cwd(), request, n, right=word == "right") for n, word in label]
        click.echo(to_json(given) if as_json else terminal.grades(given))
        return 0
    if compare:
        pairs = archive.compare(Path.cwd(), request, *compare)
        click.echo(to_json(pairs) if as_json else terminal.comparison(*compare, pairs))
        return 0
    advice = advise(
        Path.cwd(), request, lambda doing: click.echo(one_line(redact(doing)), err=True)
    )
    click.echo(to_json(advice) if as_json else terminal.advice(advice))
    return advice.exit_code


def _request(
    *,
    auth: str | None,
    operator_config: Path | None,
    rubrics: tuple[str, ...],
    mode: str | None,
    reply_rubric: str | None,
    reply_file: Path | None,
    replies_json: Path | None,
    **flags: Any,
) -> AdviceRequest:
    keys = ("provider", "model", "base_url", "budget_usd", "daily_cap_usd", "jobs")
    preferences = Preferences(auth=Auth(auth) if auth else None, **{k: flags.pop(k) for k in keys})
    if operator_config:
        preferences = preferences.over(Preferences.read(operator_config))
    if (reply_rubric is None) != (reply_file is None):
        raise InputError("--reply-rubric and --reply-file go together", "Give both.")
    if reply_file and replies_json:
        raise InputError("--reply-file and --replies-json both give replies", "Give one of them.")
    replies = read_replies(replies_json) if replies_json else {}
    if reply_file:
        replies = read_reply(reply_rubric or "", reply_file)
    return AdviceRequest(
        preferences=preferences,
        rubrics=tuple(name.strip() for value in rubrics for name in value.strip(",").split(",")),
        mode=Mode(mode or (Mode.REPLY if replies else Mode.AUTO)),
        replies=replies,
        **flags,
    )
