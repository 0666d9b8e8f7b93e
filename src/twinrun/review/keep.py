"""Save a finding's reproduction as a test that the project's linters and formatters accept."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from twinrun.checks import PROJECT_CHECKS
from twinrun.checks.analyzers import Analyzer, Stopped
from twinrun.checks.validation.saving import module_for
from twinrun.model.finding import Finding, Observation
from twinrun.model.report import Report
from twinrun.model.request import Depth, Request
from twinrun.review.options import Options
from twinrun.review.plan import Job, plan_jobs
from twinrun.review.projects import open_projects, project_holding
from twinrun.source import python as syntax
from twinrun.source.git import Comparison, Diff, FileChange, Repository, Source
from twinrun.system.errors import InputError, TwinrunError

# One tool's fix, or a comment that silences it, can give another something new to say.
_MOST_ROUNDS = 6


def save_reproduction(
    repository: Repository, report: Report, finding: Finding, file: Path, options: Options
) -> list[str]:
    """Write the test to a new file, and return what its reader should know."""
    text, notes = module_for(finding), []
    if os.path.lexists(file):
        raise InputError(f"{file} exists, and is left as it is", "Name a new file.")
    if report.request and report.request.untrusted:
        # The checkout may be the stranger's, whose tools and settings must not run here.
        notes = ["It came from an untrusted review, so read it before you run it."]
    elif file.resolve().is_relative_to(repository.root):
        path = file.resolve().relative_to(repository.root).as_posix()
        try:
            text, notes = _in_style(Source.of_working_tree(repository), path, text, options)
        except (TwinrunError, Stopped) as error:
            notes = [f"It may need formatting, since a tool could not run: {error}."]
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("x", encoding="utf-8", errors="replace", newline="") as opened:
            opened.write(text)
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}", "Check the path.") from None
    return notes


def _in_style(source: Source, path: str, text: str, options: Options) -> tuple[str, list[str]]:
    diff = Diff((FileChange(source, source, None, path),))
    with open_projects(Comparison(source, source), diff, diff, options) as projects:
        holding = [project_holding(projects, path)] if projects else []
        jobs = plan_jobs(holding, Request(depth=Depth.QUICK), diff, options)
        tools = [
            (job.check, job)
            for job in jobs
            if job.task.id in PROJECT_CHECKS
            and isinstance(job.check, Analyzer)
            and job.check.from_stdin
        ]
        return _settle(tools, path, text)


def _settle(tools: Sequence[tuple[Analyzer, Job]], path: str, text: str) -> tuple[str, list[str]]:
    """Apply the tools' fixes until nothing changes, and then silence what they cannot fix."""
    silenced: set[str] = set()
    for _round in range(_MOST_ROUNDS):
        before = text
        for tool, job in tools:
            if not tool.silencing:
                text, _ = tool.tidy(job.project.head, job.task, path, text)
        for tool, job in tools:
            if tool.silencing:
                fixed, left = tool.tidy(job.project.head, job.task, path, text)
                left = [each for each in left if each.rule and fixed == text]
                silenced.update(each.rule or "" for each in left)
                text = _silenced(fixed, left, *tool.silencing)
        if text == before:
            break
    else:
        return text, ["The project's linters and formatters did not agree on it, so run them."]
    return text, [f"It silences {', '.join(sorted(silenced))}."] if silenced else []


def _silenced(text: str, left: Sequence[Observation], comment: str, is_for_file: bool) -> str:
    if not left:
        return text
    if is_for_file:
        rules = sorted({each.rule or "" for each in left})
        # A few to a line, since the line's length is linted too.
        groups = (", ".join(rules[at : at + 5]) for at in range(0, len(rules), 5))
        return "".join(f"{comment.format(group)}\n" for group in groups) + text
    lines, by_line = text.split("\n"), defaultdict(set)
    for each in left:
        by_line[each.line or 1].add(each.rule or "")
    for number, names in by_line.items():
        code, _, earlier = lines[number - 1].partition(f"  {comment.format('')}")
        listed = ",".join(filter(None, (earlier, *sorted(names))))
        lines[number - 1] = f"{code}  {comment.format(listed)}"
    marked = "\n".join(lines)
    # A comment that lands inside a string would change the test.
    old, new = (syntax.parse(each.encode(errors="replace")) for each in (text, marked))
    return text if syntax.differences(old, new) else marked
