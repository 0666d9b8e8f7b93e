"""Markdown, for a pull request's comments and a job's summary."""

from collections.abc import Iterator

from twinrun.model.finding import Finding
from twinrun.model.report import Report
from twinrun.render import markup, summary
from twinrun.render.text import counted


def render(report: Report, *, limit: int | None = None) -> str:
    """Return the report in at most `limit` characters, leaving out findings first."""
    opening, closing = list(_opening(report)), list(_closing(report))
    to_read, intended = summary.split_intended(summary.new_findings(report))
    others, marks = summary.split_suppressions(to_read)
    findings = [finding_text(finding) for finding in (others if marks[1:] else others + marks)]
    if marks[1:]:
        findings.append(f"**P2** {markup.prose(summary.about_suppressions(marks))}")
    if intended:
        lines = "\n".join(f"{summary.place(each)}  {summary.gist(each)}" for each in intended)
        findings.append(markup.folded(f"{len(intended):,} intended", markup.block(lines)))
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
    place = markup.code(summary.place(finding)) if with_place and finding.path else ""
    title = [f"**{finding.severity}** {place}".strip(), markup.text(summary.label(finding))]
    lines = [" · ".join(title), markup.prose(finding.message)]
    lines += [f"<sub>{markup.prose(remark)}</sub>" for remark in summary.remarks(finding)]
    blocks = ["<br>".join(lines)]
    if evidence := summary.evidence(finding):
        blocks.append(markup.block("\n".join(evidence)))
    if finding.detail:
        blocks.append(markup.folded("Details", markup.block(finding.detail)))
    if finding.reproduction:
        script = markup.block(finding.reproduction.script, ' lang="python"')
        blocks.append(markup.folded("Reproduction", script))
    return "\n\n".join(blocks)


def _opening(report: Report) -> Iterator[str]:
    tally = summary.tally(report)
    yield f"### twinrun: {report.verdict.upper()}" + (f" · {markup.text(tally)}" if tally else "")
    projects = [" · ".join(summary.about_project(project)) for project in report.projects[:5]]
    if about := " · ".join(
        map(markup.text, [*summary.about_change(report), *filter(None, projects)])
    ):
        yield f"<sub>{about}</sub>"
    for cause in sorted(summary.causes(report), key=lambda cause: not cause.is_required):
        title = "Incomplete" if cause.is_required else "Not run"
        remedy = f"<br>{markup.prose(cause.remedy)}" if cause.remedy else ""
        yield f"> **{title}:** {markup.prose(cause.headline)}{remedy}"
        if cause.details:
            yield markup.folded("Details", markup.block(cause.details))


def _closing(report: Report) -> Iterator[str]:
    yield from (f"**Disproved:** {markup.prose(each)}" for each in summary.disproved(report))
    for step in report.not_run:
        yield f"**Not run:** {markup.prose(summary.about_step(step))}"
        yield markup.folded("To add it", markup.block(step.configuration))
    for validation in summary.telling_validations(report):
        yield f"**Validation:** {markup.prose(summary.about_validation(validation))}"
    yield from (f"**Note:** {markup.prose(note)}" for note in report.notes)
    rows = [
        f"| {summary.MARKS[state]} | {markup.text(name)} "
        f"| {markup.text(summary.about_check(check))} | {check.seconds:.1f} s |"
        for check, name, state in summary.check_states(report)
    ]
    if rows:
        table = "\n".join(["| | check | result | time |", "| - | --- | --- | --: |", *rows])
        yield markup.folded(counted(len(rows), "check"), table)


def _fitting(blocks: list[str], room: int) -> list[str]:
    for count, block in enumerate(blocks):
        if (room := room - len(block) - 2) < 0:
            return blocks[:count]
    return blocks
