"""Which checks a project declares, and where. Discovery reads files and runs nothing."""

from collections.abc import Collection, Mapping

from msgspec import Struct

from twinrun.project.discovery.analyzers import declared_analyzers, undeclared_analyzer
from twinrun.project.discovery.declaration import Declaration, Invocation, OtherStep, Selection
from twinrun.project.discovery.evidence import Evidence
from twinrun.project.discovery.other_steps import steps_like_checks
from twinrun.project.discovery.runners import (
    declared_runner,
    pytest_declaration,
    unittest_declaration,
)
from twinrun.project.files import ProjectFiles
from twinrun.project.memo import remembered
from twinrun.source.git import Source
from twinrun.system.errors import InputError
from twinrun.system.once import once

__all__ = ["Declaration", "Discovery", "Invocation", "Selection"]


class _Found(Struct, frozen=True):
    declarations: dict[str, Declaration]
    # The message and the remedy for a file that could not be read.
    problem: tuple[str, str] | None
    steps: list[OtherStep]


class Discovery:
    """The checks of one project in one source. `requirements` are those of its environment."""

    def __init__(self, source: Source, project: str, requirements: Collection[str]) -> None:
        self.files = ProjectFiles(source, project)
        self._requirements = requirements

    def declarations(self, *, strict: bool = False) -> Mapping[str, Declaration]:
        """Return the declared checks by id. If `strict`, a file that cannot be read is an error."""
        found = self._found()
        if strict and found.problem:
            raise InputError(*found.problem)
        return found.declarations

    @property
    def steps(self) -> list[OtherStep]:
        """The commands of CI that look like checks."""
        return self._found().steps

    @once
    def declaration(self, check: str) -> Declaration:
        """Return how to run one check, whether or not the project declares it."""
        if declared := self.declarations().get(check):
            return declared
        evidence = Evidence(self.files, self._requirements)
        if check == "pytest":
            return pytest_declaration(evidence, "", "asked for")
        if check == "unittest":
            return unittest_declaration(evidence)
        return undeclared_analyzer(evidence, check)

    @once
    def _found(self) -> _Found:
        """Reuse an earlier answer while the same files exist and those read are the same."""
        key = ["checks", sorted(self._requirements)]
        return remembered(self.files, key, _Found, self._search)

    def _search(self, files: ProjectFiles) -> _Found:
        evidence = Evidence(files, self._requirements)
        found = declared_analyzers(evidence) | declared_runner(evidence)
        problem = evidence.problem
        return _Found(
            found,
            (problem.message, problem.remedy) if problem else None,
            steps_like_checks(evidence),
        )
