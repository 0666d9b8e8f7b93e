"""Whether a saved report vouches for the source that is about to be merged or released."""

from twinrun.model.check import Status
from twinrun.model.report import Report, Verdict
from twinrun.review.verdict import decide
from twinrun.source.git import Repository, Source
from twinrun.source.git.scope import resolve_commit


def objections(
    report: Report, repository: Repository, head_ref: str | None = None, *, all_tests: bool = False
) -> list[str]:
    """Return the reasons not to accept a report. An empty list accepts it."""
    found = []
    # Worked out again, so that a verdict which its own findings contradict is not believed.
    verdict = decide(report).verdict if report.verdict is Verdict.PASS else report.verdict
    if verdict is not Verdict.PASS:
        found.append(f"its verdict is {verdict}")
    elif not report.complete:
        found.append("it is not complete")
    elif not any(check.status is Status.COMPLETED for check in report.checks):
        found.append("it ran no check")
    if (request := report.request) is None or (head := report.source.head) is None:
        return [*found, "it is not the report of a review"]
    narrowing = {"paths": request.paths, "--check": request.checks, "a shard": request.shard}
    found += [f"it was narrowed by {name}" for name, value in narrowing.items() if value]
    found += [
        f"{check.id} ran only a selection of the tests"
        for check in report.checks
        if all_tests and check.left_tests_out
    ]
    if head_ref:
        source = Source.of_commit(repository, resolve_commit(repository, head_ref), head_ref)
    else:
        source = Source.of_working_tree(repository)
    if source.record.identity != head.identity:
        found.append(f"it reviewed other source than {head_ref or 'what is checked out'}")
        if strays := sorted(source.untracked - {file.path for file in report.source.files}):
            found.append(f"it did not see the untracked file {strays[0]}")
    return found
