"""The wording that all formats share, as text that is not yet escaped."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from textwrap import shorten
from typing import NamedTuple

from twinrun.model.check import CheckRecord, ExecutedOn, Status, ValidationOutcome, ValidationRecord
from twinrun.model.finding import Change, Confidence, Finding, Intent, ValidationState
from twinrun.model.project import ProjectRecord
from twinrun.model.report import Report, SourceRecord, StepNotRun, Verdict
from twinrun.render.text import counted, location

MARKS = {"clean": "✓", "noted": "•", "blocking": "✗", "stopped": "!", "skipped": "–"}

_JUDGE_YOURSELF = "Judge the findings above yourself, or commit that cause by itself first."


class Cause(NamedTuple):
    """A reason why something was not checked, with the checks that it stopped."""

    message: str
    remedy: str | None
    detail: str | None
    checks: list[str]
    # False where only optional checks were stopped.
    is_required: bool = True

    @property
    def headline(self) -> str:
        first = self.message.partition("\n")[0]
        return f"{', '.join(dict.fromkeys(self.checks))}: {first}" if self.checks else first

    @property
    def details(self) -> str:
        return self.detail or self.message.partition("\n")[2]

    @property
    def text(self) -> str:
        return "\n".join(filter(None, (self.headline, self.details, self.remedy)))


def causes(report: Report) -> list[Cause]:
    """Return each reason why something was not checked, once."""
    found: dict[str, Cause] = {}
    for project in report.projects:
        if failure := project.failure:
            candidates = (
                f"Candidates: {', '.join(failure.candidates)}" if failure.candidates else ""
            )
            found[failure.message] = Cause(
                failure.message, failure.remedy, failure.detail or candidates, []
            )
    for check in report.checks:
        if not check.status.is_conclusive:
            reason = check.reason or check.status.replace("_", " ")
            reason = next((known for known in found if known in reason), reason)
            cause = found.get(reason) or Cause(reason, check.remedy, None, [], check.required)
            cause.checks.append(check.id + ("" if check.required else " (optional)"))
            found[reason] = cause._replace(is_required=cause.is_required or check.required)
    remedies = {(c.project, c.id): c.remedy for c in report.checks if c.status.is_conclusive}
    for finding in report.findings:
        if finding.change is Change.UNKNOWN and finding.is_serious:
            reason = finding.reason or "base could not be compared"
            remedy = remedies.get((finding.project, finding.check)) or _JUDGE_YOURSELF
            found.setdefault(reason, Cause(reason, remedy, None, []))
    for gap in report.gaps:
        found.setdefault(gap.message, Cause(gap.message, gap.remedy, None, []))
    return list(found.values())


def new_findings(report: Report) -> list[Finding]:
    """Return the introduced findings and the unknown ones, which no format may hide."""
    return [finding for finding in report.findings if finding.change is not Change.EXISTING]


def kind(finding: Finding) -> str:
    if finding.change is Change.EXISTING:
        return "already there"
    if finding.accepted:
        return "accepted"
    if finding.is_serious:
        return "blocking" if finding.blocks else "unknown"
    return "intended" if finding.intent is Intent.INTENDED else "to read"


def tally(report: Report, about_old: str = "") -> str:
    """Return counts such as "2 blocking, 1 to read", with `about_old` after the old ones."""
    kinds = Counter(map(kind, report.findings))
    order = ("blocking", "unknown", "to read", "intended", "accepted", "already there")
    counts = [f"{kinds[each]:,} {each}" for each in order if kinds[each]]
    if kinds["already there"]:
        counts[-1] += about_old
    if report.verdict is Verdict.PASS and report.checks and kinds.keys() <= {"already there"}:
        counts.insert(0, "nothing new")
    if report.verdict is Verdict.FAIL and not report.complete:
        counts.append("and the review is incomplete")
    return "; ".join(filter(None, (", ".join(counts), *_limits(report))))


def _limits(report: Report) -> Iterator[str]:
    """Yield what the verdict does not cover."""
    for check in report.checks:
        if check.left_tests_out and check.tests:
            yield f"{check.tests.selected:,} of {counted(check.tests.total, 'test')} selected"
    if groups := unchecked(report):
        yield "not compared: " + ", ".join(f"{some_of(g.names)} ({g.cause})" for g in groups)
    if report.not_run:
        yield f"{counted(len(report.not_run), 'step')} of CI not run"


class UncheckedGroup(NamedTuple):
    """The functions, tests or files that went unchecked for one cause."""

    cause: str
    remedy: str | None
    names: list[str]


def unchecked(report: Report) -> list[UncheckedGroup]:
    groups: dict[str, UncheckedGroup] = {}
    for each in (each for check in report.checks for each in check.unchecked):
        group = groups.setdefault(each.cause, UncheckedGroup(each.cause, each.remedy, []))
        group.names.append(each.name)
    return list(groups.values())


def unreached(report: Report) -> list[str]:
    """Return the changed lines that no compared call ran, as "a.py:3-5"."""
    places = []
    for path, lines in (each for check in report.checks for each in check.unreached.items()):
        for _, run in groupby(enumerate(lines), lambda pair: pair[1] - pair[0]):
            first, *rest = (line for _, line in run)
            places.append(location(path, first) + (f"-{rest[-1]}" if rest else ""))
    return places


def some_of(names: Sequence[str], most: int = 3) -> str:
    """Return the first few names, and a count of the rest."""
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if names[most:] else shown


def disproved(report: Report) -> list[str]:
    """Return the place and message of each suspicion that a run disproved."""
    suspicions = (each for check in report.checks for each in check.disproved)
    return [f"{location(each.path, each.line)}  {each.message}" for each in suspicions]


def about_step(step: StepNotRun) -> str:
    return f"CI runs `{step.command}` ({location(step.source.path, step.source.line)})"


def telling_validations(report: Report) -> list[ValidationRecord]:
    """Return the validations that add to the checks: those that ran, or that a remedy would run."""
    return [
        each
        for each in report.validations
        if each.executed_on or (each.command and each.outcome is ValidationOutcome.UNAVAILABLE)
    ]


def split_suppressions(findings: Sequence[Finding]) -> tuple[list[Finding], list[Finding]]:
    """Return the other findings, and the marks in source files that silence a check."""

    def is_mark(finding: Finding) -> bool:
        is_in_source = (finding.path or "").endswith((".py", ".pyi", ".ipynb"))
        return finding.check == "suppressions" and is_in_source and not finding.detail

    return [f for f in findings if not is_mark(f)], [f for f in findings if is_mark(f)]


def split_intended(findings: Sequence[Finding]) -> tuple[list[Finding], list[Finding]]:
    """Return the other findings, and those that the change's own tests ask for."""
    intended = [each for each in findings if kind(each) == "intended"]
    return [each for each in findings if kind(each) != "intended"], intended


