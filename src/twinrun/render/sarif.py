"""SARIF 2.1.0, as one run. Old findings are there too, as `unchanged`."""

import re
from typing import Any
from urllib.parse import quote

from twinrun.model.finding import Change, Finding, Origin, Severity
from twinrun.model.report import Report
from twinrun.render import summary
from twinrun.render.json import to_json
from twinrun.render.text import one_line, plain

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"


def render(report: Report) -> str:
    rules = {_rule_id(finding): finding for finding in reversed(report.findings)}
    indexes = {rule: index for index, rule in enumerate(sorted(rules))}
    driver = {
        "name": "twinrun",
        "version": report.controller.version,
        "rules": [_rule(rules[rule]) for rule in indexes],
    }
    invocation = {
        "executionSuccessful": report.complete,
        "exitCode": report.verdict.exit_code,
        "toolExecutionNotifications": [
            {"level": "error" if cause.is_required else "warning", "message": _message(cause.text)}
            for cause in summary.causes(report)
        ],
    }
    run = {
        "tool": {"driver": driver},
        "invocations": [invocation],
        "columnKind": "unicodeCodePoints",
        "results": [_result(each, indexes[_rule_id(each)], report) for each in report.findings],
        "properties": {"verdict": report.verdict, "complete": report.complete},
    }
    return to_json({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def _rule(finding: Finding) -> dict[str, Any]:
    check, label = one_line(finding.check), one_line(summary.rule_label(finding))
    if finding.origin is Origin.PROJECT:
        origin = "one of the project's own checks, run with the project's own configuration"
    else:
        origin = "one of the checks that twinrun adds to the project's own"
    advice = (
        f"See it again with `twinrun review --check {check}`. If the change is meant, add the "
        "finding's id and a reason to `accept` in twinrun's configuration."
    )
    return {
        "id": _rule_id(finding),
        "shortDescription": _message(label),
        "fullDescription": _message(f"`{label[:200]}` comes from {origin}."),
        "help": _message(advice),
        "properties": {"tags": [check]},
    }


def _level(finding: Finding) -> str:
    if summary.kind(finding) in ("already there", "accepted", "intended"):
        return "note"
    return "warning" if finding.severity is Severity.P2 else "error"


def _result(finding: Finding, rule_index: int, report: Report) -> dict[str, Any]:
    properties = {
        "check": one_line(finding.check),
        "severity": finding.severity,
        "change": finding.change,
        "confidence": finding.confidence,
    }
    if finding.intent:
        properties["intent"] = finding.intent
    if finding.reproduction:
        properties["reproduction"] = plain(finding.reproduction.script)
    result = {
        "ruleId": _rule_id(finding),
        "ruleIndex": rule_index,
        "level": _level(finding),
        "message": _message(summary.described(finding)),
        "locations": [_location(finding, report)],
        "partialFingerprints": {
            "twinrunFindingId/v1": finding.id,
            # The only one by which code scanning matches alerts.
            "primaryLocationLineHash": f"{finding.id}:1",
        },
        "baselineState": "unchanged" if finding.change is Change.EXISTING else "new",
        "properties": properties,
    }
    if finding.accepted:
        result["suppressions"] = [
            {"kind": "external", "status": "accepted", "justification": plain(finding.accepted)}
        ]
    return result


def _location(finding: Finding, report: Report) -> dict[str, Any]:
    path = finding.path or summary.fallback_path(report, finding.project)
    line = max(finding.line or 1, 1)
    region = {"startLine": line}
    if (finding.end_line or 0) > line:
        region["endLine"] = finding.end_line or line
    if (finding.column or 0) > 0:
        region["startColumn"] = finding.column or 1
    artifact = {"uri": quote(path, errors="backslashreplace"), "uriBaseId": "%SRCROOT%"}
    location: dict[str, Any] = {
        "physicalLocation": {"artifactLocation": artifact, "region": region}
    }
    if finding.symbol:
        location["logicalLocations"] = [{"fullyQualifiedName": one_line(finding.symbol)}]
    return location


def _rule_id(finding: Finding) -> str:
    return one_line(finding.rule or finding.check)


def _message(text: str) -> dict[str, str]:
    """Return a SARIF message, in which `{0}` is no placeholder and `[a](b)` no link."""
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", plain(text)).replace("](", "] (")}
