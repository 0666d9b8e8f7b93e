"""Which checks a project declares, and where. Discovery reads files and runs nothing."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from twinrun.discovery.analyzers import declared_analyzers, undeclared_analyzer
from twinrun.discovery.declaration import Declaration, Invocation, Selection
from twinrun.discovery.evidence import Evidence
from twinrun.discovery.files import Files
from twinrun.discovery.runners import declared_runner, pytest_declaration, unittest_declaration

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


def discover(side: Side) -> Mapping[str, Declaration]:
    """By check id. Raises InputError where a broken file may be hiding a check."""
    if problem := _evidence(side).problem:
        raise problem
    return declarations(side)


def declarations(side: Side) -> Mapping[str, Declaration]:
    """As `discover`, for a side that the user cannot correct: it makes do with what it can read."""
    evidence = _evidence(side)
    return side.once(
        "declarations", lambda: declared_analyzers(evidence) | declared_runner(evidence)
    )


def declaration_of(side: Side, check: str) -> Declaration:
    """How to run one check, whether or not this side declares it."""
    if declared := declarations(side).get(check):
        return declared
    evidence = _evidence(side)
    if check == "pytest":
        return pytest_declaration(evidence, "", "asked for")
    if check == "unittest":
        return unittest_declaration(evidence)
    return undeclared_analyzer(evidence, check)


def files_of(side: Side) -> Files:
    return _evidence(side).files


def _evidence(side: Side) -> Evidence:
    return side.once(
        "evidence", lambda: Evidence(Files(side.source, side.project), side.plan.requirements)
    )