def gist(finding: Finding) -> str:
    """Return a finding in one short line: its evidence if that is short, or else its message."""
    proof = finding.reproduction
    said = f"{proof.call}: {proof.before} → {proof.after}" if proof and proof.call else ""
    if not said or "\n" in said or len(said) > 100:
        said = finding.message.removeprefix("behavior changed: ")
    return shorten(said, 140, placeholder="…")


def about_suppressions(marks: Sequence[Finding]) -> str:
    rules = Counter(mark.rule for mark in marks)
    kinds = ", ".join(f"{count} {rule}" for rule, count in rules.most_common())
    paths = list(dict.fromkeys(mark.path or "" for mark in marks))
    return f"{counted(len(marks), 'new suppression')} ({kinds}) in {some_of(paths)}"


def about_change(report: Report) -> list[str]:
    source, request = report.source, report.request
    parts = [" → ".join(_side(side) for side in (source.base, source.head) if side)]
    if request and request.pull_request:
        parts.insert(0, f"pull request {request.pull_request}")
    if source.base:
        parts.append(counted(len(source.files), "file"))
    if request and request.shard:
        parts.append(f"shard {request.shard.index}/{request.shard.count}")
    if request and request.untrusted:
        parts.append("untrusted")
    return [part for part in parts if part]


def about_project(project: ProjectRecord) -> list[str]:
    parts = [project.root if project.root != "." else project.name or ""]
    if manager := project.manager:
        borrowed = " (from a tool environment)" if manager.from_tool_environment else ""
        parts.append(manager.name + borrowed)
    parts.append(f"Python {project.python.version}" if project.python else "")
    return [part for part in parts if part]


