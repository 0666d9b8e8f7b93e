"""`twinrun review`."""

import os
import re
from pathlib import Path

import click

from twinrun.checks import PROJECT_CHECKS, SUPPLEMENTAL_CHECKS
from twinrun.checks.tests.shards import read_durations
from twinrun.checks.validation import read_suspicions
from twinrun.cli.options import selection_options
from twinrun.cli.output import Output, output_options
from twinrun.cli.post import post_report
from twinrun.cli.progress import progress
from twinrun.cli.trust_options import trust_options
from twinrun.model.config import Config
from twinrun.model.request import Depth, Request, Scope, Shard
from twinrun.review import Interrupted, Options, run_review
from twinrun.review.pull import Pull
from twinrun.review.saved import remember
from twinrun.runtime.session import Trust
from twinrun.source import python as syntax
from twinrun.source.git import Repository
from twinrun.system import userfiles
from twinrun.system.errors import InputError

EXAMPLES = """\b
Examples:
  twinrun review                                this branch, with what is not yet committed
  twinrun review --depth quick --scope index    what is staged, by the project's own checks
  twinrun review --base-ref HEAD~1              the last commit, and what followed it
  twinrun review src/app/cart.py                one file, whether or not it changed
  twinrun review --expect-same-behavior         check a refactoring
  twinrun review --pr 41 --post                 a pull request, with the result as comments
  twinrun review --untrusted --scope range --head-ref stranger

\b
Exit status: 0 pass or nothing changed, 1 blocking findings, 2 usage error, 3 incomplete.
"""

_FILE = click.Path(path_type=Path, dir_okay=False)
_LARGEST_SEED = 2**20


def _shard(_context: click.Context, _option: click.Parameter, value: str | None) -> Shard | None:
    if value is None:
        return None
    match = re.fullmatch(r"(\d{1,4})/(\d{1,4})", value)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("write it as I/N, with I from 1 to N, such as 2/4.")
    return Shard(int(match[1]), int(match[2]))


def _check_ids(_context: click.Context, _option: click.Parameter, start: str) -> list[str]:
    return [name for name in (*PROJECT_CHECKS, *SUPPLEMENTAL_CHECKS) if name.startswith(start)]


