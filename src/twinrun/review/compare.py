"""Run a job, and place each of its observations in the change: introduced, existing or unknown."""

import time
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from twinrun.checks.matching import already_in_base, finding_ids
from twinrun.checks.protocol import PairCheck, SnapshotCheck
from twinrun.model.check import CheckRecord, Execution, Outcome, Status
from twinrun.model.config import Acceptance
from twinrun.model.finding import Change, Finding, Observation, Origin
from twinrun.review.execute import Executor
from twinrun.review.plan import Job
from twinrun.review.projects import Parent
from twinrun.runtime import relock
from twinrun.runtime.remedies import environment_remedy
from twinrun.source.git.diff import is_under

# Where an observation stands in the change and, if that is unknown, why.
_Place = tuple[Change, str | None]
_RELOCKED = "base's lock is stale, and with head's, which moves versions, base fails alike"
_SHARED_FIELDS = tuple(
    name
    for name in Observation.__struct_fields__
    if name in Finding.__struct_fields__ and name not in ("change", "reason")
)


class Result(Struct, frozen=True):
    record: CheckRecord
    findings: list[Finding]


def run_job(job: Job, executor: Executor, epoch: float) -> Result:
    started = time.monotonic()
    check, project = job.check, job.project
    if isinstance(check, SnapshotCheck):
        run = executor.on_side(job, check, project.head)
        outcome = _narrowed(run.outcome, job) if check.is_analyzer else run.outcome
        places = _compare(job, check, outcome, executor)
        outcome = _with_environment_remedy(_if_nothing_could_run(outcome, places), places, job)
    else:
        assert isinstance(check, PairCheck)
        run = executor.on_pair(job, check)
        outcome, places = run.outcome, None
    result = to_result(
        job.task.id, job.origin, project.root, outcome, project.config.accept, places
    )
    record = replace(
        result.record,
        required=job.required
        or (outcome.makes_required and job.task.settings.required is not False),
        cached=run.cached,
        started=round(started - epoch, 3),
        seconds=round(time.monotonic() - started, 3),
    )
    return Result(record, result.findings)


def to_result(
    name: str,
    origin: Origin,
    root: str,
    outcome: Outcome,
    accept: Iterable[Acceptance] = (),
    places: list[_Place] | None = None,
) -> Result:
    """With no places given, the observations carry their own."""
    observations = outcome.observations
    if places is None:
        places = [(each.change or Change.INTRODUCED, each.reason) for each in observations]
    # Old copies of a fault are numbered first, so that a new copy does not take their ids.
    placed = sorted(
        zip(observations, places, strict=True), key=lambda p: p[1][0] != Change.EXISTING
    )
    ids = finding_ids(name, root, (observation for observation, _ in placed))
    accepted = {entry.id: entry.reason for entry in accept}
    findings = [
        Finding(
            id=finding_id,
            check=name,
            origin=origin,
            change=change,
            reason=reason,
            accepted=accepted.get(finding_id),
            project=root,
            **{field: getattr(observation, field) for field in _SHARED_FIELDS},
        )
        for finding_id, (observation, (change, reason)) in zip(ids, placed, strict=True)
    ]
    execution = {field: getattr(outcome, field) for field in Execution.__struct_fields__}
    record = CheckRecord(id=name, project=root, origin=origin, required=False, **execution)
    return Result(record, findings)


def _compare(job: Job, check: SnapshotCheck, head: Outcome, executor: Executor) -> list[_Place]:
    observations = head.observations
    places: list[_Place] = [
        (each.change or Change.INTRODUCED, each.reason) for each in observations
    ]
    for parent in job.project.parents:
        # Base runs only when head has something to explain.
        open_ = [
            index
            for index, each in enumerate(observations)
            if each.change is None and places[index][0] is not Change.EXISTING
        ]
        if not open_:
            break
        unexplained = tuple(observations[index] for index in open_)
        base, is_as_it_was = _ask_base(job, check, parent, unexplained, executor)
        matched = already_in_base(
            unexplained, base.observations, parent.diff, by_line=check.is_analyzer
        )
        doubt = _doubt(job, check, head, base)
        for index, each, is_old in zip(open_, unexplained, matched, strict=True):
            if is_old and not is_as_it_was:
                places[index] = (Change.UNKNOWN, _RELOCKED)
            elif is_old:
                places[index] = (Change.EXISTING, each.reason)
            elif reason := doubt or _blind_spot(each, check, base, parent):
                places[index] = (Change.UNKNOWN, reason)
    return places


