"""Run a finding of a review again, on that review's base and on head as it is now."""

from msgspec import Struct
from msgspec.structs import replace

from twinrun.checks import EVIDENCE, load_check
from twinrun.checks.validation.trial import Trial, try_script, try_test
from twinrun.model.config import Config
from twinrun.model.finding import Finding
from twinrun.model.report import Report, SourceRecord
from twinrun.model.request import Request, Scope
from twinrun.review import saved
from twinrun.review.options import Options
from twinrun.review.projects import open_projects
from twinrun.review.sources import focus_on
from twinrun.runtime.session import Work
from twinrun.runtime.side import Side
from twinrun.source.git import Comparison, Repository, Source, diff_sources
from twinrun.source.git.scope import resolve_commit
from twinrun.system.errors import InputError

_SHORTEST_ID = 4


class Replayed(Struct, frozen=True):
    source: SourceRecord
    trial: Trial


def review_with(repository: Repository, prefix: str) -> tuple[Report, Config]:
    """Return the last review and its flags, unless only an earlier one has such a finding."""
    report, start = saved.last_report(repository), prefix.strip().lower()
    if not any(each.id.startswith(start) for each in report.findings):
        earlier = saved.earlier_findings(repository, start)
        if earlier and len(start) >= _SHORTEST_ID:
            findings = tuple(finding for each in earlier for finding in each.report.findings)
            return replace(earlier[0].report, findings=findings), earlier[0].overrides
    return report, saved.last_options(repository)


def find_finding(report: Report, prefix: str) -> Finding:
    """Return the finding whose id starts so, provided that it can be run again."""
    matches = [each for each in report.findings if each.id.startswith(prefix.strip().lower())]
    if len(prefix) < _SHORTEST_ID or len(matches) != 1:
        known = [each.id for each in matches or report.findings if each.reproduction]
        problem = "does not single out a" if matches else "is not the id of a"
        raise InputError(
            f"`{prefix}` {problem} finding of a recent review",
            f"These have a reproduction: {', '.join(known[:10])}."
            if known
            else "It found nothing with a reproduction. Run `twinrun review` again.",
        )
    [finding] = matches
    if not finding.reproduction and not _test_of(finding):
        raise InputError(
            f"this finding of {finding.check} has no reproduction",
            f"See it again with `twinrun review --check {finding.check}`."
            if finding.check not in EVIDENCE
            else "Give the suspicion a `script` or a `test`.",
        )
    return finding


def replay(
    repository: Repository, report: Report, finding: Finding, options: Options
) -> tuple[Replayed | None, Replayed]:
    """Run a finding on base, if there is one, and on head, with no more trust than before."""
    request = report.request or Request()
    options = replace(options, trust=replace(options.trust, untrusted=request.untrusted))
    comparison = _comparison(repository, report, request.scope)
    diff = diff_sources(comparison.base, comparison.head)
    focus = focus_on((finding.project,), comparison, diff)
    with open_projects(comparison, diff, focus, options) as projects:
        project = next((each for each in projects if each.root == finding.project), None)
        if project is None:
            raise InputError(f"{finding.project} is no longer a project", "Review again.")
        base = project.base
        before = Replayed(base.source.record, _run(finding, base)) if base else None
        after = _run(finding, project.head).beside(before.trial if before else None)
    return before, Replayed(comparison.head.record, after)


def _comparison(repository: Repository, report: Report, scope: Scope) -> Comparison:
    def of_commit(record: SourceRecord | None) -> Source | None:
        if not record or not record.commit:
            return None
        return Source.of_commit(repository, resolve_commit(repository, record.commit), record.label)

    head = of_commit(report.source.head) if scope is Scope.RANGE else None
    now = Source.of_index if scope is Scope.INDEX else Source.of_working_tree
    return Comparison(of_commit(report.source.base), head or now(repository))


def _run(finding: Finding, side: Side) -> Trial:
    work = Work.SUPPLIED if finding.reproduction else Work.OWN_CHECK
    if load_check(finding.check).generates_inputs:
        work = Work.GENERATED
    if test := _test_of(finding):
        return try_test(side, test, work)
    assert finding.reproduction
    return try_script(side, finding.reproduction.script, work)


def _test_of(finding: Finding) -> str | None:
    return load_check(finding.check).test_of(finding)
