"""One run of advice: find the commits, verify the sources, ask, and write the output."""

import contextlib
import logging
import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from twinrun.advise import archive, markdown, measure, record, revisions, storage, workspace
from twinrun.advise.answer import new_marker
from twinrun.advise.asker import RubricAsker
from twinrun.advise.cases import CaseFiles
from twinrun.advise.evidence import AdviceEvidence, VerifiedSources, verify_sources
from twinrun.advise.labels import labels_of
from twinrun.advise.ledger import Account
from twinrun.advise.prompt import Prompt, PromptWriter
from twinrun.advise.repeats import told_once
from twinrun.advise.request import MAIN_ARM, AdviceRequest
from twinrun.advise.result import Advice, Completion, Label, Published, RubricResult, State
from twinrun.advise.reviewer import Reviewer, choose_reviewer, estimate_of, limits
from twinrun.advise.rubrics import in_order
from twinrun.advise.schedule import RubricSchedule
from twinrun.advise.subjects import nothing_to_judge
from twinrun.model.finding import Finding
from twinrun.model.report import Report
from twinrun.source import github as forge
from twinrun.source.git import Repository
from twinrun.system import locks, store
from twinrun.system.errors import InputError, UnavailableError
from twinrun.system.redact import redact

_log = logging.getLogger(__name__)

Progress = Callable[[str], None]


def advise(folder: Path, request: AdviceRequest, progress: Progress = lambda _: None) -> Advice:
    """Advise on a change to the repository that holds `folder`, and write the output folder."""
    request.refuse_contradictions()
    in_order(request.rubrics, "--rubrics")
    in_order(request.replies, "the reply")
    if request.output and os.path.lexists(request.output):
        raise _output_exists(request.output)
    budget, daily_cap = limits(request)
    reviewer = choose_reviewer(request)
    local = revisions.find_store(folder, request)
    key, storage_dir = revisions.repository_key(local, request), request.preferences.storage_dir
    state = storage_dir / "repositories" / key
    with contextlib.ExitStack() as stack:
        stack.enter_context(_serialised(state / "lock", progress))
        github, found = _resolve(local, request, stack, progress)
        _log.info("%s, with the context from %s", found.commits, found.context_origin)
        sources = verify_sources(found, request, progress)
        if github and request.post:
            record.require_publisher(github, sources.approved.policy)
        run = f"{storage.now():%Y%m%dT%H%M%S.%f}-{secrets.token_hex(2)}"
        arm = request.shadow or MAIN_ARM
        account = Account(storage_dir, run, key, found.subject, arm, budget, daily_cap)
        advice, evidence = _run(request, sources, reviewer, account, state, github, progress)
        if not request.dry_run:
            _conclude(advice, evidence, sources, state)
        if github and found.pull and request.post and advice.verdicts:
            advice = _post(advice, evidence, github, found.pull)
    return advice


def _resolve(
    local: Repository | None,
    request: AdviceRequest,
    stack: contextlib.ExitStack,
    progress: Progress,
) -> tuple[forge.GitHub | None, revisions.Revisions]:
    if local and (request.local_sources or not request.pull_request):
        return None, revisions.of_local_store(local, request)
    github = stack.enter_context(forge.connect(local, request.github_repository))
    progress(f"reading pull request {request.pull_request} of {github.slug}")
    return github, revisions.of_pull_request(github, local, request)


