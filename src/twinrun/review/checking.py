"""Plan and run the checks of each project that a change touches."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from functools import cache, partial

from msgspec.structs import replace

from twinrun.checks import EVIDENCE
from twinrun.codemap import impact_of
from twinrun.model.check import CheckRecord, Status
from twinrun.model.finding import Origin
from twinrun.model.report import Gap, Impact, Report
from twinrun.model.request import Request
from twinrun.review import blind_spots, sources
from twinrun.review.cache import ResultCache
from twinrun.review.compare import Result, run_job
from twinrun.review.execute import Executor
from twinrun.review.interruption import RUN_AGAIN
from twinrun.review.options import Options
from twinrun.review.plan import Job, plan_jobs
from twinrun.review.projects import Project
from twinrun.review.prose import Prose
from twinrun.review.schedule import Stop, run_jobs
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
) -> tuple[Report, Stop | None]:
    """Run the checks, and return the report with all that they showed, and any early stop."""
    head, stored = comparison.head, ResultCache()
    executor = Executor(stored, lambda: not head.moved())
    prose = Prose(comparison, diff, options.context)
    impact = cache(partial(_impact, comparison, diff, request))

    def run(job: Job, earlier: Mapping[str, Future[CheckRecord]]) -> Result:
        options.listener.check_started(job.name)
        job = replace(job, task=replace(job.task, earlier=earlier))
        result = run_job(job, executor, prose, clock.epoch)
        options.listener.check_finished(job.name, result.record, result.findings)
        return result

    with clock.stage("plan"):
        jobs = plan_jobs(projects, request, diff, options)
    with clock.stage("checks"):
        limit = options.time_limit
        left = None if limit is None else max(limit - clock.elapsed, 0)
        results, stop = run_jobs(jobs, run, options.jobs, when_idle=impact, seconds=left)
        stored.evict()
    records = tuple(
        result.record
        for job, result in zip(jobs, results, strict=True)
        if job.check.is_listed or not (stop or result.record.status.is_conclusive)
    )
    findings = ranked(once_each([finding for each in results for finding in each.findings]))
    with clock.stage("source"):
        gaps = list(sources.source_gaps(head, diff))
        if stop:
            gaps.append(_cut_short(stop, limit))
        else:
            gaps += (gap for project in projects for gap in project.head.environment.gaps())
            gaps += _unchecked(projects, records, request)
            gaps += (
                gap for p in projects for gap in blind_spots.unparsed_files(p, request, findings)
            )
    report = replace(
        report,
        projects=tuple(project.head.environment.record for project in projects),
        checks=records,
        findings=findings,
        validations=tuple(result.validation for result in results if result.validation),
        gaps=tuple(dict.fromkeys(gaps)),
        not_run=tuple(s for p in projects for s in blind_spots.steps_not_run(p, request)),
        notes=(
            *sources.notes(comparison),
            *blind_spots.notes_on_large_files(diff, request),
            *blind_spots.notes_on_new_linters(records, findings),
        ),
        impact=None if stop else impact(),
    )
    return report, stop


def _cut_short(stop: Stop, limit: float | None) -> Gap:
    names = ", ".join(job.name for job in stop.running)
    during = f" while running {names}" if names else ""
    if stop.by_signal:
        return Gap(f"the review was interrupted{during}", RUN_AGAIN)
    return Gap(
        f"the time limit of {limit:g} s passed{during}",
        "Raise --time-limit, or do less with --select-tests or --depth quick.",
    )


def _impact(comparison: Comparison, diff: Diff, request: Request) -> Impact | None:
    if comparison.base is None:
        return None
    head = replace(comparison.head, is_untrusted=True) if request.untrusted else comparison.head
    return impact_of(head, sorted(diff.paths))


def _unchecked(
    projects: list[Project], records: Sequence[CheckRecord], request: Request
) -> Iterator[Gap]:
    """Yield a gap wherever there was nothing to run, since that is never a pass."""
    if not projects:
        yield Gap(
            "no Python project holds the changed files, so no check ran",
            "Name a project's folder as PATH, or review every project with --scope full.",
        )
    for project in () if request.checks else projects:
        checks = (r for r in records if r.project == project.root and r.id not in EVIDENCE)
        own = [r for r in checks if r.origin is Origin.PROJECT or r.required]
        if not any(r.status is Status.COMPLETED or r.leaves_incomplete for r in own):
            where = "" if project.root == "." else f" in {project.root}"
            yield Gap(
                f"found no check of the project's own to run{where}",
                "Name one with --check (such as `--check pytest`), or give it a command in "
                "[tool.twinrun.checks.NAME].",
            )
