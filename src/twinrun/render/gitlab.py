"""GitLab Code Quality. It lists only what is new, so the target branch's report is empty."""

from twinrun.model.finding import Severity
from twinrun.model.report import Report
from twinrun.render import summary
from twinrun.render.json import to_json
from twinrun.render.text import one_line
from twinrun.system import store

_SEVERITIES = {Severity.P0: "blocker", Severity.P1: "critical", Severity.P2: "minor"}


def render(report: Report) -> str:
    issues = [
        _issue(
            summary.label(finding),
            "; ".join([finding.message, *summary.evidence(finding), *summary.remarks(finding)]),
            finding.id,
            "info"
            if summary.kind(finding) in ("accepted", "intended")
            else _SEVERITIES[finding.severity],
            finding.path or summary.fallback_path(report, finding.project),
            finding.line,
        )
        for finding in summary.new_findings(report)
    ]
    # An empty list reads as a pass, so what was not checked is an issue too.
    issues += [
        _issue(
            "incomplete",
            f"The review is incomplete. {cause.text}",
            store.digest(cause.headline)[:12],
            "blocker",
            summary.fallback_path(report),
        )
        for cause in summary.causes(report)
        if cause.is_required
    ]
    return to_json(issues)


def _issue(
    name: str, text: str, fingerprint: str, severity: str, path: str, line: int | None = None
) -> dict[str, object]:
    return {
        "type": "issue",
        "check_name": one_line(name),
        "description": one_line(text),
        "fingerprint": fingerprint,
        "severity": severity,
        "location": {"path": one_line(path), "lines": {"begin": max(line or 1, 1)}},
    }
