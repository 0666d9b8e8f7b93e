"""Plan and run the checks of each project that a change touches."""

from collections.abc import Callable, Iterator
from functools import cache, partial

from msgspec.structs import replace

from twinrun.model.check import Status
from twinrun.model.finding import Origin
from twinrun.model.report import Gap, Report
from twinrun.model.request import Request
from twinrun.review import evidence, sources
from twinrun.review.cache import ResultCache
from twinrun.review.compare import Result, run_job
from twinrun.review.execute import Executor
from twinrun.review.options import Options
from twinrun.review.plan import Job, plan_checks, refuse_unknown_checks
from twinrun.review.projects import Project
from twinrun.review.schedule import in_parallel
from twinrun.review.stopwatch import Stopwatch
from twinrun.review.verdict import once_each, ranked
from twinrun.source.git import Comparison, Diff


def check_projects(
    report: Report,
    request: Request,
    comparison: Comparison,
    diff: Diff,
    projects: list[Project],
    options: Options,
    clock: Stopwatch,
) -> Report:
    """The report with all that the checks, and the evidence beside them, have shown."""
    head = comparison.head
    impact = cache(partial(evidence.impact, comparison, diff, request))
    with clock.stage("plan"):
        refuse_unknown_checks(request, projects)
        jobs = [job for project in projects for job in plan_checks(project, request, diff, options)]
    with clock.stage("checks"):
        stored = ResultCache()
        executor = Executor(stored, lambda: not head.moved())
        results = _run_jobs(jobs, executor, options, clock, when_idle=impact)
        stored.evict()
    with clock.stage("evidence"):
        results += evidence.examine_suspicions(projects, options)
        records = tuple(result.record for result in results)
        validations = evidence.run_declared_commands(projects, records, request, options)
    with clock.stage("source"):
        gaps = (
            *sources.source_gaps(head, diff),
            *(gap for project in projects for gap in project.head.environment.gaps()),
            *_unchecked(projects, results, request),
        )
    return replace(
        report,
        projects=tuple(project.head.environment.record for project in projects),
        checks=records,
        findings=ranked(once_each([finding for each in results for finding in each.findings])),
        validations=validations,
        gaps=tuple(dict.fromkeys(gaps)),
        notes=tuple(sources.notes(comparison)),
        impact=impact(),
    )


def _run_jobs(
    jobs: list[Job],
    executor: Executor,
    options: Options,
    clock: Stopwatch,
    when_idle: Callable[[], object],
) -> list[Result]:
    """The slowest start first. `when_idle` runs once every job has started and a worker is free."""
    results: dict[int, Result] = {}

    def work(job: Job) -> None:
        options.listener.check_started(job.name)
        result = results[id(job)] = run_job(job, executor, clock.epoch)
        options.listener.check_finished(job.name, result.record, result.findings)

    queue = sorted(jobs, key=lambda job: -job.check.usual_seconds)
    in_parallel([*(partial(work, job) for job in queue), when_idle], options.jobs)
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
