"""What a review gathers beside its checks: suspicions, the declared command, the impact."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from twinrun.checks.validation import examine, validate
from twinrun.codemap import impact_of
from twinrun.model.check import CheckRecord, Status
from twinrun.model.finding import Origin
from twinrun.model.report import Impact, ValidationRecord
from twinrun.model.request import Depth, Request
from twinrun.review.compare import Result, to_result
from twinrun.review.execute import guarded
from twinrun.review.options import Options
from twinrun.review.projects import Project
from twinrun.source.git import Comparison, Diff
from twinrun.source.git.diff import is_under


def examine_suspicions(projects: list[Project], options: Options) -> list[Result]:
    if not options.suspicions or not projects:
        return []

    def owner(path: str) -> Project:
        holding = (project for project in projects if is_under(path, (project.root,)))
        return max(holding, key=lambda project: len(project.root.strip(".")), default=projects[0])

    results = []
    for project in projects:
        if mine := tuple(each for each in options.suspicions if owner(each.path) is project):
            options.listener.working("running the suspicions")
            outcome = guarded(partial(examine, mine, project.base, project.head))
            result = to_result(
                "suspicions", Origin.SUPPLEMENTAL, project.root, outcome, project.config.accept
            )
            # They count toward the verdict, so losing them must not read as a pass.
            lost = not outcome.status.is_conclusive and not outcome.observations
            results.append(Result(replace(result.record, required=lost), result.findings))
    return results


def run_declared_commands(
    projects: list[Project], records: Sequence[CheckRecord], request: Request, options: Options
) -> tuple[ValidationRecord, ...]:
    later_shard = request.shard is not None and request.shard.index > 1
    if not request.depth.includes(Depth.STANDARD) or request.checks or later_shard:
        return ()
    options.listener.working("running the declared command")
    ran = [record for record in records if record.status is Status.COMPLETED and record.command]
    return tuple(
        validate(
            project.head,
            already_run=[record.command for record in ran if record.project == project.root],
            use_cache=options.may_cache,
        )
        for project in projects
    )


def impact(comparison: Comparison, diff: Diff, request: Request) -> Impact | None:
    if comparison.base is None:
        return None
    head = comparison.head
    if request.untrusted:
        head = replace(head, is_untrusted=True)
    return impact_of(head, sorted(diff.paths))
