"""Decide which checks run on a project, and which of them are required."""

import logging
from collections.abc import Iterator

from msgspec import Struct

from twinrun.checks import EVIDENCE, PROJECT_CHECKS, SUPPLEMENTAL_CHECKS, load_check
from twinrun.checks.protocol import Check, Task
from twinrun.model.config import CheckConfig, Config
from twinrun.model.finding import Origin
from twinrun.model.request import Request
from twinrun.review.options import Options
from twinrun.review.projects import Project, project_holding
from twinrun.source.git import Diff
from twinrun.system import userfiles
from twinrun.system.errors import InputError

log = logging.getLogger(__name__)

_NAMEABLE = PROJECT_CHECKS.keys() | SUPPLEMENTAL_CHECKS.keys()
_ENTRIES = SUPPLEMENTAL_CHECKS | EVIDENCE


class Job(Struct, frozen=True, eq=False):
    """One check, to be run on one project."""

    project: Project
    check: Check
    task: Task
    origin: Origin
    required: bool
    # The jobs that must end before this one starts.
    after: tuple["Job", ...] = ()

    @property
    def name(self) -> str:
        root = self.project.root
        return self.task.id if root == "." else f"{root} {self.task.id}"


def plan_jobs(projects: list[Project], request: Request, diff: Diff, options: Options) -> list[Job]:
    """Return every job of a review, in the order of the report."""
    _refuse_unknown_names(request, projects)
    jobs: list[Job] = []
    for project in projects:
        _refuse_unknown_tables(project.config)
        suspicions = tuple(
            each for each in options.suspicions if project_holding(projects, each.path) is project
        )
        names = dict.fromkeys([*PROJECT_CHECKS, *_commands(project.config), *_ENTRIES])
        tasks = [
            Task(
                id=name,
                settings=project.config.check(name),
                request=request,
                diff=diff,
                focus=project.focus,
                project=project.root,
                base=project.base,
                use_cache=options.may_cache,
                durations=options.durations,
                suspicions=suspicions,
                seeds=options.seeds,
                jobs=options.jobs,
                show_early=options.listener.proved,
            )
            for name in names
        ]
        jobs += _jobs(project, tasks)
    return jobs


def _jobs(project: Project, tasks: list[Task]) -> list[Job]:
    jobs: list[Job] = []
    for task in tasks:
        entry = None if _is_command(task.settings) else _ENTRIES.get(task.id)
        is_asked_for = task.id in task.request.checks or bool(entry and entry.is_asked_for(task))
        reason = "it was asked for" if is_asked_for else next(_reasons_to_run(project, task), None)
        if reason is None:
            continue
        check = load_check(task.id, is_command=_is_command(task.settings))
        required = not entry if task.settings.required is None else task.settings.required
        origin = Origin.SUPPLEMENTAL if entry else Origin.PROJECT
        after = tuple(job for job in jobs if check.runs_after(job.task.id))
        jobs.append(Job(project, check, task, origin, required or is_asked_for, after))
        log.info("%s will run: %s", jobs[-1].name, reason)
    return jobs


def _reasons_to_run(project: Project, task: Task) -> Iterator[str]:
    """Yield why a check runs that was not asked for."""
    if task.request.checks:
        return
    declared = project.head.authority.discovery.declarations(strict=True)
    if task.settings.enabled is False:
        log.info("%s is disabled by the configuration", task.id)
    elif _is_command(task.settings):
        yield "the configuration gives its command"
    elif entry := _ENTRIES.get(task.id):
        if entry.depth and task.request.depth.includes(entry.depth):
            yield f"the depth is {task.request.depth}"
    elif task.id in declared:
        yield f"the project declares it ({declared[task.id].source})"
    elif task.id in project.config.checks:
        yield "the configuration names it"


def _commands(config: Config) -> list[str]:
    return [name for name, settings in config.checks.items() if _is_command(settings)]


def _is_command(settings: CheckConfig) -> bool:
    return bool(settings.command or settings.script)


def _refuse_unknown_names(request: Request, projects: list[Project]) -> None:
    known = _NAMEABLE.union(*(_commands(project.config) for project in projects))
    for name in request.checks:
        if name not in known:
            listing = f"The checks are: {', '.join(sorted(known))}."
            raise InputError(
                f"there is no check `{name}`", userfiles.suggest(name, known) or listing
            )


def _refuse_unknown_tables(config: Config) -> None:
    """Refuse a misspelt check, which would otherwise be configured in silence and never run."""
    for name, settings in config.checks.items():
        is_known = name in _NAMEABLE or name in EVIDENCE
        if not is_known and not _is_command(settings) and settings.enabled is not False:
            remedy = userfiles.suggest(name, _NAMEABLE) or "Give it a `command`."
            raise InputError(f"[checks.{name}] is not a known check, and has no command", remedy)
