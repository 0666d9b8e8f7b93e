"""`twinrun compare`."""

import difflib
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from twinrun.checks.validation.supplied import NOT_ISOLATED
from twinrun.checks.validation.trial import defines_tests
from twinrun.cli.options import json_option, selection_options
from twinrun.cli.progress import progress
from twinrun.cli.trust_options import trust_options
from twinrun.model.check import ExecutedOn
from twinrun.model.config import Config
from twinrun.model.request import Request, Scope
from twinrun.render.json import to_json
from twinrun.render.text import one_line, plain
from twinrun.review import Options
from twinrun.review.script import Compared, Likeness, SideResult, Subject, compare_sides
from twinrun.runtime.session import Trust
from twinrun.source.git import Repository
from twinrun.system import userfiles
from twinrun.system.errors import InputError

EXAMPLES = """\b
Examples:
  twinrun compare /tmp/try.py                       what it prints, and how it ends
  twinrun compare tests/test_cart.py::test_total    head's test, on both sides
  echo 'import app; print(app.total([]))' | twinrun compare -

\b
Exit status: 0 the same, 1 they differ, 2 usage error, 3 no conclusion.
"""

_LARGEST_SCRIPT = 2**20
_MOST_LINES = 30
_ENDINGS = {
    Likeness.SAME: (0, "SAME", "green"),
    Likeness.DIFFERENT: (1, "DIFFERENT", "red"),
    Likeness.INCONCLUSIVE: (3, "NO CONCLUSION", "yellow"),
}


@click.command(epilog=EXAMPLES)
@click.argument("script")
@click.option(
    "--scope",
    type=click.Choice([scope.value for scope in Scope if scope is not Scope.FULL]),
    default="auto",
    help="The two sides, as for `review`.",
)
@click.option("--base-ref", metavar="REF", help="Compare with the merge base of this commit.")
@click.option("--head-ref", metavar="REF", help="The commit to run, with --scope range.")
@click.option("--untrusted", is_flag=True, help="Build head in the sandbox too.")
@json_option
@selection_options
@trust_options
def command(
    *,
    script: str,
    scope: str,
    base_ref: str | None,
    head_ref: str | None,
    untrusted: bool,
    as_json: bool,
    overrides: Config,
    trust: Trust,
) -> int:
    """Run one script or test before and after a change, in the sandbox, and show both results."""
    repository = Repository.find(Path.cwd())
    subject = _subject(script, repository)
    request = Request(scope=Scope(scope), base_ref=base_ref, head_ref=head_ref, untrusted=untrusted)
    with progress() as listener:
        options = Options(overrides=overrides, trust=trust, listener=listener)
        compared = compare_sides(repository, request, subject, options)
    click.echo(to_json(compared) if as_json else "\n".join(_lines(compared)))
    return _ENDINGS[compared.result][0]


def _subject(argument: str, repository: Repository) -> Subject:
    name, mark, test = argument.partition("::")
    here, file = Path.cwd().resolve().relative_to(repository.root).as_posix(), Path(name).resolve()
    if name == "-":
        data = sys.stdin.buffer.read(_LARGEST_SCRIPT + 1)
        text = userfiles.decode(data, "the script", _LARGEST_SCRIPT)
    else:
        text = userfiles.read_text(Path(name), _LARGEST_SCRIPT)
    if not text.strip():
        raise InputError("the script is empty", "Have it print or assert what matters.")
    if name != "-" and file.is_relative_to(repository.root):
        here = file.relative_to(repository.root).as_posix()
        is_ignored = repository.ask("check-ignore", "--", here) is not None
        if mark or (defines_tests(text) and not is_ignored):
            return Subject(here, test=here + mark + test)
    if mark:
        raise InputError(
            f"{name} is outside the repository", "Give the file without a test's name."
        )
    return Subject(here, script=text)


def _lines(compared: Compared) -> Iterator[str]:
    base, head = compared.base, compared.head
    shown = [_printed(base), _printed(head)]
    if (base.outcome, base.reason, shown[0]) == (head.outcome, head.reason, shown[1]):
        yield from _side("both sides", head, shown[1])
    else:
        is_long = max(map(len, shown)) > _MOST_LINES
        yield from _side(f"base ({base.source.label})", base, [] if is_long else shown[0])
        yield from _side(f"head ({head.source.label})", head, [] if is_long else shown[1])
        if is_long:
            yield from _indented(
                list(difflib.unified_diff(shown[0], shown[1], n=1, lineterm=""))[2:]
            )
    if head.executed_on is ExecutedOn.TRUSTED_HOST:
        yield f"{NOT_ISOLATED.capitalize()}."
    _, word, colour = _ENDINGS[compared.result]
    about = (compared.project != "." and f"in {compared.project}", compared.reason)
    said = one_line("; ".join(each for each in about if each))
    yield f"{click.style(word, fg=colour, bold=True)}  {said}".rstrip()
    if compared.remedy:
        yield f"     next: {one_line(compared.remedy)}"


def _printed(side: SideResult) -> list[str]:
    errors = (f"stderr: {line}" for line in (side.error_output or "").splitlines())
    return [*(side.output or "").splitlines(), *errors]


def _side(name: str, side: SideResult, printed: list[str]) -> Iterator[str]:
    yield one_line(f"{name}  {side.outcome}  {side.reason or ''}")
    yield from _indented(printed)


def _indented(lines: list[str]) -> Iterator[str]:
    yield from (f"    {plain(line)[:400]}" for line in lines[:_MOST_LINES])
    if more := lines[_MOST_LINES:]:
        yield f"    … and {len(more):,} more lines (--json has them)"
