"""The report for a coding agent: the verdict, what to act on and how, and what was not checked."""

from collections import Counter
from collections.abc import Iterator, Sequence

from twinrun.model.finding import Change, Finding, Intent
from twinrun.model.report import Report, Verdict
from twinrun.render import summary
from twinrun.render.text import counted, one_line, plain

# What does not fit is counted, and `report show` has it.
_MOST_IN_FULL = 6
_MOST_LISTED = 12
_MOST_LINES = 5
_LONGEST_LINE = 240
_ASKED_FOR = ("accepted", "intended")
_SEE_ALL = "`twinrun report show` lists them"


def render(report: Report) -> str:
    new = [e for e in summary.new_findings(report) if summary.kind(e) not in _ASKED_FOR]
    urgent = [each for each in new if each.is_serious or each.intent]
    others = [e for e in new if not (e.is_serious or e.intent or e.check == "diff-coverage")]
    sections = [
        [f"{report.verdict.upper()}  {_counts(report)}"],
        _findings(urgent),
        _titled("Also read", _listed(others, _MOST_IN_FULL)),
        _titled("Disproved", list(map(_short, summary.disproved(report)))),
        _titled("Not checked", list(_not_checked(report))),
        [*map(one_line, report.notes), *_ran(report), *_next(report, urgent)],
    ]
    return "\n\n".join("\n".join(section) for section in sections if section)


def headline(report: Report) -> str:
    """Return the verdict in a sentence or two, with why the review is incomplete if it is."""
    causes = [cause for cause in summary.causes(report) if cause.is_required]
    why = [f"{_short(cause.headline)}. {cause.remedy or ''}" for cause in causes[:1]]
    return one_line(" ".join([f"{report.verdict.upper()}, {_counts(report)}.", *why]))


def has_unexplained(report: Report) -> bool:
    return any(_kind(each) == Intent.UNEXPLAINED for each in report.findings)


def _kind(finding: Finding) -> str:
    kind = summary.kind(finding)
    return finding.intent if finding.intent and kind == "to read" else kind


def _counts(report: Report) -> str:
    kinds = Counter(map(_kind, report.findings))
    counts = {kind: kinds[kind] for kind in ("blocking", "unknown", *Intent, "accepted")}
    said = [f"{count:,} {kind}" for kind, count in counts.items() if count]
    if report.verdict is Verdict.FAIL and not report.complete:
        said.append("and the review is incomplete")
    is_whole = report.verdict is Verdict.PASS
    return ", ".join(said) or ("nothing blocks" if is_whole else "not all could be checked")


def _findings(findings: Sequence[Finding]) -> list[str]:
    # The cases of one parametrized test are told as one.
    groups: dict[object, list[Finding]] = {}
    for each in findings:
        test = (each.symbol or "").partition("[")[0] if each.rule == "failed" else ""
        groups.setdefault((each.check, _kind(each), test) if test else each, []).append(each)
    shown, lines, in_full = list(groups.values())[: _MOST_IN_FULL + _MOST_LISTED], [], 0
    for first, *others in shown:
        lines.append(_line(first))
        if others:
            lines.append(f"  and {counted(len(others), 'more case')} of this test")
        if in_full < _MOST_IN_FULL and (details := list(_details(first))):
            lines += (f"  {line}" for line in details)
            in_full += 1
    if more := len(findings) - sum(map(len, shown)):
        lines.append(f"And {more:,} more: {_SEE_ALL}.")
    return lines


def _line(finding: Finding) -> str:
    kind = _kind(finding) if finding.is_serious or finding.intent else ""
    about = " ".join(filter(None, (kind, summary.place(finding), summary.label(finding))))
    return _short(f"[{finding.id}] {about}: {finding.message.removeprefix('behavior changed: ')}")


def _details(finding: Finding) -> Iterator[str]:
    for part in summary.evidence(finding) or [finding.detail or ""]:
        yield from _excerpt(part)
    yield from (_short(each) for each in summary.remarks(finding) if each != finding.intent)
    if finding.reproduction or finding.rule == "failed":
        action = "fix it" if finding.blocks else "unless the task asks for this, fix it"
        yield f"next: {action}; `twinrun reproduce {one_line(finding.id)}` checks the fix"


def _listed(findings: Sequence[Finding], most: int) -> list[str]:
    more = [f"and {len(findings) - most:,} more: {_SEE_ALL}"] if findings[most:] else []
    return [*map(_line, findings[:most]), *more]


def _not_checked(report: Report) -> Iterator[str]:
    for cause in summary.causes(report):
        yield _short(cause.headline)
        yield from (f"  {line}" for line in _excerpt(cause.details) if cause.is_required)
        if cause.remedy:
            yield f"  next: {one_line(cause.remedy)}"
    for reason, remedy, names in summary.unchecked(report):
        yield _short(f"not compared ({reason}): {summary.some_of(names, _MOST_IN_FULL)}")
        yield from [f"  next: {_short(remedy)}"] if remedy else ()
    if unreached := summary.unreached(report):
        yield _short(f"nothing reached {summary.some_of(unreached, _MOST_IN_FULL)}")
        yield "  next: write calls that run those lines, and review with --seed FILE"
    untested = [
        summary.place(each)
        + (f"-{each.end_line}" if each.end_line not in (None, each.line) else "")
        for each in report.findings
        if each.check == "diff-coverage" and each.change is not Change.EXISTING
    ]
    if untested := [each for each in untested if each not in unreached]:
        yield _short(f"no test runs {summary.some_of(untested, _MOST_IN_FULL)}")
    for check in report.checks:
        if check.left_tests_out and check.tests:
            yield f"{counted(check.tests.total - check.tests.selected, 'test')} not selected"
    if steps := [f"`{step.command}`" for step in report.not_run]:
        yield _short(f"CI also runs {summary.some_of(steps)}")


def _ran(report: Report) -> Iterator[str]:
    states = summary.check_states(report)
    if ran := [name for _, name, state in states if state not in ("skipped", "stopped")]:
        yield _short(f"Ran: {', '.join(ran)}.")


def _next(report: Report, urgent: Sequence[Finding]) -> Iterator[str]:
    if any(each.blocks for each in urgent):
        yield "Fix what blocks, and review again. If one is meant, ask the user about [[accept]]."
    elif report.verdict is Verdict.INCOMPLETE:
        yield "This is not a pass. Follow the next step above, or tell the user what did not run."


def _titled(title: str, lines: Sequence[str]) -> list[str]:
    return [f"{title}:", *(f"  {plain(line)}" for line in lines)] if lines else []


def _excerpt(text: str) -> list[str]:
    lines = [line[:_LONGEST_LINE] for line in plain(text).splitlines() if line.strip()]
    return lines if len(lines) <= _MOST_LINES else ["…", *lines[1 - _MOST_LINES :]]


def _short(text: str) -> str:
    line = one_line(text)
    return line if len(line) <= _LONGEST_LINE else f"{line[: _LONGEST_LINE - 1]}…"
