"""The terminal report: what is new first, old findings as one count, then every check's state."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from click import style, unstyle

from twinrun.model.check import CheckRecord, ValidationOutcome, ValidationRecord
from twinrun.model.finding import Change, Confidence, Finding, Severity, ValidationState
from twinrun.model.report import Report, Verdict
from twinrun.render import summary
from twinrun.render.text import counted, dotted, one_line, plain
from twinrun.source.git.diff import is_under

_INDENT = " " * 5
WIDTH = 100
# These keep the report short. The other formats hold everything.
_MOST_PER_CHECK = 20
_MOST_DETAILED = 5
_MOST_DETAIL_LINES = 8

_SEVERITY_COLOURS = {Severity.P0: "magenta", Severity.P1: "red", Severity.P2: "yellow"}
_STATE_COLOURS = {"clean": "green", "noted": "yellow", "blocking": "red", "stopped": "yellow"}
_VERDICT_COLOURS = {Verdict.PASS: "green", Verdict.FAIL: "red", Verdict.INCOMPLETE: "yellow"}


def render(
    report: Report,
    *,
    colour: bool = False,
    show_existing: bool = False,
    show_intended: bool = False,
    timings: bool = False,
    width: int = WIDTH,
) -> str:
    named = report.request.paths if report.request else ()
    new = summary.new_findings(report)
    old = [
        finding
        for finding in report.findings
        if finding.change is Change.EXISTING
        and (show_existing or is_under(finding.path or "", named))
    ]
    to_read, folded = (new, []) if show_existing or show_intended else summary.split_intended(new)
    sections = [
        list(_heading(report)),
        list(_new_findings(to_read, width, limited=not show_existing)),
        list(_intended(folded)),
        [style("Already there", bold=True), *_findings(old, width, limited=not show_existing)]
        if old
        else [],
        [
            f"{style('Disproved', bold=True)}  {one_line(e)[:400]}"
            for e in summary.disproved(report)
        ],
        list(validation_lines(summary.telling_validations(report))),
        [*_next_steps(report), *_blind_spots(report, limited=not show_existing)],
        [one_line(note) for note in report.notes],
        list(_timings(report)) if timings else [],
        [
            *_check_states(report, width),
            _verdict(report, hidden=len(report.findings) > len(new) + len(old)),
        ],
    ]
    text = "\n\n".join("\n".join(section) for section in sections if section)
    return text if colour else unstyle(text)


def finding_line(finding: Finding) -> str:
    place, what = summary.place(finding), summary.label(finding)
    severity = style(finding.severity, fg=_SEVERITY_COLOURS[finding.severity], bold=True)
    where = f"{style(one_line(place), bold=True)}  " if place else ""
    return (
        f"{severity} {where}{style(one_line(what), fg='cyan')}  {one_line(finding.message)[:400]}"
    )


def _heading(report: Report) -> Iterator[str]:
    change = summary.about_change(report)
    if len(report.projects) == 1:
        yield dotted([*summary.about_project(report.projects[0]), *change])
    else:
        yield dotted(change)
        yield from (dotted(summary.about_project(project)) for project in report.projects)
    if (impact := report.impact) and (impact.tests or impact.concepts):
        reach = f"can reach {counted(len(impact.files), 'file')}, {len(impact.tests):,} with tests"
        yield style(dotted([reach, *impact.concepts[:4]]), dim=True)


def _new_findings(findings: Sequence[Finding], width: int, *, limited: bool) -> Iterator[str]:
    others, marks = summary.split_suppressions(findings)
    if not limited or len(marks) < 2:
        yield from _findings([*others, *marks], width, limited=limited)
        return
    yield from _findings(others, width, limited=True)
    severity = style(Severity.P2, fg=_SEVERITY_COLOURS[Severity.P2], bold=True)
    hint = style("(--show-existing lists them)", dim=True)
    yield f"{severity} {one_line(summary.about_suppressions(marks))} {hint}"


def _intended(findings: Sequence[Finding]) -> Iterator[str]:
    if findings:
        hint = style("the change's own tests ask for these (--show-intended)", dim=True)
        yield f"{style('Intended', bold=True)}  {hint}"
    for finding in findings[:_MOST_PER_CHECK]:
        words = (summary.place(finding), finding.check, summary.gist(finding))
        yield style(f"   {'  '.join(map(one_line, filter(None, words)))}", dim=True)
    if more := len(findings[_MOST_PER_CHECK:]):
        yield style(f"   … and {more:,} more", dim=True)


def _findings(findings: Sequence[Finding], width: int, *, limited: bool) -> Iterator[str]:
    shown: Counter[str] = Counter()
    for finding in findings:
        shown[finding.check] += 1
        if limited and shown[finding.check] > _MOST_PER_CHECK:
            continue
        yield finding_line(finding)
        detailed = shown[finding.check] <= _MOST_DETAILED and finding.change is not Change.EXISTING
        yield from (_INDENT + line for line in _details(finding, detailed, width))
    for check, count in shown.items():
        if limited and count > _MOST_PER_CHECK:
            more = f"… and {count - _MOST_PER_CHECK:,} more from {one_line(check)}"
            yield style(f"{more} (--show-existing lists everything)", dim=True)


def _details(finding: Finding, detailed: bool, width: int) -> Iterator[str]:
    proof = finding.reproduction
    if parts := summary.evidence(finding):
        together = "   ".join(parts)
        is_short = "\n" not in together and len(together) <= width - len(_INDENT)
        for part in [together] if is_short else parts:
            yield from _excerpt(part)
    if finding.detail and detailed:
        yield from (style(line, dim=True) for line in _excerpt(finding.detail))
    if finding.change is Change.UNKNOWN:
        yield style("cannot tell whether this is new", fg="yellow")
    elif finding.reason:
        yield one_line(summary.explanation(finding))
    if finding.validation is not ValidationState.REASONED and not (proof and proof.after):
        yield f"{finding.validation}, {finding.confidence}"
    elif finding.confidence not in (Confidence.CREDIBLE, Confidence.CONFIRMED):
        yield finding.confidence
    if finding.accepted:
        yield style(f"accepted: {one_line(finding.accepted)}", fg="green")
    if proof:
        yield style(f"run it again: twinrun reproduce {one_line(finding.id)}", dim=True)


def _excerpt(text: str) -> list[str]:
    lines = [line[:200] for line in plain(text).strip("\n").splitlines()]
    return lines if len(lines) <= _MOST_DETAIL_LINES else ["…", *lines[1 - _MOST_DETAIL_LINES :]]


def validation_lines(validations: Sequence[ValidationRecord]) -> Iterator[str]:
    for each in validations:
        said = summary.about_validation(each)
        yield f"{style('Validation', bold=True)}  {one_line(said)}"
        if each.outcome is ValidationOutcome.FAILED and each.output:
            yield from (_INDENT + style(line, dim=True) for line in _excerpt(each.output))


def _next_steps(report: Report) -> Iterator[str]:
    for cause in summary.causes(report):
        yield f"{style('!', fg='yellow', bold=True)} {one_line(cause.headline)}"
        yield from (_INDENT + style(line, dim=True) for line in _excerpt(cause.details))
        if cause.remedy:
            yield f"{_INDENT}next: {one_line(cause.remedy)}"


def _blind_spots(report: Report, *, limited: bool) -> Iterator[str]:
    """Yield what was not checked, where there is more to say than the verdict's line does."""
    mark = style(summary.MARKS["noted"], fg="yellow", bold=True)
    for cause, remedy, names in summary.unchecked(report):
        listed = summary.some_of(names, _MOST_PER_CHECK if limited else len(names))
        if remedy or listed != summary.some_of(names):
            yield f"{mark} not compared ({one_line(cause)}): {one_line(listed)}"
        if remedy:
            yield f"{_INDENT}next: {one_line(remedy)}"
    for step in report.not_run:
        yield f"{mark} {one_line(summary.about_step(step))}, and this review did not. To add it:"
        lines = plain(step.configuration).splitlines()
        yield from (_INDENT + style(line, dim=True) for line in lines)


