"""Run a job, and place each of its observations in the change: introduced, existing or unknown."""

import logging
import time
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from twinrun.checks.matching import acceptances, already_in_base, finding_ids
from twinrun.checks.protocol import PairCheck, SnapshotCheck, unplaced
from twinrun.model.check import CheckRecord, Execution, Outcome, Status, Unchecked, ValidationRecord
from twinrun.model.config import Acceptance
from twinrun.model.finding import Change, Finding, Observation, Origin
from twinrun.review.execute import Executor
from twinrun.review.plan import Job
from twinrun.review.projects import Parent
from twinrun.review.prose import Prose
from twinrun.runtime import relock
from twinrun.runtime.remedies import environment_remedy
from twinrun.source.git.diff import is_under

log = logging.getLogger(__name__)

_RELOCKED = "base's lock is stale, and with head's, which moves versions, base fails alike"
_SHARED = (
    "the change edits the dependencies, and base fails alike in the environment selected for both"
)
_REMEDIES = {
    _SHARED: "Let twinrun install each side: drop --environment, and `environment` in the "
    "configuration. If it cannot, run base yourself in an environment of its own."
}
_SHARED_FIELDS = tuple(
    name
    for name in Observation.__struct_fields__
    if name in Finding.__struct_fields__ and name != "change"
)


class Result(Struct, frozen=True):
    record: CheckRecord
    findings: list[Finding]
    validation: ValidationRecord | None = None


def run_job(job: Job, executor: Executor, prose: Prose, epoch: float) -> Result:
    started = time.monotonic()
    check, project = job.check, job.project
    if isinstance(check, SnapshotCheck):
        run = executor.on_head(job, check)
        outcome = _narrowed(run.outcome, job) if check.is_analyzer else run.outcome
        outcome = _compared(job, check, outcome, executor)
        outcome = _with_environment_remedy(_if_nothing_could_run(outcome), job)
        outcome = outcome if check.is_analyzer else _naming_old_failures(outcome, job)
    else:
        assert isinstance(check, PairCheck)
        run = executor.on_pair(job, check)
        observations = tuple(map(prose.applied_to, run.outcome.observations))
        outcome = replace(run.outcome, observations=observations)
    result = to_result(job.task.id, job.origin, project.root, outcome, project.config.accept)
    record = replace(
        result.record,
        required=job.required
        or (outcome.makes_required and job.task.settings.required is not False),
        cached=run.cached,
        started=round(started - epoch, 3),
        seconds=round(time.monotonic() - started, 3),
    )
    log.info("%s: %s, %d findings", job.name, record.status, len(result.findings))
    return Result(record, result.findings, outcome.validation)


def to_result(
    name: str, origin: Origin, root: str, outcome: Outcome, accept: Iterable[Acceptance] = ()
) -> Result:
    """Turn an outcome into its record and findings. What base did not explain is introduced."""
    # Old copies of a fault are numbered first, so that a new copy does not take their ids.
    observations = sorted(outcome.observations, key=lambda each: each.change != Change.EXISTING)
    ids = finding_ids(name, root, observations)
    accepted = acceptances(name, root, observations, {entry.id: entry.reason for entry in accept})
    findings = [
        Finding(
            id=finding_id,
            check=name,
            origin=origin,
            change=observation.change or Change.INTRODUCED,
            accepted=reason,
            project=root,
            **{field: getattr(observation, field) for field in _SHARED_FIELDS},
        )
        for finding_id, observation, reason in zip(ids, observations, accepted, strict=True)
    ]
    execution = {field: getattr(outcome, field) for field in Execution.__struct_fields__}
    record = CheckRecord(id=name, project=root, origin=origin, required=False, **execution)
    return Result(record, findings)