def _ask_base(
    job: Job,
    check: SnapshotCheck,
    parent: Parent,
    unexplained: tuple[Observation, ...],
    executor: Executor,
) -> tuple[Outcome, bool]:
    """Its outcome, and whether that was on the versions of the packages that base itself names."""
    outcome, head = executor.on_side(job, check, parent.side, unexplained).outcome, job.project.head
    if outcome.status is Status.UNAVAILABLE and (
        repaired := relock.with_repaired_lock(parent.side, head)
    ):
        outcome = executor.on_side(job, check, repaired, unexplained).outcome
        return outcome, relock.keeps_versions(parent.side, head)
    return outcome, True


def _doubt(job: Job, check: SnapshotCheck, head: Outcome, base: Outcome) -> str | None:
    """Why base's silence proves nothing, if it does not."""
    name = job.task.id
    if not base.status.is_conclusive:
        return f"{name} did not complete on base: {base.reason}"
    if not check.is_analyzer or base.status is Status.NOT_APPLICABLE:
        return None
    if base.tool and head.tool and base.tool.version != head.tool.version:
        return f"{name} is {base.tool.version} on base and {head.tool.version} on head"
    if base.rules != head.rules:
        return f"{name}'s configuration differs between base and head"
    return None


def _blind_spot(
    observation: Observation, check: SnapshotCheck, base: Outcome, parent: Parent
) -> str | None:
    if not base.blind_spots:
        return None
    change = parent.diff.by_new_path.get(observation.path or "")
    path = change.old_path if change else observation.path
    if observation.symbol in base.blind_spots:
        return f"{observation.symbol} could not run on base"
    trouble = "does not parse" if check.is_analyzer else "could not run"
    return f"{path} {trouble} on base" if path and is_under(path, base.blind_spots) else None


def _if_nothing_could_run(outcome: Outcome, places: list[_Place]) -> Outcome:
    """What fails to start on both sides is no old finding to pass over: it was never checked."""
    stopped = [
        each
        for each, (change, _) in zip(outcome.observations, places, strict=True)
        if each.prevented_run and change is Change.EXISTING
    ]
    if not stopped or not outcome.status.is_conclusive:
        return outcome
    first = stopped[0]
    which = first.symbol or first.path or "it"
    if len(stopped) > 1:
        which += f" and {len(stopped) - 1} more"
    return replace(
        outcome,
        status=Status.FAILED,
        reason=f"{which} could not start on either side: {first.message}",
        remedy="Provide what is missing, such as a service, or a package among the project's test "
        "dependencies; select the Python that the tests need with --python; or leave them out with "
        "the check's `args`.",
    )


def _with_environment_remedy(outcome: Outcome, places: list[_Place], job: Job) -> Outcome:
    is_new = any(change is Change.INTRODUCED for change, _ in places)
    if outcome.status is not Status.FAILED or is_new or job.origin is not Origin.PROJECT:
        return outcome
    head = job.project.head
    remedy = environment_remedy(outcome, job.project.base or head, head.authority)
    return replace(outcome, remedy=" ".join(filter(None, (remedy, outcome.remedy))) or None)


def _narrowed(outcome: Outcome, job: Job) -> Outcome:
    """With PATH arguments, leave out the other edits' own findings. What they broke stays."""
    paths, diff = job.task.request.paths, job.task.diff
    if not paths:
        return outcome
    kept = (
        each
        for each in outcome.observations
        if each.path is None or is_under(each.path, paths) or each.path not in diff.paths
    )
    return replace(outcome, observations=tuple(kept))
