"""Which checks a project declares, and where. Discovery reads files and runs nothing."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct

from twinrun.project.discovery.declaration import Declaration, Invocation, Selection
from twinrun.project.discovery.files import Files
from twinrun.project.files import ProjectFiles
from twinrun.project.memo import remembered
from twinrun.source.git.tree import FILE
from twinrun.system.errors import InputError

if TYPE_CHECKING:
    from twinrun.runtime.side import Side

__all__ = [
    "Declaration",
    "Invocation",
    "Selection",
    "declaration_of",
    "declarations",
    "discover",
    "files_of",
]


class _Found(Struct, frozen=True):
    declarations: dict[str, Declaration]
    # The message and the remedy for a file that could not be read.
    problem: tuple[str, str] | None


def discover(side: Side) -> Mapping[str, Declaration]:
    """By check id. Raises InputError where a broken file may be hiding a check."""
    if problem := _found(side).problem:
        raise InputError(*problem)
    return declarations(side)


def declarations(side: Side) -> Mapping[str, Declaration]:
    """As `discover`, for a side that the user cannot correct: it makes do with what it can read."""
    return _found(side).declarations


def declaration_of(side: Side, check: str) -> Declaration:
    """How to run one check, whether or not this side declares it."""
    if declared := declarations(side).get(check):
        return declared
    from twinrun.project.discovery.analyzers import undeclared_analyzer
    from twinrun.project.discovery.evidence import Evidence
    from twinrun.project.discovery.runners import pytest_declaration, unittest_declaration

    evidence = side.once("evidence", lambda: Evidence(files_of(side), side.plan.requirements))
    if check == "pytest":
        return pytest_declaration(evidence, "", "asked for")
    if check == "unittest":
        return unittest_declaration(evidence)
    return undeclared_analyzer(evidence, check)


def files_of(side: Side) -> Files:
    return side.once("files", lambda: Files(side.source, side.project))


def _found(side: Side) -> _Found:
    """An earlier review's answer stands while the same files exist and those read are the same."""

    def recall() -> _Found:
        modes = {path: each.mode for path, each in side.source.tree.items() if each.mode != FILE}
        key = ["checks", side.project, sorted(side.plan.requirements), modes]
        return remembered(ProjectFiles(side.source), key, _Found, partial(_search, side))

    return side.once("declarations", recall)


def _search(side: Side, asking: ProjectFiles) -> _Found:
    from twinrun.project.discovery.analyzers import declared_analyzers
    from twinrun.project.discovery.evidence import Evidence
    from twinrun.project.discovery.runners import declared_runner

    source, read = side.source.noting_reads()
    evidence = Evidence(Files(source, side.project), side.plan.requirements)
    found = declared_analyzers(evidence) | declared_runner(evidence)
    asking.matching("(?s:.*)")
    for path in read:
        asking.digest(path)
    problem = evidence.problem
    return _Found(found, (problem.message, problem.remedy) if problem else None)