def _check_states(report: Report, width: int) -> Iterator[str]:
    states = summary.check_states(report)
    for root, checks in groupby(states, lambda each: each[0].project):
        line = f"{one_line(root)}:" if len(report.projects) > 1 else ""
        for check, _, kind in checks:
            state = _check_state(check, kind)
            if line and len(unstyle(f"{line}  {state}")) > width:
                yield line
                line = ""
            line = f"{line}  {state}" if line else state
        yield line


def _check_state(check: CheckRecord, state: str) -> str:
    name, said = one_line(check.id), one_line(summary.about_check(check))
    if state == "skipped":
        return style(f"{name} {summary.MARKS[state]} {said}", dim=True)
    mark = style(summary.MARKS[state], fg=_STATE_COLOURS[state], bold=state != "clean")
    if said and state != "stopped":
        said = style(said, dim=True)
    return f"{name} {mark} {said}".rstrip()


def _verdict(report: Report, *, hidden: bool) -> str:
    counts = summary.tally(report, about_old=" (--show-existing)" if hidden else "")
    word = style(report.verdict.upper(), fg=_VERDICT_COLOURS[report.verdict], bold=True)
    return f"{word}  {one_line(counts)}".rstrip()


def _timings(report: Report) -> Iterator[str]:
    yield style("Timings", bold=True)
    for stage, seconds in report.timings.items():
        yield f"{seconds:8.2f} s  {one_line(stage)}"
        if stage == "checks":
            for check in sorted(report.checks, key=lambda check: -check.seconds):
                when = f"from {check.started:.2f} s" + (", cached" if check.cached else "")
                if check.why_all_tests and not check.cached:
                    when += f", all tests: {one_line(check.why_all_tests)}"
                yield f"{check.seconds:8.2f} s    {one_line(check.id)} {style(when, dim=True)}"