def _compared(job: Job, check: SnapshotCheck, seen: Outcome, executor: Executor) -> Outcome:
    """Return head's outcome, with what its parents show of it. They run only if they must."""
    doubts: dict[Observation, str] = {}
    for parent in job.project.parents:
        if check.question(seen, job.task) is None:
            log.info("%s: head shows nothing more that base must explain", job.name)
            break
        base, altered = _ask_base(job, check, parent, seen, executor)
        asked = unplaced(seen)
        if not asked and not base.status.is_conclusive:
            return replace(seen, status=base.status, reason=base.reason, remedy=base.remedy)
        matched = already_in_base(asked, base.observations, parent.diff, by_line=check.is_analyzer)
        observations = [each for each in seen.observations if each.change is not None]
        doubt = _doubt(job, check, seen, base)
        for each, is_old in zip(asked, matched, strict=True):
            if each.symbol in base.excused:
                continue
            if is_old and not altered:
                observations.append(replace(each, change=Change.EXISTING))
            else:
                observations.append(each)
                reason = altered if is_old else doubt or _blind_spot(each, check, base, parent)
                doubts |= {each: reason} if reason else {}
        remedy = base.remedy if base.doubts else _REMEDIES.get(altered) if any(matched) else None
        observations += base.lost
        seen = replace(seen, observations=tuple(observations), remedy=seen.remedy or remedy)
    placed = (
        replace(each, change=Change.UNKNOWN, reason=doubts[each]) if each in doubts else each
        for each in seen.observations
    )
    return replace(seen, observations=tuple(placed))


def _ask_base(
    job: Job, check: SnapshotCheck, parent: Parent, seen: Outcome, executor: Executor
) -> tuple[Outcome, str]:
    """Return base's answer and, if it did not run on the versions that it names, why not."""
    outcome, head = executor.on_base(job, check, parent.side, seen).outcome, job.project.head
    if outcome.status is Status.UNAVAILABLE and (
        repaired := relock.with_repaired_lock(parent.side, head)
    ):
        log.info("%s: base's lock is stale, so base runs with head's", job.name)
        outcome = executor.on_base(job, check, repaired, seen).outcome
        return outcome, "" if relock.keeps_versions(parent.side, head) else _RELOCKED
    is_shared = relock.shares_edited_environment(parent.side, head, parent.diff)
    return outcome, _SHARED if is_shared and check.reads_dependencies(head, job.task) else ""


def _doubt(job: Job, check: SnapshotCheck, head: Outcome, base: Outcome) -> str | None:
    """Return why base's silence proves nothing, or None if it does."""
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
    if reason := base.doubts.get(observation.symbol or ""):
        return reason
    if not base.blind_spots:
        return None
    change = parent.diff.by_new_path.get(observation.path or "")
    path = change.old_path if change else observation.path
    if observation.symbol in base.blind_spots:
        return f"{observation.symbol} could not run on base"
    trouble = "does not parse" if check.is_analyzer else "could not run"
    return f"{path} {trouble} on base" if path and is_under(path, base.blind_spots) else None


def _if_nothing_could_run(outcome: Outcome) -> Outcome:
    """Fail the check if something could not start on either side, since it was never checked."""
    stopped = [o for o in outcome.observations if o.prevented_run and o.change is Change.EXISTING]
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


def _naming_old_failures(outcome: Outcome, job: Job) -> Outcome:
    """Name what fails on both sides, since that shows nothing about the change."""
    old = (
        each.symbol or job.task.id
        for each in outcome.observations
        if each.change is Change.EXISTING
    )
    names = dict.fromkeys(name.partition(".py::")[2] or name for name in old)
    return replace(outcome, unchecked=tuple(Unchecked(n, "failing on both sides") for n in names))


def _with_environment_remedy(outcome: Outcome, job: Job) -> Outcome:
    is_new = any(each.change in (None, Change.INTRODUCED) for each in outcome.observations)
    if outcome.status is not Status.FAILED or is_new or job.origin is not Origin.PROJECT:
        return outcome
    head = job.project.head
    remedy = environment_remedy(outcome, job.project.base or head, head.authority)
    return replace(outcome, remedy=" ".join(filter(None, (remedy, outcome.remedy))) or None)


def _narrowed(outcome: Outcome, job: Job) -> Outcome:
    """Leave out the findings in edited files that PATH does not name. What they broke stays."""
    paths, diff = job.task.request.paths, job.task.diff
    if not paths:
        return outcome
    kept = (
        each
        for each in outcome.observations
        if each.path is None or is_under(each.path, paths) or each.path not in diff.paths
    )
    return replace(outcome, observations=tuple(kept))
