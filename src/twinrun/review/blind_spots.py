"""Say what a review did not look at, or could see only poorly."""

import json
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from twinrun.model.check import CheckRecord, Declared
from twinrun.model.finding import Change, Finding
from twinrun.model.report import Gap, StepNotRun
from twinrun.model.request import Depth, Request
from twinrun.review.projects import Project
from twinrun.source import python as syntax
from twinrun.source.git import Diff
from twinrun.source.python.roles import FileRoles

# From this many old findings on, a linter is probably newer than the code.
_MANY_OLD_FINDINGS = 10


def steps_not_run(project: Project, request: Request) -> Iterator[StepNotRun]:
    """Yield the steps of CI that look like checks, unless a check or the configuration has them."""
    side, checks = project.head.authority, project.config.checks
    words = {word for each in checks.values() for word in each.command or ()}
    known = {*side.discovery.declarations(), *checks}
    table = "checks" if side.read("twinrun.toml") is not None else "tool.twinrun.checks"
    for step in () if request.checks else side.discovery.steps:
        if step.name in known or words.issuperset(step.argv) or step.folder != project.root:
            continue
        lines = [f"[{table}.{step.name}]", f"command = {json.dumps(step.argv, ensure_ascii=False)}"]
        if step.name == "pre-commit":
            lines.append("# A hook that fixes files will edit yours.")
        yield StepNotRun(
            command=shlex.join(step.argv),
            source=Declared(step.source, step.line),
            configuration="\n".join(lines),
            project=project.root,
        )


def unparsed_files(
    project: Project, request: Request, findings: Sequence[Finding]
) -> Iterator[Gap]:
    """Yield a gap for each changed module that twinrun's own checks could not read."""
    if not request.depth.includes(Depth.STANDARD) or request.checks or not project.base:
        return
    side, blocked = project.head, {each.path for each in findings if each.blocks}
    for change in project.focus:
        path = change.new_path or ""
        if not path.endswith(".py") or path in blocked or not syntax.parse(change.new).is_invalid:
            continue
        is_module = syntax.module_name(path, side.import_roots)
        if is_module and not FileRoles(side.source).belongs_to_tests(path):
            yield Gap(
                f"twinrun cannot parse {path} ({syntax.parse(change.new).error}), "
                "so it compared none of that file's code",
                "Correct its syntax. If that is newer than twinrun, upgrade or use --depth quick.",
            )


def notes_on_large_files(diff: Diff, request: Request) -> Iterator[str]:
    for change in diff if request.depth.includes(Depth.STANDARD) else ():
        module = syntax.parse(change.new) if change.path.endswith(".py") else None
        if module and not (module.ok or module.is_invalid):
            yield (
                f"twinrun's own checks passed over the code of {change.path}, since "
                f"{module.error}. The project's checks were run on it as usual."
            )


def notes_on_new_linters(
    checks: Sequence[CheckRecord], findings: Sequence[Finding]
) -> Iterator[str]:
    old = Counter((f.project, f.check) for f in findings if f.change is Change.EXISTING)
    for check in checks:
        count, tool = old[check.project, check.id], check.tool
        if tool and not tool.pinned and count >= _MANY_OLD_FINDINGS:
            yield (
                f"The project does not pin {tool.name}, and {tool.version} finds {count:,} faults "
                "on base too. If the project uses an older one, pin it or pass `--as-of DATE`."
            )
