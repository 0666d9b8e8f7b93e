"""Verify the sources, and record in evidence.json what the advice rests on."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from twinrun.advise import rubrics, workspace
from twinrun.advise.dependencies import Dependency, obtain
from twinrun.advise.pins import read_pins
from twinrun.advise.policy import EVERY_RUBRIC, Approved, Document, read_approved
from twinrun.advise.request import AdviceRequest
from twinrun.advise.result import Commits
from twinrun.advise.revisions import Revisions
from twinrun.advise.tooling import Tooling, installed_tooling
from twinrun.model.report import Report
from twinrun.review.sources import patch_of
from twinrun.source.git import FileChange
from twinrun.system import store

_LARGEST_PATCH = 2 * 2**20


class Digests(Struct, frozen=True, forbid_unknown_fields=True):
    # The shipped rubrics with the project's overlays.
    prompts: str
    tooling: str
    dependencies: str


class DependencyRecord(Struct, frozen=True):
    name: str
    url: str
    commit: str
    lock: str
    symlinks: dict[str, str]
    left_out: tuple[str, ...]


class AdviceEvidence(Struct, frozen=True, kw_only=True):
    schema_version: Literal[1] = 1
    repository: str
    pull_request: int | None
    commits: Commits
    context_origin: str
    prospective: bool
    digests: Digests
    tooling: Tooling
    documents: tuple[Document, ...]
    overlays: dict[str, str]
    missing: tuple[str, ...]
    # Approved documents and overlays that the change would alter or add.
    proposals: tuple[str, ...]
    dependencies: tuple[DependencyRecord, ...]
    # The status of each changed file.
    changes: dict[str, str]
    # Files of the head that have `.inert` added to their path in the workspace.
    renamed: tuple[str, ...]
    # Symlinks that the change does not touch, and that the workspace lacks.
    left_out: tuple[str, ...] = ()
    source_bytes: int
    # The untrusted review, where one ran.
    review: Report | None = None

    @property
    def basis(self) -> str:
        """Return a digest of all that a verdict depends on, apart from the head."""
        return store.digest([self.commits.context, self.commits.merge_base, self.digests])


class VerifiedSources(Struct, frozen=True):
    revisions: Revisions
    approved: Approved
    dependencies: tuple[Dependency, ...]
    # What each rubric's reviewer is shown, overlays included.
    instructions: dict[str, str]
    # The diff of each changed file.
    patches: dict[str, str]
    evidence: AdviceEvidence


def verify_sources(
    revisions: Revisions, request: AdviceRequest, progress: Callable[[str], None]
) -> VerifiedSources:
    left_out = workspace.links_left_out(revisions)
    size = workspace.checked_size(revisions)
    approved = read_approved(revisions.context)
    dependencies = []
    for pin in read_pins(revisions.context, approved):
        progress(f"reading {pin.name} at {pin.commit[:7]}")
        dependencies.append(obtain(pin, request))
    if dependencies:
        size = workspace.checked_size(revisions, dependencies)
    instructions = {rubric: _instructions(rubric, approved) for rubric in rubrics.RUBRICS}
    tooling = installed_tooling(revisions.context)
    diff = revisions.diff
    evidence = AdviceEvidence(
        repository=revisions.pull.slug if revisions.pull else str(revisions.repository.root),
        pull_request=request.pull_request,
        commits=revisions.commits,
        context_origin=revisions.context_origin,
        prospective=request.tooling is not None,
        digests=Digests(
            store.digest([*map(rubrics.shipped_text, ("common", "answer")), instructions]),
            tooling.digest,
            store.digest({each.pin.name: each.pin.commit for each in dependencies}),
        ),
        tooling=tooling,
        documents=approved.documents,
        overlays=approved.policy.overlays,
        missing=approved.missing,
        proposals=approved.proposals(diff.paths),
        dependencies=tuple(map(_record, dependencies)),
        changes={change.path: change.status for change in diff},
        renamed=tuple(path for path in revisions.head.tree if workspace.inert(path) != path),
        left_out=left_out,
        source_bytes=size,
    )
    revisions.merge_base.prefetch(diff.by_old_path)
    revisions.head.prefetch(diff.by_new_path)
    patches = {change.path: _patch(change) for change in diff}
    return VerifiedSources(
        revisions, approved, tuple(dependencies), instructions, patches, evidence
    )


def _instructions(rubric: str, approved: Approved) -> str:
    parts = [rubrics.shipped_text(rubric)]
    if additions := [
        approved.overlays[k] for k in (EVERY_RUBRIC, rubric) if k in approved.overlays
    ]:
        parts += ["## The project's additions to this rubric", *additions]
    return "\n\n".join(parts)


def _record(dependency: Dependency) -> DependencyRecord:
    pin = dependency.pin
    return DependencyRecord(
        pin.name, pin.url, pin.commit, pin.lock, dependency.links, dependency.left_out
    )


def _patch(change: FileChange) -> str:
    assert change.base
    old, new = change.old_path, change.new_path
    lines = [
        f"--- {f'a/{old}' if old else '/dev/null'}",
        f"+++ {f'b/{new}' if new else '/dev/null'}",
    ]
    if old and new and change.base.tree[old].mode != change.head.tree[new].mode:
        lines.append(f"[mode {change.base.tree[old].mode} became {change.head.tree[new].mode}]")
    patch = patch_of(change, _LARGEST_PATCH)
    if patch is None:
        patch = f"[binary or very large: {len(change.old):,} bytes became {len(change.new):,}]"
    elif not patch and change.old != change.new:
        patch = "[only line endings changed]"
    return "\n".join(filter(None, [*lines, patch]))
