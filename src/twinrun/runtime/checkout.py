"""The projects of the working tree, for the commands that compare no two versions."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from twinrun.model.config import Config, read_project_config
from twinrun.model.project import Choice, ProjectRecord
from twinrun.runtime.monorepo import affected_projects, project_of
from twinrun.runtime.session import Trust
from twinrun.runtime.side import Side
from twinrun.runtime.workspace import Workspace
from twinrun.source.git import Repository, Source
from twinrun.system.redact import redact


class Checkout(Struct, frozen=True):
    source: Source
    # The folder that the user is in, from the repository root.
    here: str
    projects: list[str]

    @classmethod
    def at(cls, folder: Path) -> "Checkout":
        source = Source.of_working_tree(Repository.find(folder))
        here = folder.resolve().relative_to(source.repository.root).as_posix()
        return cls(source, here, affected_projects(source, None))

    @property
    def nearest(self) -> list[str]:
        """Return the project that holds the user's folder, else those below it, else all."""
        if holder := project_of(self.here, self.projects):
            return [holder]
        return [each for each in self.projects if project_of(each, [self.here])] or self.projects

    @contextlib.contextmanager
    def sides(
        self,
        projects: list[str],
        overrides: Config,
        progress: Callable[[str], None],
        trust: Trust | None = None,
    ) -> Iterator[list[Side]]:
        with Workspace(self.source, "head", trust or Trust(), progress=progress) as workspace:
            yield [
                Side(workspace, root, overrides.over(read_project_config(self.source.read, root)))
                for root in projects
            ]


def record_with_checks(side: Side) -> ProjectRecord:
    """Return the side's record, with a choice for each check that a review would run."""
    settings = side.config.checks
    found = {}
    for name, declared in side.discovery.declarations().items():
        version = f", version {declared.version.removeprefix('==')}" if declared.version else ""
        found[name] = f"{declared.source}: {declared.reason}{version}"
    found |= {
        name: "in twinrun's configuration"
        for name, each in settings.items()
        if each.command or each.script or (each.enabled and name not in found)
    }
    found |= {name: "disabled" for name in found if side.config.check(name).enabled is False}
    checks = (Choice("check", name, reason) for name, reason in found.items())
    return redact(
        replace(side.environment.record, choices=(*side.environment.record.choices, *checks))
    )
