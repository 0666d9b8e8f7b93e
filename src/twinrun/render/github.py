"""GitHub Actions: annotations, then the terminal's report for the log."""

import os
from collections.abc import Iterator

from twinrun.model.finding import Finding
from twinrun.model.report import Report
from twinrun.render import markdown, summary, terminal
from twinrun.render.text import one_line, plain

# The runner keeps no more of one level for a step, and drops the rest without a word.
_MOST_OF_A_LEVEL = 10
_LONGEST_MESSAGE = 4000
# In characters, each of up to four bytes. A summary past 1 MiB is dropped whole.
_LONGEST_SUMMARY = 250_000
_LEVELS = {
    "blocking": "error",
    "unknown": "error",
    "to read": "warning",
    "intended": "notice",
    "accepted": "notice",
}


def render(report: Report) -> str:
    return "\n".join([*_annotations(report), terminal.render(report)])


def write_step_summary(report: Report) -> None:
    if file := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(file, "a", encoding="utf-8") as page:
            page.write(f"{markdown.render(report, limit=_LONGEST_SUMMARY)}\n")


def _annotations(report: Report) -> Iterator[str]:
    by_level: dict[str, list[str]] = {"error": [], "warning": [], "notice": []}
    for cause in summary.causes(report):
        level, title = ("error", "incomplete") if cause.is_required else ("notice", "not run")
        by_level[level].append(_command(level, {"title": f"twinrun: {title}"}, cause.text))
    for finding in summary.new_findings(report):
        level = _LEVELS[summary.kind(finding)]
        by_level[level].append(_command(level, _properties(finding), summary.described(finding)))
    for level, commands in by_level.items():
        if len(commands) > _MOST_OF_A_LEVEL:
            rest = (
                f"{len(commands) - _MOST_OF_A_LEVEL + 1:,} more are in the job's summary and log."
            )
            commands[_MOST_OF_A_LEVEL - 1 :] = [_command(level, {"title": "twinrun"}, rest)]
        yield from commands


def _properties(finding: Finding) -> dict[str, object]:
    place = finding.place_in_change
    properties: dict[str, object] = {"file": place and place.path}
    if place and place.line:
        spans_lines = (place.end_line or 0) > place.line
        properties["line"] = place.line
        properties |= {"endLine": place.end_line} if spans_lines else {"col": finding.column}
    return properties | {"title": f"{finding.severity} {summary.label(finding)}"}


def _command(level: str, properties: dict[str, object], message: str) -> str:
    listed = ",".join(
        f"{name}={_escaped(one_line(str(value))).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
        if value
    )
    return f"::{level} {listed}::{_escaped(plain(message)[:_LONGEST_MESSAGE])}"


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\n", "%0A")
