"""The verdict, which follows mechanically from the checks and findings."""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from twinrun.model.finding import Change, Finding, Intent
from twinrun.model.project import ProjectStatus
from twinrun.model.report import Report, Verdict

_CHANGE_ORDER = {Change.INTRODUCED: 0, Change.UNKNOWN: 1, Change.EXISTING: 2}
_INTENT_ORDER = (Intent.UNEXPLAINED, None, Intent.ANNOUNCED, Intent.INTENDED)


def decide(report: Report) -> Report:
    complete = not (
        report.gaps
        or any(check.leaves_incomplete for check in report.checks)
        or any(project.status is ProjectStatus.FAILED for project in report.projects)
    )
    in_doubt = any(f.is_serious and f.change is Change.UNKNOWN for f in report.findings)
    if any(finding.blocks for finding in report.findings):
        verdict = Verdict.FAIL
    else:
        verdict = Verdict.PASS if complete and not in_doubt else Verdict.INCOMPLETE
    return replace(report, verdict=verdict, complete=complete, merge_eligible=False)


def ranked(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Sort new before old, then blocking, unexplained, other, announced and intended.

    Each check's own order stays. Among the unexplained, the checks take turns, so that the best
    finding of each comes early.
    """
    turns: Counter[object] = Counter()

    def place(finding: Finding) -> tuple[object, ...]:
        rank = _CHANGE_ORDER[finding.change], finding.severity, _INTENT_ORDER.index(finding.intent)
        turns[finding.check, rank] += finding.intent is Intent.UNEXPLAINED
        return *rank, turns[finding.check, rank]

    return tuple(sorted(findings, key=place))


def once_each(findings: list[Finding]) -> list[Finding]:
    """Keep one copy of what nested projects both found: that of the innermost."""
    if len({each.project for each in findings}) < 2:
        return findings

    def fault(each: Finding) -> object:
        where = (each.path or each.project, each.line, each.column, each.symbol)
        return where, each.check, each.rule, each.message, each.change, each.is_serious

    innermost_last = sorted(findings, key=lambda each: (each.project != ".", len(each.project)))
    keeper = {fault(each): each.project for each in innermost_last}
    return [each for each in findings if keeper[fault(each)] == each.project]
