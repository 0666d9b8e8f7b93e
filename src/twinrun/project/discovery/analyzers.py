"""Decide which analyzers a project really runs, and how.

A command that runs a tool settles it. Short of that, its settings or a development dependency
will do, but settings outlive their tools and editors read them too. So where commands name
other tools for the same job, it takes both.
"""

import re

from msgspec.structs import replace

from twinrun.project.discovery.arguments import has_option
from twinrun.project.discovery.declaration import Declaration, HatchUse, Mention
from twinrun.project.discovery.dependencies import locked_version
from twinrun.project.discovery.evidence import Evidence
from twinrun.project.discovery.settings import (
    Section,
    lints_with_ruff,
    nearest_section,
    sections_of,
)
from twinrun.project.discovery.targets import invocation_of, reaches
from twinrun.project.discovery.tools import ANALYZERS, TOOLS
from twinrun.project.files import ProjectFiles, join, table
from twinrun.project.manifest import by_package, name_of, specifier_of
from twinrun.source.git.diff import is_under

_FORMATTERS = ("ruff-format", "black", "isort")
_NEEDS_IMPORTS = ("mypy", "pyright", "basedpyright", "ty", "pyrefly", "zuban", "pylint")
# Seldom imported by the code that a tool reads.
_DEVELOPMENT_TOOLS = {
    *ANALYZERS,
    "pre-commit",
    "tox",
    "twine",
    "build",
    "check-manifest",
    "codespell",
}
# These point an editor at an environment, and ask for no check.
_EDITOR_KEYS = {"venv", "venvPath", "extraPaths", "pythonVersion", "pythonPlatform"}


def declared_analyzers(evidence: Evidence) -> dict[str, Declaration]:
    found = {tool: _declared(evidence, tool) for tool in ANALYZERS}
    return {tool: declaration for tool, declaration in found.items() if declaration}


def undeclared_analyzer(evidence: Evidence, tool: str) -> Declaration:
    """Return how to run a tool that the user asked for."""
    return _declaration(evidence, tool, "", "asked for", [])


def _declared(evidence: Evidence, tool: str) -> Declaration | None:
    commands = _usable(evidence.files, tool, evidence.commands)
    if commands:
        first = commands[0]
        found = _declaration(evidence, tool, first.source, f"run by {first.place}", commands)
        return replace(found, place=first.place)
    section = _own_section(evidence, tool)
    groups = evidence.groups_with(TOOLS[tool].package)
    sources = [group.source for group in groups] + ([section.path] if section else [])
    if not sources or _is_for_other_projects(evidence, tool, sources):
        return None
    recipes = _usable(evidence.files, tool, evidence.recipes)
    # Two formatters would undo each other's work, so the one that is run is the project's.
    run = {each.tool for each in (*evidence.commands, *evidence.recipes)}
    if tool not in run and {"black": "ruff-format", "ruff-format": "black"}.get(tool) in run:
        return None
    signs = [section, groups and tool != "ruff-format", recipes]
    if sum(map(bool, signs)) < (2 if _has_rival(evidence, tool) else 1):
        return None
    reason = "configured there" if section else "a development dependency"
    found = _declaration(
        evidence, tool, section.path if section else groups[0].source, reason, recipes
    )
    runs_others = any(each.tool in ANALYZERS for each in evidence.commands)
    return replace(found, is_enforced=not (tool in _FORMATTERS and runs_others and not recipes))


def _is_for_other_projects(evidence: Evidence, tool: str, sources: list[str]) -> bool:
    """Return whether a monorepo points a tool only at its other projects."""
    files = evidence.files
    if any(is_under(source, (files.project,)) for source in sources):
        return False
    is_run_elsewhere = any(each.tool == tool for each in evidence.commands)
    return is_run_elsewhere or not reaches(nearest_section(files, tool), files.project)


def _has_rival(evidence: Evidence, tool: str) -> bool:
    family = TOOLS[tool].family
    others = {other for other in ANALYZERS if TOOLS[other].family is family} - {tool}
    if tool == "ruff-format":
        # The linter's hook does not stand in for a formatter, but black does.
        others = {"black"}
    return any(each.tool in others for each in evidence.commands)


def _own_section(evidence: Evidence, tool: str) -> Section | None:
    """Return a tool's settings, unless they are there for another tool that reads the same file."""
    files = evidence.files
    section = nearest_section(files, tool)
    if section is None:
        return None
    if tool == "ruff-format":
        return section if "format" in section.values else None
    if tool == "ruff" and not lints_with_ruff(section.values):
        named = {each.tool for each in evidence.commands}
        return None if "ruff-format" in named else section
    if tool in ("pyright", "basedpyright"):
        is_based = (
            "[tool.basedpyright" in files.root.lenient_text(join(section.folder, "pyproject.toml"))
            or bool(evidence.groups_with("basedpyright"))
            or any(each.tool == "basedpyright" for each in evidence.commands)
        )
        for_editor = section.values and section.values.keys() <= _EDITOR_KEYS
        return section if is_based == (tool == "basedpyright") and not for_editor else None
    return section