@click.command(epilog=EXAMPLES)
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(path_type=Path))
@click.option(
    "--scope",
    type=click.Choice([scope.value for scope in Scope]),
    default="auto",
    help="auto: this branch and the working tree. worktree: what is not committed. "
    "index: what is staged. range: two commits. full: everything.",
)
@click.option("--base-ref", metavar="REF", help="Compare with the merge base of this commit.")
@click.option("--head-ref", metavar="REF", help="The commit to review, with --scope range.")
@click.option(
    "--pr",
    type=click.IntRange(1),
    metavar="N",
    help="Review this pull request, or its merge if that is checked out. A fork's is untrusted.",
)
@click.option("--post", is_flag=True, help="With --pr: comment on the pull request.")
@click.option(
    "--depth",
    type=click.Choice([depth.value for depth in Depth]),
    default="standard",
    help="quick: the project's own checks. standard: also run both sides against each other. "
    "deep: also mutants, and a longer search.",
)
@click.option(
    "--check",
    "checks",
    metavar="ID",
    multiple=True,
    shell_complete=_check_ids,
    help="Run just this check.",
)
@click.option("--expect-same-behavior", is_flag=True, help="Block on any change in behavior.")
@click.option(
    "--context",
    type=_FILE,
    help="The author's words on the change, such as a task. What they speak of is `announced`.",
)
@click.option(
    "--seed",
    "seeds",
    type=_FILE,
    multiple=True,
    help="Python calls or tests for the search to start from, and vary.",
)
@click.option("--suspicions", type=_FILE, help="Your own findings, as JSON, to be tested.")
@click.option("--untrusted", is_flag=True, help="Run all of head's code in the sandbox.")
@click.option(
    "--enforcement",
    type=click.Choice(["enforce", "shadow"]),
    default="enforce",
    help="shadow: exit 0 whatever the verdict.",
)
@output_options
@click.option("--all-tests", is_flag=True, help="Run every test, at quick depth too.")
@click.option(
    "--select-tests", is_flag=True, help="Run only the tests that the change seems to reach."
)
@click.option(
    "--time-limit",
    type=click.FloatRange(0, 10**6, min_open=True),
    metavar="SECONDS",
    help="Stop after this long, and report what was found.",
)
@click.option("--no-cache", is_flag=True, help="Use no result of an earlier review.")
@click.option("--jobs", "-j", type=click.IntRange(1, 256), metavar="N", help="Checks at a time.")
@click.option("--shard", metavar="I/N", callback=_shard, help="Run part I of N; see report merge.")
@click.option("--durations", type=_FILE, help="Test durations by which to balance the shards.")
@selection_options
@trust_options
def command(
    *,
    paths: tuple[Path, ...],
    scope: str,
    base_ref: str | None,
    head_ref: str | None,
    pr: int | None,
    post: bool,
    depth: str,
    checks: tuple[str, ...],
    expect_same_behavior: bool,
    context: Path | None,
    seeds: tuple[Path, ...],
    suspicions: Path | None,
    untrusted: bool,
    enforcement: str,
    output: Output,
    all_tests: bool,
    select_tests: bool,
    time_limit: float | None,
    no_cache: bool,
    jobs: int | None,
    shard: Shard | None,
    durations: Path | None,
    overrides: Config,
    trust: Trust,
) -> int:
    """Run the project before and after a change, and report what the change broke."""
    repository = Repository.find(Path.cwd())
    request = Request(
        scope=Scope(scope),
        depth=Depth(depth),
        base_ref=base_ref,
        head_ref=head_ref,
        paths=tuple(_from_root(path, repository) for path in paths),
        checks=tuple(name for value in checks for name in value.split(",")),
        shard=shard,
        all_tests=all_tests,
        select_tests=select_tests,
        expect_same_behavior=expect_same_behavior,
        untrusted=untrusted,
    )
    if all_tests and select_tests:
        raise InputError("--all-tests and --select-tests disagree", "Give one of them.")
    if post and not pr:
        raise InputError("--post needs a pull request", "Name it with --pr N.")
    pull, is_interrupted = None, False
    prose = {"the context": userfiles.read_text(context)} if context else {}
    with progress() as listener:
        if pr:
            listener.working(f"fetching pull request {pr}")
            pull = Pull.open(repository, pr, request, post=post)
            request = pull.request(request)
            prose["the pull request"] = f"{pull.about.title}\n\n{pull.about.body}"
        options = Options(
            overrides=overrides,
            trust=trust,
            suspicions=read_suspicions(suspicions) if suspicions else (),
            context=prose,
            seeds=_read_seeds(seeds),
            jobs=jobs,
            time_limit=time_limit,
            use_cache=not no_cache,
            durations=read_durations(durations) if durations else {},
            listener=listener,
        )
        try:
            report = run_review(pull.repository if pull else repository, request, options)
        except Interrupted as interruption:
            report, is_interrupted = interruption.report, True
    report = pull.placed(report) if pull else report
    remember(repository, report, overrides)
    output.write(report)
    if is_interrupted:
        raise click.Abort
    delivered = post_report(pull, report) if pull and post else True
    if enforcement == "shadow":
        return 0
    return report.verdict.exit_code or (0 if delivered else 3)


def _read_seeds(files: tuple[Path, ...]) -> dict[str, str]:
    seeds: dict[str, str] = {}
    for file in files:
        text = userfiles.read_text(file, _LARGEST_SEED)
        if not (module := syntax.parse(text.encode(errors="replace"))).ok:
            raise InputError(f"{file} is not valid Python: {module.error}", "Correct that line.")
        seeds[str(file) if file.name in seeds else file.name] = text
    return seeds


def _from_root(path: Path, repository: Repository) -> str:
    # A link is reviewed as itself, so only its folder is resolved.
    absolute = Path(os.path.abspath(path))
    real = absolute.resolve() if absolute.is_dir() else absolute.parent.resolve() / absolute.name
    if not real.is_relative_to(repository.root):
        raise InputError(f"{path} is outside the repository", f"Name a path in {repository.root}.")
    return real.relative_to(repository.root).as_posix()
