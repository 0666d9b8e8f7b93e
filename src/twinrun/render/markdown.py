"""Markdown, for a pull request's comments and a job's summary."""

import html
import re
from collections.abc import Iterator

from twinrun.model.finding import Finding
from twinrun.model.report import Report
from twinrun.render import summary
from twinrun.render.text import counted, one_line, plain

_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
# A forge finds mentions, references, links and emoji after it has undone every escape.
_LIVE = re.compile(r"@|[#!](?=\d)|(?<=GH)-(?=\d)|:(?=//|[\w+-]+:)|(?<=www)\.", re.IGNORECASE)
_ZERO_WIDTH_SPACE = "&#8203;"
_LONGEST_LINE = 600
_LONGEST_BLOCK = 3000


def render(report: Report, *, limit: int | None = None) -> str:
    """Within `limit` characters: the verdict and what was not checked stay, and findings go."""
    opening, closing = list(_opening(report)), list(_closing(report))
    findings = [finding_text(finding) for finding in summary.new_findings(report)]
    blocks = [*opening, *findings, *closing]
    if limit is None or sum(len(block) + 2 for block in blocks) <= limit:
        return "\n\n".join(blocks)
    room = limit - 200
    opening, closing = _fitting(opening, room // 2), _fitting(closing, room // 4)
    shown = _fitting(findings, room - sum(len(block) + 2 for block in (*opening, *closing)))
    left = counted(len(findings) - len(shown), "more finding")
    note = f"*Cut to fit, leaving out {left}. The JSON and HTML reports hold everything.*"
    return "\n\n".join([*opening, *shown, note, *closing])


def finding_text(finding: Finding, *, with_place: bool = True) -> str:
    place = _code(summary.place(finding)) if with_place and finding.path else ""
    title = [f"**{finding.severity}** {place}".strip(), _text(summary.label(finding))]
    lines = [" · ".join(title), _prose(finding.message)]
    lines += [f"<sub>{_prose(remark)}</sub>" for remark in summary.remarks(finding)]
    blocks = ["<br>".join(lines)]
    if evidence := summary.evidence(finding):
        blocks.append(_block("\n".join(evidence)))
    if finding.detail:
        blocks.append(_folded("Details", _block(finding.detail)))
    if finding.reproduction:
        script = _block(finding.reproduction.script, ' lang="python"')
        blocks.append(_folded("Reproduction", script))
    return "\n\n".join(blocks)


def _opening(report: Report) -> Iterator[str]:
    tally = summary.tally(report)
    yield f"### twinrun: {report.verdict.upper()}" + (f" · {tally}" if tally else "")
    projects = [" · ".join(summary.about_project(project)) for project in report.projects[:5]]
    if about := " · ".join(map(_text, [*summary.about_change(report), *filter(None, projects)])):
        yield f"<sub>{about}</sub>"
    for cause in sorted(summary.causes(report), key=lambda cause: not cause.is_required):
        title = "Incomplete" if cause.is_required else "Not run"
        remedy = f"<br>{_prose(cause.remedy)}" if cause.remedy else ""
        yield f"> **{title}:** {_prose(cause.headline)}{remedy}"
        if cause.particulars:
            yield _folded("Details", _block(cause.particulars))


def _closing(report: Report) -> Iterator[str]:
    for validation in report.validations:
        yield f"**Validation:** {_prose(summary.about_validation(validation))}"
    yield from (f"**Note:** {_prose(note)}" for note in report.notes)
    rows = [
        f"| {summary.MARKS[state]} | {_text(name)} | {_text(summary.about_check(check))} "
        f"| {check.seconds:.1f} s |"
        for check, name, state in summary.check_states(report)
    ]
    if rows:
        table = "\n".join(["| | check | result | time |", "| - | --- | --- | --: |", *rows])
        yield _folded(counted(len(rows), "check"), table)


def _fitting(blocks: list[str], room: int) -> list[str]:
    for count, block in enumerate(blocks):
        if (room := room - len(block) - 2) < 0:
            return blocks[:count]
    return blocks


def _text(text: str) -> str:
    """Inert anywhere but at the start of a line."""
    parts = re.split(f"({_LIVE.pattern})", _cut(one_line(text), _LONGEST_LINE), flags=_LIVE.flags)
    return "".join(
        part + _ZERO_WIDTH_SPACE if index % 2 else _MARKUP.sub(r"\\\g<0>", html.escape(part, False))
        for index, part in enumerate(parts)
    )


def _code(text: str) -> str:
    return f"<code>{_text(text)}</code>"


def _prose(text: str) -> str:
    """Text whose `quoted` parts are shown as code."""
    parts = re.split(r"`([^`]+)`", _cut(one_line(text), _LONGEST_LINE))
    return "".join(
        _code(part) if index % 2 else re.sub(r"\S(.*\S)?", lambda words: _text(words[0]), part)
        for index, part in enumerate(parts)
    )


def _block(text: str, attributes: str = "") -> str:
    """In HTML, since no content can close it as it could a fence."""
    shown = html.escape(_cut(plain(text).strip("\n"), _LONGEST_BLOCK), quote=False)
    return f"<pre{attributes}>{shown.replace('@', '&#64;')}</pre>"


def _folded(title: str, content: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{content}\n\n</details>"


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"
