"""The terminal report: what is new first, old findings as one count, then every check's state."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from click import style, unstyle

from twinrun.git.diff import is_under
from twinrun.model.check import CheckRecord, ExecutedOn, Status
from twinrun.model.finding import Change, Confidence, Finding, Severity, ValidationState
from twinrun.model.project import ProjectRecord
from twinrun.model.report import Report, SourceRecord, ValidationOutcome, ValidationRecord, Verdict
from twinrun.render.text import counted, one_line, plain

_INDENT = " " * 5
_WIDTH = 100
# Past these the reader has stopped reading. The other formats hold everything.
_MOST_PER_CHECK = 20
_MOST_DETAILED = 5
_MOST_DETAIL_LINES = 8

_SEVERITY_COLOURS = {Severity.P0: "magenta", Severity.P1: "red", Severity.P2: "yellow"}
_VERDICT_COLOURS = {Verdict.PASS: "green", Verdict.FAIL: "red", Verdict.INCOMPLETE: "yellow"}


def render(
    report: Report, *, colour: bool = False, show_existing: bool = False, timings: bool = False
) -> str:
    named = report.request.paths if report.request else ()
    new = [finding for finding in report.findings if finding.change is not Change.EXISTING]
    old = [
        finding
        for finding in report.findings
        if finding.change is Change.EXISTING
        and (show_existing or is_under(finding.path or "", named))
    ]
    sections = [
        list(_heading(report)),
        list(_findings(new, limited=not show_existing)),
        [style("Already there", bold=True), *_findings(old, limited=not show_existing)]
        if old
        else [],
        list(_validations(report.validations)),
        list(_next_steps(report)),
        [one_line(note) for note in report.notes],
        list(_timings(report)) if timings else [],
        [
            *_check_states(report),
            _verdict(report, hidden=len(report.findings) > len(new) + len(old)),
        ],
    ]
    text = "\n\n".join("\n".join(section) for section in sections if section)
    return text if colour else unstyle(text)


def finding_line(finding: Finding) -> str:
    place = f"{finding.path}:{finding.line}" if finding.path and finding.line else finding.path
    what = " ".join(dict.fromkeys(filter(None, (finding.check, finding.rule))))
    severity = style(finding.severity, fg=_SEVERITY_COLOURS[finding.severity], bold=True)
    where = f"{style(one_line(place), bold=True)}  " if place else ""
    return (
        f"{severity} {where}{style(one_line(what), fg='cyan')}  {one_line(finding.message)[:400]}"
    )


def _heading(report: Report) -> Iterator[str]:
    source = report.source
    change = [" → ".join(_side(side) for side in (source.base, source.head) if side)]
    if source.base:
        change.append(counted(len(source.files), "file"))
    if report.request and (shard := report.request.shard):
        change.append(f"shard {shard.index}/{shard.count}")
    if report.request and report.request.untrusted:
        change.append("untrusted")
    if len(report.projects) == 1:
        yield _joined([*_project(report.projects[0]), *change])
    else:
        yield _joined(change)
        yield from (_joined(_project(project)) for project in report.projects)
    if (impact := report.impact) and (impact.tests or impact.concepts):
        reach = f"can reach {counted(len(impact.files), 'file')}, {len(impact.tests):,} with tests"
        yield style(_joined([reach, *impact.concepts[:4]]), dim=True)


def _project(project: ProjectRecord) -> list[str]:
    parts = [project.root if project.root != "." else project.name or ""]
    if manager := project.manager:
        parts.append(manager.name + " (from a tool environment)" * manager.from_tool_environment)
    return [*parts, f"Python {project.python.version}" if project.python else ""]


def _side(side: SourceRecord) -> str:
    if side.commit is None:
        return side.label
    short = side.commit[:7]
    return short if side.commit.startswith(side.label) else f"{side.label} ({short})"


def _joined(parts: Sequence[str]) -> str:
    return one_line(" · ".join(filter(None, parts)))


def _findings(findings: Sequence[Finding], *, limited: bool) -> Iterator[str]:
    shown: Counter[str] = Counter()
    for finding in findings:
        shown[finding.check] += 1
        if limited and shown[finding.check] > _MOST_PER_CHECK:
            continue
        yield finding_line(finding)
        detailed = shown[finding.check] <= _MOST_DETAILED and finding.change is not Change.EXISTING
        yield from (_INDENT + line for line in _particulars(finding, detailed))
    for check, count in shown.items():
        if limited and count > _MOST_PER_CHECK:
            more = f"… and {count - _MOST_PER_CHECK:,} more from {one_line(check)}"
            yield style(f"{more} (--show-existing lists everything)", dim=True)


def _particulars(finding: Finding, detailed: bool) -> Iterator[str]:
    proof = finding.reproduction
    if proof and (proof.before or proof.after):
        parts = [
            proof.call,
            proof.before and f"before: {proof.before}",
            proof.after and f"after: {proof.after}",
        ]
        together = "   ".join(filter(None, parts))
        is_short = "\n" not in together and len(together) <= _WIDTH - len(_INDENT)
        for part in [together] if is_short else filter(None, parts):
            yield from _excerpt(part)
    if finding.detail and detailed:
        yield from (style(line, dim=True) for line in _excerpt(finding.detail))
    if finding.change is Change.UNKNOWN:
        yield style("cannot tell whether this is new", fg="yellow")
    elif finding.reason:
        yield one_line(finding.reason)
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


def _validations(validations: Sequence[ValidationRecord]) -> Iterator[str]:
    for each in validations:
        command = f"`{each.command}`" if each.command else ""
        declared = f"from {each.source.path}" if each.source else ""
        where = {
            ExecutedOn.SANDBOX: "in the sandbox",
            ExecutedOn.TRUSTED_HOST: "on the trusted host, where nothing was isolated",
        }.get(each.executed_on or ExecutedOn.HOST, "")
        said = " ".join(filter(None, (command, declared, each.outcome, where)))
        said += f": {each.reason}" if each.reason else ""
        yield f"{style('Validation', bold=True)}  {one_line(said)}"
        if each.outcome is ValidationOutcome.FAILED and each.output:
            yield from (_INDENT + style(line, dim=True) for line in _excerpt(each.output))


def _next_steps(report: Report) -> Iterator[str]:
    """Each cause once, with the checks that it stopped and its remedy."""
    causes: dict[str, tuple[list[str], str | None, str | None]] = {}
    for project in report.projects:
        if failure := project.failure:
            candidates = (
                f"Candidates: {', '.join(failure.candidates)}" if failure.candidates else None
            )
            causes[failure.message] = ([], failure.remedy, failure.detail or candidates)
    for check in report.checks:
        if not check.status.is_conclusive:
            reason = check.reason or check.status.replace("_", " ")
            reason = next((known for known in causes if known in reason), reason)
            name = check.id + ("" if check.required else " (optional)")
            causes.setdefault(reason, ([], check.remedy, None))[0].append(name)
    for finding in report.findings:
        if finding.change is Change.UNKNOWN and finding.is_serious:
            remedy = "Judge the findings above yourself, or commit that cause by itself first."
            causes.setdefault(finding.reason or "base could not be compared", ([], remedy, None))
    for gap in report.gaps:
        causes.setdefault(gap.message, ([], gap.remedy, None))
    for cause, (checks, next_step, detail) in causes.items():
        first, *rest = plain(cause).splitlines() or [""]
        who = f"{one_line(', '.join(dict.fromkeys(checks)))}: " if checks else ""
        yield f"{style('!', fg='yellow', bold=True)} {who}{first}"
        yield from (_INDENT + style(line, dim=True) for line in _excerpt(detail or "\n".join(rest)))
        if next_step:
            yield f"{_INDENT}next: {one_line(next_step)}"


def _check_states(report: Report) -> Iterator[str]:
    new: dict[tuple[str, str], list[Finding]] = {}
    for finding in report.findings:
        if finding.change is not Change.EXISTING:
            new.setdefault((finding.project, finding.check), []).append(finding)
    for root, checks in groupby(report.checks, lambda check: check.project):
        line = f"{one_line(root)}:" if len(report.projects) > 1 else ""
        for check in checks:
            state = _check_state(check, new.get((root, check.id), []))
            if line and len(unstyle(f"{line}  {state}")) > _WIDTH:
                yield line
                line = ""
            line = f"{line}  {state}" if line else state
        yield line


def _check_state(check: CheckRecord, new: Sequence[Finding]) -> str:
    name = one_line(check.id)
    if check.status is Status.NOT_APPLICABLE:
        return style(f"{name} – {one_line(check.summary or 'none')}", dim=True)
    if check.status is not Status.COMPLETED:
        return f"{name} {style('!', fg='yellow', bold=True)} {check.status.replace('_', ' ')}"
    if any(finding.blocks for finding in new):
        mark = style("✗", fg="red", bold=True)
    else:
        mark = style("•", fg="yellow", bold=True) if new else style("✓", fg="green")
    words = [check.summary]
    if (tests := check.tests) and not check.summary:
        whole = tests.selected == tests.total
        words = [
            counted(tests.total, "test")
            if whole
            else f"{tests.selected:,} of {tests.total:,} selected"
        ]
    words += [check.executed_on if check.executed_on is not ExecutedOn.HOST else None]
    words += ["cached" if check.cached else None]
    said = one_line(", ".join(filter(None, words)))
    return f"{name} {mark} {style(said, dim=True)}" if said else f"{name} {mark}"


def _verdict(report: Report, *, hidden: bool) -> str:
    kinds = Counter(_kind(finding) for finding in report.findings)
    order = ("blocking", "unknown", "to read", "accepted", "already there")
    counts = [f"{kinds[kind]:,} {kind}" for kind in order if kinds[kind]]
    if hidden:
        counts[-1] += " (--show-existing)"
    if report.verdict is Verdict.PASS and report.checks and kinds.keys() <= {"already there"}:
        counts.insert(0, "nothing new")
    if report.verdict is Verdict.FAIL and not report.complete:
        counts.append("and the review is incomplete")
    word = style(report.verdict.upper(), fg=_VERDICT_COLOURS[report.verdict], bold=True)
    return f"{word}  {', '.join(counts)}".rstrip()


def _kind(finding: Finding) -> str:
    if finding.change is Change.EXISTING:
        return "already there"
    if finding.accepted:
        return "accepted"
    if finding.is_serious:
        return "blocking" if finding.blocks else "unknown"
    return "to read"


def _timings(report: Report) -> Iterator[str]:
    yield style("Timings", bold=True)
    for stage, seconds in report.timings.items():
        yield f"{seconds:8.2f} s  {one_line(stage)}"
        if stage == "checks":
            for check in sorted(report.checks, key=lambda check: -check.seconds):
                when = f"from {check.started:.2f} s" + ", cached" * check.cached
                yield f"{check.seconds:8.2f} s    {one_line(check.id)} {style(when, dim=True)}"
