"""Which checks run on a project, and which of them are required."""

from msgspec import Struct

from twinrun.checks import PROJECT_CHECKS, SUPPLEMENTAL_CHECKS, load_check
from twinrun.checks.protocol import Check, Task
from twinrun.model.config import CheckConfig, Config
from twinrun.model.finding import Origin
from twinrun.model.request import Request
from twinrun.review.options import Options
from twinrun.review.projects import Project
from twinrun.source.git import Diff
from twinrun.system import userfiles
from twinrun.system.errors import InputError

_KNOWN = PROJECT_CHECKS.keys() | SUPPLEMENTAL_CHECKS.keys()


class Job(Struct, frozen=True):
    project: Project
    check: Check
    task: Task
    origin: Origin
    required: bool

    @property
    def name(self) -> str:
        root = self.project.root
        return self.task.id if root == "." else f"{root} {self.task.id}"


def plan_checks(project: Project, request: Request, diff: Diff, options: Options) -> list[Job]:
    config = project.config
    _refuse_unknown_tables(config)
    names = _named(request, config) or _found(project, request)
    jobs = []
    for name in names:
        settings = config.check(name)
        supplemental = name in SUPPLEMENTAL_CHECKS and not _is_custom(settings)
        required = not supplemental if settings.required is None else settings.required
        task = Task(
            id=name,
            settings=settings,
            request=request,
            diff=diff,
            focus=project.focus,
            alongside=frozenset(names),
            use_cache=options.may_cache,
            durations=options.durations,
            base=project.base,
        )
        jobs.append(
            Job(
                project,
                load_check("command" if _is_custom(settings) else name),
                task,
                Origin.SUPPLEMENTAL if supplemental else Origin.PROJECT,
                required or name in _insisted_on(request),
            )
        )
    return jobs


def refuse_unknown_checks(request: Request, projects: list[Project]) -> None:
    known = _KNOWN.union(*(_custom(project.config) for project in projects))
    for name in request.checks:
        if name not in known:
            listing = f"The checks are: {', '.join(sorted(known))}."
            raise InputError(
                f"there is no check `{name}`", userfiles.suggest(name, known) or listing
            )


def _insisted_on(request: Request) -> tuple[str, ...]:
    return (*request.checks, "behavior") if request.expect_same_behavior else request.checks


def _named(request: Request, config: Config) -> list[str]:
    order = dict.fromkeys([*PROJECT_CHECKS, *_custom(config), *SUPPLEMENTAL_CHECKS])
    return [name for name in order if request.checks and name in _insisted_on(request)]


def _found(project: Project, request: Request) -> list[str]:
    if request.checks:
        return []
    config = project.config
    declared = project.head.authority.discovery.declarations(strict=True)
    own = [name for name in PROJECT_CHECKS if name in declared or name in config.checks]
    supplemental = [
        name
        for name, (_, depth) in SUPPLEMENTAL_CHECKS.items()
        if request.depth.includes(depth) or name in _insisted_on(request)
    ]
    return [
        name
        for name in dict.fromkeys([*own, *_custom(config), *supplemental])
        if config.check(name).enabled is not False or name in _insisted_on(request)
    ]


def _custom(config: Config) -> list[str]:
    return [name for name, settings in config.checks.items() if _is_custom(settings)]


def _is_custom(settings: CheckConfig) -> bool:
    return bool(settings.command or settings.script)


def _refuse_unknown_tables(config: Config) -> None:
    """A misspelt check would otherwise be configured in silence, and never run."""
    for name, settings in config.checks.items():
        is_known = name in _KNOWN or name in ("suspicions", "validation")  # They take a `timeout`.
        if not is_known and not _is_custom(settings) and settings.enabled is not False:
            remedy = userfiles.suggest(name, _KNOWN) or "Give it a `command`."
            raise InputError(f"[checks.{name}] is not a known check, and has no command", remedy)
