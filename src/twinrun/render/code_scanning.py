"""SARIF for GitHub's code scanning, which opens an alert for every result that it is given."""

from msgspec.structs import replace

from twinrun.model.report import Report
from twinrun.render import sarif, summary

_SETTLED = ("accepted", "intended")


def render(report: Report) -> str:
    open_findings = (
        each for each in summary.new_findings(report) if summary.kind(each) not in _SETTLED
    )
    return sarif.render(replace(report, findings=tuple(open_findings)))
