"""One pass, in one direction: scope, sources, plan, checks, matching, verdict."""

import contextlib
import time
from collections.abc import Iterator

from msgspec.structs import replace

from twinrun import store
from twinrun.errors import InputError
from twinrun.git import Comparison, Diff, Repository, diff_sources, resolve_scope
from twinrun.model.check import Status
from twinrun.model.finding import Origin
from twinrun.model.report import Gap, Report, Verdict, this_controller
from twinrun.model.request import Request, Scope
from twinrun.redact import redact
from twinrun.review import evidence, sources
from twinrun.review.cache import ResultCache
from twinrun.review.compare import Result, run_job
from twinrun.review.execute import Executor
from twinrun.review.options import Options
from twinrun.review.plan import Job, plan_checks, refuse_unknown_checks
from twinrun.review.projects import Project, focus_on, open_projects
from twinrun.review.schedule import in_parallel
from twinrun.review.verdict import decide, once_each, ranked

_ANOTHER_SCOPE = {
    Scope.AUTO: "Review the last commit with `--base-ref HEAD~1`, or all with `--scope full`.",
    Scope.WORKTREE: "Review the branch with `--scope auto`, or all with `--scope full`.",
    Scope.INDEX: "Stage a change with `git add`, or review unstaged ones with `--scope worktree`.",
    Scope.RANGE: "Name the commits with `--base-ref` and `--head-ref`.",
    Scope.FULL: "The repository has no files.",
}


class Stopwatch:
    def __init__(self) -> None:
        self.epoch = time.monotonic()
        self.stages: dict[str, float] = {}

    @contextlib.contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started = time.monotonic()
        yield
        self.stages[name] = round(self.stages.get(name, 0) + time.monotonic() - started, 3)


def run_review(repository: Repository, request: Request, options: Options | None = None) -> Report:
    request, options = _agree_on_trust(request, options or Options())
    _refuse_state_inside(repository)
    clock = Stopwatch()
    with clock.stage("source"):
        comparison = resolve_scope(repository, request.scope, request.base_ref, request.head_ref)
        diff = diff_sources(comparison.base, comparison.head)
        focus = focus_on(request.paths, comparison, diff)
        report = Report(
            verdict=Verdict.INCOMPLETE,
            complete=False,
            source=sources.describe(comparison, diff),
            request=request,
            controller=this_controller(),
        )
    if focus or options.suspicions:
        with open_projects(comparison, diff, focus, options) as projects:
            report = _review(report, request, comparison, diff, projects, options, clock)
    else:
        report = replace(report, notes=(f"Nothing changed. {_ANOTHER_SCOPE[request.scope]}",))
    timings = clock.stages | {"total": round(time.monotonic() - clock.epoch, 3)}
    return redact(decide(replace(report, timings=timings)))


def _review(
    report: Report,
    request: Request,
    comparison: Comparison,
    diff: Diff,
    projects: list[Project],
    options: Options,
    clock: Stopwatch,
) -> Report:
    head = comparison.head
    with clock.stage("plan"):
        refuse_unknown_checks(request, projects)
        jobs = [job for project in projects for job in plan_checks(project, request, diff, options)]
    with clock.stage("checks"):
        cache = ResultCache()
        results = _run_jobs(jobs, Executor(cache, lambda: not head.moved()), options, clock)
        cache.evict()
    with clock.stage("evidence"):
        results += evidence.examine_suspicions(projects, options)
        records = tuple(result.record for result in results)
        validations = evidence.run_declared_commands(projects, records, request, options)
        impact = evidence.impact(comparison, diff, request)
    with clock.stage("source"):
        gaps = (
            *sources.source_gaps(head, diff),
            *(gap for project in projects for gap in project.head.disturbances()),
            *_unchecked(projects, results, request),
        )
    return replace(
        report,
        projects=tuple(project.head.record for project in projects),
        checks=records,
        findings=ranked(once_each([finding for each in results for finding in each.findings])),
        validations=validations,
        gaps=tuple(dict.fromkeys(gaps)),
        notes=tuple(sources.notes(comparison)),
        impact=impact,
    )


def _run_jobs(
    jobs: list[Job], executor: Executor, options: Options, clock: Stopwatch
) -> list[Result]:
    def work(job: Job) -> Result:
        options.listener.check_started(job.name)
        result = run_job(job, executor, clock.epoch)
        options.listener.check_finished(job.name, result.record, result.findings)
        return result

    queue = sorted(jobs, key=lambda job: -job.check.usual_seconds)
    results = dict(zip(map(id, queue), in_parallel(work, queue, options.jobs), strict=True))
    return [results[id(job)] for job in jobs]


def _unchecked(projects: list[Project], results: list[Result], request: Request) -> Iterator[Gap]:
    """Finding nothing to run is never a pass."""
    if not projects:
        yield Gap(
            "no Python project holds the changed files, so no check ran",
            "Name a project's folder as PATH, or review every project with --scope full.",
        )
    for project in () if request.checks else projects:
        records = (result.record for result in results if result.record.project == project.root)
        own = [r for r in records if r.origin is Origin.PROJECT or r.required]
        if not any(r.status is Status.COMPLETED or r.leaves_incomplete for r in own):
            where = "" if project.root == "." else f" in {project.root}"
            yield Gap(
                f"found no check of the project's own to run{where}",
                "Name one with --check (such as `--check pytest`), or give it a command in "
                "[tool.twinrun.checks.NAME].",
            )


def _agree_on_trust(request: Request, options: Options) -> tuple[Request, Options]:
    untrusted = request.untrusted or options.trust.untrusted
    trust = replace(options.trust, untrusted=untrusted)
    return replace(request, untrusted=untrusted), replace(options, trust=trust)


def _refuse_state_inside(repository: Repository) -> None:
    state = store.cache_dir()
    # A home folder kept in Git holds the cache too, and is harmless where Git ignores it.
    if state.is_relative_to(repository.root) and repository.ask("check-ignore", str(state)) is None:
        raise InputError(
            f"twinrun keeps its state in {state}, which is inside the repository",
            "Set TWINRUN_HOME to a folder outside it.",
        )
