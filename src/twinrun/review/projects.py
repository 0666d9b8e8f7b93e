"""The projects that a change touches, each with its configuration and its two sides."""

import contextlib
import posixpath
from collections import Counter
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from twinrun.model.config import Config, read_project_config
from twinrun.review.options import Options
from twinrun.runtime.monorepo import affected_projects
from twinrun.runtime.side import Side
from twinrun.runtime.workspace import Workspace
from twinrun.source.git import Comparison, Diff, Source, diff_sources
from twinrun.source.git.diff import is_under
from twinrun.system import redact
from twinrun.system.errors import InputError


class Parent(Struct, frozen=True):
    """A version that head came from, and the way from it to head."""

    side: Side
    diff: Diff


class Project(Struct, frozen=True):
    head: Side
    # Base, then the other parents of a merge in progress. Empty where the project is new.
    parents: tuple[Parent, ...]
    focus: Diff

    @property
    def root(self) -> str:
        return self.head.project

    @property
    def config(self) -> Config:
        return self.head.config

    @property
    def base(self) -> Side | None:
        return self.parents[0].side if self.parents else None


@contextlib.contextmanager
def open_projects(
    comparison: Comparison, diff: Diff, focus: Diff, options: Options
) -> Iterator[list[Project]]:
    """Open each project that the change touches. Nothing is copied or installed yet."""
    with contextlib.ExitStack() as stack:

        def workspace(
            source: Source, role: str, dependencies: Workspace | None = None
        ) -> Workspace:
            progress = options.listener.working
            return stack.enter_context(
                Workspace(
                    source, role, options.trust, dependencies_from=dependencies, progress=progress
                )
            )

        policy = _policy(comparison, options)
        approved = workspace(policy, "base") if policy else None
        head = workspace(comparison.head, "head", approved)
        parents = []
        if base := comparison.base:
            same = approved if base is policy else None
            parents.append((same or workspace(base, "base", approved), diff))
        for other in comparison.other_bases:
            parents.append((workspace(other, "base", approved), diff_sources(other, head.source)))
        rules = policy or comparison.head
        changed = None if comparison.base is None else focus.paths
        projects = []
        for root in affected_projects(rules, changed):
            config = _config(rules, root, options)
            authority = Side(approved, root, config) if approved else None
            side = Side(head, root, config, authority)
            before = (
                Parent(authority, way)
                if authority and space is approved
                else _parent(space, way, root, config, options, authority)
                for space, way in parents
            )
            projects.append(Project(side, tuple(filter(None, before)), focus.under(root)))
        yield projects


def project_holding(projects: list[Project], path: str) -> Project:
    """Return the innermost project that holds a file, or else the first."""
    holding = (project for project in projects if is_under(path, (project.root,)))
    return max(holding, key=lambda project: len(project.root.strip(".")), default=projects[0])


def _policy(comparison: Comparison, options: Options) -> Source | None:
    if not options.trust.untrusted:
        return None
    policy = options.policy or comparison.base
    if policy is None or not policy.tree:
        raise InputError(
            "--untrusted needs a base, from which it takes the configuration and dependencies",
            "Use --scope range with --base-ref and --head-ref.",
        )
    return policy


def _config(source: Source, root: str, options: Options) -> Config:
    config = options.overrides.over(read_project_config(source.read, root))
    for settings in config.checks.values():
        redact.remember(redact.secrets_in(settings.env or {}))
    return config


def _parent(
    workspace: Workspace,
    diff: Diff,
    root: str,
    config: Config,
    options: Options,
    approved: Side | None,
) -> Parent | None:
    source = workspace.source
    if not source.files(root) and not source.files(root := _former_root(root, diff)):
        return None
    if not options.trust.untrusted:
        # Head fills in what base does not select, as when the change is what first sets twinrun up.
        with contextlib.suppress(InputError):
            config = _config(source, root, options).over(replace(config, checks={}, accept=()))
    return Parent(Side(workspace, root, config, approved), diff)


def _former_root(root: str, diff: Diff) -> str:
    """Return the folder that most of a moved project's files came from."""
    origins = Counter(
        posixpath.normpath(change.old_path.removesuffix(inner))
        for change in diff.under(root)
        if change.old_path and change.old_path.endswith(inner := change.path[len(root) + 1 :])
    )
    return origins.most_common(1)[0][0] if origins else root