def _usable(files: ProjectFiles, tool: str, mentions: list[Mention]) -> list[Mention]:
    """Return the commands that reach this project's files, checking ones before rewriting ones."""
    usable = [each for each in mentions if each.tool == tool and invocation_of(files, each)]
    return [each for each in usable if not _only_rewrites(each)] or usable


def _only_rewrites(mention: Mention) -> bool:
    if mention.is_hook:
        return False  # A hook that rewrites a file fails the commit.
    if mention.tool in _FORMATTERS:
        return not has_option(mention.words, "--check", "--check-only", "-c", "--diff")
    return has_option(mention.words, "--fix", "--fix-only")


def _declaration(
    evidence: Evidence, tool: str, source: str, reason: str, mentions: list[Mention]
) -> Declaration:
    files = evidence.files
    chosen = [each for each in mentions if each.source == mentions[0].source]
    invocations = tuple(dict.fromkeys(filter(None, (invocation_of(files, m) for m in chosen))))
    beside = by_package(line for mention in chosen for line in mention.requirements)
    sections = sections_of(files, tool, invocations) if tool in ("flake8", "pyright") else []
    # `venv` is how a pyright hook leaves its own environment for the project's.
    isolated = bool(chosen) and chosen[0].isolated and not any("venv" in s.values for s in sections)
    companions = _companions(evidence, tool, beside, isolated)
    if tool == "flake8" and any(section.path.endswith(".toml") for section in sections):
        companions.setdefault("flake8-pyproject", "flake8-pyproject")
    return Declaration(
        source=source,
        reason=reason,
        invocations=invocations,
        version=_version(evidence, TOOLS[tool].package, mentions),
        companions=tuple(sorted(companions.values())),
        isolated=isolated,
        hatch=chosen[0].hatch if chosen else HatchUse(),
        env={k: v for m in chosen for k, v in m.env.items() if k in ("MYPYPATH", "PYTHONPATH")},
    )


def _version(evidence: Evidence, package: str, mentions: list[Mention]) -> str:
    """Return the tool's version. A pin beats a range, and a dependency beats a command's."""
    own = [group.requirements[package] for group in evidence.groups_with(package)]
    if own and (locked := locked_version(evidence.files, package)):
        return f"=={locked}"
    # Ruff's hooks share a package, so one's pin serves the other.
    related = [m for m in evidence.commands if m.tool in TOOLS and TOOLS[m.tool].package == package]
    lines = (line for mention in (*mentions, *related) for line in mention.requirements)
    named = [line for line in (*own, *lines) if name_of(line) == package and ";" not in line]
    specifiers = list(filter(None, map(specifier_of, named)))
    specifiers += _required_version(evidence.files, package)
    return min(specifiers, key=lambda specifier: not specifier.startswith("=="), default="")


def _required_version(files: ProjectFiles, package: str) -> list[str]:
    """Return the version that the settings of Ruff or black insist on."""
    section = nearest_section(files, package)
    wanted = str(section.values.get("required-version", "")).replace(" ", "") if section else ""
    if wanted.isdigit():
        return [f"=={wanted}.*"]
    return [f"=={wanted}" if wanted[0].isdigit() else wanted] if wanted else []


def _companions(
    evidence: Evidence, tool: str, beside: dict[str, str], isolated: bool
) -> dict[str, str]:
    facts = TOOLS[tool]
    if isolated:
        return {name: line for name, line in beside.items() if name != facts.package or "[" in line}

    def is_plugin(name: str) -> bool:
        return bool(facts.plugins and re.fullmatch(facts.plugins, name))

    def is_imported(name: str) -> bool:
        is_other_tool = name in _DEVELOPMENT_TOOLS or name.startswith("flake8")
        return tool in _NEEDS_IMPORTS and not is_other_tool and name != own_name

    own_name = name_of(str(table(evidence.files.document("pyproject.toml"), "project").get("name")))
    grouped = (each for g in evidence.groups_with(facts.package) for each in g.requirements.items())
    wanted = {name: line for name, line in grouped if is_plugin(name)}
    wanted |= {name: line for name, line in beside.items() if is_plugin(name) or is_imported(name)}
    return {name: _as_locked(evidence.files, name, line) for name, line in wanted.items()}


def _as_locked(files: ProjectFiles, name: str, line: str) -> str:
    locked = locked_version(files, name)
    return f"{name}=={locked}" if locked and not re.search(r"[;\[]", line) else line