def about_check(check: CheckRecord) -> str:
    """Return a few words on how a check ran, without what it found."""
    if check.status is Status.NOT_APPLICABLE:
        return check.summary or "none"
    if check.status is not Status.COMPLETED:
        return check.status.replace("_", " ")
    words = [check.summary]
    if (tests := check.tests) and not check.summary:
        part = f"{tests.selected:,} of {tests.total:,} selected"
        words = [counted(tests.total, "test") if tests.selected == tests.total else part]
    words += [check.executed_on if check.executed_on is not ExecutedOn.HOST else None]
    words += ["cached" if check.cached else None]
    return ", ".join(filter(None, words))


def about_validation(validation: ValidationRecord) -> str:
    command = f"`{validation.command}`" if validation.command else ""
    declared = f"from {validation.source.path}" if validation.source else ""
    where = {
        ExecutedOn.SANDBOX: "in the sandbox",
        ExecutedOn.TRUSTED_HOST: "on the trusted host, where nothing was isolated",
    }.get(validation.executed_on or ExecutedOn.HOST, "")
    said = " ".join(filter(None, (command, declared, validation.outcome, where)))
    return f"{said}: {validation.reason}" if validation.reason else said


def check_states(report: Report) -> Iterator[tuple[CheckRecord, str, str]]:
    """Yield each check with its name among the projects, and its key in MARKS."""
    kinds = {(each.project, each.check, each.blocks) for each in new_findings(report)}
    for check in report.checks:
        if check.status is not Status.COMPLETED:
            state = "skipped" if check.status.is_conclusive else "stopped"
        elif (check.project, check.id, True) in kinds:
            state = "blocking"
        else:
            is_noted = check.unchecked or (check.project, check.id, False) in kinds
            state = "noted" if is_noted else "clean"
        yield check, check.id if len(report.projects) < 2 else f"{check.project} {check.id}", state


def place(finding: Finding) -> str:
    return location(finding.path, finding.line)


def label(finding: Finding) -> str:
    """Return the check with its rule or, for a failed test, with the test's name."""
    test = (finding.symbol or "").partition("::")[2] if finding.rule == "failed" else None
    return f"{finding.check} {test}" if test else rule_label(finding)


def rule_label(finding: Finding) -> str:
    return " ".join(dict.fromkeys(filter(None, (finding.check, finding.rule))))


def evidence(finding: Finding) -> list[str]:
    """Return the call and its result on each side."""
    if not (proof := finding.reproduction) or not (proof.before or proof.after):
        return []
    before = f"before: {proof.before}" if proof.before else None
    after = f"after: {proof.after}" if proof.after else None
    return [part for part in (proof.call, before, after) if part]


def explanation(finding: Finding) -> str:
    """Return the finding's intent and its reason, as far as it has them."""
    return ": ".join(filter(None, (finding.intent, finding.reason)))


def remarks(finding: Finding) -> list[str]:
    said = ["cannot tell whether this is new"] if finding.change is Change.UNKNOWN else []
    if why := explanation(finding):
        said.append(why)
    if finding.validation is ValidationState.ATTEMPTED_INCONCLUSIVE:
        said.append(finding.validation)
    if finding.confidence not in (Confidence.CREDIBLE, Confidence.CONFIRMED):
        said.append(finding.confidence)
    if finding.accepted:
        said.append(f"accepted: {finding.accepted}")
    return said


def described(finding: Finding) -> str:
    """Return the whole finding as one text, for a format that has one field for it."""
    parts = [finding.message, *evidence(finding), finding.detail, *remarks(finding)]
    return "\n".join(filter(None, parts))


def fallback_path(report: Report, root: str = ".") -> str:
    """Return a file to report against, for a format that needs a path where there is none."""
    inputs = (
        path for project in report.projects if project.root == root for path in project.inputs
    )
    return next(inputs, "pyproject.toml")


def _side(side: SourceRecord) -> str:
    if side.commit is None:
        return side.label
    short = side.commit[:7]
    return short if side.commit.startswith(side.label) else f"{side.label} ({short})"
