"""One pass, in one direction: scope, sources, plan, checks, matching, verdict."""

from msgspec.structs import replace

from twinrun.model.report import Gap, Report, Verdict, this_controller
from twinrun.model.request import Request, Scope
from twinrun.review import sources
from twinrun.review.checking import check_projects
from twinrun.review.interruption import RUN_AGAIN, Interrupted
from twinrun.review.options import Options
from twinrun.review.projects import open_projects
from twinrun.review.stopwatch import Stopwatch
from twinrun.review.verdict import decide
from twinrun.source.git import Repository, diff_sources, resolve_scope
from twinrun.system import store
from twinrun.system.errors import InputError
from twinrun.system.redact import redact

_ANOTHER_SCOPE = {
    Scope.AUTO: "Review the last commit with `--base-ref HEAD~1`, or all with `--scope full`.",
    Scope.WORKTREE: "Review the branch with `--scope auto`, or all with `--scope full`.",
    Scope.INDEX: "Stage a change with `git add`, or review unstaged ones with `--scope worktree`.",
    Scope.RANGE: "Name the commits with `--base-ref` and `--head-ref`.",
    Scope.FULL: "The repository has no files.",
}


def run_review(repository: Repository, request: Request, options: Options | None = None) -> Report:
    """Review a change. A signal raises `Interrupted`, which holds the partial report."""
    request, options = _agree_on_trust(request, options or Options())
    _refuse_state_inside(repository)
    clock, is_interrupted = Stopwatch(), False
    report = Report(
        verdict=Verdict.INCOMPLETE, complete=False, request=request, controller=this_controller()
    )
    try:
        with clock.stage("source"):
            comparison = resolve_scope(
                repository, request.scope, request.base_ref, request.head_ref
            )
            diff = diff_sources(comparison.base, comparison.head)
            diff = diff if request.untrusted else sources.without_own_files(diff)
            focus = sources.focus_on(request.paths, comparison, diff)
            report = replace(report, source=sources.describe(comparison, diff))
        if focus or options.suspicions:
            with open_projects(comparison, diff, focus, options) as projects:
                report, stop = check_projects(
                    report, request, comparison, diff, projects, options, clock
                )
            is_interrupted = bool(stop and stop.by_signal)
        else:
            report = replace(report, notes=(f"Nothing changed. {_ANOTHER_SCOPE[request.scope]}",))
    except KeyboardInterrupt:
        is_interrupted = True
        report = replace(report, gaps=(*report.gaps, Gap("the review was interrupted", RUN_AGAIN)))
    timings = clock.stages | {"total": round(clock.elapsed, 3)}
    report = redact(decide(replace(report, timings=timings)))
    if is_interrupted:
        raise Interrupted(report)
    return report


def _agree_on_trust(request: Request, options: Options) -> tuple[Request, Options]:
    untrusted = request.untrusted or options.trust.untrusted
    trust = replace(options.trust, untrusted=untrusted)
    return replace(request, untrusted=untrusted), replace(options, trust=trust)


def _refuse_state_inside(repository: Repository) -> None:
    state = store.cache_dir()
    # A home folder kept in Git holds the cache too, and is harmless where Git ignores it.
    if state.is_relative_to(repository.root) and repository.ask("check-ignore", str(state)) is None:
        raise InputError(
            f"twinrun keeps its state in {state}, which is inside the repository",
            "Set TWINRUN_HOME to a folder outside it.",
        )