def _run(
    request: AdviceRequest,
    sources: VerifiedSources,
    reviewer: Reviewer | None,
    account: Account,
    state: Path,
    github: forge.GitHub | None,
    progress: Progress,
) -> tuple[Advice, AdviceEvidence]:
    evidence, found, keep = sources.evidence, sources.revisions, request.keep_workspace
    case_folder = None if request.shadow else state / "cases" / found.subject
    cases = CaseFiles(case_folder, evidence.commits.head, evidence.basis)
    schedule = RubricSchedule(request, cases, nothing_to_judge(found.diff))
    records: tuple[Published, ...] = ()
    if github and found.pull and request.read_records:
        records = record.read_records(github, found.pull, sources.approved.policy, evidence)
    with contextlib.ExitStack() as stack:
        parent, size = request.preferences.workspaces, evidence.source_bytes
        opened = workspace.open_workspace(parent, found.repository.root, state, size, keep=keep)
        root = stack.enter_context(opened)
        workspace.fill(root, found, sources.dependencies, "\n".join(sources.patches.values()))
        output = _new_folder(request.output or archive.run_folder(state, account.arm, account.run))
        storage.save(output / "evidence.json", evidence)
        results: tuple[RubricResult, ...] = schedule.plan() if evidence.changes else ()
        measured = None
        if reviewer and evidence.changes:
            home = store.cache_dir() / "advise" / f"home-{store.digest(state)[:16]}"
            store.remove(home)  # A run that was killed leaves logins there.
            asker = RubricAsker(
                request, sources, reviewer, account, cases, root, home, progress, stack
            )
            results, measured = told_once(schedule.run(asker)), asker.measured
    if isinstance(measured, Report):
        evidence = replace(evidence, review=measured)
        storage.save(output / "evidence.json", evidence)
    prompts = _planned_prompts(sources, results) if request.dry_run else {}
    labels = labels_of(request, evidence, results)
    advice = Advice(
        completion=_completion(request, evidence, labels),
        labels=labels,
        mode="shadow" if request.shadow else request.mode.value,
        verdicts={each.rubric: each.judgement.verdict for each in results if each.judgement},
        run=account.run,
        arm=account.arm,
        pull_request=request.pull_request,
        commits=evidence.commits,
        provider=request.preferences.provider,
        model=reviewer.access.model if reviewer else request.preferences.model,
        measured=_measured(cases, results) or measure.leading(measured),
        rubrics=results,
        estimate=estimate_of([*prompts.values()], request.preferences) if prompts else None,
        spending=account.spending(),
        output=str(output),
        workspace=str(root) if keep else None,
        records=records,
    )
    storage.save(output / "result.json", advice)
    if request.show_prompts and (first := next(iter(prompts.values()), None)):
        shared = {"shared": first.trusted + first.material}
        advice = replace(advice, prompts=shared | {name: p.own for name, p in prompts.items()})
    return redact(advice), evidence


def _planned_prompts(
    sources: VerifiedSources, results: Sequence[RubricResult]
) -> dict[str, Prompt]:
    writer = PromptWriter(sources, "this is a dry run")
    planned = (each.rubric for each in results if each.state is State.PLANNED)
    return {rubric: writer.write(rubric, new_marker()) for rubric in planned}


def _measured(cases: CaseFiles, results: Sequence[RubricResult]) -> tuple[Finding, ...]:
    """Return what the first standing verdict was shown, since its rulings refer to that."""
    rounds = (cases.current(each.rubric) for each in results if each.judgement)
    return next((each.measured for each in rounds if each and each.measured), ())


def _completion(
    request: AdviceRequest, evidence: AdviceEvidence, labels: dict[Label, str]
) -> Completion:
    if request.dry_run:
        return Completion.DRY_RUN
    if not evidence.changes:
        return Completion.UNCHANGED
    if Label.ERRORED in labels:
        return Completion.ERROR
    return Completion.PARTIAL if Label.PARTIAL in labels else Completion.COMPLETE


def _conclude(
    advice: Advice, evidence: AdviceEvidence, sources: VerifiedSources, state: Path
) -> None:
    output = Path(advice.output)
    proposed = record.record_of(advice, evidence, sources.revisions.pull)
    storage.save(output / "record.json", proposed)
    pages = {
        "record.md": markdown.record(proposed),
        "advisory.md": markdown.advisory(advice, evidence),
    }
    for name, text in pages.items():
        store.publish(output / name, redact(text).encode(errors="backslashreplace"))
    archive.keep(state, advice)


def _post(
    advice: Advice, evidence: AdviceEvidence, github: forge.GitHub, pull: forge.PullRequest
) -> Advice:
    text = redact(markdown.record(record.record_of(advice, evidence, pull)))
    try:
        advice = replace(advice, published=record.publish(github, pull, text))
    except UnavailableError as error:
        remedy = f"{error.remedy} The advice is in {advice.output}."
        raise UnavailableError(error.message, remedy) from None
    storage.save(Path(advice.output, "result.json"), advice)
    return advice


@contextlib.contextmanager
def _serialised(file: Path, progress: Progress) -> Iterator[None]:
    if free := locks.try_lock(file):
        free.close()
    else:
        progress("waiting for another run on this repository")
    with locks.locked(file):
        yield


def _new_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True)
    except FileExistsError:
        raise _output_exists(folder) from None
    except OSError as error:
        raise InputError(f"cannot make {folder}: {error.strerror}", "Check --output.") from None
    return folder.resolve()


def _output_exists(folder: Path) -> InputError:
    return InputError(f"{folder} already exists", "Name a new folder with --output.")
