"""Combine the reports of a sharded review into the report of the whole."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

from msgspec.structs import replace

from twinrun.checks import load_check
from twinrun.model.check import CheckRecord, Status
from twinrun.model.finding import Finding
from twinrun.model.project import ProjectStatus
from twinrun.model.report import Gap, Report
from twinrun.review.compare import Result, to_result
from twinrun.review.verdict import decide, ranked
from twinrun.system.errors import InputError

T = TypeVar("T")

_SAME_COMMAND = "Run every shard with the same command on the same commit."


def merge_reports(reports: Sequence[Report]) -> Report:
    first = reports[0]
    if first.request is None:
        raise InputError("only the reports of reviews can be merged", _SAME_COMMAND)
    alike = [
        report for report in reports if _what_was_reviewed(report) == _what_was_reviewed(first)
    ]
    by_check = defaultdict(list)
    for record in chain.from_iterable(report.checks for report in alike):
        by_check[record.project, record.id].append(record)
    gaps = [*_missing_shards(alike), *(gap for report in alike for gap in report.gaps)]
    if len(alike) < len(reports):
        gaps.insert(0, Gap("the reports are of different sources or requests", _SAME_COMMAND))
    gaps += [
        Gap(f"{name} ran on only some of the shards", _SAME_COMMAND)
        for (_, name), records in by_check.items()
        if len(records) < len(alike)
    ]
    # A failure on any shard stands for the project.
    projects = sorted(
        chain.from_iterable(report.projects for report in alike),
        key=lambda project: project.status is ProjectStatus.FAILED,
    )
    results = [_merge_check(records) for records in by_check.values()]
    merged = replace(
        first,
        request=replace(first.request, shard=None),
        projects=tuple({project.root: project for project in projects}.values()),
        checks=tuple(result.record for result in results),
        findings=_merge_findings(
            chain(*(r.findings for r in alike), *(r.findings for r in results))
        ),
        validations=_distinct(chain.from_iterable(report.validations for report in alike)),
        gaps=_distinct(gaps),
        notes=_distinct(chain.from_iterable(report.notes for report in alike)),
        timings={},
    )
    return decide(merged)


def _what_was_reviewed(report: Report) -> object:
    request, source = report.request, report.source
    return (
        source.base and source.base.identity,
        source.head and source.head.identity,
        request and replace(request, shard=None, base_ref=None, head_ref=None),
        request and request.shard and request.shard.count,
    )


def _missing_shards(reports: Sequence[Report]) -> Iterator[Gap]:
    shards = [report.request.shard for report in reports if report.request and report.request.shard]
    if shards:
        count = shards[0].count
        for index in sorted(set(range(1, count + 1)) - {shard.index for shard in shards}):
            yield Gap(f"shard {index}/{count} is missing", "Pass the report of every shard.")


def _merge_check(records: Sequence[CheckRecord]) -> Result:
    """Return the record of the whole, with what only the whole can show, such as low coverage."""
    worst = min(records, key=lambda r: (r.status.is_conclusive, r.status is not Status.COMPLETED))
    merged = replace(
        worst,
        required=any(record.required for record in records),
        cached=all(record.cached for record in records),
        summary=worst.summary if len({record.summary for record in records}) == 1 else None,
        shard=None,
        unchecked=_distinct(chain.from_iterable(record.unchecked for record in records)),
        unreached=_unreached(records),
        seconds=max(record.seconds for record in records),
    )
    work = [record.shard for record in records if record.shard]
    if not work or not worst.status.is_conclusive:
        return Result(merged, [])
    whole = load_check(worst.id).combine(work)
    merged = replace(
        merged, status=whole.status, reason=whole.reason, remedy=whole.remedy, tests=whole.tests
    )
    return Result(merged, to_result(worst.id, worst.origin, worst.project, whole).findings)


def _merge_findings(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Return each finding once. Where shards disagree, the more serious reading stands."""
    by_id: dict[str, Finding] = {}
    for finding in ranked(findings):
        by_id.setdefault(finding.id, finding)
    return tuple(by_id.values())


def _distinct(items: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(items))


def _unreached(records: Sequence[CheckRecord]) -> dict[str, tuple[int, ...]]:
    paths = sorted({path for record in records for path in record.unreached})
    return {
        path: tuple(sorted({line for each in records for line in each.unreached.get(path, ())}))
        for path in paths
    }
